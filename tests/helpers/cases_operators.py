"""Differential cases for the helpers that replace an operator."""

import torch
from differential import Case

EXPORTED = ("eager", "dynamo", "onnx", "onnx-dynamo")
IMAGE = "torch.randn(2, 3, 7, 9)"
FLOAT, COMPLEX = (torch.float32,), (torch.float32, torch.complex64)
AS_PAIRS = "z = {}\nreturn torch.stack([z.real, z.imag], -1)"


def build_sample_case(callee, rule="unsupported-operator", suffix="", **fields):
    """A case from the OpInfo samples of `callee`."""
    return Case(callee.rpartition(".")[2] + suffix, rule, callee=callee, **{"routes": EXPORTED, **fields})


def build_source_case(name, body, inputs="torch.randn(3, 6, 8)", rule="unsupported-operator", **fields):
    body = body if "return " in body else f"return {body}"
    return Case(name, rule, body, inputs, **{"routes": EXPORTED, **fields})


def select_values(output, *inputs):
    """PyTorch does not specify which index it returns among equal values."""
    return output[0]


def mask_nonfinite_systems(output, *inputs):
    """`torch.linalg` specifies no result for an input that is not finite. Other items of the batch must be right."""
    is_finite = sum(tensor.sum() for tensor in inputs).isfinite()
    if all(tensor.dim() == 3 and len(tensor) == output.shape[:1].numel() for tensor in inputs):
        is_finite = sum(tensor.sum((1, 2)) for tensor in inputs).isfinite().reshape(-1, *[1] * (output.dim() - 1))
    return output.masked_fill(~is_finite, 0)


def mask_nonfinite_signals(output, *inputs):
    """Which bins of a transform are infinite and which NaN depends on the FFT library, so only the item is compared."""
    is_finite = output.isfinite().flatten(1).all(1).reshape(-1, *[1] * (output.dim() - 1))
    return output.masked_fill(~is_finite, float("nan"))


def mask_nonfinite_transform(output, *inputs):
    """As `mask_nonfinite_signals`, for a sample whose first axis may be transformed."""
    return mask_nonfinite_signals(output.reshape(1, -1)).reshape(output.shape)


def mask_nonfinite_inputs(output, signals):
    """The phase of an infinite bin depends on the FFT library too. Other items of the batch must be right."""
    is_finite = signals.isfinite().flatten(1).all(1)
    return output.masked_fill(~is_finite.reshape(-1, *[1] * (output.dim() - 1)), 0)


def mask_nonfinite_spectrum(output, spectrum):
    """Over several axes, it depends on the FFT library whether an imaginary part that `irfftn` ignores spreads NaN."""
    return output.masked_fill(~spectrum.isfinite().all(), 0)


def merge_nonfinite_values(output, *inputs):
    """The middle pixel's coordinate is 0 only up to rounding, so its product with infinity may be infinite or NaN."""
    return output.masked_fill(~output.isfinite(), float("nan"))


def mask_unsorted_sequences(position):
    """A search is specified only in a sorted sequence, which the input at `position` may no longer be."""
    return lambda output, *inputs: output * (inputs[position][..., 1:] >= inputs[position][..., :-1]).all()


def mask_nonfinite_points(output, image, grid):
    """The CPU and CUDA kernels disagree at a grid point that is not finite."""
    return output.masked_fill(~grid.isfinite().all(-1).unsqueeze(1), 0)


_ELEMENTWISE = "isfinite isclose expm1 exp2 atanh sinc frac hypot logaddexp fmin fmax addcdiv copysign xlogy"
_OTHERS = "deg2rad rad2deg count_nonzero histc cumprod cummin diff masked_scatter take_along_dim isin atleast_1d"
_ARRANGING = "hstack vstack diag diag_embed trace linalg.cross cross baddbmm"
CASES = [
    *(build_sample_case(f"torch.{name}") for name in f"{_ELEMENTWISE} {_OTHERS} {_ARRANGING}".split()),
    *(build_sample_case(f"F.{name}") for name in ("glu", "rms_norm")),
    build_source_case(
        "affine-grid",
        "F.affine_grid(x, (2, 3, 4, 7), False)",
        "torch.randn(2, 2, 3)",
        callee="F.affine_grid",
        normalize=merge_nonfinite_values,
    ),
    build_source_case(
        "affine-grid-volume",
        "F.affine_grid(x, (2, 3, 1, 4, 7), True)",
        "torch.randn(2, 3, 4)",
        normalize=merge_nonfinite_values,
    ),
    build_sample_case("torch.cummax", real_routes=("export",)),
    build_sample_case("torch.atan2", "atan2-zero"),
    build_sample_case("torch.round", sample_keywords={"decimals": 2}),
    build_sample_case("torch.kthvalue", normalize=select_values),
    build_sample_case("torch.searchsorted", normalize=mask_unsorted_sequences(0)),
    build_sample_case("torch.bucketize", normalize=mask_unsorted_sequences(1)),
    build_source_case("median", "torch.median(x, 1, True)", callee="torch.median"),
    *(
        build_source_case(name, f"pair = torch.{name}(x, 1, True)\nreturn pair, pair[1]", callee=f"torch.{name}")
        for name in ("max", "min")
    ),
    *(build_source_case(name, f"torch.{name}(x)", callee=f"torch.{name}") for name in ("argmax", "argmin")),
    *(build_source_case(name, f"torch.{name}(x.float().relu(), 1)", callee=f"torch.{name}") for name in ("all", "any")),
    build_source_case("all-bool", "torch.all(x > -1, 1, True)", callee="torch.all"),
    build_source_case("roll", "torch.roll(x, 5)", callee="torch.roll"),
    build_source_case("hypot-inf-and-nan", "torch.hypot(x / 0, x.log())"),
    build_source_case("sinc-large", "torch.sinc(x)", "torch.tensor([30000.0, 2.5, 0.009, 0.0])"),
    build_source_case("atanh-small", "torch.atanh(x)", "torch.tensor([0.059, 0.0029, -0.01])"),
    build_source_case("addcdiv-large", "torch.addcdiv(x, x * 1000, x * 0.01, value=0.01)"),
    build_source_case("baddbmm-large", "torch.baddbmm(x, x * 1000, x * 0.001, alpha=100)", "torch.rand(2, 3, 3)"),
    build_source_case("cumprod-large", "torch.cumprod(x, 0)", "torch.tensor([0.001] * 2 + [2.1] * 16)"),
    build_source_case(
        "bincount",
        "torch.bincount(index, x, 5)",
        "torch.randn(6), torch.tensor([0, 4, 4, 1, 0, 3])",
        arguments="x, index",
        callee="torch.bincount",
    ),
    build_source_case(
        "bincount-above-minlength",
        "torch.bincount(x, minlength=3)",
        "torch.tensor([0, 4, 1])",
        assumptions={"every value is below `minlength`": lambda mismatch: mismatch.route != "eager"},
    ),
]

_KEYS = "torch.cat([torch.randn(2, 3000), torch.tensor([-torch.inf, torch.finfo().min, torch.nan]).repeat(2, 500)], 1)"
CASES += [
    build_source_case("topk", "torch.topk(x, 3900, 1, False)", _KEYS, "large-topk", normalize=select_values),
    build_source_case(
        "topk-largest", "x.topk(3900)", _KEYS, "large-topk", normalize=select_values, callee="x.topk", parameters="k"
    ),
    build_source_case(
        "sort",
        "torch.sort(x, -1)",
        rule="sort-axis",
        callee="torch.sort",
        parameters="input dim",
        normalize=select_values,
    ),
    build_source_case("argsort", "torch.argsort(x, -1, False)", rule="sort-axis", callee="torch.argsort"),
    Case("sort-head", "sort-head", "return torch.sort(x, 1, True)[0][:, :3]", real_routes=("trace", "script")),
    build_source_case("sort-head-other-axis", "x.sort(-1).values[:, :3]", rule="sort-head", real_routes=("export",)),
    build_source_case("sort-head-bool", "(x > 0).sort(1).values[:, :3]", rule="sort-head"),
]

_SYSTEM = {"inputs": "torch.randn(3, 4, 4) + 3 * torch.eye(4), torch.randn(3, 4, 2)", "arguments": "x, y"}
_LINEAR_ALGEBRA = {"normalize": mask_nonfinite_systems, "sample_dtypes": FLOAT}
CASES += [
    *(build_sample_case(f"torch.linalg.{name}", **_LINEAR_ALGEBRA) for name in ("det", "solve", "solve_triangular")),
    build_sample_case("torch.linalg.inv", "matrix-inverse", **_LINEAR_ALGEBRA),
    build_source_case("solve-batch", "torch.linalg.solve(x, y)", **_SYSTEM, **_LINEAR_ALGEBRA),
    build_source_case(
        "solve-unused-triangle",
        "torch.linalg.solve_triangular(x / torch.ones(4, 4).triu(), y, upper=True)",
        **_SYSTEM,
        **_LINEAR_ALGEBRA,
    ),
    Case(
        "inv-batch",
        "matrix-inverse",
        "return x.reshape(-1, 4, 4).inverse()",
        "torch.randn(3, 4, 4)",
        real_routes=("trace",),
        **_LINEAR_ALGEBRA,
    ),
]

_RESIZES = {
    "antialias-bilinear": "(4, 4), None, 'bilinear', False, antialias=True",
    "antialias-bicubic": "(3, 13), mode='bicubic', antialias=True",
    "antialias-corners": "(4, 5), mode='bicubic', align_corners=True, antialias=True",
    "antialias-factor": "scale_factor=(0.6, 1.7), mode='bilinear', antialias=True",
    "antialias-one-axis": "(7, 4), mode='bilinear', antialias=True",
    "antialias-same-size": "scale_factor=1.05, mode='bicubic', antialias=True",
    "nearest-exact": "(4, 13), mode='nearest-exact'",
    "nearest-exact-factor": "scale_factor=1.7, mode='nearest-exact', recompute_scale_factor=True",
}
_GRID = {"arguments": "x, grid", "callee": "F.grid_sample", "normalize": mask_nonfinite_points}
CASES += [
    *(
        build_source_case(name, f"F.interpolate(x, {rest})", IMAGE, callee="F.interpolate")
        for name, rest in _RESIZES.items()
    ),
    *(
        build_source_case(
            f"grid-sample-{padding}",
            f"F.grid_sample(x, grid, 'bilinear', '{padding}', True)",
            "torch.randn(2, 2, 3, 4), torch.randn(2, 6, 5, 2)",
            "grid-sample",
            **_GRID,
        )
        for padding in ("zeros", "border", "reflection")
    ),
    build_sample_case("F.grid_sample", "grid-sample", normalize=mask_nonfinite_points, sample_dtypes=FLOAT),
    *(
        build_source_case(
            f"volume-sample-{padding}",
            f"F.grid_sample(x, grid.reshape(2, 4, 4, 5, 3), 'bilinear', '{padding}', True)",
            "torch.randn(2, 2, 2, 3, 3), torch.randn(2, 4, 4, 5, 3)",
            "volume-sample",
            routes=(*EXPORTED, "trace"),
            real_routes=("script",),
            **_GRID,
        )
        for padding in ("zeros", "border")
    ),
    Case("fold", "fold", "return F.fold(x, (5, 6), 2, stride=2)", "torch.randn(2, 12, 6)", callee="F.fold"),
    Case("fold-unbatched", "fold", "return F.fold(x, (1, 6), 1)", "torch.randn(3, 6)", real_routes=("trace", "script")),
    build_source_case(
        "fold-int-size", "F.fold(x, size, 2, stride=2)", "torch.randn(2, 12, 4), 4", "fold", arguments="x, size"
    ),
]

_GROUPED = {
    "inputs": "torch.randn(2, 2, 5, 6), torch.randn(4, 2, 3, 3)",
    "arguments": "x, weight",
    "rule": "batch-groups",
}
CASES += [
    build_source_case("pool1d", "F.adaptive_avg_pool1d(x, 3)", rule="adaptive-pool", callee="F.adaptive_avg_pool1d"),
    build_source_case(
        "pool2d", "F.adaptive_avg_pool2d(x, (2, 6))", IMAGE, "adaptive-pool", callee="F.adaptive_avg_pool2d"
    ),
    build_source_case("pool2d-same-size", "F.adaptive_avg_pool2d(x, (None, None))", IMAGE, "adaptive-pool"),
    build_source_case(
        "pool-layer",
        "self.pool(x)",
        IMAGE,
        "adaptive-pool",
        init="self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(3))",
        replacement="return _call_pooling_layer(self.pool, x)",
    ),
    *(
        build_source_case(
            f"{name}-groups",
            f"F.{name}(x.reshape(1, -1, 5, 6), weight, None, (2, 1), 1, groups=x.size(0))",
            callee=f"F.{name}",
            parameters="input weight bias stride padding",
            **_GROUPED,
        )
        for name in ("conv2d", "conv_transpose2d")
    ),
    build_source_case(
        "resize-by-size",
        "F.interpolate(x, scale_factor=((x.size(0) + 9.1) / 7, (x.size(1) + 0.1) / 9), mode='bicubic')",
        IMAGE,
        "size-scale",
        replacement="return _interpolate_scaled(x, [11, 3], 0.1, [_float_size(11.1) / 7, 3.1 / 9], 'bicubic')",
    ),
    *(
        build_source_case(
            f"resize-batch-{mode}",
            f"F.interpolate(x, (x.size(2) + 4, 5), mode='{mode}', align_corners={corners})",
            IMAGE,
            "size-resize",
            real_routes=("export",),
            dynamic_axes=(0,),
        )
        for mode, corners in (("nearest", None), ("bilinear", False), ("bicubic", True))
    ),
]

_FOURIER = {"rule": "fourier-transform", "normalize": mask_nonfinite_transform}
_SIGNALS = {"rule": "fourier-transform", "normalize": mask_nonfinite_signals}
_PHASES = {"rule": "fourier-transform", "normalize": mask_nonfinite_inputs}
_BINS = "torch.randn(8, 6, 8) - 1"
CASES += [
    *(
        build_sample_case(
            f"torch.fft.{kind}{axes}",
            sample_body="return {}" if kind == "irfft" else AS_PAIRS,
            sample_dtypes=COMPLEX,
            rule="fourier-transform",
            normalize=mask_nonfinite_spectrum if kind == "irfft" and axes else mask_nonfinite_transform,
        )
        for kind in ("fft", "ifft", "rfft", "irfft")
        for axes in ("", "2", "n")
    ),
    build_sample_case(
        "torch.stft", sample_body=AS_PAIRS, sample_dtypes=FLOAT, sample_keywords={"return_complex": True}, **_FOURIER
    ),
    build_sample_case("torch.istft", sample_dtypes=(torch.complex64,), **_FOURIER),
    *(build_sample_case(f"torch.{name}", "fourier-transform", sample_body=AS_PAIRS) for name in ("complex", "polar")),
    *(
        build_source_case(f"angle-{name}", f"torch.fft.{name}(x).angle()", _BINS, **_PHASES)
        for name in ("rfft", "fft", "ifft", "rfft2", "fft2", "ifft2")
    ),
    build_source_case("angle-scaled", "(torch.fft.rfft(x) * -2).angle()", _BINS, **_PHASES),
    build_source_case("angle-negative-zero", "torch.complex(x, x * 0).angle()", **_SIGNALS),
    build_source_case(
        "other-operators",
        "z = torch.fft.fft(x)\nreturn (torch.mul(z, z) + (x - z) + -z + z**2 + 2 / z).real",
        **_SIGNALS,
    ),
    build_source_case("concatenate", "z = torch.fft.fft(x)\nreturn torch.cat([z, z * 2], dim=1).real * 1", **_SIGNALS),
    build_source_case("abs-large", "torch.complex(x * 1000, x * 300).abs()", rule="fourier-transform"),
    build_source_case(
        "divide-large",
        "(torch.complex(x, x.cos()) * 1e20 / (torch.complex(x.cos(), x) * 1e20)).real",
        rule="fourier-transform",
        normalize=mask_nonfinite_signals,
    ),
    build_source_case("fft-cropped", "torch.fft.rfft(x, 3).abs()", callee="torch.fft.rfft", **_SIGNALS),
    build_source_case(
        "irfft-ignored-bins", "torch.fft.irfft(torch.complex(x[..., :1].expand(3, 6, 8), x), 4)", **_SIGNALS
    ),
    build_source_case(
        "stft-frames",
        "torch.stft(x, 8, 4, return_complex=True).abs().transpose(0, 1)",
        "torch.randn(60)",
        callee="torch.stft",
        **_SIGNALS,
    ),
    build_source_case(
        "write-through-real", "z = torch.complex(x, x)\nz.real[0] = 0\nreturn z.abs()", rule="fourier-transform"
    ),
    *(
        build_source_case(
            f"write-through-{name}",
            f"z = torch.complex(x, x)\nview = {view}\nview[0] = 0\nreturn z.abs()",
            rule="fourier-transform",
            assumptions={"is not read after a write through": lambda mismatch: mismatch.route != "eager"},
        )
        for name, view in (("pairs", "torch.view_as_real(z)"), ("conjugate", "z.conj().imag"))
    ),
    Case(
        "complex-product",
        "complex-product",
        "return torch.view_as_real(torch.view_as_complex(x) * torch.polar(y.abs(), y))",
        "torch.randn(3, 4, 2), torch.randn(4)",
        "x, y",
        real_routes=("script",),
    ),
]
