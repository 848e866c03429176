"""Variants of code that freezes a dynamic size, beyond the samples. Every one gets a fix."""

from harness import Variant

from trt_codemod.core.routes import EXPORT_TARGETS

IMAGES = ("torch.randn(2, 4, 12, 18)", "torch.randn(3, 4, 9, 11)", "torch.randn(5, 4, 23, 31)")
SIZES = "b, c, h, w = x.shape\n"
KERNELS = "kernels = self.weight * x.mean((2, 3)).reshape(b, {})\nimage = x.reshape(1, b * 4, h, w)\n"


def create_variant(name, rule, body, inputs=IMAGES, **fields):
    return Variant(f"size-{name}", rule, SIZES + body, inputs[0], targets=EXPORT_TARGETS, sets=inputs[1:], **fields)


VARIANTS = [
    create_variant("len", "len-size", "n = len(x)\nreturn x.reshape(n, -1) * 2"),
    create_variant("int", "int-size", "return x.reshape(int(b), 2, -1) * 2"),
    create_variant("int-half", "int-size", "return x.narrow(3, 0, int(w * 0.5)) * 2"),
    create_variant(
        "int-factor", "int-size", "return F.pad(x, (0, int(w * self.part)))", init="self.part = 0.4", unsafe=True
    ),
    create_variant(
        "numpy-ceil", "int-size", "return F.pad(x, (0, int(np.ceil(w / 4)) * 4 - w))", top="import numpy as np"
    ),
    create_variant("centres", "size-range", "return x + torch.arange(0.5, w, device=x.device, dtype=x.dtype)"),
    create_variant("linspace", "size-range", "return x + torch.linspace(0.5, w - 1, w, device=x.device)"),
    create_variant(
        "shape-tensor", "size-tensor", "return x[:, 0, 0, :2] * torch.tensor(x.shape[2:], device=x.device).float()"
    ),
    create_variant(
        "shape-rows",
        "size-tensor",
        "levels = []\nfor step in (1, 2):\n    levels.append((h // step, w // step))\n"
        "return x[:, :2, 0, :2] * torch.as_tensor(levels, dtype=torch.long, device=x.device)",
        unsafe=True,
    ),
    create_variant("fraction", "int-size", "return x.reshape(int(b * h * w / (h * w / 2 / 2)), -1) * 2", unsafe=True),
    create_variant("argsort", "sort-axis", "return x[:, :, 0, 0].argsort() * 2"),
    create_variant("last", "size-tail", "return x[:, -1:, -3:, -5:-1] * 2", unsafe=True),
    create_variant(
        "returned-pad",
        "size-branch",
        "extra = (6 - w % 6) % 6\nif extra:\n    return F.pad(x, (0, extra))\nreturn x",
        unsafe=True,
    ),
    create_variant(
        "rest", "size-branch", "if w % 6 != 0:\n    x = F.pad(x, (0, 6 - w % 6))\nreturn x * 2", unsafe=True
    ),
    create_variant(
        "rest-returns",
        "size-branch",
        "rest = w - w // 6 * 6\nif rest == 0:\n    return x * 2\n"
        "return torch.cat([x, x.new_zeros(b, c, h, 6 - rest)], 3) * 2",
        unsafe=True,
    ),
    create_variant(
        "rest-crop", "size-branch", "rest = w % 6\nif rest:\n    x = x[..., :-rest]\nreturn x * 2", unsafe=True
    ),
    create_variant("ceil-pool", "ceil-pool", "return F.avg_pool2d(x, 2, 2, ceil_mode=True)"),
    create_variant("ceil-pool-padded", "ceil-pool", "return F.avg_pool2d(x, (3, 4), (2, 3), (1, 1), True)"),
    create_variant("ceil-pool-real", "ceil-pool", "return F.avg_pool2d(x, 3, 2, 1, True, count_include_pad=False)"),
    create_variant(
        "scale-image",
        "size-scale",
        "return F.interpolate(x, scale_factor=((h + 3 + 0.1) / h, (w // 2 + 0.1) / w), mode='bilinear')",
        unsafe=True,
    ),
    create_variant(
        "scale-corners",
        "size-scale",
        "scale = [(h + 0.5) / 5, (w + 0.5) / 5]\n"
        "return x + F.interpolate(self.grid, scale_factor=scale, mode='bilinear', align_corners=True)",
        init="self.grid = nn.Parameter(torch.randn(1, 4, 5, 5))",
        unsafe=True,
    ),
    create_variant(
        "split-list", "size-split", "p, q = torch.split(torch.cat([x, x * 2], -1), [w + 1, w - 1], -1)\nreturn p, q"
    ),
    create_variant(
        "pad-and-crop",
        "size-branch",
        "extra = (6 - w % 6) % 6\nif extra > 0:\n    x = F.pad(x, (0, extra, 0, 0), mode='reflect')\n"
        "return self.conv(x)[:, :, :h, :w]",
        init="self.conv = nn.Conv2d(4, 4, 3, padding=1)",
        unsafe=True,
    ),
    create_variant("nearest", "size-resize", "return F.interpolate(x, (h * 2, w + 3))"),
    create_variant("second-axis", "size-resize", "return F.interpolate(x[:, 0][None], (h // 2, w + 3))[0]"),
    create_variant(
        "bicubic", "size-resize", "return F.interpolate(x, (h + 5, w // 2), mode='bicubic', align_corners=True)"
    ),
    create_variant("linear", "size-resize", "return F.interpolate(x[:, :, 0], [h], mode='linear')"),
    create_variant("pool-uneven", "adaptive-pool", "return F.adaptive_avg_pool2d(x, (1, 5))"),
    create_variant("pool-1d", "adaptive-pool", "return F.adaptive_avg_pool1d(x[:, 0], 4)"),
    create_variant(
        "groups-strided",
        "batch-groups",
        KERNELS.format("1, 4, 1, 1") + "return F.conv2d(image, kernels.flatten(0, 1), stride=2, groups=b)",
        init="self.weight = nn.Parameter(torch.randn(6, 4, 3, 2))",
    ),
    create_variant(
        "groups-transposed",
        "batch-groups",
        KERNELS.format("4, 1, 1, 1") + "return F.conv_transpose2d(image, kernels.flatten(0, 1), stride=2, groups=b)",
        init="self.weight = nn.Parameter(torch.randn(4, 6, 3, 3))",
    ),
]
