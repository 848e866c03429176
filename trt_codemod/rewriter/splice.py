"""Turns fixes into text edits. Only the replaced nodes are regenerated, so all other bytes stay."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, cast

import libcst as cst

from trt_codemod.analysis.scope import Scope
from trt_codemod.core.available_fix import AvailableFix
from trt_codemod.core.edits import AddParameter, Edit, Helper, InsertAfter, InsertBefore, Replace
from trt_codemod.core.positions import IndexedText, TextEdit, sort_edits
from trt_codemod.core.routes import Target
from trt_codemod.rewriter.name_allocation import NameAllocator
from trt_codemod.rewriter.precedence import get_precedence, get_required_precedence
from trt_codemod.rewriter.statement_tree import StatementTree, find_parse_root, parse_statement
from trt_codemod.rewriter.template import PLACEHOLDER, Operand, Template

_COMMENT = re.compile(r"#[^\r\n]*")
_CONDITION_HEADER = re.compile(r"(if|elif) (.*):")
_GROUPING_PARENTS = (ast.BinOp, ast.Compare, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.Attribute, ast.Assign)


class AppliedEdit(NamedTuple):
    edit: Edit
    scope: Scope
    operands: list[ast.expr]
    """The original nodes that the edit retains."""


@dataclass
class _PendingEdit:
    start: int
    end: int
    edit: Edit
    scope: Scope
    helpers: tuple[Helper, ...]
    targets: tuple[Target, ...]
    nested: list[_PendingEdit] = field(default_factory=list)

    @property
    def operands(self) -> dict[str, ast.expr]:
        return {name: self.scope.operands[name] for name in PLACEHOLDER.findall(self.edit.code)}

    @property
    def is_wrapper(self) -> bool:
        """The replacement contains the whole node that it replaces, so another edit of that node can be nested."""
        return self.edit.node in self.operands.values()

    @property
    def sort_key(self) -> tuple[int, ...]:
        """Outer before inner. If two functions end on one line, the insertion into the inner one comes first."""
        depth = self.scope.function.node.col_offset
        return self.start, self.start != self.end, -self.end, not self.is_wrapper, -depth


def get_edit_span(edit: Edit, text: IndexedText) -> tuple[int, int]:
    """Return the span that `edit` replaces, which is empty for an insertion."""
    if isinstance(edit, Replace):
        return text.get_span(edit.node)[0], text.get_span(edit.last_statement or edit.node)[1]
    if isinstance(edit, AddParameter):
        offset = text.get_span((edit.node.args.defaults or edit.node.args.args)[-1])[1]
    else:
        offset = text.get_next_line_start(edit.node) if isinstance(edit, InsertAfter) else text.get_span(edit.node)[0]
    return offset, offset


class Splicer:
    def __init__(self, text: IndexedText, names: NameAllocator) -> None:
        self._text = text
        self._names = names
        self._parse_statement = cache(partial(parse_statement, text))
        self._displaced_comments: list[str] = []
        self.applied: list[AppliedEdit] = []

    def build_text_edits(self, fixes: Iterable[AvailableFix]) -> list[TextEdit]:
        """Return sorted edits that do not overlap. Of two fixes for the same node, the first is applied."""
        text_edits = []
        pending_edits = [
            _PendingEdit(*get_edit_span(edit, self._text), edit, edit_scope, fix.helpers, targets)
            for fix, scope, targets in fixes
            for edit_scope, edit in (*((scope, edit) for edit in (fix.edit, *fix.extra_edits)), *fix.external_edits)
        ]
        for pending in _nest_edits(pending_edits):
            self._displaced_comments = []
            text_edits.append(self._apply_edit(pending))
            if self._displaced_comments:
                text_edits.append(self._reinsert_comments(pending))
        return sort_edits(text_edits)

    def _apply_edit(self, pending: _PendingEdit) -> TextEdit:
        template, node, source = self._create_template(pending), pending.edit.node, self._text.text
        if isinstance(node, ast.expr):
            start, end, code = self._replace_expression(pending, node, template)
        else:
            start, end, code = pending.start, pending.end, self._render_statements(pending, template)
        if start != end:  # A keyword may be adjacent, as in `return(a) % b`.
            before, after = source[start - 1 : start], source[end : end + 1]
            code = " " * (before.isalnum() or before == "_") + code + " " * after.isalpha()
        return TextEdit(start, end, code)

    def _replace_expression(self, pending: _PendingEdit, node: ast.expr, template: Template) -> TextEdit:
        """Transform the statement that contains `node`, with only the parentheses that the replacement needs."""
        source, code, parent = self._text.text, pending.edit.code, pending.scope.body.parents.get(node)
        replacement = cst.ensure_type(template.build_tree(code), cst.Expr).value
        has_parentheses = source[pending.start - 1] == "(" and source[pending.end : pending.end + 1] == ")"
        needs_parentheses = template.get_precedence(code) < get_required_precedence(node, parent)
        if needs_parentheses and (not has_parentheses or isinstance(parent, ast.Call)):
            replacement = replacement.with_changes(
                lpar=[cst.LeftParen(), *replacement.lpar], rpar=[*replacement.rpar, cst.RightParen()]
            )
        is_grouped = has_parentheses and isinstance(node, ast.BinOp) and isinstance(parent, _GROUPING_PARENTS)
        edit = self._get_tree(pending).replace_expression(
            (pending.start, pending.end), replacement, strip_parentheses=is_grouped and not needs_parentheses
        )
        return edit._replace(text=template.fill_placeholders(edit.text))

    def _render_statements(self, pending: _PendingEdit, template: Template) -> str:
        edit, text, operands = pending.edit, self._text, pending.operands
        if isinstance(edit, AddParameter):
            return f", {edit.code}"

        def render_statement(code: str) -> str:
            is_original_statement = isinstance(cast("ast.AST | None", operands.get(code)), ast.stmt)
            return template.fill_placeholders(code) if is_original_statement else template.render_code(code)

        lines = [_render_line(line, text.indent_unit, render_statement) for line in edit.code.split("\n")]
        anchor = pending.scope.function.node.body[0] if isinstance(edit, InsertAfter) else edit.node
        indent, newline = text.get_indent(anchor.lineno), text.get_newline(anchor.lineno)
        if isinstance(edit, InsertAfter):
            line = indent + lines[0]
            return line + newline if text.text[pending.start - 1] in "\r\n" else newline + line
        if isinstance(edit, InsertBefore):
            return "".join(f"{line}{newline}{indent}" for line in lines)
        return (newline + indent if text.is_first_on_line(cast("ast.stmt", anchor)) else "; ").join(lines)

    def _get_tree(self, pending: _PendingEdit) -> StatementTree:
        return self._parse_statement(find_parse_root(pending.edit.node, pending.scope.body.parents))

    def _create_template(self, pending: _PendingEdit) -> Template:
        """Record `pending` as applied, and apply the edits that are nested in its operands."""
        nodes = pending.operands
        self.applied.append(AppliedEdit(pending.edit, pending.scope, list(nodes.values())))
        if isinstance(pending.edit, Replace):
            self._collect_comments(pending, nodes.values())
        helpers = {dependency.name: dependency for root in pending.helpers for dependency in root.walk_dependencies()}

        def rename_global(name: str) -> str:
            if name in helpers:
                return self._names.resolve_helper_name(helpers[name], pending.targets)
            return self._names.resolve_torch_name(pending.scope) if name == "torch" else name

        return Template({name: self._build_operand(node, pending) for name, node in nodes.items()}, rename_global)

    def _build_operand(self, node: ast.expr, outer: _PendingEdit) -> Operand:
        start, end = self._text.get_span(node)
        text_edits = []
        for pending in outer.nested[bisect_left(outer.nested, start, key=lambda pending: pending.start) :]:
            if pending.end > end:
                break
            if pending.edit.node is node:
                template, code = self._create_template(pending), pending.edit.code
                if isinstance(cast("ast.AST", node), ast.stmt):
                    return Operand(self._render_statements(pending, template), 0)
                return Operand(template.render_code(code), template.get_precedence(code))
            text_edits.append(self._apply_edit(pending))
        code = self._text.apply_edits(text_edits, start, end)
        subtree = None if text_edits else self._get_tree(outer).find_subtree((start, end))
        return Operand(code, get_precedence(node, code), subtree)

    def _collect_comments(self, pending: _PendingEdit, operands: Iterable[ast.expr]) -> None:
        offset = pending.start
        for start, end in [*sorted(map(self._text.get_span, operands)), (pending.end, pending.end)]:
            if pending.start <= start <= pending.end:
                self._displaced_comments += _COMMENT.findall(self._text.text[offset : max(offset, start)])
                offset = max(offset, end)

    def _reinsert_comments(self, pending: _PendingEdit) -> TextEdit:
        """Return an insertion, above the statement, of the comments that were between the operands."""
        text, body = self._text, pending.scope.body
        statement = body.get_statement(pending.edit.node)
        while not text.is_first_on_line(statement) and statement in body.parents:
            index = body.get_block_index(statement)
            statement = body.get_block(statement)[index - 1] if index else body.get_statement(body.parents[statement])
        line = statement.lineno
        indent, newline, offset = text.get_indent(line), text.get_newline(line), text.line_starts[line - 1]
        return TextEdit(offset, offset, "".join(f"{indent}{comment}{newline}" for comment in self._displaced_comments))


def _nest_edits(edits: list[_PendingEdit]) -> list[_PendingEdit]:
    """Return the outermost edits, each with the edits inside its span in `nested`."""
    outermost: list[_PendingEdit] = []
    stack: list[_PendingEdit] = []
    for pending in sorted(edits, key=lambda pending: pending.sort_key):
        while stack and pending.start >= stack[-1].end:
            stack.pop()
        if stack and pending.edit.node is stack[-1].edit.node and not stack[-1].is_wrapper:
            continue
        (stack[-1].nested if stack else outermost).append(pending)
        stack.append(pending)
    return outermost


def _render_line(line: str, indent_unit: str, render_statement: Callable[[str], str]) -> str:
    """`line` is a comment, a simple statement or a clause header of an `if`. Four spaces become one `indent_unit`."""
    code = line.lstrip()
    indent = indent_unit * (len(line.removesuffix(code).expandtabs(4)) // 4)
    if code.startswith("#") or code == "else:":
        return indent + code
    if header := _CONDITION_HEADER.fullmatch(code):
        # `assert` takes the same expressions without parentheses as `if` does.
        return f"{indent}{header[1]}{render_statement(f'assert {header[2]}').removeprefix('assert')}:"
    return indent + render_statement(code)
