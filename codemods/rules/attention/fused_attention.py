"""Any attention that reaches PyTorch's fused kernels."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix
from trt_codemod.codemods.matching.attention_calls import HELPERS, build_attention_fix, is_attention_call
from trt_codemod.codemods.matching.attention_layers import CALL_LAYER, match_layer_call, may_call_layer
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "the dynamo frontend leaves attention to PyTorch if the query and the key differ in shape"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if is_attention_call(scope, node):
        return Violation(node, _MESSAGE, build_attention_fix(scope, node))
    call = match_layer_call(scope, node)
    return (
        Violation(node, _MESSAGE, build_wrapped_call_fix(scope, node, CALL_LAYER))
        if call and call.uses_kernel
        else None
    )


RULE = Rule(
    name="fused-attention",
    priority=170,
    summary="attention between sequences of different lengths stays in PyTorch on the dynamo route",
    description="""\
Torch-TensorRT 2.11 converts attention only if the query, the key and the value have one shape. Cross-attention,
attention over a cache and attention over pooled keys stay in PyTorch, and split the engine.

The source seldom shows those shapes, and most attention without a mask compiles well. So this rule is off by default,
and when you select it, it reports every call. `repair` tries it on the line that fails. The fixes are those of
`attention` and `attention-layer`.""",
    advice="compile with `decompose_attention=True`",
    effects={"dynamo": "fallback"},
    nodes=(ast.Call,),
    may_match=lambda scope, node: is_attention_call(scope, node) or may_call_layer(scope, node),
    check=_find_violation,
    helpers=(*HELPERS, CALL_LAYER),
    errors=(r"_scaled_dot_product_\w+_attention",),
    opt_in=True,
    relevant_targets=EXPORT_TARGETS,
)
