"""PyTorch's attention layers, at sizes that vary."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix
from trt_codemod.codemods.matching.attention_layers import CALL_LAYER, match_layer_call, may_call_layer
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    call = match_layer_call(scope, node)
    if call is None or all(
        scope.infer_value(argument).dynamic_dims == () for argument in queries.list_arguments(node)[:2]
    ):
        return None
    sources = [value for name in ("key", "value") for value in call.passed.arguments.get(name, ())]
    is_packed = "Transformer" in call.name or (len(sources) == 2 and queries.is_same_code(*sources))
    message = f"the older ONNX exporter fixes the sizes inside `{call.name}`"
    return Violation(node, message, build_wrapped_call_fix(scope, node, CALL_LAYER), speculative=not is_packed)


RULE = Rule(
    name="varying-attention-layer",
    priority=180,
    summary="`nn.MultiheadAttention` and the Transformer layers keep the example's sizes in the older ONNX exporter",
    description="""\
Where the key and the value are one tensor, these layers project them together and split the result with
`unflatten`. That has the fault of `size-unflatten`, so the engine fails at any other batch or length.

The fix is that of `attention-layer`, with its limits. For the duration of the call, its helper also projects the query,
the key and the value one by one.""",
    advice="export with the newer ONNX exporter, or pass a copy of the key as the value",
    effects={"onnx": "error"},
    nodes=(ast.Call,),
    may_match=may_call_layer,
    check=_find_violation,
    helpers=(CALL_LAYER,),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
