"""`scaled_dot_product_attention` with a mask or a scale."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.matching.attention_calls import (
    CALLEES,
    HELPERS,
    build_attention_fix,
    collect_passed_arguments,
    is_attention_call,
)
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    arguments = collect_passed_arguments(scope, node)
    if arguments.is_always_constant("is_causal", True):
        return None  # It takes no mask, and the TorchScript frontend leaves it to PyTorch.
    mask, scale = arguments.may_set_parameter(scope, "attn_mask"), arguments.may_set_parameter(scope, "scale")
    if not mask and not scale:
        return None
    effects: dict[Target, Effect] = dict.fromkeys(("script", "trace"), "wrong" if scale else "error")
    if not mask:
        message = "the script and trace routes ignore the `scale` of attention"
        return Violation(node, message, build_attention_fix(scope, node), effects=effects)
    message = "when attention gets a mask, Torch-TensorRT takes it for a causal one or fails to compile"
    return Violation(node, message, build_attention_fix(scope, node), effects={**effects, "dynamo": "wrong"})


RULE = Rule(
    name="attention",
    priority=230,
    trigger="padded-mask",
    summary="`scaled_dot_product_attention` loses its mask or its scale",
    description="""\
Torch-TensorRT 2.11's dynamo frontend drops the mask or bias of `scaled_dot_product_attention` and runs causal attention
instead, without a message. The TorchScript frontend uses the default scale, whatever the call says. For a mask it
inserts an operator that cannot run in PyTorch, so a model that is partitioned stops with "pop() called on empty stack".

The fix calls a helper that is PyTorch's own function in eager and under `torch.compile`. When the model is captured,
the helper writes attention out as two products and a softmax, which agree with the original up to rounding. TensorRT
fuses those steps into its own attention kernel again. On the dynamo route, causal self-attention without a mask stays
one operator, and so does attention with dropout on every route. A scripted model cannot read the strides of the
query, so for the script route a `view` of the result becomes `reshape`.

A mask that may be None is reported too, because the source does not say whether your model passes one. With `--recipe`
and `--only-executed`, the rule sees what the model really passes.

Scripted, a masked call still fails in a model that is partitioned, because the helper tests the mask's dtype; trace
such a model.""",
    unsafe="The fix is unsafe if `is_causal` is a comparison of a size, which a capture fixes as for `causal-flag`.",
    advice="write it out: `(q @ k.transpose(-2, -1) * scale + bias).softmax(-1) @ v`",
    effects={"script": "wrong", "trace": "wrong", "dynamo": "wrong"},
    callees=CALLEES,
    may_match=is_attention_call,
    check=_find_violation,
    helpers=HELPERS,
    errors=(r"pop\(\) called on empty stack",),
)
