"""Writes through a slice that has a start or a step, and no end."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.matching.subscripts import IndexComponent, parse_index_components, render_index_item
from trt_codemod.codemods.rules.writes._assignments import WRITE_NODES, get_write_target, may_be_write, parse_write
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import IN_PLACE, Rule, Violation

_MESSAGE = "the dynamo frontend does not find the end of this slice"


def _is_open_slice(item: ast.expr) -> bool:
    return isinstance(item, ast.Slice) and item.upper is None and not queries.is_full_slice(item)


def _is_candidate(scope: Scope, node: ast.AST) -> bool:
    target = get_write_target(node)
    return (
        target is not None and may_be_write(scope, node) and any(map(_is_open_slice, queries.get_index_items(target)))
    )


def _format_closed_slice(scope: Scope, tensor: str, component: IndexComponent, is_tensor: bool) -> str:
    if not _is_open_slice(component.node):
        return render_index_item(scope, component)
    lower, _, stride = ("" if bound is None else scope.get_placeholder(bound) for bound in component.bounds)
    # An array has `shape` too.
    size = f"{tensor}.size({component.dim})" if is_tensor else f"{tensor}.shape[{component.dim}]"
    return f"{lower} : {size}" + (f" : {stride}" if stride else "")


def _find_violation(scope: Scope, node: ast.stmt | ast.Call) -> Violation | None:
    write = parse_write(scope, node)
    if write is None:
        return None
    written, components = write.target.value, parse_index_components(scope, write.target)
    if not scope.is_pure(write.target):
        return Violation(node, _MESSAGE, reason="the tensor would be evaluated twice")
    # A mask may take several axes, and a bool adds one.
    if any(component.kind in ("mask", "tensor", "unknown") for component in components):
        return Violation(node, _MESSAGE, reason="another index leaves open which axis the slice is of")
    tensor, is_tensor = scope.get_placeholder(written), scope.infer_value(written).is_tensor
    code = (
        f"{tensor}[{', '.join(_format_closed_slice(scope, tensor, component, is_tensor) for component in components)}]"
    )
    assumption = "" if is_tensor else f"`{scope.format_source(written)}` is a tensor"
    return Violation(node, _MESSAGE, Fix(Replace(write.target, code), (), assumption))


RULE = Rule(
    name="open-slice-write",
    priority=560,
    summary="a write to a slice without an end stops Torch-TensorRT 2.14",
    description="""\
PyTorch records the missing end of `y[:, 2:] = v` or `y[..., ::2] = v` as the largest int. The converter of
Torch-TensorRT 2.14 takes that number for the end, and fails. The fix gives the size of the axis as the end. That
works only if this size is static.

Such writes are common, and Torch-TensorRT 2.11 compiles them. So this rule is off by default. `repair` tries it on the
line that fails.""",
    unsafe="Where the source does not show that the target is a tensor, the fix assumes it.",
    advice="give the slice an end, or build the tensor with `torch.cat`",
    effects={"dynamo": "error"},
    callees=(IN_PLACE,),
    nodes=WRITE_NODES,
    may_match=_is_candidate,
    check=_find_violation,
    errors=(r"slice_scatter",),
    opt_in=True,
    relevant_targets=("dynamo",),
)
