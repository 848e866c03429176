"""A check of a tensor's values that can only raise or warn."""

import ast

from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.matching import branch_conditions
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _is_candidate(scope: Scope, node: ast.If | ast.Assert) -> bool:
    is_check = isinstance(node, ast.Assert) or branch_conditions.is_reporting_branch(node)
    return is_check and branch_conditions.may_be_computed(scope, node)


def _find_violation(scope: Scope, node: ast.If | ast.Assert) -> Violation | None:
    if not branch_conditions.is_data_dependent_condition(scope, node):
        return None
    fix = branch_conditions.build_constant_condition_fix(
        scope, node, isinstance(node, ast.Assert), "the engine gets only inputs that pass this check"
    )
    if _is_control_flow(scope, node):
        fix = require_consent(fix, "this check always passes")
    return Violation(node.test, "`torch.export` cannot follow this check of a tensor's values", fix)


def _is_control_flow(scope: Scope, node: ast.If | ast.Assert) -> bool:
    """The original may accept an input that fails the check: the block can return, or a handler catches the error."""
    parts = queries.walk_nodes(node)
    if any(isinstance(part, (ast.Return, ast.Break, ast.Continue)) for part in parts):
        return True
    return any(isinstance(part, (ast.Raise, ast.Assert)) for part in parts) and _is_in_try(scope, node, set())


def _is_in_try(scope: Scope, node: ast.AST, visited: set[Function]) -> bool:
    """A `try` or `suppress` encloses `node`, or a call in the same file that leads to it."""
    for parent, child in scope.body.iterate_ancestors(node):
        if isinstance(parent, ast.Try) and child in parent.body:
            if any(not isinstance(handler.body[-1], ast.Raise) for handler in parent.handlers):
                return True
        elif isinstance(parent, ast.With) and any(
            queries.get_called_name(item.context_expr) == "suppress" for item in parent.items
        ):
            return True
    if scope.function in visited:
        return False
    visited.add(scope.function)
    references = scope.facts.references.find_local_references(scope.function)
    return any(call and _is_in_try(scope.get_function_scope(caller), call, visited) for caller, _, call in references)


RULE = Rule(
    name="value-check",
    priority=910,
    summary="an `assert` or a `raise` that tests a tensor's values stops an export",
    description="""\
`torch.export` runs a model on tensors without values, so it cannot decide `if (std == 0).any(): raise ...` or
`assert (ids >= 0).all()`. That stops the dynamo route and the newer ONNX exporter.

The fix skips the check during an export. Eager PyTorch still makes it.""",
    unsafe="""\
An engine cannot raise, so the fix assumes that it gets only inputs that pass the check. `repair` asks for consent only
if a handler in the same file catches the error, or if the block can return.""",
    advice="make the check before you call the model",
    effects={"dynamo": "error", "onnx": "error"},
    nodes=(ast.If, ast.Assert),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    relevant_targets=EXPORT_TARGETS,
)
