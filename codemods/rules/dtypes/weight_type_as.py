"""`type_as` on a weight that already has the dtype."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if not isinstance(node.func, ast.Attribute) or len(node.args) != 1 or isinstance(node.args[0], ast.Starred):
        return None
    weight = node.func.value
    if not (queries.get_dotted_name(weight) or "").startswith("self."):
        return None
    if scope.infer_value(weight).kind not in ("tensor", "unknown"):
        return None
    assumption = "" if scope.infer_value(weight).is_tensor else f"`{scope.format_source(weight)}` is a tensor"
    fix = Fix(
        Replace(node, f"{scope.get_placeholder(weight)}.to({scope.get_placeholder(node.args[0])})"), assumes=assumption
    )
    return Violation(
        node, f"the newer ONNX exporter fails if `{scope.format_source(weight)}` already has that dtype", fix
    )


RULE = Rule(
    name="weight-type-as",
    priority=390,
    summary="`self.weight.type_as(x)` stops the newer ONNX exporter",
    description="""\
If the dtypes are equal, the exporter renames the parameter, buffer or constant after the cast, and then stops with
"does not match the name of the value". The fix writes `to`, which takes the same dtype and device from a tensor.""",
    unsafe="The fix is unsafe if the source does not show that the attribute is a tensor.",
    advice="write `.to(x)`",
    effects={"onnx": "error"},
    callees=("type_as",),
    check=_find_violation,
    errors=(r"does not match the name of the value 'type_as",),
    relevant_targets=EXPORT_TARGETS,
)
