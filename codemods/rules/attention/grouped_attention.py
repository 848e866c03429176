"""`scaled_dot_product_attention` with `enable_gqa`."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.matching.attention_calls import (
    CALLEES,
    HELPERS,
    build_attention_fix,
    collect_passed_arguments,
    is_attention_call,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    arguments = collect_passed_arguments(scope, node)
    if not arguments.may_set_parameter(scope, "enable_gqa"):
        return None
    is_explicit = any(keyword.arg == "enable_gqa" for keyword in node.keywords)
    if not is_explicit and arguments.may_set_parameter(scope, "attn_mask"):
        return None  # One call that serves every model of a library, most of which have no groups.
    return Violation(node, "attention with `enable_gqa` does not reach TensorRT", build_attention_fix(scope, node))


RULE = Rule(
    name="grouped-attention",
    priority=210,
    summary="attention with `enable_gqa=True` does not export to ONNX",
    description="""\
With grouped heads, several heads of the query share one head of the key and the value. The TorchScript ONNX exporter
stops at such a call, and dynamo leaves it in PyTorch.

The fix calls a helper that is PyTorch's own function in eager. For an export, the helper gives each head of the query a
key and a value of its own, and then does what the helper of `attention` does.

A call that may get both a mask and, through `**`, `enable_gqa` is not reported, because most models that run it have no
groups. The fix of `empty-attention-row` covers it.""",
    advice="repeat the heads of the key and the value with `repeat_interleave(groups, dim=-3)`",
    effects={"dynamo": "fallback", "onnx": "error"},
    callees=CALLEES,
    may_match=is_attention_call,
    check=_find_violation,
    helpers=HELPERS,
    errors=(r"not implemented if enable_gqa is True",),
    relevant_targets=EXPORT_TARGETS,
)
