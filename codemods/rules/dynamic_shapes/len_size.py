"""`len` of a tensor whose first size varies."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.dataflow.scalar_uses import ScalarUses
from trt_codemod.analysis.inference.abstract_value import PRESUMED
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.eager_fallback import uses_observed_facts
from trt_codemod.codemods.emit.export_guards import build_export_only_fix
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    return len(node.args) == 1 and getattr(node.args[0], "attr", "") != "shape"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if scope.get_qualified_name(node.func) != "builtins.len" or not is_dynamic_size(scope, node):
        return None
    tensor, uses = node.args[0], ScalarUses(scope, node)
    if not uses.operator_uses and uses.unknown_use is None:
        return None
    type_assumption = (
        f"`{scope.format_source(tensor)}` is a tensor" if scope.infer_value(tensor).confidence == PRESUMED else ""
    )
    assumption = " and that ".join(filter(None, (type_assumption, uses.assumption)))
    fix = Fix(Replace(node, f"{scope.get_placeholder(tensor)}.shape[0]"), assumes=assumption)
    fix = build_export_only_fix(scope, fix) if type_assumption or uses_observed_facts(scope) else fix
    message = f"`{scope.format_source(node)}` fixes a size that should vary"
    return Violation(node, message, fix, speculative=not uses.operator_uses)


RULE = Rule(
    name="len-size",
    priority=800,
    trigger="frozen-size",
    summary="`len(x)` fixes the batch size",
    description="""\
Python requires `len` to return a plain int, so a capture sees a constant. `torch.export` then refuses the varying size,
and the older ONNX exporter writes a model that is wrong for every other batch.

The rule reports a `len` of a tensor whose result reaches an operator or a slice. The fix writes `x.shape[0]`.""",
    unsafe="""\
The fix is unsafe if the source does not show that the argument is a tensor, or if the size also goes to code that might
need a plain int. In the first case it applies only during an export.""",
    advice="write `x.shape[0]`",
    effects={"dynamo": "error", "onnx": "wrong"},
    callees=("len",),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
