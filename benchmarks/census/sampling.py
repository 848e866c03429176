"""Selects a few of PyTorch's OpInfo samples for each public operator."""

import itertools
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from census.cases import Case, add_larger_inputs, resolve_callee
from census.extra_cases import create_extra_cases
from census.torchvision_cases import create_torchvision_cases, get_import_paths

SAMPLE_COUNT = 3
_MAX_CANDIDATES = 80
_MAX_ELEMENTS = 20_000
_EXCLUDED_OPERATORS = re.compile(
    r"^(_|torch\.|masked\.|sparse\.|jiterator|native_|unsafe_|resize_|to_sparse|to$|c?(half|float|double)$|bfloat16)"
    r"|_backward|(?<!^index)_copy$|dropout|rrelu|(lin|log)space|attention"
)
"""Internal operators, casts, factories, samples of training, and attention, which a CPU lowers to other operators."""
_WEIGHTED = re.compile(r"conv(_transpose)?\dd|_norm$|\.linear|prelu|embedding$|stft")
"""Operators whose tensors after the first are a layer's weights."""
_LOGICAL = re.compile(r"^(all|any|logical_\w+)$")
"""They accept floats, but models pass masks."""
_DTYPES = {torch.float32: "float", torch.int64: "int", torch.bool: "bool"}
_SPLIT_BY = {
    "nn.functional.interpolate": ("mode", "nearest"),
    "nn.functional.pad": ("mode", "constant"),
    "nn.functional.grid_sample": ("mode", "bilinear"),
    "nn.functional.gelu": ("approximate", "none"),
    "div": ("rounding_mode", None),
}
"""The argument that chooses between what are in effect different operators, and its default."""
_REORDERED = {"where": (1, 0, 2), "einsum": (1, 0), "nn.functional.embedding": (1, 0), "polygamma": (1, 0)}
"""OpInfo puts the tensor that has a gradient first."""
SYMBOLS = {
    "floor_divide": "floordiv",
    "remainder": "mod",
    "pow": "pow",
    "matmul": "matmul",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "bitwise_not": "invert",
    "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift",
}
"""A symbol can reach another ATen operator than the function does, so it is measured too."""


@dataclass
class SampledOperator:
    callee: str
    conditions: dict[str, Any] = field(default_factory=dict)
    """The arguments, or the `dtype` of the first tensor, that all of its cases have."""
    import_paths: list[str] = field(default_factory=list)
    """Full names, and `.name` for a method."""
    cases: list[Case] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join([self.callee, *(f"{name}={value}" for name, value in self.conditions.items())])


def choose_operators() -> list[SampledOperator]:
    from torch.testing._internal.common_methods_invocations import op_db

    operators: dict[str, SampledOperator] = {}
    for info in op_db:
        import_paths = _list_import_paths([info.name, *(alias.name for alias in info.aliases)])
        if _EXCLUDED_OPERATORS.search(info.name) or not import_paths or info.variant_test_name == "grad":
            continue
        callee = import_paths[0] if import_paths[0].startswith("torch") else f"torch.Tensor{import_paths[0]}"
        for conditions, case in iterate_samples(info, callee):
            entries = [(SampledOperator(callee, conditions, import_paths), case)]
            if symbol := SYMBOLS.get(info.name):
                name = f"operator.{symbol}"
                entries.append((SampledOperator(name, conditions, [name]), replace(case, callee=name)))
            for entry, sample in entries:
                operators.setdefault(entry.name, entry).cases.append(sample)
    torch.manual_seed(0)
    extra = defaultdict(list)
    for conditions, case in create_extra_cases():
        entry = SampledOperator(case.callee, conditions, _list_import_paths([case.callee.removeprefix("torch.")]))
        extra[operators.setdefault(entry.name, entry).name].append(case)
    for case in create_torchvision_cases():
        operators.setdefault(case.callee, SampledOperator(case.callee, {}, get_import_paths(case.callee)))
        extra[case.callee].append(case)
    for name, entry in operators.items():
        torch.manual_seed(0)
        chosen = [*filter(None, map(_validate_case, extra[name])), *_select_representative_cases(entry.cases)]
        entry.cases = [add_larger_inputs(case) for case in chosen[:SAMPLE_COUNT]]
    return [entry for entry in operators.values() if entry.cases]


def _list_import_paths(names: list[str]) -> list[str]:
    functions = [f"torch.{name}" for name in names if _is_callable(f"torch.{name}")]
    return functions + [f".{name}" for name in names if _is_callable(f"torch.Tensor.{name}")]


def _is_callable(name: str) -> bool:
    try:
        return callable(resolve_callee(name))
    except AttributeError:
        return False


def iterate_samples(info: Any, callee: str) -> Iterator[tuple[dict[str, Any], Case]]:
    supported = info.supported_dtypes("cpu")
    dtypes = [dtype for dtype in (torch.int64, torch.bool) if dtype in supported] or [torch.complex64]
    if torch.float32 in supported:
        dtypes = [torch.float32, torch.bool] if _LOGICAL.search(info.name) else [torch.float32]
    for dtype in dtypes:
        torch.manual_seed(0)
        for sample in itertools.islice(info.sample_inputs("cpu", dtype), _MAX_CANDIDATES):
            flat = type(info).__name__ == "UnaryUfuncInfo" and sample.input.shape == (20,)
            args = (sample.input.reshape(4, 5) if flat else sample.input, *sample.args)
            args = tuple(args[index] for index in _REORDERED.get(info.name, range(len(args))))
            kwargs = {name: value for name, value in sample.kwargs.items() if name not in ("device", "requires_grad")}
            conditions: dict[str, Any] = {"dtype": _DTYPES[dtype]} if len(dtypes) > 1 else {}
            if info.name in _SPLIT_BY:
                name, default = _SPLIT_BY[info.name]
                conditions[name] = kwargs.get(name, next((arg for arg in args if isinstance(arg, str)), default))
            yield conditions, Case(callee, args, kwargs, input_count=1 if _WEIGHTED.search(info.name) else 99)


def _select_representative_cases(cases: Iterable[Case]) -> list[Case]:
    """Return the cases most similar to a model's calls, each with a different argument pattern."""
    candidates = sorted(filter(_is_supported_case, cases), key=_rank_case)
    chosen: list[Case] = []
    identities: list[Case] = []
    for case in candidates:
        if len(chosen) == SAMPLE_COUNT:
            break
        has_best_rank = not chosen or _rank_case(case)[:3] == _rank_case(chosen[0])[:3]
        if (
            has_best_rank
            and _get_argument_pattern(case) not in map(_get_argument_pattern, chosen)
            and (validated := _validate_case(case))
        ):
            (identities if _is_identity(validated) else chosen).append(validated)
    return chosen or identities[:1]


def _is_identity(case: Case) -> bool:
    """Return whether `case` returns its input, as a shuffle by a factor of 1 does. An exporter may drop it."""
    (first, *others), outputs = case.list_inputs(), case.run_eager(case.list_inputs())
    return not others and len(outputs) == 1 and torch.equal(outputs[0], first * 0.5)


def _is_supported_case(case: Case) -> bool:
    tensors = case.list_tensors()
    unsupported = re.search(
        r"float64|complex128|<|\(\)", case.format_arguments()
    )  # the last two show a function or another object
    return (
        bool(tensors)
        and not unsupported
        and all(x.layout == torch.strided and 0 < x.numel() <= _MAX_ELEMENTS for x in tensors)
    )


def _rank_case(case: Case) -> tuple[bool, bool, bool, int, int]:
    """Models call operators on batches, and leave most arguments at their defaults."""
    first = case.list_tensors()[0]
    unbatched = re.search(r"(?:pool|conv|transpose)(\d)d", case.callee)
    has_low_rank = first.dim() < (int(unbatched[1]) + 2 if unbatched else 2)
    return first.dim() == 0, has_low_rank, 1 in first.shape, len(case.kwargs), abs(first.dim() - 3)


def _get_argument_pattern(case: Case) -> str:
    """Return the call's arguments without their sizes and numbers."""
    return re.sub(r"-?\d+(\.\d+)?(e-?\d+)?", "", re.sub(r"\[[-\d, ]*\]", "[]", case.format_arguments()))


def _validate_case(case: Case) -> Case | None:
    """Return `case` with contiguous copies of its tensors, or None if eager PyTorch returns no result for it."""
    args, kwargs = torch.utils._pytree.tree_map_only(
        torch.Tensor, lambda x: x.detach().clone(memory_format=torch.contiguous_format), (case.args, case.kwargs)
    )
    case = replace(case, args=args, kwargs=kwargs)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            before = torch.get_rng_state()
            outputs = case.run_eager(case.list_inputs())
    except Exception:  # The sample is for an OpInfo wrapper, which has other parameters.
        return None
    if not outputs or not all(x.numel() for x in outputs):
        return None
    return replace(case, is_deterministic=torch.equal(before, torch.get_rng_state()) and "empty" not in case.callee)
