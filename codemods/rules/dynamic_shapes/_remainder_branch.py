"""A branch on a remainder, and the edits that make its block a no-op when the remainder is zero."""

import ast
from collections.abc import Iterator

from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.export_guards import guard_expression
from trt_codemod.codemods.emit.sizes import build_size_source
from trt_codemod.core.edits import Replace


def find_nonzero_operand(test: ast.expr, test_value: bool) -> ast.expr | None:
    """Return the number that `test` compares with zero, if it is nonzero when `test` evaluates to `test_value`."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return find_nonzero_operand(test.operand, not test_value)
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and queries.is_constant(test.comparators[0], 0):
        return test.left if isinstance(test.ops[0], (ast.NotEq, ast.Gt) if test_value else ast.Eq) else None
    return test if test_value and isinstance(test, (ast.Name, ast.BinOp)) else None


def build_complement_edits(scope: Scope, number: ast.expr, block: list[ast.stmt]) -> list[Replace]:
    """Reduce each `divisor - number` in `block` modulo `divisor`, so that it is zero when `number` is zero."""
    edits = []
    for node in _walk_until_reassigned(number, block):
        if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Sub):
            continue
        if queries.is_same_code(node.right, number) and _is_remainder(scope, number, node.left):
            divisor = scope.get_placeholder(node.left)
            edits.append(Replace(node, f"({divisor} - {scope.get_placeholder(node.right)}) % {divisor}"))
    return edits


def build_crop_edits(scope: Scope, number: ast.expr, block: list[ast.stmt]) -> list[Replace]:
    """Make the stop of each `x[..., :-number]` non-negative during an export, as `:-0` would select nothing."""
    edits = []
    for node in _walk_until_reassigned(number, block):
        if isinstance(node, ast.Subscript) and scope.infer_value(node.value).is_tensor and scope.is_pure(node.value):
            for axis, item in queries.get_slices_by_axis(node).items():
                match item.upper:
                    case ast.UnaryOp(ast.USub(), operand) as stop if queries.is_same_code(operand, number):
                        code = f"{build_size_source(node.value, axis)} - {scope.get_placeholder(operand)}"
                        edits.append(guard_expression(scope, stop, code))
    return edits


def _walk_until_reassigned(number: ast.expr, block: list[ast.stmt]) -> Iterator[ast.AST]:
    """Yield the nodes of `block` up to the first statement that changes a variable in `number`."""
    names = queries.find_loaded_names(number)
    for statement in block:
        parts = queries.walk_nodes(statement)
        changes = any(
            isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store) and part.id in names for part in parts
        )
        if not changes or isinstance(statement, ast.Assign):
            yield from parts
        if changes:
            return


def _is_remainder(scope: Scope, number: ast.expr, divisor: ast.expr) -> bool:
    """Whether `number` is `size % divisor`, or `size` minus a multiple of `divisor` computed with `// divisor`."""
    if is_dynamic_size(scope, divisor) or not scope.is_pure(divisor):
        return False
    definition = resolve_variable(scope, number)
    if not isinstance(definition, ast.BinOp) or not isinstance(definition.op, ast.Sub):
        return _is_operation_by(definition, ast.Mod, divisor)
    return any(
        queries.is_same_code(factor, divisor)
        and _is_operation_by(resolve_variable(scope, count), ast.FloorDiv, divisor)
        for part in queries.walk_nodes(resolve_variable(scope, definition.right))
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Mult)
        for count, factor in ((part.left, part.right), (part.right, part.left))
    )


def _is_operation_by(node: ast.expr, operator: type[ast.operator], right: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operator) and queries.is_same_code(node.right, right)
