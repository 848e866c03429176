"""Operator precedence, which decides where an expression needs parentheses. A higher value binds more tightly."""

import ast

from trt_codemod.core.source import normalize_newlines

UNGROUPED, BOOLEAN, NOT, COMPARISON, UNARY, NUMBER, ATOM = 0, 1, 4, 5, 12, 99, 100
"""`UNGROUPED` needs parentheses even as an argument, and `NUMBER` needs them only before an attribute access."""

_PRECEDENCE: dict[type[ast.AST], int] = {
    **dict.fromkeys((ast.NamedExpr, ast.Yield, ast.YieldFrom), UNGROUPED),
    **dict.fromkeys((ast.Lambda, ast.IfExp, ast.Or, ast.And), BOOLEAN),
    ast.Not: NOT,
    ast.Compare: COMPARISON,
    ast.BitOr: 6,
    ast.BitXor: 7,
    ast.BitAnd: 8,
    **dict.fromkeys((ast.LShift, ast.RShift), 9),
    **dict.fromkeys((ast.Add, ast.Sub), 10),
    **dict.fromkeys((ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod), 11),
    **dict.fromkeys((ast.UAdd, ast.USub, ast.Invert, ast.Await), UNARY),
    ast.Pow: 13,
}


def get_precedence(node: ast.AST, source: str) -> int:
    """Return the precedence of `node`, whose source text is `source`."""
    if isinstance(node, ast.Tuple) and not _is_parenthesized(node, source):
        return UNGROUPED
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return NUMBER
    return _PRECEDENCE.get(type(getattr(node, "op", node)), ATOM)


def get_required_precedence(node: ast.expr, parent: ast.AST | None) -> int:
    """Return the lowest precedence that can replace `node` without parentheses."""
    if isinstance(parent, ast.BinOp):
        return _PRECEDENCE[type(parent.op)] + ((node is parent.right) != isinstance(parent.op, ast.Pow))
    if isinstance(parent, ast.UnaryOp):
        return _PRECEDENCE[type(parent.op)]
    if isinstance(parent, ast.Compare | ast.Starred):
        return COMPARISON + 1
    if isinstance(parent, ast.BoolOp | ast.IfExp | ast.comprehension):
        return NOT
    is_receiver = isinstance(parent, ast.Attribute | ast.Subscript | ast.Await) and node is parent.value
    return ATOM if is_receiver or node is getattr(parent, "func", None) else BOOLEAN


def try_parse_expression(source: str) -> ast.expr | None:
    try:
        return ast.parse(normalize_newlines(source), mode="eval").body
    except SyntaxError:
        return None


def _is_parenthesized(node: ast.Tuple, source: str) -> bool:
    outer = try_parse_expression(f"({source},)")
    if outer is None:
        return source.startswith("(") and not source.rstrip().endswith(",")
    return isinstance(outer, ast.Tuple) and len(outer.elts) == 1 and (len(node.elts) != 1 or source.startswith("("))
