"""`topk` of more elements than TensorRT's layer returns."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal
from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_MAX_K = 3840
_TOPK = HelperReplacement(load_operator_helper("selection._topk"))


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    arguments = use and queries.bind_arguments(use.call, "input", "k", "dim", "largest", "sorted", "out")
    if not use or not arguments or "k" not in arguments or classify_dependence(scope, use.operands) != "data":
        return None
    literal = resolve_default_literal(scope, arguments["k"])
    count = (literal and queries.get_int_literal(literal)) or 0
    if count <= _MAX_K:
        return None
    return build_replacement_violation(
        scope, use, _TOPK, f"TensorRT's `topk` returns at most {_MAX_K} elements, not {count}"
    )


RULE = Rule(
    name="large-topk",
    priority=30,
    summary=f"`topk` of more than {_MAX_K} elements fails on ONNX and falls back on dynamo",
    description=f"""\
TensorRT's top-k layer returns at most {_MAX_K} elements, and detectors often keep more candidates than that.

The rule reports a `k` that the source shows to be larger: a literal, a constant, or the default of a parameter. For a
floating-point tensor, the fix gives the exporters several rounds of `topk`, each without the elements that earlier
rounds selected. Equal values may come in another order, which PyTorch does not specify either. Every other execution
mode keeps the single `topk`.""",
    unsafe="In TorchScript the result is a plain tuple, so the fix is unsafe if other code may read its items by name.",
    advice=f"keep at most {_MAX_K} candidates",
    effects={"dynamo": "fallback", "onnx": "error"},
    callees=("topk",),
    check=_find_violation,
    helpers=(_TOPK.helper,),
    errors=(rf"\b{_MAX_K}\b",),
    relevant_targets=EXPORT_TARGETS,
)
