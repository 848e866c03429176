"""`is_causal` that is computed from a size."""

import ast
from dataclasses import replace

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.matching.attention_calls import (
    CALLEES,
    CONSTANT_CAUSAL_ASSUMPTION,
    HELPERS,
    build_attention_fix,
    find_size_comparisons,
    is_attention_call,
)
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if not find_size_comparisons(scope, node, only_final_operands=False):
        return None
    message = "`is_causal` comes from a size, so a capture passes a tensor or a symbol where attention needs a bool"
    return Violation(node, message, replace(build_attention_fix(scope, node), assumes=CONSTANT_CAUSAL_ASSUMPTION))


RULE = Rule(
    name="causal-flag",
    priority=200,
    summary="`is_causal` that is computed from a size stops a trace or an export",
    description="""\
Decoders often pass `is_causal=length > 1`. Under a trace a size is a tensor, and under `torch.export` a size that
varies is a symbol. The comparison is then no `bool`, and `scaled_dot_product_attention` refuses it. The dynamo route
fails only if the size varies.

The fix is that of `attention`, whose helper turns the flag into a `bool`.""",
    unsafe="""\
The fix is always unsafe. Like any branch on a size, a captured flag keeps the value that it had for the example inputs.
A decoder therefore needs one engine for the prompt and one for single tokens. Eager PyTorch is unchanged.""",
    advice="pass `is_causal=bool(...)`",
    effects={"trace": "error", "dynamo": "error", "onnx": "error"},
    callees=CALLEES,
    may_match=is_attention_call,
    check=_find_violation,
    helpers=HELPERS,
    errors=(r"argument 'is_causal'.{0,20} must be bool, not (Tensor|SymBool)",),
)
