"""Every execution mode that worked on a model before an operator was replaced must still work."""

import pytest
from execution_modes import BASIC_MODES, EXECUTION_MODES, find_regressions
from harness import build_model_source, collect_findings, rewrite_source

ROWS = "torch.randn(3, 6, 8)"
IMAGE = "torch.randn(2, 3, 10, 12)"
SQUARE = "torch.randn(5, 4, 4) + 3 * torch.eye(4)"
FOURIER = "z = torch.fft.rfft2(x, norm='ortho')\n"

SAFE = {
    ROWS: [
        "torch.atan2(x.relu(), x.flip(0).round())",
        "x.copysign(x.flip(1))",
        "torch.isfinite(x.log()).float()",
        "torch.isclose(x, x.round(), atol=0.25).float()",
        "x.expm1() + torch.exp2(x)",
        "x.tanh().atanh() + torch.sinc(x) + x.frac()",
        "torch.round(x, decimals=1)",
        "torch.xlogy(x.relu(), x.abs())",
        "torch.hypot(x, x.flip(1))",
        "torch.logaddexp(x, x.flip(1))",
        "torch.fmin(x, x.log()) + torch.fmax(x, x.log())",
        "torch.addcdiv(x, x.cos(), x.exp(), value=2)",
        "F.glu(x)",
        "torch.deg2rad(x) + x.rad2deg()",
        "(x > -1).all(-1, keepdim=True) * x",
        "x.float().relu().any(1).float()",
        "torch.count_nonzero(x.relu(), dim=1)",
        "x.argmax() - x.argmin()",
        "x.max(1).indices + torch.min(x, dim=1)[1]",
        "x.median(1).values",
        "x.kthvalue(2)[0]",
        "torch.histc(x, bins=5, min=-1, max=2.5)",
        "x.cumprod(1)",
        "x.cummax(-1).values + x.cummin(1)[1]",
        "torch.diff(x, dim=1, prepend=x[:, :1] * 0)",
        "x.masked_scatter(x > 0, x.exp())",
        "torch.take_along_dim(x, x.argmax(1, keepdim=True), 1)",
        "torch.isin(x.round(), x[0, 0].round()).float()",
        "torch.searchsorted(x.abs().cumsum(-1), x * 3, right=True)",
        "torch.bucketize(x, x[0, 0].abs().cumsum(0))",
        "x.roll(5)",
        "torch.atleast_1d(x.sum())",
        "torch.hstack([x, x * 2]).sum() + torch.vstack([x, x * 2])",
        "torch.diag_embed(x, 1)",
        "x[0].diag(1)",
        "torch.trace(x[0])",
        "torch.linalg.cross(x[..., :3], x[..., 3:6])",
        "torch.cross(x[..., :3], x[..., 3:6], dim=-1)",
        "torch.baddbmm(x[..., :1], x, x.transpose(1, 2), beta=0.5, alpha=2)",
        "F.rms_norm(x, (8,), eps=1e-3)",
        "torch.fft.irfft(torch.fft.rfft(x, dim=1) * x[:, :1], dim=1)",
        "torch.fft.ifft(torch.fft.fft(x, 10).conj()).real",
        "torch.polar(x.abs(), x).imag",
    ],
    IMAGE: [
        "F.interpolate(x, (4, 17), mode='bicubic', antialias=True)",
        "F.interpolate(x, scale_factor=0.5, mode='bilinear', antialias=True)",
        "F.interpolate(x, scale_factor=1.5, mode='nearest-exact')",
        "F.affine_grid(x[:, :2, 0, :3], x.shape, align_corners=False)",
        "F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=True)",
        "F.max_pool2d(x, 3, 2, 1, return_indices=True)[1]",
        "y, at = F.max_pool2d(x, 2, return_indices=True)\nreturn F.max_unpool2d(y * 2, at, 2)",
        "F.adaptive_max_pool2d(x, 1)",
        "F.adaptive_max_pool2d(x, (3, 5))",
        FOURIER + "return torch.fft.irfft2(torch.complex(z.imag, z.real.relu()), s=x.shape[-2:])",
        FOURIER + "return torch.view_as_real(2 * z[:, 1:] - z[:, :1] / 3)",
    ],
    "torch.randn(2, 90)": [
        "torch.stft(x, 16, 4, window=torch.hann_window(16), return_complex=True)[..., :-1].abs() ** 2",
        "z = torch.stft(x, 16, 6, return_complex=True)\nreturn torch.istft(z * z.abs().sigmoid(), 16, 6)",
    ],
    "torch.randperm(9000).reshape(2, 4500) / 9000": ["x.topk(4000).values"],
    SQUARE: [
        "torch.linalg.solve(x, x[..., :2].cos())",
        "torch.linalg.solve_triangular(x, x.cos(), upper=False)",
    ],
}
UNSAFE = [
    (SQUARE, "torch.linalg.det(x[:, :3, :3])"),
    (ROWS, "torch.bincount(x.argmax(1).flatten(), minlength=100)"),
    (ROWS, "z = torch.fft.rfft(x)\nz = z / 2 if x.dim() > 2 else z\nreturn z.abs()"),
]
CASES = [(inputs, body, "safe") for inputs, bodies in SAFE.items() for body in bodies]
CASES += [(inputs, body, "unsafe") for inputs, body in UNSAFE]
OPTIONS = {"targets": ("dynamo", "onnx"), "unsafe_fixes": True}
RULES = frozenset({"unsupported-operator", "fourier-transform", "atan2-zero", "large-topk", "grid-sample"})


@pytest.mark.parametrize(("inputs", "body", "safety"), CASES, ids=[body[:50] for _, body, _ in CASES])
def test_a_replacement_works_in_every_execution_mode(inputs, body, safety):
    before = build_model_source(body if "return " in body else f"return {body}", inputs=inputs)
    assert {finding.fix for finding in collect_findings(before, select=RULES, **OPTIONS)} == {safety}
    after = rewrite_source(before, select=RULES, **OPTIONS)
    assert collect_findings(after, select=RULES, **OPTIONS) == []
    assert find_regressions(before, after, EXECUTION_MODES if safety == "safe" else BASIC_MODES) == {}
