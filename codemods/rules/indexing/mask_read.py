"""Reads through a boolean mask."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_operator_name
from trt_codemod.analysis.dataflow.tensor_provenance import have_same_shape
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback
from trt_codemod.codemods.emit.indexed_assignment import find_called_helpers
from trt_codemod.codemods.emit.mask_reads import BROADCAST, REDUCTIONS
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "a read through a mask has a data-dependent shape"


def _is_candidate(scope: Scope, node: ast.Subscript | ast.Call) -> bool:
    if isinstance(node, ast.Call):
        return True
    items = [item for item in queries.get_index_items(node) if not isinstance(item, (ast.Slice, ast.Constant))]
    return isinstance(node.ctx, ast.Load) and any(queries.get_int_literal(item) is None for item in items)


def _is_mask(scope: Scope, node: ast.expr) -> bool:
    value = scope.infer_value(node)
    return value.is_tensor and value.dtype == "bool" and value.input_dependent and value.rank != 0


def _is_in_masked_write(scope: Scope, node: ast.AST) -> bool:
    """A masked write has its own finding, and its fix also rewrites the reads in that statement."""
    statement = scope.body.get_statement(node)
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
    written = [
        item for target in targets if isinstance(target, ast.Subscript) for item in queries.get_index_items(target)
    ]
    return any(_is_mask(scope, item) for item in written)


def _find_violation(scope: Scope, node: ast.Subscript | ast.Call) -> Violation | None:
    assumptions = []
    if isinstance(node, ast.Call):
        method = match_method_call(scope, node, "mask")
        if method is None or "mask" not in method.arguments or not method.in_order:
            return None
        if not scope.infer_value(method.arguments["mask"]).input_dependent:
            return None
        tensor, items = method.tensor, list(method.arguments.values())
    else:
        tensor, items = node.value, queries.get_index_items(node)
        if scope.infer_value(tensor).kind not in ("tensor", "unknown") or not any(
            _is_mask(scope, item) for item in items
        ):
            return None
    if _is_in_masked_write(scope, node) or scope.body.is_validation_only(node):
        return None
    call = find_consuming_call(scope, node)
    name = get_operator_name(scope, call) if call else ""
    if call is None or name not in REDUCTIONS or call.keywords or call.args not in ([], [node]):
        return Violation(
            node, _MESSAGE, reason="the result is not at once reduced by `sum`, `mean`, `max` or `min` as a whole"
        )
    if len(items) > 1:
        return Violation(node, _MESSAGE, reason="the mask is not the only index")
    if name in ("max", "min") and scope.infer_value(tensor).dtype != "float":
        if scope.infer_value(tensor).dtype not in ("", "numeric"):
            return Violation(
                node, _MESSAGE, reason=f"`{scope.format_source(tensor)}` cannot hold an infinity to fill the gaps"
            )
        assumptions.append(f"`{scope.format_source(tensor)}` holds floats")
    values, mask, assumes_shape = scope.get_placeholder(tensor), scope.get_placeholder(items[0]), False
    if isinstance(node, ast.Call) and not have_same_shape(scope, tensor, items[0]):
        # `masked_select` broadcasts its operands, which a subscript does not.
        if scope.is_pure(tensor) and scope.is_pure(items[0]):
            values, mask = f"_broadcast({values}, {mask})", f"_broadcast({mask}, {values})"
        else:
            assumptions.append(f"`{scope.format_source(items[0])}` has the shape of `{scope.format_source(tensor)}`")
            assumes_shape = True
    code = f"_{name}_masked({values}, {mask})"
    helpers = find_called_helpers(code, REDUCTIONS[name], BROADCAST)
    violation = Violation(node, _MESSAGE, Fix(Replace(call, code), helpers, " and that ".join(assumptions)))
    return add_eager_fallback(scope, violation) if assumes_shape else violation


RULE = Rule(
    name="mask-read",
    priority=380,
    summary="`x[mask]` is silently wrong on script and trace, falls back on dynamo, and fails on ONNX",
    description="""\
How many elements a mask selects depends on the data, and an engine's shapes cannot. The TorchScript frontend reads the
mask as positions 0 and 1, without a warning.

Where the selection goes straight into `sum`, `mean`, `max` or `min`, the fix gives compilers a reduction of the whole
tensor, with a neutral value wherever the mask is not set; a sum may then round differently. Eager PyTorch still runs
the original. Any other read through a mask is reported.""",
    unsafe="""\
`max` and `min` fill the gaps with an infinity, so their fix is unsafe unless the source shows that the tensor holds
floats.""",
    advice="keep the shape, and blank what is not selected: `torch.where(mask, x, torch.zeros_like(x)).sum(0)`",
    effects={"script": "wrong", "trace": "wrong", "dynamo": "fallback", "onnx": "error"},
    callees=("masked_select",),
    nodes=(ast.Subscript,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(*REDUCTIONS.values(), BROADCAST),
    errors=(r"aten(?:::|\.)masked_select", r"aten(?:::|\.)nonzero|NonZero"),
)
