"""Combines the table entries that match the use of an operator into one violation."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence, is_python_condition
from trt_codemod.codemods.operator_support import table
from trt_codemod.codemods.operator_support.matching import OperatorUse
from trt_codemod.codemods.operator_support.rendering import OperatorReplacement, build_replacement_fix
from trt_codemod.codemods.operator_support.table import OperatorEntry, OperatorFailure, OperatorFailures
from trt_codemod.core.edits import Fix
from trt_codemod.core.routes import TARGETS, Target
from trt_codemod.core.rule import Violation

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_HAS_DEDICATED_RULE = {
    *("torch.nn.functional.fold", "torch.linalg.inv", "torch.index_add", "torch.scatter_add", "torch.scatter_reduce"),
    *("torch.masked_select", "torch.Tensor.byte", "torch.squeeze", "torch.grid_sampler_3d", "torch.atan2"),
    *("torch.topk", "torch.complex", "torch.polar", "torch.stft", "torch.istft"),
    "torch.nn.functional.grid_sample mode=bilinear",
    *(f"torch.fft.{name}{axes}" for name in ("fft", "ifft", "rfft", "irfft") for axes in ("", "2", "n")),
}
"""Operators with a dedicated rule, which has more precise failure conditions."""
_COMPLEX_CONSUMERS = {f"torch.{name}" for name in ("view_as_real", "view_as_complex", "real", "imag", "conj", "angle")}
"""The finding is reported at the operator that creates the complex tensor."""
REPORTED_ENTRIES = [
    entry
    for entry in table.FAILING_ENTRIES.values()
    if {entry.name, entry.operator}.isdisjoint(_HAS_DEDICATED_RULE | _COMPLEX_CONSUMERS)
]

_DATA_DEPENDENT_SIZE_REASON = "the size of its result depends on the values, and an engine's sizes cannot"
_DATA_DEPENDENT_ADVICE = {
    "unique": "count or sum over a fixed range of values instead: `(x.unsqueeze(-1) == torch.arange(n)).sum(0)`",
    "unique_consecutive": "mark where each run starts instead: `x[1:] != x[:-1]`",
    "nonzero": "keep the mask, and select with `torch.where(mask, a, b)` or `topk`",
    "argwhere": "keep the mask, and select with `torch.where(mask, a, b)` or `topk`",
    "one_hot": "give `num_classes`",
    "bincount": "give `minlength`, with a number that no value reaches",
}
_TORCHVISION_ADVICE = {
    **dict.fromkeys(("nms", "batched_nms"), "return the boxes and scores, and suppress the overlaps after the engine"),
    "remove_small_boxes": "keep every box, and zero the scores of the small ones with `torch.where`",
    **dict.fromkeys(
        ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"),
        "pool the regions between two engines, or sample them with `grid_sample`",
    ),
    "deform_conv2d": "sample the input at the offsets with `grid_sample`, and multiply by the weight",
}
_CONDITIONS = {"absent": "without `{name}`", "given": "with `{name}`", "used": "with its {name}"}


@dataclass(frozen=True)
class OperatorViolation(Violation):
    """Stores the failures of every toolchain, so that rule selection can use those of the active profile."""

    failures: OperatorFailures = ()
    operator_text: str = ""
    """The start of the message."""
    condition: str = ""
    """The end of the message."""
    targets: tuple[Target, ...] = TARGETS
    """The targets that the message describes."""

    def replace_failures(self, failures: Iterable[OperatorFailure]) -> OperatorViolation:
        selected = tuple(failures)
        message = f"{self.operator_text} {table.describe_failures(selected, self.targets)}{self.condition}"
        return replace(self, failures=selected, message=message, effects=table.compute_effects(selected))


def select_static_failures(scope: Scope, use: OperatorUse, entries: Sequence[OperatorEntry]) -> OperatorFailures:
    """Return the failures of `use` at static sizes. Exporters constant-fold what does not depend on the inputs."""
    failures = tuple(failure for entry in entries for failure in entry.static_failures)
    source = classify_dependence(scope, use.operands) if failures else "constants"
    if source == "constants" or is_python_condition(scope, use.node):
        return ()
    # The older ONNX exporter translates each operator before it folds weights and sizes.
    export_errors = tuple(
        failure for failure in failures if (failure.route, failure.status) == ("onnx", "export error")
    )
    return failures if source == "data" else export_errors


def build_operator_violation(
    scope: Scope,
    use: OperatorUse,
    entries: Sequence[OperatorEntry],
    failures: OperatorFailures,
    replacements: Mapping[str, OperatorReplacement],
    condition: str = "",
) -> Violation | None:
    if not failures:
        return None
    entry = next((candidate for candidate in entries if candidate.name in replacements), entries[0])
    name = entry.operator.rpartition(".")[2]
    result: Fix | str = (
        _DATA_DEPENDENT_SIZE_REASON if name in _DATA_DEPENDENT_ADVICE else "no exact replacement is known"
    )
    if entry.name in replacements and (name != "bincount" or use.get_argument(name, "minlength")):
        result = build_replacement_fix(scope, use, entry.operator, replacements[entry.name])
    fix, reason = (None, result) if isinstance(result, str) else (result, "")
    advice = _DATA_DEPENDENT_ADVICE.get(name) or _TORCHVISION_ADVICE.get(name, "")
    text, targets = _describe_operator(scope, use, entry), scope.targets or TARGETS
    violation = OperatorViolation(
        use.node, "", fix, reason, advice, operator_text=text, condition=condition, targets=targets
    )
    return violation.replace_failures(failures)


def _describe_operator(scope: Scope, use: OperatorUse, entry: OperatorEntry) -> str:
    is_call = isinstance(use.node, ast.Call)
    parts = [f"`{use.import_path.rpartition('.')[2] if is_call else scope.format_source(use.node)}`"]
    for name, value in entry.conditions.items():
        if name == "dtype":
            parts.append(f"on {value} tensors")
        elif name not in ("values", "k"):
            parts.append(_CONDITIONS.get(value, "with `{name}={value!r}`").format(name=name, value=value))
    return " ".join(parts)
