"""`repeat_interleave` with an `output_size` that varies."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import guard_expression
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.core.edits import Fix
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "repeats", "dim", "output_size")
    if method is None or not {"repeats", "output_size"} <= method.arguments.keys():
        return None
    repeats, size = method.arguments["repeats"], method.arguments["output_size"]
    if scope.infer_value(repeats).is_tensor or not is_dynamic_size(scope, size) or not scope.is_pure(size):
        return None
    assumption = f"`{scope.format_source(size)}` is the size of the result, which eager PyTorch still checks"
    fix = Fix(guard_expression(scope, size, "None"), (IS_EXPORTED,), assumption)
    return Violation(node, "`torch.export` fixes the sizes that `output_size` is computed from", fix)


RULE = Rule(
    name="size-repeat",
    priority=720,
    summary="`output_size` of `repeat_interleave` fixes a size",
    description="""\
With an int for `repeats`, `output_size` is only a check. `torch.export` turns it into a constant, and then refuses
an input whose size varies. The fix leaves the argument out during an export.""",
    unsafe="The fix is unsafe, as a wrong `output_size` no longer raises an error in an export.",
    advice="leave `output_size` out",
    effects={"dynamo": "error", "onnx": "error"},
    callees=("repeat_interleave",),
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
