"""`%` on an int tensor that may hold large values."""

import ast

from trt_codemod.analysis.dataflow.integer_ranges import is_count
from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import result_models, torchscript_pow
from trt_codemod.codemods.emit.call_replacement import build_helper_call
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import MethodCall, build_method_violation, match_method_call
from trt_codemod.codemods.rules.arithmetic._operands import get_operands
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "the remainder of an int tensor is wrong when a value times the divisor overflows"

_MODULO = read_helper("int_tensors._modulo", result_models.infer_new_tensor)
_FMOD = read_helper("int_tensors._fmod", result_models.infer_new_tensor, _MODULO)
_INT_DIVISOR_HELPERS = {"remainder": _MODULO, "fmod": _FMOD}
_TENSOR_DIVISOR_HELPERS = {
    name: read_helper(f"int_tensors.{helper.name}_tensor", result_models.infer_new_tensor, helper)
    for name, helper in _INT_DIVISOR_HELPERS.items()
}

_Node = ast.BinOp | ast.AugAssign | ast.Call


def _find_violation(scope: Scope, node: _Node) -> Violation | None:
    method: MethodCall | None = None
    if isinstance(node, ast.Call):
        method = match_method_call(scope, node, "other")
        if method is None or "other" not in method.arguments:
            return None
        tensor, divisor = method.tensor, method.arguments["other"]
    else:
        tensor, divisor = get_operands(node)
    value, other = scope.infer_value(tensor), scope.infer_value(divisor)
    if not (value.is_tensor and value.dtype == "int" and value.input_dependent) or "float" in (other.kind, other.dtype):
        return None
    if is_count(scope, tensor) or scope.body.is_validation_only(node):
        return None
    helper = (_TENSOR_DIVISOR_HELPERS if other.is_tensor else _INT_DIVISOR_HELPERS)[
        get_operator_name(scope, node).removesuffix("_") or "remainder"
    ]
    assumption = "" if other.is_tensor or other.kind == "int" else f"`{scope.format_source(divisor)}` is an int"
    code = build_helper_call(scope, helper, tensor, divisor)
    if code is None:
        return Violation(node, _MESSAGE, reason=torchscript_pow.NO_FIX_REASON)
    if method is not None:
        return build_method_violation(scope, method, _MESSAGE, code, helper, assumes=assumption)
    if isinstance(node, ast.AugAssign):
        if not isinstance(tensor, ast.Name):
            return Violation(node, _MESSAGE, reason="it writes into a part of a tensor, or into an attribute")
        verdict = scope.check_write_aliasing(node, tensor.id)
        if verdict.level == "shared":
            return Violation(node, _MESSAGE, reason=verdict.reason)
        code, assumption = (
            f"{scope.get_placeholder(tensor)} = {code}",
            " and that ".join(filter(None, [verdict.reason, assumption])),
        )
        if verdict.reason:
            return add_eager_fallback(scope, Violation(node, _MESSAGE, Fix(Replace(node, code), (helper,), assumption)))
    return Violation(node, _MESSAGE, Fix(Replace(node, code), (helper,), assumption))


RULE = Rule(
    name="tensor-remainder",
    priority=460,
    summary="`%` on an int tensor is silently wrong for large values on the dynamo route",
    description="""\
The dynamo frontend takes the sign of the quotient from the product of the two operands, which overflows for hashes and
ids, in `fmod` too. The fix subtracts the floored quotient instead, under `torch.export`. Values that the
source shows to be positions, counts or sizes are not reported.

The script and trace routes truncate every int64 input of an engine to 32 bits. No rewrite fixes that: reduce
larger values before they reach the model.""",
    unsafe="""\
The fix is unsafe where the source does not show that the divisor is an int or a tensor. An update in place becomes
an assignment, which is unsafe where the source does not show that the tensor has no alias.""",
    advice='write `t - torch.div(t, n, rounding_mode="floor") * n`',
    effects={"dynamo": "wrong"},
    callees=("remainder", "fmod"),
    nodes=(ast.BinOp, ast.AugAssign),
    may_match=lambda scope, node: isinstance(node, ast.Call) or isinstance(node.op, ast.Mod),
    check=_find_violation,
    helpers=(*_INT_DIVISOR_HELPERS.values(), *_TENSOR_DIVISOR_HELPERS.values()),
)
