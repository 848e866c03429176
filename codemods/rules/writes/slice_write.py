"""Writes through slices and ints."""

import ast
import re
from dataclasses import replace

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix, uses_observed_facts
from trt_codemod.codemods.emit.indexed_assignment import BASIC_HELPERS, needs_torchscript
from trt_codemod.codemods.emit.loader import ROUTE
from trt_codemod.codemods.rules.writes._adjacent_writes import find_merged_fix
from trt_codemod.codemods.rules.writes._assignments import (
    INDEXED_METHODS,
    LOST_WRITE,
    WRITE_NODES,
    find_unfixable_reason,
    may_be_write,
    parse_write,
)
from trt_codemod.codemods.rules.writes._dynamo import build_in_place_fix, is_unsupported_by_dynamo
from trt_codemod.codemods.rules.writes._rebinding import RebindingBuilder
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import IN_PLACE, Rule, Violation

_MESSAGE = "a write to a slice is lost without a message"
_VIEW_FUNCTIONS = ("chunk", "split", "narrow", "select", "unbind", "_chunk", "_slice")


def _find_updated_view(scope: Scope, node: ast.AST) -> str | None:
    """Return the name that `node` updates in place, if it was bound to a slice or a chunk."""
    target: ast.expr | None = node.target if isinstance(node, ast.AugAssign) else None
    if (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and re.fullmatch(r"[a-z]\w*_", node.func.attr)
    ):
        target = node.func.value
    if not isinstance(target, ast.Name):
        return None
    for use in scope.body.find_names(target.id):
        source = getattr(scope.body.get_statement(use), "value", None) if isinstance(use.ctx, ast.Store) else None
        is_slice = isinstance(source, ast.Subscript) and any(
            isinstance(item, ast.Slice) for item in queries.get_index_items(source)
        )
        if (
            source is not None
            and use is not target
            and (is_slice or queries.get_called_name(source).startswith(_VIEW_FUNCTIONS))
        ):
            return target.id
    return None


def _is_method_view_update(node: ast.AST) -> bool:
    """Whether `node` is an in-place method of a view, such as `y.narrow(...).zero_()`, which writes to `y`."""
    in_place = isinstance(node, ast.Call) and queries.get_called_name(node).endswith("_")
    receiver = getattr(getattr(node, "func", None), "value", node)
    return in_place and queries.get_called_name(receiver) in ("narrow", "select")


def _is_candidate(scope: Scope, node: ast.AST) -> bool:
    return may_be_write(scope, node) or _is_method_view_update(node) or _find_updated_view(scope, node) is not None


def _find_violation(scope: Scope, node: ast.stmt | ast.Call) -> Violation | None:
    if _is_method_view_update(node) and isinstance(scope.body.parents[node], ast.Expr):
        reason, advice = "the slice is cut by a method", "write the slice as a subscript, which can be fixed"
        return Violation(node, _MESSAGE, reason=reason, advice=advice, effects=LOST_WRITE)
    name = _find_updated_view(scope, node)
    if name is not None:
        alias = scope.find_live_alias(node, name)
        reason = f"`{alias}` shares memory with `{name}` and is read after the write"
        return Violation(node, _MESSAGE, reason=reason, effects=LOST_WRITE) if alias else None
    write = parse_write(scope, node)
    if write is None or write.method in INDEXED_METHODS or write.advanced:
        return None
    effects: dict[Target, Effect] = (
        {**LOST_WRITE, "dynamo": "error"} if is_unsupported_by_dynamo(scope, write) else LOST_WRITE
    )
    message = _MESSAGE if needs_torchscript(scope.targets) else "this write to a slice does not compile"
    stays_in_place = "dynamo" in effects and not needs_torchscript(scope.targets)
    can_stay_in_place = stays_in_place and not find_unfixable_reason(scope, write, in_place=True)
    if can_stay_in_place and (fix := build_in_place_fix(scope, write)):
        return guard_unsafe_fix(scope, Violation(node, message, fix, effects=effects))
    if reason := find_unfixable_reason(scope, write):
        return Violation(node, message, reason=reason, effects=effects)
    builder = RebindingBuilder(scope, write)
    new_value = builder.format_new_value(builder.view)
    assumes: tuple[str, ...] = ()
    if not write.components and not any(write.outer):
        new_value = f"_write_slice({builder.view}, 0, 0, None, {new_value})"
        has_full_slice = any(map(queries.is_full_slice, queries.get_index_items(write.target)))
        if not scope.infer_value(write.base).rank and not has_full_slice:
            assumes = (f"`{scope.format_source(write.base)}` has at least one axis",)
    violation = builder.build_violation(message, builder.format_assignment(new_value), assumes=assumes)
    violation = replace(violation, effects=effects)
    if violation.fix is None or violation.fix.assumes or uses_observed_facts(scope):
        return violation
    return replace(violation, fix=replace(violation.fix, merged=find_merged_fix(scope, write)))


RULE = Rule(
    name="slice-write",
    priority=570,
    trigger="any-input",
    summary="A write to a slice is silently lost on the script and trace routes",
    description="""\
`y[:, a:b] = v`, `y[:, 0] += v` and `y[:, a:b].mul_(v)` change a view, and the TorchScript frontend never carries the
change back to `y`. Dynamo fails when a write fills with a number or with a tensor that has no axes, changes the dtype,
or goes to the index `-1`. ONNX compiles all of these.

For script and trace, the fix rebinds the name to the result of a helper. The helper joins the pieces with `torch.cat`
under TorchScript and tracing, and writes in place otherwise. Broadcasting, the cast to the tensor's dtype, negative and
empty bounds, steps and the order of evaluation all stay as they were. Three or more writes to adjacent slices merge
into one `cat` or `stack`.

For dynamo alone the write stays in place, in an equivalent form that compiles, such as `y[:, :2].fill_(0)` or
`y[..., -1:] *= 2`.""",
    unsafe="""\
A rebinding is safe only when nothing else can see the write: the tensor was made in this call, and no other name for
its memory is read afterwards. Where the source leaves that open, or the type of an index, the fix assumes it.
Eager PyTorch still writes in place, and runs the original statement where a type is assumed.""",
    advice="write to a `.clone()` and return or store the result, or build the tensor with `torch.cat`",
    effects={**LOST_WRITE, "dynamo": "error"},
    callees=(IN_PLACE,),
    nodes=WRITE_NODES,
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(*BASIC_HELPERS, ROUTE),
    errors=(r"aten::(?:copy_|fill_)\b", r"(?:slice|select)_scatter"),
)
