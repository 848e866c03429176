"""Code that selects rows by a mask, computes on them, and adds them back."""

import ast
from collections.abc import Iterable

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.core.edits import Fix

_AXIS_OPERATORS = (
    torch_api.REDUCTIONS | torch_api.VALUE_INDEX_OPERATORS | {"cumsum", "cumprod", "softmax", "flip", "roll"}
)


def parse_row_addition(scope: Scope, statement: ast.stmt) -> tuple[ast.Name, ast.Name, ast.expr] | None:
    """Return `(total, rows, source)` for `total.index_add_(0, rows, source)` or `total[rows] += source`."""
    parts: list[ast.expr | None] = []
    call = getattr(statement, "value", None)
    if isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Add):
        target = statement.target
        parts = [target.value, target.slice, statement.value] if isinstance(target, ast.Subscript) else []
    elif (
        isinstance(statement, ast.Expr)
        and isinstance(call, ast.Call)
        and get_operator_name(scope, call) == "index_add_"
    ):
        arguments = queries.bind_arguments(call, "dim", "index", "source") or {}
        if queries.get_int_literal(arguments.get("dim")) == 0:
            parts = [get_first_operand(scope, call), arguments.get("index"), arguments.get("source")]
    total, rows, source = parts or (None, None, None)
    return (total, rows, source) if isinstance(total, ast.Name) and isinstance(rows, ast.Name) and source else None


def require_consent_if_rows_interact(scope: Scope, fix: Fix, statements: Iterable[ast.stmt], names: set[str]) -> Fix:
    """`fix` gives an export every row. That changes a result which `statements` compute across the selected rows.

    `names` are the variables that select or hold those rows.
    """
    for statement in statements:
        for part in queries.walk_nodes(statement):
            is_in_condition = any(
                child is getattr(ancestor, "test", None) for ancestor, child in scope.body.iterate_ancestors(part)
            )
            if not is_in_condition and queries.find_loaded_names(*_find_combined_operands(scope, part)) & names:
                return require_consent(fix, "the rows are independent")
        if queries.find_loaded_names(statement) & names:
            names = names | queries.find_stored_names(statement)
    return fix


def _find_combined_operands(scope: Scope, node: ast.AST) -> list[ast.expr]:
    """Return the operands whose first axis `node` may reduce, reorder, or count for a division."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return [node.right] if scope.infer_value(node.right).is_scalar else []
    if not isinstance(node, ast.Call) or get_operator_name(scope, node) not in _AXIS_OPERATORS:
        return []
    tensor = get_first_operand(scope, node)
    axes = [keyword.value for keyword in node.keywords if keyword.arg in ("dim", "dims", "axis")]
    axes = axes or [argument for argument in node.args if argument is not tensor][:1]
    literals = [queries.get_int_literal(item) for axis in axes for item in getattr(axis, "elts", [axis])]
    rank = scope.infer_value(tensor).rank if tensor else None
    is_within_row = literals and all(literal and literal != -(rank or 0) for literal in literals)
    return [] if tensor is None or is_within_row else [tensor]
