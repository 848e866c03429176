"""A convolution with one group for each sample of the batch."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.matching.call_arguments import find_argument
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_KERNELS = load_operator_helper("dynamic_spatial._one_hot_kernels")
_REPLACEMENTS = {
    name: HelperReplacement(load_operator_helper(f"dynamic_spatial._{name}_by_groups", _KERNELS), axis_count=2)
    for name in ("conv2d", "conv_transpose2d")
}
_GROUPS_ARGUMENT_INDEX = 6
"""The index of `groups` among the positional arguments of both functions."""


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    groups = find_argument(node, _GROUPS_ARGUMENT_INDEX, "groups")
    if use is None or use.in_place or not groups or not is_dynamic_size(scope, groups):
        return None
    # Without a kernel for each sample, the groups are the channels of a filter, and those do not vary.
    is_shared = len(use.operands) > 1 and not scope.infer_value(use.operands[1]).input_dependent
    is_reshaped = scope.infer_value(groups).dynamic_dims or _has_reshape_to_unit_batch(scope)
    message = "no route takes a convolution whose number of groups varies"
    return build_replacement_violation(
        scope, use, _REPLACEMENTS[scope.get_callee_name(node)], message, speculative=is_shared or not is_reshaped
    )


def _has_reshape_to_unit_batch(scope: Scope) -> bool:
    """Some tensor of the function is reshaped to a batch of one."""
    reshapes = (call for call in scope.body.calls if scope.get_callee_name(call) in ("reshape", "view") and call.args)
    return any(getattr(call.args[0], "value", None) == 1 for call in reshapes)


RULE = Rule(
    name="batch-groups",
    priority=660,
    summary="a convolution with `groups=batch` fails when the batch varies",
    description="""\
Style-modulated and dynamic convolutions build one kernel for each sample, and run them all as one grouped convolution.
The number of groups is a constant of the layer in ONNX and in TensorRT.

The fix gives the exporters the same sum as a batched product of each kernel with its sample's windows. Those windows
take as much memory as the input times the kernel's area. Every other execution mode keeps the convolution.""",
    unsafe="The fix is unsafe if the source does not show the types of stride and padding, which TorchScript needs.",
    advice="scale the input and the output by the style, and convolve with the constant kernel",
    effects={"dynamo": "error", "onnx": "error"},
    callees=tuple(_REPLACEMENTS),
    check=_find_violation,
    helpers=tuple(replacement.helper for replacement in _REPLACEMENTS.values()),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
