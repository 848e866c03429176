"""`|`, `&` and `^` between a mask and a Python bool."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.arithmetic._operands import get_operands
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.rule import Rule, Violation

_HELPERS: dict[type, Helper] = {
    ast.BitOr: read_helper("bool_scalars._or_flag", result_models.infer_modified_copy),
    ast.BitAnd: read_helper("bool_scalars._and_flag", result_models.infer_modified_copy),
    ast.BitXor: read_helper("bool_scalars._xor_flag", result_models.infer_modified_copy),
}
_MESSAGE = "a mask combined with a Python bool does not compile"


def _find_violation(scope: Scope, node: ast.BinOp | ast.AugAssign) -> Violation | None:
    left, right = get_operands(node)
    mask, flag = (right, left) if scope.infer_value(left).kind == "bool" else (left, right)
    value = scope.infer_value(mask)
    if not (
        value.is_tensor and value.dtype == "bool" and value.input_dependent and scope.infer_value(flag).kind == "bool"
    ):
        return None
    if mask is right and not (scope.is_invariant(flag) or (scope.is_pure(flag) and scope.is_pure(mask))):
        return Violation(node, _MESSAGE, reason="its operands would be evaluated in another order")
    helper, assumption = _HELPERS[type(node.op)], ""
    code = f"{helper.name}({scope.get_placeholder(mask)}, {scope.get_placeholder(flag)})"
    if isinstance(node, ast.AugAssign):
        if not isinstance(left, ast.Name):
            return Violation(node, _MESSAGE, reason="it writes into a part of a tensor, or into an attribute")
        if mask is left:
            verdict = scope.check_write_aliasing(node, left.id)
            if verdict.level == "shared":
                return Violation(node, _MESSAGE, reason=verdict.reason)
            assumption = verdict.reason
        code = f"{scope.get_placeholder(left)} = {code}"
    return guard_unsafe_fix(scope, Violation(node, _MESSAGE, Fix(Replace(node, code), (helper,), assumption)))


RULE = Rule(
    name="bool-flag",
    priority=410,
    summary="`mask | flag` with a Python bool fails on the script, trace and ONNX routes",
    description="""\
The tracer records the flag as a number, and neither Torch-TensorRT nor the TorchScript-based ONNX exporter combines a
mask with one. On the script route the operator stays in PyTorch, and the rest of the model may then fail to build.

Under `torch.jit.script` and while tracing, the fix branches on the flag, which leaves the mask or a constant.""",
    unsafe="""\
An update in place becomes an assignment, which is unsafe where the source does not show that the tensor has no
alias.""",
    advice="branch on the flag: `torch.ones_like(mask) if flag else mask`",
    effects={"script": "error", "trace": "error", "onnx": "error"},
    nodes=(ast.BinOp, ast.AugAssign),
    may_match=lambda scope, node: type(node.op) in _HELPERS,
    check=_find_violation,
    helpers=tuple(_HELPERS.values()),
    errors=(r"aten::__(?:or|and|xor)__",),
)
