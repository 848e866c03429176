"""Average pooling with `ceil_mode`, of an image whose size varies."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal, resolve_literal
from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers, may_be_layer_call
from trt_codemod.analysis.dataflow.reaching_definitions import find_attribute_definition
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.call_wrapper import (
    CALL_WITH_OVERRIDES,
    build_wrapped_call_fix,
    is_script_fallback,
    load_call_wrapper,
)
from trt_codemod.codemods.operator_support.matching import PARAMETERS, match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_OPERATOR = "torch.nn.functional.avg_pool2d"
_WINDOWS = load_operator_helper("pooling_windows._average_windows")
_POOL = HelperReplacement(
    load_operator_helper("pooling_windows._avg_pool2d", _WINDOWS),
    implied_arguments={"divisor_override": None},
    axis_count=2,
)
_CALL = load_call_wrapper("operators.pooling_windows._call_with_ceil_pools", _WINDOWS, CALL_WITH_OVERRIDES)
_LAYER_PARAMETERS = PARAMETERS["avg_pool2d"].split()[1:]
_MESSAGE = "an engine for varying sizes may fail to run an average pool with `ceil_mode`"


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    if scope.get_qualified_name(node.func):
        return scope.get_qualified_name(node.func) == _OPERATOR
    module = scope.function.module
    return module.reads_any_name("AvgPool2d") and may_be_layer_call(node) and not is_script_fallback(scope, node)


def _has_static_spatial_size(scope: Scope, image: ast.expr) -> bool:
    value = scope.infer_value(image)
    return not value.input_dependent or (value.dynamic_dims is not None and max(value.dynamic_dims, default=0) < 2)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if not scope.get_qualified_name(node.func):
        return _find_layer_violation(scope, node)
    use = match_operator_use(scope, node)
    if use is None or not use.operands or _has_static_spatial_size(scope, use.operands[0]):
        return None
    if (ceil_mode := use.get_argument(_OPERATOR, "ceil_mode")) is None:
        return None
    if (literal := resolve_default_literal(scope, ceil_mode)) and not literal.value:
        return None
    return build_replacement_violation(scope, use, _POOL, _MESSAGE, speculative=not literal)


def _find_layer_violation(scope: Scope, node: ast.Call) -> Violation | None:
    layers = infer_called_layers(scope, node)
    if not scope.infer_value(node.args[0]).is_tensor or _has_static_spatial_size(scope, node.args[0]):
        return None
    if layers and layers.isdisjoint({"AvgPool2d", "Sequential", "?"}):
        return None
    is_known = False
    if (
        layers == {"AvgPool2d"}
        and (definition := find_attribute_definition(scope, node.func))
        and isinstance(definition[1], ast.Call)
    ):
        arguments = queries.bind_arguments(definition[1], *_LAYER_PARAMETERS) or {}
        is_known = bool(getattr(resolve_literal(scope, definition[0], arguments.get("ceil_mode")), "value", False))
    return Violation(node, _MESSAGE, build_wrapped_call_fix(scope, node, _CALL), speculative=not is_known)


RULE = Rule(
    name="ceil-pool",
    priority=670,
    summary="average pooling with `ceil_mode` fails in some builds when the image's size varies",
    description="""\
The shortcuts of ResNet-D and many decoders pool with `ceil_mode=True`. From ONNX, TensorRT-RTX 1.4 builds such an
engine without a message, but some builds of the same file fail or are wrong when they run. TensorRT-RTX 1.6 is right.
Torch-TensorRT leaves the operator to PyTorch.

The fix gives the exporters a plain pool of a padded image, divided by the fraction of each window that is counted. A
layer is called through a helper, which makes that change for the duration of the call, unless the export is strict.
The rule reports `avg_pool2d`, and an `nn.AvgPool2d` that its own class builds. `repair` also tries the fix on a
layer that may hold one.""",
    unsafe="The fix is unsafe if the source does not show the types of the function's sizes, which TorchScript needs.",
    advice="pad the image to a multiple of the stride, and pool without `ceil_mode`",
    effects={"dynamo": "fallback", "onnx": "error"},
    nodes=(ast.Call,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(_POOL.helper, _CALL),
    errors=(r"ixn_pooling_cudnn_graph",),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
    intermittent=True,
)
