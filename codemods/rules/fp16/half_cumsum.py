"""`cumsum` of a tensor in half."""

import ast

from trt_codemod.analysis.dataflow.dtype_provenance import may_be_half
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.codemods.rules.fp16._upcast import NARROWED, WIDENED
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "Torch-TensorRT gives this sum as float32, which a later layer in half refuses"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "dim")
    if method is None or method.in_place or not method.arguments or not scope.infer_value(method.tensor).is_tensor:
        return None
    is_fixed = queries.get_called_name(method.tensor).rstrip("_") == WIDENED.name
    if is_fixed or not scope.infer_value(node).input_dependent or not may_be_half(scope, method.tensor):
        return None
    if not scope.is_pure(method.tensor):
        return Violation(node, _MESSAGE, reason="the tensor would be computed twice")
    tensor, dim = scope.get_placeholder(method.tensor), scope.get_placeholder(method.arguments["dim"])
    code = f"{NARROWED.name}({WIDENED.name}({tensor}).cumsum({dim}), {tensor})"
    return Violation(node, _MESSAGE, Fix(Replace(node, code), (WIDENED, NARROWED)))


RULE = Rule(
    name="half-cumsum",
    priority=110,
    summary="`cumsum` in half comes out as float32 on dynamo",
    description="""\
The converter keeps the running sum in float32 and does not cast it back. The next product with weights in half then
fails to build, as after DETR's position embedding.

Many such sums reach no weights, so this rule is off by default. The fix makes both casts explicit, for half only.""",
    advice="write `x.float().cumsum(dim).to(x.dtype)`",
    effects={"dynamo": "error"},
    callees=("cumsum",),
    check=_find_violation,
    helpers=(WIDENED, NARROWED),
    errors=(r"IMatrixMultiplyLayer must have same input types",),
    opt_in=True,
    when="half",
    relevant_targets=EXPORT_TARGETS,
)
