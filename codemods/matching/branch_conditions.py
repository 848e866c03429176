"""Branch conditions that an export cannot capture, and the edits that make them constant during an export."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.python_scalars import is_non_numeric_comparison, is_python_value
from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.dataflow.scalar_provenance import find_data_dependencies, get_extracted_tensor
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.core.edits import Fix, Replace

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

Branch = ast.If | ast.IfExp

_CAPTURE_PREDICATE_PATTERN = re.compile(r"is_(\w+_)?(tracing|scripting|compiling|export)|_route$", re.IGNORECASE)
_LOGGING_FUNCTIONS = ("print", "warn", "warning", "warning_once", "info", "debug", "error")
_TENSOR_EQUALITY_FUNCTIONS = ("equal", "allclose")


def may_be_computed(scope: Scope, node: Branch | ast.Assert) -> bool:
    """Return False for the most common conditions, such as `mask is None` and `self.use_bias`."""
    return any(_may_be_computed(scope, term) for term in split_condition(node.test))


def _may_be_computed(scope: Scope, term: ast.expr) -> bool:
    if isinstance(term, ast.Compare):
        if isinstance(term.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn)):
            return False
        return any(_may_be_computed(scope, side) for side in (term.left, *term.comparators))
    if isinstance(term, ast.Name):
        return bool(scope.body.find_stores(term.id))
    if isinstance(term, ast.Call):
        return queries.get_called_name(term) not in ("isinstance", "hasattr", "getattr", "dim")
    return isinstance(term, (ast.BinOp, ast.Subscript))


def split_condition(test: ast.expr) -> list[ast.expr]:
    """Return the operands that `and`, `or` and `not` combine in `test`."""
    if isinstance(test, ast.BoolOp):
        return [term for value in test.values for term in split_condition(value)]
    return split_condition(test.operand) if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not) else [test]


def is_data_dependent_condition(scope: Scope, node: Branch | ast.Assert) -> bool:
    """Return whether the condition reads a tensor's values, and has no guard against capture."""
    candidates = [term for term in split_condition(node.test) if _may_be_data_dependent(scope, term)]
    return (
        bool(candidates) and not is_guarded(scope, node) and any(_is_data_dependent(scope, term) for term in candidates)
    )


def _may_be_data_dependent(scope: Scope, term: ast.expr) -> bool:
    if isinstance(term, ast.Compare) and is_non_numeric_comparison(term):
        return False
    return _may_be_computed(scope, term) and not is_python_value(scope.body, term)


def _is_data_dependent(scope: Scope, term: ast.expr) -> bool:
    definition = resolve_variable(scope, term)
    if isinstance(definition, ast.Call) and get_operator_name(scope, definition) in _TENSOR_EQUALITY_FUNCTIONS:
        return scope.infer_value(definition).input_dependent
    if definition is not term and (parts := split_condition(definition)) != [definition]:
        return any(_is_data_dependent(scope, part) for part in parts)
    return _may_be_data_dependent(scope, definition) and bool(find_data_dependencies(scope, definition))


def is_guarded(scope: Scope, node: Branch | ast.Assert) -> bool:
    """Return whether this condition, or an enclosing one, tests whether the model is being captured."""
    branches = (parent for parent, _ in scope.body.iterate_ancestors(node) if isinstance(parent, Branch))
    tests = [node.test, *(branch.test for branch in branches)]
    definitions = (resolve_variable(scope, term) for test in tests for term in split_condition(test))
    names = (
        getattr(part, "id", None) or getattr(part, "attr", "") for part in queries.walk_nodes(*definitions, *tests)
    )
    return any(map(_CAPTURE_PREDICATE_PATTERN.search, names))


def is_reporting_branch(node: ast.AST) -> bool:
    """Return whether `node` is an `if` whose body ends in `raise` or only logs."""
    if not isinstance(node, ast.If) or node.orelse:
        return False
    callees = (queries.get_called_name(item.value) if isinstance(item, ast.Expr) else "" for item in node.body)
    is_logging = (callee in _LOGGING_FUNCTIONS for callee in callees)
    return isinstance(node.body[-1], ast.Raise) or all(is_logging)


def build_constant_condition_fix(scope: Scope, node: Branch | ast.Assert, outcome: bool, assumes: str) -> Fix:
    """Return a fix that short-circuits `node.test` to `outcome` during an export."""
    test, operator = node.test, ast.Or if outcome else ast.And
    is_same_chain = isinstance(test, ast.BoolOp) and isinstance(test.op, operator)
    parts = test.values if is_same_chain and isinstance(test, ast.BoolOp) else [test]
    first = f"{IS_EXPORTED.name}()" if outcome else f"not {IS_EXPORTED.name}()"
    code = (" or " if outcome else " and ").join([first, *map(scope.get_placeholder, parts)])
    return Fix(Replace(test, code), (IS_EXPORTED,), assumes)


def freeze_condition(scope: Scope, node: Branch, outcome: bool) -> Fix:
    """Like `build_constant_condition_fix`, where the export is wrong for inputs that produce the other value."""
    truth = str(outcome).lower()
    assumption = f"`{scope.format_source(node.test)}` is {truth} for every input"
    fix = build_constant_condition_fix(scope, node, outcome, assumption)
    return require_consent(fix, f"this is always {truth}")


def strip_nonzero_test(scope: Scope, test: ast.expr) -> ast.expr:
    """Return the `count` of `count > 0`, `count != 0`, `count >= 1` or `torch.gt(count, 0)`, or else `test`."""
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        threshold = {ast.Gt: 0, ast.NotEq: 0, ast.GtE: 1}.get(type(test.ops[0]))
        is_nonzero_test = threshold is not None and queries.get_int_literal(test.comparators[0]) == threshold
        return test.left if is_nonzero_test else test
    if isinstance(test, ast.Call) and get_operator_name(scope, test) in ("gt", "greater", "ne") and test.args:
        return (queries.get_int_literal(test.args[-1]) == 0 and get_first_operand(scope, test)) or test
    return test


def find_tested_mask(scope: Scope, test: ast.expr) -> str:
    """Return the variable of a bool tensor that is all false whenever `test` is false, or an empty string."""
    count = strip_nonzero_test(scope, get_extracted_tensor(scope, test) or test)
    count = get_extracted_tensor(scope, count) or count
    if not isinstance(count, ast.Call) or get_operator_name(scope, count) not in ("any", "sum", "count_nonzero"):
        return ""
    mask = get_first_operand(scope, count)
    return mask.id if isinstance(mask, ast.Name) and scope.infer_value(mask).dtype == "bool" else ""


def collect_operator_names(scope: Scope, *nodes: ast.AST) -> set[str]:
    return {get_operator_name(scope, part).removesuffix("_") for part in queries.walk_nodes(*nodes)} - {""}
