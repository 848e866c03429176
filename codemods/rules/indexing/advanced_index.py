"""Reads with two or more index tensors."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.tensor_provenance import is_non_negative
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import SLICE
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.indexed_assignment import EXTRA_AXES, FROM_START, TAKE, TAKE_AT, find_called_helpers
from trt_codemod.codemods.matching.subscripts import (
    ADVANCED_KINDS,
    IndexComponent,
    are_adjacent_dims,
    is_write_target,
    parse_index_components,
    render_index_item,
    render_index_tensor,
    render_slice_arguments,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "paired index tensors read the wrong elements for a negative index"
_HELPERS = (FROM_START, EXTRA_AXES, TAKE, TAKE_AT, SLICE)


def _is_candidate(scope: Scope, node: ast.Subscript) -> bool:
    if not isinstance(node.slice, ast.Tuple):
        return False
    items = [item for item in node.slice.elts if not isinstance(item, (ast.Slice, ast.Constant))]
    items = [item for item in items if queries.get_int_literal(item) is None]
    return len(items) > 1 and not is_write_target(scope, node)


def _build_basic_view(
    scope: Scope, node: ast.Subscript, components: list[IndexComponent]
) -> tuple[str, tuple[int, ...]]:
    """PyTorch applies slices, ints and `None` first. Returns that view, and the axes of it that are indexed."""
    code, items, dims = scope.get_placeholder(node.value), [], []
    remaining = [component for component in components if component.kind != "int"]
    split = next((n for n, component in enumerate(remaining) if component.kind == "ellipsis"), len(remaining))
    for component in components:
        if component.kind == "slice" and component.dim < 0:
            code = f"_slice({code}, {component.dim}, {render_slice_arguments(scope, component)})"
        is_full_slice = component.kind in (*ADVANCED_KINDS, "all") or (component.kind == "slice" and component.dim < 0)
        items.append(
            ":" if is_full_slice else "..." if component.kind == "ellipsis" else render_index_item(scope, component)
        )
        if component.kind in ADVANCED_KINDS:
            position = remaining.index(component)
            dims.append(position if position < split else position - len(remaining))
    if any(item not in (":", "...") for item in items):
        while items[-1] == ":" and "..." not in items:
            items.pop()
        code += f"[{', '.join(items)}]"
    return code, tuple(dims)


def _find_violation(scope: Scope, node: ast.Subscript) -> Violation | None:
    components = parse_index_components(scope, node)
    indices = [component for component in components if component.kind in ADVANCED_KINDS]
    if len(indices) < 2 or scope.infer_value(node.value).kind not in ("tensor", "unknown"):
        return None
    if not scope.infer_value(node.value).is_tensor and all(
        isinstance(component.node, ast.List) for component in indices
    ):
        return None
    if any(component.kind == "mask" for component in components):
        return Violation(node, _MESSAGE, reason="one index is a mask, so the shape depends on the data")
    if unknown := next((component for component in components if component.kind == "unknown"), None):
        return Violation(
            node, _MESSAGE, reason=f"the type of the index `{scope.format_source(unknown.node)}` is not known"
        )
    signed = [component for component in indices if not is_non_negative(scope, component.node)]
    if not signed:
        return _find_script_only_violation(scope, node, components)
    # TorchScript takes no index tensor after `...`, and the inline form reads the tensor a second time for its size.
    if _is_name_or_view(node.value) and scope.is_pure(node) and not (indices[-1].dim < 0 and "script" in scope.targets):
        return _build_violation(scope, node, _build_wrapped_subscript(scope, node, components, signed), [])
    return _build_take_violation(scope, node, components)


def _is_name_or_view(node: ast.expr) -> bool:
    """A name, an attribute of one, or one of them under ints and slices."""
    while isinstance(node, ast.Subscript):
        if not all(isinstance(item, (ast.Slice, ast.Constant)) for item in queries.get_index_items(node)):
            return False
        node = node.value
    return queries.get_dotted_name(node) is not None


def _build_wrapped_subscript(
    scope: Scope, node: ast.Subscript, components: list[IndexComponent], signed: list[IndexComponent]
) -> str:
    """The same subscript, with the indices in `signed` counted from the start."""
    tensor, items = scope.get_placeholder(node.value), []
    masks = [
        component
        for component in components
        if component.kind == "tensor" and scope.infer_value(component.node).rank != 1
    ]
    for component in components:
        if component not in signed:
            items.append("..." if component.kind == "ellipsis" else render_index_item(scope, component))
            continue
        # A mask of several axes moves the axis of each index that is counted past it.
        shifts = [
            f" + _extra_axes({scope.get_placeholder(mask.node)})" for mask in masks if 0 <= mask.dim < component.dim
        ]
        shifts += [
            f" - _extra_axes({scope.get_placeholder(mask.node)})" for mask in masks if component.dim < mask.dim < 0
        ]
        items.append(
            f"_from_start({render_index_tensor(scope, component)}, {tensor}, {component.dim}{''.join(shifts)})"
        )
    return f"{tensor}[{', '.join(items)}]"


def _find_script_only_violation(
    scope: Scope, node: ast.Subscript, components: list[IndexComponent]
) -> Violation | None:
    """No index is negative. Only known positions are merged into one index, as an earlier fix may have left a mask."""
    indices = [component for component in components if component.kind in ADVANCED_KINDS]
    if any(
        scope.get_callee_name(component.node).startswith("_from_start")
        for component in indices
        if isinstance(component.node, ast.Call)
    ):
        return None
    violation = _build_take_violation(scope, node, components)
    if violation.fix is None or violation.fix.assumes:
        return None
    if [component.dim for component in indices] == [0, 1] and all(
        component.kind in ("positions", "all") for component in components
    ):
        joined = ", ".join(render_index_tensor(scope, component) for component in indices)
        if not any(isinstance(component.node, ast.List) for component in indices):
            violation = _build_violation(scope, node, f"_take({scope.get_placeholder(node.value)}, {joined})", [])
    return replace(violation, message="older releases take only one index tensor", effects={"script": "error"})


def _build_take_violation(scope: Scope, node: ast.Subscript, components: list[IndexComponent]) -> Violation:
    """The read as a call that merges the indexed axes."""
    indices = [component for component in components if component.kind in ADVANCED_KINDS]
    code, dims = _build_basic_view(scope, node, components)
    if dims[-1] < 0 and not are_adjacent_dims(dims):
        return Violation(node, _MESSAGE, reason="where the result's axes go depends on the tensor's rank")
    basic = [component for component in components if component.kind in ("slice", "int")]
    if basic and not all(scope.is_pure(component.node) for component in components):
        return Violation(node, _MESSAGE, reason="its indices would be evaluated in another order")
    possible_mask = next((component for component in indices if component.kind == "tensor"), None)
    later = components[components.index(possible_mask) + 1 :] if possible_mask else []
    moved = any(component.kind in ("slice", "int", "none") for component in later) or not are_adjacent_dims(dims)
    assumptions = (
        [f"`{scope.format_source(possible_mask.node)}` is not a mask of several axes"]
        if possible_mask and moved
        else []
    )
    if not are_adjacent_dims(dims):  # PyTorch then puts the result's new axes first, unless an index acts as an int
        possible_scalars = [
            component
            for component in indices
            if not isinstance(component.node, ast.List) and not scope.infer_value(component.node).rank
        ]
        assumptions += [
            f"`{scope.format_source(component.node)}` has at least one axis" for component in possible_scalars
        ]
        code += "".join(f".transpose({axis - 1}, {axis})" for n, dim in enumerate(dims) for axis in range(dim, n, -1))
    joined = ", ".join(render_index_tensor(scope, component) for component in indices)
    return _build_violation(
        scope, node, f"_take_at({code}, {dims[0] if are_adjacent_dims(dims) else 0}, [{joined}])", assumptions
    )


def _build_violation(scope: Scope, node: ast.Subscript, code: str, assumptions: list[str]) -> Violation:
    if not scope.infer_value(node.value).is_tensor:
        assumptions = [*assumptions, f"`{scope.format_source(node.value)}` is a tensor"]
    fix = Fix(Replace(node, code), find_called_helpers(code, *_HELPERS), " and that ".join(assumptions))
    return guard_unsafe_fix(scope, Violation(node, _MESSAGE, fix))


RULE = Rule(
    name="advanced-index",
    priority=500,
    trigger="negative-index",
    summary="`x[i, :, j]` reads the wrong elements when an index is negative",
    description="""\
With two or more index tensors, TensorRT computes one flat position without wrapping negative values first. On the
script route, releases from 2022 stop on these subscripts with "Expected Object but got None".

The fix keeps the subscript, and adds the axis size to each index that may be negative. Eager PyTorch gets the indices
as they were. Where that form would compute the tensor twice or would not script, a helper merges the indexed axes and
reads them with one index. Indices that cannot be negative, such as the results of `arange`, `argmax` and `topk`, are
merged for the script route and unchanged for the others. A single index tensor compiles correctly.""",
    unsafe="""\
The helper that merges axes must know which axes those are. Its fix is unsafe where an index may be a mask of several
axes, or a tensor with no axes, and that would change them.""",
    advice="add the axis size to negative indices, flatten the indexed axes and use `index_select`",
    effects={"script": "wrong", "trace": "wrong", "dynamo": "wrong", "onnx": "wrong"},
    nodes=(ast.Subscript,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=_HELPERS,
    errors=(r"Expected Object but got None", r"aten::index\.Tensor"),
)
