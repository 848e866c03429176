"""Calls that OpInfo's small samples lack. They take precedence over the OpInfo samples."""

from collections.abc import Iterator
from typing import Any

import torch

from census.cases import Case

F = "torch.nn.functional"


def create_extra_cases() -> Iterator[tuple[dict[str, Any], Case]]:
    yield from _create_special_cases()
    yield from (({}, case) for case in _create_typical_cases())


def _create_typical_cases() -> Iterator[Case]:
    """Yield typical calls, so that an operator does not fail only because of OpInfo's unusual arguments."""
    image, rows, spectrum = torch.randn(2, 4, 8, 12), torch.randn(3, 6, 4), torch.randn(2, 6, 5, dtype=torch.complex64)
    ones, zeros = torch.ones(4), torch.zeros(4)
    for rank, x in enumerate((rows, image, torch.randn(2, 3, 4, 4, 8)), 1):
        yield Case(f"{F}.max_pool{rank}d", (x, 2))
        yield Case(f"{F}.avg_pool{rank}d", (x, 2))
        yield Case(f"{F}.adaptive_avg_pool{rank}d", (x, 1))
        yield Case(f"{F}.adaptive_max_pool{rank}d", (x, 1))
        yield Case(f"{F}.conv{rank}d", (x, torch.randn(2, x.size(1), *[3] * rank)), input_count=1)
        yield Case(
            f"{F}.conv_transpose{rank}d", (x, torch.randn(x.size(1), 2, *[2] * rank)), {"stride": 2}, input_count=1
        )
    yield Case(f"{F}.batch_norm", (image, zeros, ones, ones, zeros), input_count=1)
    yield Case(f"{F}.group_norm", (image, 2, ones, zeros), input_count=1)
    yield Case(f"{F}.layer_norm", (rows, [4], ones, zeros), input_count=1)
    yield Case(f"{F}.rms_norm", (rows, [4], ones), input_count=1)
    yield Case(f"{F}.instance_norm", (image,))
    yield Case(f"{F}.local_response_norm", (image, 3))
    yield Case(f"{F}.unfold", (image, 3), {"padding": 1})
    yield Case(f"{F}.pixel_shuffle", (image, 2))
    yield Case(f"{F}.pixel_unshuffle", (image, 2))
    yield Case(f"{F}.glu", (rows,))
    yield Case(f"{F}.softplus", (rows,))
    yield Case(f"{F}.softshrink", (rows,))
    yield Case(f"{F}.hardshrink", (rows,))
    yield Case(f"{F}.one_hot", (torch.randint(5, (3, 4)), 5))
    yield Case(f"{F}.embedding_bag", (torch.randint(5, (3, 4)), torch.randn(5, 6)), input_count=1)
    yield Case("torch.cdist", (torch.randn(2, 30, 4), torch.randn(2, 40, 4)))
    yield Case("torch.baddbmm", (torch.randn(3, 6, 5), rows, torch.randn(3, 4, 5)))
    for callee in ("torch.floor_divide", "operator.floordiv"):
        yield Case(callee, (rows.abs() * 9, rows.abs().flip(0) + 1))
    yield Case("torch.diff", (rows,))
    yield Case("torch.flip", (rows, [2]))
    yield Case("torch.gather", (rows, 2, torch.randint(4, (3, 6, 2))))
    yield Case("torch.histc", (rows, 8, -2, 2))
    yield Case("torch.matmul", (rows, torch.randn(3, 4, 5)))
    yield Case("torch.searchsorted", (rows.sort().values, torch.randn(3, 6, 2)))
    yield Case("torch.tensor_split", (rows, 2, 1))
    yield Case("torch.tile", (rows, (1, 2, 1)))
    yield Case("torch.Tensor.repeat", (rows, 1, 2, 1))
    yield Case("torch.unique", (rows.round(),))
    yield Case("torch.linalg.matrix_power", (torch.randn(2, 3, 3), 3))
    yield Case("torch.linalg.norm", (rows,), {"dim": -1})
    yield Case("torch.linalg.vector_norm", (rows,), {"dim": -1})
    yield Case("torch.cartesian_prod", (torch.randn(3), torch.randn(4)))
    yield Case("torch.combinations", (torch.randn(4),))
    yield Case("torch.meshgrid", (torch.randn(3), torch.randn(4)), {"indexing": "ij"})
    yield Case(
        "torch.stft", (torch.randn(2, 64), 16, 4, 16, torch.hann_window(16)), {"return_complex": True}, input_count=1
    )
    yield Case("torch.istft", (spectrum, 10, 2, 10, torch.hann_window(10)), input_count=1)
    for name in ("fft", "ifft", "fft2", "ifft2", "irfft", "irfft2"):
        yield Case(f"torch.fft.{name}", (spectrum,))
    for name in ("rfft", "rfft2"):
        yield Case(f"torch.fft.{name}", (image,))
    for name in ("angle", "real", "conj"):
        yield Case(f"torch.{name}", (spectrum,))


def _create_special_cases() -> Iterator[tuple[dict[str, Any], Case]]:
    """Operators that OpInfo does not cover, and arguments that matter to TensorRT."""
    image = torch.rand(2, 3, 12, 16)
    for corners in (False, True):
        yield {}, Case(f"{F}.affine_grid", (torch.randn(2, 2, 3), [2, 3, 6, 8]), {"align_corners": corners})
    for options in ({"size": (5, 7), "mode": "bicubic"}, {"scale_factor": 0.5, "mode": "bilinear"}):
        yield {"antialias": True}, Case(f"{F}.interpolate", (image,), options | {"antialias": True})
    yield {}, Case(f"{F}.fold", (torch.randn(2, 12, 12), (4, 5), (2, 2)))
    yield {"mode": "area"}, Case(f"{F}.interpolate", (image,), {"size": (6, 8), "mode": "area"})
    yield {"mode": "nearest-exact"}, Case(f"{F}.interpolate", (image,), {"size": (7, 20), "mode": "nearest-exact"})
    for rank, x in enumerate((image[0], image, torch.rand(2, 3, 4, 4, 6)), 1):
        yield {"return_indices": True}, Case(f"{F}.max_pool{rank}d", (x, 2), {"return_indices": True})
    yield {"divisor_override": "given"}, Case(f"{F}.avg_pool2d", (image, 2), {"divisor_override": 1})
    yield {"num_classes": "absent"}, Case(f"{F}.one_hot", (torch.arange(12).reshape(3, 4) % 5,))
    yield (
        {"max_norm": "given"},
        Case(f"{F}.embedding", (torch.randint(5, (3, 4)), image[0, 0]), {"max_norm": 1}, input_count=1),
    )
    yield {"dims": "absent"}, Case("torch.roll", (image, 2))
    yield {"decimals": "given"}, Case("torch.round", (image,), {"decimals": 2})
    for name in ("argmax", "argmin", "amax", "amin"):
        yield {"dim": "absent"}, Case(f"torch.{name}", (image,))
    for name in ("sort", "argsort"):
        yield {"stable": True}, Case(f"torch.{name}", (image,), {"stable": True})
    for name in ("and_", "or_", "xor", "lshift", "rshift"):
        yield {} if "shift" in name else {"dtype": "int"}, Case(f"operator.{name}", (torch.arange(12).reshape(3, 4), 3))
    for name in ("max", "min"):
        yield {"indices": "used"}, Case(f"torch.{name}", (image, 1))
    yield {"k": ">3840"}, Case("torch.topk", (torch.randperm(10000).reshape(2, 5000) / 10000, 4000))
    axes = torch.tensor([[0.0, 0.0, 0.0, 1.0, -1.0], [2.0, -2.0, 0.0, 0.0, 0.0]])
    yield {"values": "zero"}, Case("torch.atan2", (axes, axes.flip(0)))
