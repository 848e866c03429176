"""Builds the LibCST tree of a replacement from a rule's code and the user's operands."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, cast

import libcst as cst

from trt_codemod.rewriter import precedence

PLACEHOLDER = re.compile(r"\boperand_\d+\b")
PUNCTUATION = (cst.Comma, cst.Dot, cst.AssignEqual, cst.TrailingWhitespace, cst.ParenthesizedWhitespace)
"""Nodes whose children a transformer need not visit."""
_SINGLE_QUOTED = re.compile(r"""^'([^'"\\]*)'$""")
generate_code = cst.Module([]).code_for_node


class Operand(NamedTuple):
    """A part of the user's code that a replacement retains."""

    text: str
    precedence: int
    node: cst.BaseExpression | None = None
    """Its subtree in the user's statement. If None, the placeholder stays in the tree and `text` replaces it later."""


class Template(NamedTuple):
    """The substitutions for the code of one edit."""

    operands: Mapping[str, Operand]
    """By placeholder."""
    rename: Callable[[str], str]
    """Maps a global name in the rule's code to its name in the user's file."""

    def build_tree(self, code: str) -> cst.CSTNode:
        """`code` is one simple statement or expression."""
        statement = cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine).body[0]
        return cast("cst.CSTNode", statement.visit(_TemplateTransformer(self, code)))

    def fill_placeholders(self, code: str) -> str:
        operands = self.operands
        return PLACEHOLDER.sub(lambda match: operands[match[0]].text if match[0] in operands else match[0], code)

    def render_code(self, code: str) -> str:
        return self.fill_placeholders(generate_code(self.build_tree(code)))

    def get_precedence(self, code: str) -> int:
        """Return the precedence of the expression `code` after substitution."""
        if code in self.operands:  # `build_tree` parenthesizes an operand of lower precedence.
            return max(self.operands[code].precedence, precedence.NUMBER)
        node = ast.parse(code, mode="eval").body
        return precedence.ATOM if node.col_offset else precedence.get_precedence(node, code)


class _TemplateTransformer(cst.CSTTransformer):
    """Substitutes operands with the parentheses that they need, renames globals, and prefers double quotes."""

    def __init__(self, template: Template, code: str) -> None:
        super().__init__()
        self._template = template
        self._required_precedences = _find_required_precedences(code, template.operands)
        self._ancestors: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._ancestors.append(node)
        return not isinstance(node, (cst.Name, *PUNCTUATION))

    def on_leave(self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT) -> cst.CSTNodeT:
        self._ancestors.pop()
        if isinstance(original_node, cst.SimpleString):
            return updated_node.with_changes(value=_SINGLE_QUOTED.sub(r'"\1"', original_node.value))
        if not isinstance(original_node, cst.Name):
            return updated_node
        parent = self._ancestors[-1]
        if original_node is getattr(parent, "attr", None) or original_node is getattr(parent, "keyword", None):
            return updated_node
        operand = self._template.operands.get(original_node.value)
        if operand is None:
            return updated_node.with_changes(value=self._template.rename(original_node.value))
        node = cast("cst.CSTNodeT", operand.node or updated_node)
        if operand.precedence < next(self._required_precedences) or self._has_unenclosed_newline(operand):
            return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        return node.with_changes(lpar=original_node.lpar, rpar=original_node.rpar)

    def _has_unenclosed_newline(self, operand: Operand) -> bool:
        """Return whether `operand` spans several lines and may depend on the parentheses that it had."""
        if "\n" not in operand.text and "\r" not in operand.text:
            return False
        if any(isinstance(ancestor, cst.Arg | cst.Element | cst.SubscriptElement) for ancestor in self._ancestors):
            return False
        return operand.precedence < precedence.ATOM or precedence.try_parse_expression(operand.text) is None


def _find_required_precedences(code: str, operands: Mapping[str, Operand]) -> Iterator[int]:
    """Yield the precedence that each placeholder in `code` requires, in source order."""
    placeholders = [
        (node, parent)
        for parent in ast.walk(ast.parse(code))
        for node in ast.iter_child_nodes(parent)
        if isinstance(node, ast.Name) and node.id in operands
    ]
    for node, parent in sorted(placeholders, key=lambda pair: pair[0].col_offset):
        # For readability, these three parents get more parentheses than the grammar requires.
        minimum = {ast.UnaryOp: precedence.UNARY, ast.IfExp: precedence.COMPARISON + 1, ast.Expr: precedence.NUMBER}
        yield max(precedence.get_required_precedence(node, parent), minimum.get(type(parent), 0))
