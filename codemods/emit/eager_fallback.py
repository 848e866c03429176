"""Restricts a fix to captures, so that eager PyTorch runs the original code even if the fix's assumption is false."""

import ast
import re
from dataclasses import replace

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.codemods.emit.export_guards import guard_expression, has_own_lines
from trt_codemod.codemods.emit.loader import ROUTE
from trt_codemod.core.edits import Replace
from trt_codemod.core.rule import Violation

# The first operand is static in TorchScript, which therefore does not compile the original.
_CAPTURE_TEST = f'torch.jit.is_scripting() or {ROUTE.name}() != "eager"'
_UNPARSED_CAPTURE_TEST = re.compile(rf"\w+\.jit\.is_scripting\(\) or {ROUTE.name}_*\(\) != 'eager'")


def add_eager_fallback(scope: Scope, violation: Violation) -> Violation:
    """Return `violation` with its replacement under a capture test, and the original code in the `else` branch."""
    if violation.fix is None:
        return violation
    edit = violation.fix.edit
    assert isinstance(edit, Replace) and edit.last_statement is None and not violation.fix.extra_edits
    node = edit.node
    if isinstance(node, ast.expr):
        code = guard_expression(scope, node, edit.code, _CAPTURE_TEST).code
    elif has_own_lines(scope, node):
        replacement = [f"\t{line}" for line in edit.code.split("\n")]
        original = scope.get_placeholder(node)  # type: ignore[arg-type]
        code = "\n".join([f"if {_CAPTURE_TEST}:", *replacement, "else:", f"\t{original}"])
    else:
        return replace(
            violation, fix=None, reason="the fix needs an `if` block, and other code shares the statement's line"
        )
    fix = replace(violation.fix, edit=Replace(node, code), helpers=(*violation.fix.helpers, ROUTE), merged=None)
    return replace(violation, fix=fix)


def guard_unsafe_fix(scope: Scope, violation: Violation) -> Violation:
    """Apply `add_eager_fallback` if the fix of `violation` has an assumption, or may rely on observed facts."""
    is_unsafe = violation.fix is not None and (bool(violation.fix.assumes) or uses_observed_facts(scope))
    return add_eager_fallback(scope, violation) if is_unsafe else violation


def uses_observed_facts(scope: Scope) -> bool:
    """Whether dtypes and ranks come from a recipe's run. A fix that the source alone gives replaces such a fix."""
    return scope.facts.get_observer(scope.function.module) is not None


def is_eager_fallback(body: Body, node: ast.AST) -> bool:
    """Whether `node` is in an `else` branch that `add_eager_fallback` wrote, which no compiler sees."""
    return any(
        isinstance(parent, ast.If | ast.IfExp)
        and isinstance(parent.test, ast.BoolOp)
        and body.get_branch(parent, child) is False
        and _UNPARSED_CAPTURE_TEST.fullmatch(ast.unparse(parent.test))
        for parent, child in body.iterate_ancestors(node)
    )
