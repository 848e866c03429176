"""The product of queries and keys, in half."""

import ast

from trt_codemod.analysis.dataflow.dtype_provenance import is_full_precision, may_be_half
from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching import attention_calls
from trt_codemod.codemods.matching.attention_layers import CALL_LAYER, match_layer_call, may_call_layer
from trt_codemod.codemods.rules.fp16._upcast import IN_HALF, NARROWED, UNSAFE_DESCRIPTION, Upcast, get_tensor_operand
from trt_codemod.codemods.rules.fp16._upcast_region import UpcastRegion
from trt_codemod.core.edits import Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_LOGITS = read_helper("half._logits", result_models.infer_new_tensor, IN_HALF)
_EINSUM_LOGITS = read_helper(
    "half._einsum_logits",
    lambda frame, call: result_models.infer_new_tensor(frame, call._replace(positional=call.positional[1:])),
    IN_HALF,
)
_MESSAGE = "in half, attention gives NaN if the product of a query and a key passes 65504"


def _match_product(scope: Scope, node: ast.expr) -> Upcast | None:
    helper, arguments = _LOGITS, []
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        arguments = [node.left, node.right]
    elif isinstance(node, ast.Call) and not node.keywords and not any(isinstance(a, ast.Starred) for a in node.args):
        if scope.get_qualified_name(node.func) == "torch.einsum" and len(node.args) == 3:
            helper, arguments = _EINSUM_LOGITS, node.args
        elif scope.get_callee_name(node) in ("matmul", "bmm") and (first := get_tensor_operand(scope, node)):
            arguments = list(dict.fromkeys([first, *node.args]))
    if len(arguments) < 2 or not all(may_be_half(scope, argument) for argument in arguments[-2:]):
        return None
    edit = Replace(node, f"{helper.name}({', '.join(map(scope.get_placeholder, arguments))})")
    return Upcast(tuple(arguments[-2:]), (edit,), helper)


def _is_candidate(scope: Scope, call: ast.Call) -> bool:
    return scope.get_callee_name(call) in ("softmax", *attention_calls.CALLEES) or may_call_layer(scope, call)


def _find_violation(scope: Scope, call: ast.Call) -> Violation | None:
    if attention_calls.is_attention_call(scope, call):
        if call.args and is_full_precision(scope, call.args[0]):
            return None
        return Violation(call, _MESSAGE, attention_calls.build_attention_fix(scope, call), effects={"onnx": "wrong"})
    if scope.get_callee_name(call) != "softmax":
        layer = match_layer_call(scope, call)
        if layer is None or not layer.uses_kernel:
            return None
        return Violation(call, _MESSAGE, build_wrapped_call_fix(scope, call, CALL_LAYER), effects={"onnx": "wrong"})
    is_layer = "Softmax" in infer_called_layers(scope, call)
    operand = next(iter(call.args), None) if is_layer else get_tensor_operand(scope, call)
    return None if operand is None else UpcastRegion(scope, operand, _match_product).build_violation(call, _MESSAGE)


RULE = Rule(
    name="half-logits",
    priority=160,
    summary="the logits of attention overflow in half",
    description="""\
Large vision transformers and some language models have queries and keys whose product passes 65504, the largest number
in half. PyTorch's fused kernel keeps that product in float32. Its ONNX form does not, and neither does attention that
is written by hand, so the softmax gives NaN.

For `scaled_dot_product_attention` and PyTorch's layers, the fix is that of `attention` and `attention-layer`. Where a
softmax takes a product by `@`, `matmul`, `bmm` or `einsum`, the fix computes that product in `_logits` and casts the
weights back in `_narrowed`. When a model in half is traced or exported, both fixes divide the query by 256, cast the
product to float32 and multiply it again. TensorRT still fuses that into one kernel, which it does not do once the query
and the key are cast. Eager results are bitwise unchanged.

There is no fix if other code reads the logits, which would become float32.""",
    advice="compute the logits and the softmax in float32",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    nodes=(ast.Call,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(_LOGITS, _EINSUM_LOGITS, NARROWED, *attention_calls.HELPERS, CALL_LAYER),
    unsafe=UNSAFE_DESCRIPTION,
    when="half",
    depends_on_values=True,
    relevant_targets=EXPORT_TARGETS,
)
