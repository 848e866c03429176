"""A sort with its default axis and order, or of a vector."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_REPLACEMENTS = {name: HelperReplacement(load_operator_helper(f"selection._{name}")) for name in ("sort", "argsort")}


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    arguments = use and queries.bind_arguments(use.call, "input", "dim", "descending")
    if (
        use is None
        or not arguments
        or "input" not in arguments
        or not scope.infer_value(arguments["input"]).input_dependent
    ):
        return None
    if isinstance(scope.body.parents[node], ast.Expr):
        return None  # A list or an array, which sorts in place.
    dim, descending = arguments.get("dim"), arguments.get("descending")
    if (not dim or queries.get_int_literal(dim) == -1) and (not descending or queries.is_constant(descending, False)):
        message = "Torch-TensorRT stops at an ascending sort whose axis is -1"
    elif scope.infer_value(arguments["input"]).rank == 1:
        message = "Torch-TensorRT cannot sort a tensor with one axis"
    else:
        return None
    return build_replacement_violation(scope, use, _REPLACEMENTS[use.import_path.rpartition(".")[2]], message)


RULE = Rule(
    name="sort-axis",
    priority=510,
    summary="`sort` with its default axis and order, or of a vector, stops the dynamo route",
    description="""\
`torch.export` leaves out arguments that have their default values. Torch-TensorRT then looks for the axis of the sort,
and stops with "tuple index out of range". Its converter also needs a tensor with two axes.

For the dynamo route, the fix adds a leading axis and counts the sorted one from the front. As in PyTorch, equal values
may come in any order.""",
    unsafe="In TorchScript the result is a plain tuple, so the fix is unsafe if other code may read its items by name.",
    advice="sort `x.unsqueeze(0)`, with a `dim` that is not negative",
    effects={"dynamo": "error"},
    callees=tuple(_REPLACEMENTS),
    check=_find_violation,
    helpers=tuple(replacement.helper for replacement in _REPLACEMENTS.values()),
    errors=(r"sort_validator", r"aten_ops\.sort.{0,80}at least 2 dimensions"),
    is_fallback=True,
    relevant_targets=EXPORT_TARGETS,
)
