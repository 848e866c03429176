"""Filling a slice whose bounds come from a tensor."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import find_data_dependencies, get_extracted_tensor
from trt_codemod.analysis.inference.abstract_value import Value
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import EXPORT_TEST, STATIC_EXPORT_TEST, guard_expression, has_own_lines
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_BETWEEN = read_helper(
    "data_dependent._between",
    lambda frame, call: Value("tensor", frame.allocate_roots(call.node), input_dependent=True, dtype="bool"),
)
_ASSUMPTION = "other code takes the bounds as tensors during an export"
_MESSAGE = "the bounds of this slice come from a tensor's values, and an engine's sizes cannot"


def _find_variable_bounds(node: ast.Assign) -> list[ast.expr]:
    target = node.targets[0]
    items = queries.get_index_items(target) if isinstance(target, ast.Subscript) and len(node.targets) == 1 else []
    slices = (item for item in items if isinstance(item, ast.Slice))
    return [
        bound for item in slices for bound in (item.lower, item.upper) if bound and queries.find_loaded_names(bound)
    ]


def _find_violation(scope: Scope, node: ast.Assign) -> Violation | None:
    target = node.targets[0]
    sources = [source for bound in _find_variable_bounds(node) for source in find_data_dependencies(scope, bound)]
    if not sources or not isinstance(target, ast.Subscript) or not scope.infer_value(target.value).is_tensor:
        return None
    masks = _build_slice_masks(scope, target)
    if not masks or not isinstance(target.value, ast.Name) or not scope.infer_value(node.value).is_scalar:
        return Violation(node, _MESSAGE, reason="only a number that is written to plain slices of a variable has a fix")
    if not has_own_lines(scope, node):
        return Violation(node, _MESSAGE, reason="the statement shares its line with other code")
    # A trace has no `masked_fill_` that takes a bool.
    value = scope.get_placeholder(node.value)
    fill = f"int({value})" if scope.infer_value(node.value).kind == "bool" else value
    fill = {"True": "1", "False": "0"}.get(scope.format_source(node.value), fill)
    lines = [
        f"if {EXPORT_TEST}:",
        f"    {scope.get_placeholder(target.value)}.masked_fill_({' & '.join(masks)}, {fill})",
        "else:",
        f"    {scope.get_placeholder(target)} = {value}",
    ]
    extra_edits = [
        guard_expression(scope, source, _build_tensor_bound(scope, source, tensor), STATIC_EXPORT_TEST)
        for source in dict.fromkeys(sources)
        if (tensor := get_extracted_tensor(scope, source))
    ]
    # The ONNX exporters follow bounds that stay tensors.
    fix = Fix(Replace(node, "\n".join(lines)), (_BETWEEN, IS_EXPORTED), _ASSUMPTION, extra_edits=tuple(extra_edits))
    return Violation(node, _MESSAGE, fix, effects=None if extra_edits else {"dynamo": "error"})


def _build_tensor_bound(scope: Scope, conversion: ast.expr, tensor: ast.expr) -> str:
    """Return code for `conversion` (`tensor.tolist()`, `tensor.item()` or a builtin cast) that keeps tensors."""
    name = queries.get_called_name(conversion)
    truncates = name == "int" and scope.infer_value(tensor).dtype != "int"
    return scope.get_placeholder(tensor) + (".unbind()" if name == "tolist" else ".long()" * truncates)


def _build_slice_masks(scope: Scope, target: ast.Subscript) -> list[str]:
    tensor, masks = scope.get_placeholder(target.value), []
    for axis, item in queries.get_items_by_axis(target).items():
        if queries.is_full_slice(item):
            continue
        if isinstance(item, ast.Slice) and item.step is None:
            start = scope.get_placeholder(item.lower) if item.lower else "0"
            end = scope.get_placeholder(item.upper) if item.upper else f"{tensor}.size({axis})"
        elif scope.infer_value(item).kind == "int" and scope.is_pure(item):
            # The end of the index -1 would be 0, which selects nothing.
            start = scope.get_placeholder(item)
            end = f"{start} + 1" if isinstance(item, ast.Constant) else f"{start} % {tensor}.size({axis}) + 1"
        else:
            return []
        masks.append(f"{_BETWEEN.name}({tensor}, {axis}, {start}, {end})")
    return masks


RULE = Rule(
    name="value-slice",
    priority=870,
    trigger="frozen-value",
    summary="a mask that is filled slice by slice from offsets or lengths is frozen",
    description="""\
Packed sequences get their attention mask from a loop such as `mask[start:end, start:end] = True`, with bounds from a
tensor of offsets. Such a slice has a size that depends on the data. It fails to build, or keeps the example's
bounds.

During an export the fix compares each position with the bounds, which stay tensors, and fills through that mask. The
loop is still unrolled, so the number of segments is fixed. Eager PyTorch keeps the slice.""",
    unsafe=f"The fix assumes that {_ASSUMPTION}.",
    advice="number each position's segment with `(position[:, None] >= offsets).sum(1)`, and compare those numbers",
    effects={"dynamo": "error", "onnx": "wrong"},
    nodes=(ast.Assign,),
    may_match=lambda scope, node: bool(_find_variable_bounds(node)),
    check=_find_violation,
    helpers=(_BETWEEN, IS_EXPORTED),
    relevant_targets=EXPORT_TARGETS,
)
