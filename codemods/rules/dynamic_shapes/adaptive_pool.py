"""Adaptive average pooling of an image whose size varies."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal
from trt_codemod.analysis.dataflow.layer_calls import may_be_layer_call
from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_AVERAGE_BINS = load_operator_helper("dynamic_spatial._average_bins")
_REPLACEMENTS = {
    f"torch.nn.functional.adaptive_avg_pool{axes}d": HelperReplacement(
        load_operator_helper(f"dynamic_spatial._adaptive_avg_pool{axes}d", _AVERAGE_BINS), axis_count=axes
    )
    for axes in (1, 2)
}
_CALL_LAYER = load_operator_helper("dynamic_spatial._call_pooling_layer", _AVERAGE_BINS)
_MESSAGE = "an export fixes the windows of adaptive pooling for one size of the image"


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    if scope.get_qualified_name(node.func):
        return scope.get_qualified_name(node.func) in _REPLACEMENTS
    return may_be_layer_call(node) and scope.function.module.reads_any_name("AdaptiveAvgPool2d")


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if not scope.get_qualified_name(node.func):
        return _find_layer_violation(scope, node)
    use = match_operator_use(scope, node)
    if use is None or len(use.operands) != 2 or not scope.infer_value(use.operands[0]).input_dependent:
        return None
    size = resolve_variable(scope, use.operands[1])
    if all(queries.is_constant(resolve_default_literal(scope, item), 1) for item in getattr(size, "elts", [size])):
        return None  # a mean
    is_static = scope.infer_value(use.operands[0]).dynamic_dims in ((), (0,))
    return build_replacement_violation(scope, use, _REPLACEMENTS[use.import_path], _MESSAGE, speculative=is_static)


def _find_layer_violation(scope: Scope, node: ast.Call) -> Violation | None:
    """Any layer of this file may be a pooling layer, or hold one."""
    callee, (image,) = node.func, node.args
    if scope.infer_value(callee).kind == "name" or not scope.infer_value(image).is_tensor:
        return None
    assumption = "TorchScript does not compile this function"
    fix = build_helper_fix(scope, node, _CALL_LAYER, callee, image, assumes=assumption)
    return Violation(node, _MESSAGE, fix, speculative=True)


RULE = Rule(
    name="adaptive-pool",
    priority=680,
    trigger="any-input",
    summary="adaptive average pooling fails or is wrong when the image's size varies",
    description="""\
No route has a layer for adaptive pooling. Each computes the windows from the example's size, so pyramid pooling to 2,
3 or 6 bins fails to export, or is wrong at other sizes. Pooling to one bin is a mean, and is not reported.

The fix gives the exporters a product with one averaging matrix for each axis, which the engine builds from the size.
`repair` can also pass a layer that holds an `nn.AdaptiveAvgPool2d` through a helper, which makes the same change for
the duration of that call.""",
    unsafe="The fix is unsafe if the source does not show the type of the output size, which TorchScript would need.",
    advice="resize the image to a fixed size first",
    effects={"dynamo": "error", "onnx": "wrong"},
    nodes=(ast.Call,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(*(replacement.helper for replacement in _REPLACEMENTS.values()), _CALL_LAYER),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
