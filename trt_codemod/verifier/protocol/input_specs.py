"""Parses `--input`, as in `1x3x224x224:float16` or `mask=1..8x64..512/32:bool`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from trt_codemod.config.options import Precision
from trt_codemod.core.errors import CodemodError

DTYPES = ("float32", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8", "uint8", "bool")
DTYPE_ALIASES = {
    "fp32": "float32",
    "float": "float32",
    "fp16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "long": "int64",
}
_PRECISIONS: dict[str, Precision] = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "mixed": "mixed"}
_SIZE = r"\d+(?:\.\.\d+(?:/\d+)?)?"
_SPEC = re.compile(rf"(?:([A-Za-z_]\w*)=)?({_SIZE}(?:x{_SIZE})*)(?::(\w+))?(?::(\d+))?")


@dataclass(frozen=True)
class InputSpec:
    keyword: str | None
    sizes: tuple[range, ...]
    """The allowed sizes of each axis."""
    dtype: str
    bound: int
    """The exclusive upper bound of random integers, which start at 0."""


def parse_input(text: str) -> InputSpec:
    if not (match := _SPEC.fullmatch(text)):
        raise CodemodError(f"--input {text}: expected [NAME=]SHAPE[:DTYPE], such as 1x3x224x224:float16 or 1..8x128")
    keyword, shape, dtype, bound = match.groups()
    dtype = DTYPE_ALIASES.get(dtype, dtype or "float32")
    if dtype not in DTYPES:
        raise CodemodError(f"--input {text}: unknown dtype {dtype}; choose from {', '.join(DTYPES)}")
    if bound and ("int" not in dtype or int(bound) < 1):
        raise CodemodError(f"--input {text}: a bound goes with an integer dtype, and is at least 1")
    return InputSpec(keyword, tuple(_parse_sizes(axis, text) for axis in shape.split("x")), dtype, int(bound or 2))


def _parse_sizes(axis: str, text: str) -> range:
    bounds, _, step = axis.partition("/")
    low, high, stride = int(bounds.split("..")[0]), int(bounds.split("..")[-1]), int(step or 1)
    if not 0 < low <= high:
        raise CodemodError(f"--input {text}: sizes start at 1, and a range goes from low to high")
    if not stride or (high - low) % stride:
        raise CodemodError(f"--input {text}: steps of {stride} do not lead from {low} to {high}")
    return range(low, high + 1, stride)


def parse_precision(name: str) -> Precision | None:
    """Return the precision for `name`, which is the name of a precision or of its dtype."""
    return _PRECISIONS.get(DTYPE_ALIASES.get(name, name))


def infer_input_precision(texts: Iterable[str]) -> Precision | None:
    """Return the precision of the first half-precision input in `texts`, if there is one."""
    precisions = (parse_precision(parse_input(text).dtype) for text in texts)
    return next((precision for precision in precisions if precision not in (None, "fp32")), None)
