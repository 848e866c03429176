"""Parses one of the user's statements with LibCST, and replaces an expression in it with a `CSTTransformer`.

LibCST never gets a whole file: it is several times slower than `ast`, does not round-trip every text, recurses once for
each term of a chain, and may lack the newest syntax. Where it fails on a statement, the replacement is spliced.
"""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import cast

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from trt_codemod.core.positions import IndexedText, TextEdit
from trt_codemod.rewriter.template import PUNCTUATION, generate_code

Span = tuple[int, int]

_MAX_SOURCE_LENGTH = 2000
"""Bounds the recursion of the native parser, where a stack overflow would end the process."""
_LIBCST_ERRORS = (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, RecursionError)
_AMBIGUOUS_SPANS = (cst.Tuple, cst.GeneratorExp, cst.StarredElement)
"""LibCST and `ast` disagree on whether the parentheses or the comma belong to these nodes."""


class StatementTree:
    """The tree of `source`, which starts at `offset` in the file. It is empty if LibCST cannot parse `source`."""

    def __init__(self, source: str, offset: int) -> None:
        self._source = source
        self._offset = offset
        self._spans: dict[cst.CSTNode, Span] = {}
        if 0 < len(source) <= _MAX_SOURCE_LENGTH:
            with suppress(*_LIBCST_ERRORS):
                self._module = cst.parse_module(source)
                self._spans = _find_expression_spans(self._module, IndexedText(source), offset)
        self._expressions = {span: cast("cst.BaseExpression", node) for node, span in self._spans.items()}

    def find_subtree(self, span: Span) -> cst.BaseExpression | None:
        """Return the expression at `span` without its parentheses, or None unless it generates the same text."""
        if (node := self._expressions.get(span)) is None:
            return None
        node = node.with_changes(lpar=(), rpar=())
        return node if generate_code(node) == self._source[span[0] - self._offset : span[1] - self._offset] else None

    def replace_expression(self, span: Span, replacement: cst.BaseExpression, strip_parentheses: bool) -> TextEdit:
        """Return the edit that replaces `span`, and with `strip_parentheses` the pair directly around it too."""
        start, end = span[0] - strip_parentheses, span[1] + strip_parentheses
        if target := self._expressions.get(span):
            prefix, suffix = self._source[: start - self._offset], self._source[end - self._offset :]
            with suppress(*_LIBCST_ERRORS):
                code = self._module.visit(_ReplaceTransformer(self._spans, target, replacement, strip_parentheses)).code
                if code.startswith(prefix) and code.endswith(suffix):
                    return TextEdit(start, end, code[len(prefix) : len(code) - len(suffix)])
        return TextEdit(start, end, generate_code(replacement))


def parse_statement(text: IndexedText, root: ast.expr | ast.stmt) -> StatementTree:
    """`root` is a result of `find_parse_root`."""
    start, end = text.get_span(root)
    if isinstance(root, ast.expr):  # The brackets allow its line breaks.
        return StatementTree(f"[{text.text[start:end]}]", start - 1)
    return StatementTree("" if _is_compound(root) else text.text[start:end], start)


def find_parse_root(node: ast.expr | ast.stmt, parents: Mapping[ast.AST, ast.AST]) -> ast.expr | ast.stmt:
    """Return the simple statement that contains `node`, or else the outermost expression in the clause header."""
    ancestor: ast.AST = node
    while not isinstance(ancestor, ast.stmt) and ancestor in parents:
        ancestor = parents[ancestor]
        if isinstance(ancestor, ast.expr | ast.stmt) and not _is_compound(ancestor):
            node = ancestor
    return node


class _ReplaceTransformer(cst.CSTTransformer):
    """Replaces `target`. The user's parentheses around it stay, with their whitespace and comments."""

    def __init__(
        self,
        spans: Mapping[cst.CSTNode, Span],
        target: cst.BaseExpression,
        replacement: cst.BaseExpression,
        strip_parentheses: bool,
    ) -> None:
        super().__init__()
        self._spans = spans
        self._target = target
        left, right = (target.lpar[:-1], target.rpar[1:]) if strip_parentheses else (target.lpar, target.rpar)
        self._replacement = replacement.with_changes(lpar=[*left, *replacement.lpar], rpar=[*replacement.rpar, *right])

    def on_visit(self, node: cst.CSTNode) -> bool:
        target_span = self._spans[self._target]
        start, end = self._spans.get(node, target_span)
        return node is not self._target and start <= target_span[0] < end and not isinstance(node, PUNCTUATION)

    def on_leave(self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT) -> cst.CSTNodeT:
        return cast("cst.CSTNodeT", self._replacement) if original_node is self._target else updated_node


def _find_expression_spans(module: cst.Module, text: IndexedText, offset: int) -> dict[cst.CSTNode, Span]:
    line_offsets = [offset + start for start in text.line_starts]
    return {
        node: (
            line_offsets[position.start.line - 1] + position.start.column,
            line_offsets[position.end.line - 1] + position.end.column,
        )
        for node, position in MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider).items()
        if isinstance(node, cst.BaseExpression) and not isinstance(node, _AMBIGUOUS_SPANS)
    }


def _is_compound(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt) and (hasattr(node, "body") or isinstance(node, ast.Match))
