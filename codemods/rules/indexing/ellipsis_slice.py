"""`x[..., a:b]`, read."""

import ast

from trt_codemod.analysis.dataflow.tensor_provenance import find_explicit_rank
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import SLICE
from trt_codemod.codemods.matching.subscripts import (
    is_write_target,
    parse_index_components,
    render_index_item,
    render_slice_arguments,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation


def _is_candidate(scope: Scope, node: ast.Subscript) -> bool:
    if not isinstance(node.slice, ast.Tuple):
        return False
    items = node.slice.elts
    first = next((n for n, item in enumerate(items) if queries.is_constant(item, ...)), len(items))
    has_slice = any(isinstance(item, ast.Slice) and not queries.is_full_slice(item) for item in items[first:])
    return has_slice and not is_write_target(scope, node)


def _find_violation(scope: Scope, node: ast.Subscript) -> Violation | None:
    if scope.infer_value(node.value).kind not in ("tensor", "unknown"):
        return None
    message = "a slice after `...` is ignored once scripted"
    components = parse_index_components(scope, node)
    if rank := find_explicit_rank(scope, node.value):
        ellipsis = next(component for component in components if component.kind == "ellipsis")
        skipped = rank - sum(component.kind not in ("none", "ellipsis") for component in components)
        if skipped >= 0 and all(
            component.kind in ("all", "slice", "int", "none", "ellipsis") for component in components
        ):
            items = [
                item
                for component in components
                for item in ([":"] * skipped if component is ellipsis else [render_index_item(scope, component)])
            ]
            return Violation(
                node, message, Fix(Replace(node, f"{scope.get_placeholder(node.value)}[{', '.join(items)}]"))
            )
    slices = [component for component in components if component.kind == "slice" and component.dim < 0]
    rest = [
        component for component in components if component not in slices and component.kind not in ("all", "ellipsis")
    ]
    if any(component.kind in ("mask", "tensor", "unknown") for component in components[components.index(slices[0]) :]):
        return Violation(node, message, reason="an index after the slice may span several axes")
    if rest and not scope.is_pure(node.slice):
        return Violation(node, message, reason="its indices would be evaluated in another order")
    code = scope.get_placeholder(node.value)
    for component in slices:
        code = f"_slice({code}, {component.dim}, {render_slice_arguments(scope, component)})"
    if rest:
        remaining = (
            components if rest[-1].dim < 0 or rest[-1].kind == "none" else components[: components.index(rest[-1]) + 1]
        )
        items = [":" if component in slices else render_index_item(scope, component) for component in remaining]
        code += f"[{', '.join(items)}{',' * (len(items) == 1 and remaining[0].kind not in ('int', 'slice'))}]"
    return Violation(node, message, Fix(Replace(node, code), (SLICE,)))


RULE = Rule(
    name="ellipsis-slice",
    priority=490,
    trigger="any-input",
    summary="`x[..., a:b]` silently returns the whole axis on the script route",
    description="""\
TorchScript counts the axes after `...` from the end, and the converter for slices does not understand a negative axis.

The fix writes out the leading axes where the call that made the tensor shows its rank. Elsewhere it slices through a
helper that counts from the front when scripted, and is the same subscript otherwise.
`x[..., 0]` and `x[..., None]` compile correctly and are not reported.""",
    advice="spell out the leading axes, as in `x[:, :, a:b]`",
    effects={"script": "wrong"},
    nodes=(ast.Subscript,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(SLICE,),
)
