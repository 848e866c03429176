"""`nn.BatchNorm1d` over sequences whose batch and length both vary."""

import ast

from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.call_wrapper import (
    CALL_WITH_OVERRIDES,
    build_wrapped_call_fix,
    is_script_fallback,
    load_call_wrapper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_CALL = load_call_wrapper("batch_norm._call_with_2d_norms", CALL_WITH_OVERRIDES)


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    is_like_a_layer = len(node.args) == 1 and not node.keywords and not isinstance(node.args[0], ast.Starred)
    return (
        is_like_a_layer and scope.function.module.reads_any_name("BatchNorm1d") and not is_script_fallback(scope, node)
    )


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    layers, operand = infer_called_layers(scope, node), scope.infer_value(node.args[0])
    if layers.isdisjoint({"BatchNorm1d", "Sequential"}) or not operand.input_dependent or operand.rank not in (None, 3):
        return None
    if operand.dynamic_dims is not None and len(operand.dynamic_dims) < 2:
        return None
    message = "Torch-TensorRT cannot build `BatchNorm1d` if both the batch and the length vary"
    is_known = layers == {"BatchNorm1d"} and operand.rank == 3
    return Violation(node, message, build_wrapped_call_fix(scope, node, _CALL), speculative=not is_known)


RULE = Rule(
    name="varying-batch-norm",
    priority=70,
    summary="`nn.BatchNorm1d` fails on dynamo when both the batch and the length vary",
    description="""\
Torch-TensorRT's converter gives the input a fourth axis with a reshape, which can infer only one size. This stops the
convolution blocks of speech models.

The fix calls the layer through a helper, which does nothing else in eager. During an export that is not strict, and
only for the duration of the call, the helper adds that axis itself. TorchScript keeps the original call. The rule
reports a `BatchNorm1d` that is known to get three axes, and `repair` also tries the fix on a `Sequential`.""",
    advice="fix the batch size, or write `norm2d(x.unsqueeze(3)).squeeze(3)`",
    effects={"dynamo": "error"},
    nodes=(ast.Call,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(_CALL,),
    errors=(r"more than one -1 wildcard",),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
