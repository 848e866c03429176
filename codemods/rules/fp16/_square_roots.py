"""Matches squares, and the roots and logarithms that bring a very large or small number back in range."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_number
from trt_codemod.analysis.dataflow.dtype_provenance import may_be_half
from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.rules.fp16._upcast import Upcast, build_upcast, get_tensor_operand

CALLEES = ("sqrt", "rsqrt", "log", "log2", "log10", "pow")


def may_be_square_root(scope: Scope, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) or (isinstance(node, ast.Call) and scope.get_callee_name(node).startswith("pow")):
        return _get_exponent(scope, node) in (0.5, -0.5)
    return isinstance(node, ast.Call) and scope.get_qualified_name(node.func).partition(".")[0] in ("", "torch")


def get_root_operand(scope: Scope, root: ast.expr) -> ast.expr | None:
    """Return the operand of `root`, a node that passed `may_be_square_root`, if it may be a tensor."""
    if isinstance(root, ast.BinOp):
        return root.left if scope.infer_value(root.left).kind in ("tensor", "unknown") else None
    return get_tensor_operand(scope, root) if isinstance(root, ast.Call) else None


def match_square(scope: Scope, node: ast.expr) -> Upcast | None:
    base = None
    if isinstance(node, ast.BinOp):
        is_square = _get_exponent(scope, node) == 2 or (
            isinstance(node.op, ast.Mult) and queries.is_same_code(node.left, node.right)
        )
        is_tensor = is_square and (
            scope.infer_value(node.left).is_tensor or find_consuming_call(scope, node) is not None
        )
        base = node.left if is_tensor else None
    elif isinstance(node, ast.Call):
        name = scope.get_callee_name(node)
        if name in ("square", "var") or (name == "pow" and _get_exponent(scope, node) == 2):
            base = get_tensor_operand(scope, node)
    return build_upcast(scope, base) if base is not None and may_be_half(scope, base) else None


def _get_exponent(scope: Scope, node: ast.expr) -> float | None:
    if isinstance(node, ast.BinOp):
        return resolve_number(scope, node.right) if isinstance(node.op, ast.Pow) else None
    arguments = queries.list_arguments(node) if isinstance(node, ast.Call) else []
    return resolve_number(scope, arguments[-1]) if arguments else None
