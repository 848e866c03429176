"""`nn.MultiheadAttention` and the Transformer layers, with a mask or on their fast path."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix
from trt_codemod.codemods.matching.attention_layers import CALL_LAYER, match_layer_call, may_call_layer
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import EXPORT_TARGETS, Target
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    call = match_layer_call(scope, node)
    if call is None:
        return None
    effects: dict[Target, Effect] = {}
    descriptions = []
    if call.uses_kernel and (masks := call.list_mask_parameters(scope)):
        effects["dynamo"] = "wrong"
        descriptions.append(f"the dynamo frontend takes its `{masks[0]}` for a causal mask")
    if call.has_fast_path(scope):
        effects["onnx"] = "error"
        descriptions.append("without gradients it runs as a fused operator that the TorchScript ONNX exporter refuses")
    if not effects:
        return None
    message = f"`{call.name}`: {', and '.join(descriptions)}"
    return Violation(node, message, build_wrapped_call_fix(scope, node, CALL_LAYER), effects=effects)


RULE = Rule(
    name="attention-layer",
    priority=190,
    trigger="padded-mask",
    summary="`nn.MultiheadAttention` and the Transformer layers lose their mask, or do not export to ONNX",
    description="""\
These layers call `scaled_dot_product_attention` inside PyTorch, so they have the fault of `attention` on the dynamo
route. The Transformer layers always do, and `nn.MultiheadAttention` and `F.multi_head_attention_forward` do when
`need_weights` is False. Besides, self-attention with `batch_first=True` runs as one fused operator under
`torch.no_grad()`, and the TorchScript ONNX exporter cannot translate it.

The fix calls the layer through a helper, which does nothing else in eager. During an export, and only for the duration
of the call, the helper turns PyTorch's fast path off and replaces `F.scaled_dot_product_attention` by written-out
attention. Other threads are unaffected. It also tells a stack of PyTorch's own layers not to compare its mask with a
causal one, which `torch.export` cannot follow. TorchScript cannot pass a layer to a function, so the original call is
retained for it.

- The fix needs PyTorch 2.3 and an export that is not strict, which is the default of Torch-TensorRT and of ONNX.
- Without gradients, eager `nn.TransformerEncoder` skips padded tokens and returns zeros for them. No export does, with
  or without this fix. Build it with `enable_nested_tensor=False` if you compare those positions.""",
    advice="pass `need_weights=True`, and export with gradients enabled",
    effects={"dynamo": "wrong", "onnx": "error"},
    nodes=(ast.Call,),
    may_match=may_call_layer,
    check=_find_violation,
    helpers=(CALL_LAYER,),
    errors=(r"aten::_native_multi_head_attention", r"aten::_transformer_encoder_layer_fwd"),
    relevant_targets=EXPORT_TARGETS,
)
