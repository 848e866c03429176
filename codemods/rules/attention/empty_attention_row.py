"""Attention with a mask that may hide every key from some query."""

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
    if not collect_passed_arguments(scope, node).may_set_parameter(scope, "attn_mask"):
        return None
    message = "if the mask hides every key from a query, the engine does not give the zeros that PyTorch gives"
    return Violation(node, message, build_attention_fix(scope, node))


RULE = Rule(
    name="empty-attention-row",
    priority=220,
    summary="attention gives NaN or an average for a query whose keys are all masked",
    description="""\
Padding on the left of a causal model, or a mask that also hides padded queries, leaves some queries with no key at all.
Since release 2.5, PyTorch gives zeros for such a query. The dynamo ONNX exporter gives the average of the values for a
bool mask, and both exporters give NaN for a bias of `-inf`. So does TensorRT's own attention layer. The next layer of
attention propagates a NaN to every token.

The fix is that of `attention`: the helper fills with a finite number, and zeroes the result of each such query.""",
    advice="let every query attend to at least one key, such as itself",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=CALLEES,
    may_match=is_attention_call,
    check=_find_violation,
    helpers=HELPERS,
    depends_on_values=True,
    relevant_targets=EXPORT_TARGETS,
)
