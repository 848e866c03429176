"""The writes to a slice that dynamo fails on, and equivalent in-place writes that it compiles."""

import ast

from trt_codemod.analysis.inference.abstract_value import PRESUMED
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.eager_fallback import uses_observed_facts
from trt_codemod.codemods.emit.indexed_assignment import FILL_HELPERS, find_called_helpers
from trt_codemod.codemods.matching.subscripts import IndexComponent, parse_index_components, render_index_item
from trt_codemod.codemods.rules.writes._assignments import Write, collect_type_assumptions
from trt_codemod.codemods.rules.writes._rebinding import format_fill_value
from trt_codemod.core.edits import Fix, Replace

_KNOWN_DTYPES = frozenset({"bool", "uint8", "int", "float"})


def is_unsupported_by_dynamo(scope: Scope, write: Write) -> bool:
    """A tensor that does not depend on the inputs is folded before the compiler sees the write."""
    parts = [write.base, write.target.slice, *([write.value] if write.value else [])]
    is_input_dependent = any(
        scope.infer_value(child).input_dependent for part in parts for child in queries.walk_nodes(part)
    )
    if not is_input_dependent and scope.infer_value(write.base).is_local and scope.infer_value(write.base).roots:
        return False
    has_last_index = any(map(_is_last_index, [*write.components, *write.outer_components]))
    return has_last_index or _is_scalar_fill(scope, write) or bool(_format_adapted_value(scope, write))


def build_in_place_fix(scope: Scope, write: Write) -> Fix | None:
    """Return None if `write` has no in-place equivalent, or if that would reorder or repeat an evaluation."""
    if not scope.is_pure(write.target) or any(map(_is_last_index, write.outer_components)):
        return None
    target, value, edits = scope.get_placeholder(write.target), write.value, []
    components = parse_index_components(scope, write.target)
    if any(map(_is_last_index, components)):
        # `y.size(0) - 1` would do too, but as an index it makes `torch.export` fix that size.
        items = [
            "-1:" if _is_last_index(component) else render_index_item(scope, component) for component in components
        ]
        target = f"{scope.get_placeholder(write.target.value)}[{', '.join(items)}]"
        edits = _build_retained_axis_edits(scope, write, components, Replace(write.target, target))
        if not edits:
            return None
    elif value is not None and (adapted_value := _format_adapted_value(scope, write)):
        edits = [Replace(value, adapted_value)]
    if value is not None and scope.infer_value(value).is_scalar and not write.is_update and not write.method:
        if not scope.is_pure(value) and not scope.is_invariant(write.target.slice):
            return None
        fill = format_fill_value(scope, value, scope.get_placeholder(write.base))
        edits = [Replace(write.node, f"{target}.fill_({fill})")]
    assumption = " and that ".join(collect_type_assumptions(scope, write))
    if (assumption or uses_observed_facts(scope)) and not isinstance(edits[0].node, ast.stmt):
        return None  # only a whole statement can keep its original for eager PyTorch
    return Fix(edits[0], find_called_helpers(edits[0].code, *FILL_HELPERS), assumption, extra_edits=tuple(edits[1:]))


def _has_axes(scope: Scope, value: ast.expr) -> bool:
    """Whether the source shows that `value` has an axis, as `z[:, 0]` does and `z[..., 0]` does not."""
    if (rank := scope.infer_value(value).rank) is not None:
        return rank > 0
    subscripts = (part for part in _flatten_elementwise_operands(value) if isinstance(part, ast.Subscript))
    return any(
        queries.is_multi_axis_subscript(part)
        and any(isinstance(item, ast.Slice) for item in queries.get_index_items(part))
        for part in subscripts
    )


def _flatten_elementwise_operands(value: ast.expr) -> list[ast.expr]:
    if isinstance(value, ast.BinOp) and not isinstance(value.op, ast.MatMult):
        return [*_flatten_elementwise_operands(value.left), *_flatten_elementwise_operands(value.right)]
    return [value]


def _is_last_index(component: IndexComponent) -> bool:
    return queries.get_int_literal(component.node) == -1


def _build_retained_axis_edits(
    scope: Scope, write: Write, components: list[IndexComponent], slice_edit: Replace
) -> list[Replace]:
    """`-1:` keeps the axis that `-1` drops. Add that axis to the value. Empty if its position is not known."""
    node = write.node
    operands = queries.list_arguments(node) if isinstance(node, ast.Call) else [write.value or node]
    if all(scope.infer_value(operand).is_scalar for operand in operands) and write.method not in ("tril", "triu"):
        return [slice_edit]
    if write.method or write.value is None or not scope.infer_value(write.value).is_tensor:
        return []
    if _format_adapted_value(scope, write):
        return []
    if write.is_update and not _has_axes(scope, write.value):
        return []  # A tensor without axes is promoted by other rules than one that has been given an axis.
    if write.may_alias(scope, write.value):
        return []  # PyTorch allows the very elements that are written as an operand, but not with other strides.
    *others, last = [n for n, component in enumerate(components) if _is_last_index(component)]
    if all(component.kind == "int" for component in components[:last]):
        # It would broadcast by itself, but a trace then fixes its sizes.
        axes = ".unsqueeze(0)" * (len(others) + 1)
        return [slice_edit, Replace(write.value, scope.get_placeholder(write.value) + axes)]
    if not others and components[last].dim == -1 and scope.infer_value(write.value).confidence > PRESUMED:
        return [slice_edit, Replace(write.value, f"{scope.get_placeholder(write.value)}.unsqueeze(-1)")]
    return []


def _is_scalar_fill(scope: Scope, write: Write) -> bool:
    """Whether `write` assigns a number to more than one element."""
    if write.is_update or write.method or write.value is None:
        return False
    return scope.infer_value(write.value).is_scalar and _has_retained_axes(scope, write) is not False


def _has_retained_axes(scope: Scope, write: Write) -> bool | None:
    """Whether the written part has axes, and is not a single element. None if the rank is unknown."""
    if any(isinstance(item, ast.Slice) for item in queries.get_index_items(write.target)):
        return True
    rank = scope.infer_value(write.target.value).rank
    return None if rank is None else rank > len(write.components)


def _format_adapted_value(scope: Scope, write: Write) -> str:
    """Return the value with the cast and the axes that dynamo needs; empty if it needs neither."""
    if write.is_update or write.method == "fill" or write.value is None or not scope.infer_value(write.value).is_tensor:
        return ""
    value, tensor = scope.infer_value(write.value), scope.infer_value(write.base)
    code = ""
    if value.dtype != tensor.dtype and {value.dtype, tensor.dtype} <= _KNOWN_DTYPES:
        code += f".type_as({scope.get_placeholder(write.base)})"
    if value.rank == 0 and _has_retained_axes(scope, write):
        code += f".expand_as({scope.get_placeholder(write.target)})"
    return code and scope.get_placeholder(write.value) + code
