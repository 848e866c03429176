"""`atan2` where an operand is zero."""

import ast

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import build_replacement_violation
from trt_codemod.codemods.operator_support.replacements import ATAN2
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_MESSAGE = "once exported, `atan2` gives NaN or the wrong quadrant if an operand is zero"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or classify_dependence(scope, use.operands) == "constants":
        return None
    return build_replacement_violation(scope, use, ATAN2, _MESSAGE)


RULE = Rule(
    name="atan2-zero",
    priority=40,
    summary="`atan2` is wrong where an operand is zero",
    description="""\
TensorRT has no `atan2`, so each route writes `atan(y / x)` and then corrects the quadrant. That goes wrong on the axes:
the phase of silence, or of a bin without an imaginary part, becomes NaN or is off by a half or a full turn.

The fix gives the exporters a replacement that handles zeros of either sign and infinities as PyTorch does. Every other
execution mode keeps `atan2`.""",
    advice="choose the result with `torch.where` wherever an operand is zero",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=("atan2", "arctan2"),
    check=_find_violation,
    helpers=(ATAN2.helper,),
    depends_on_values=True,
    relevant_targets=EXPORT_TARGETS,
)
