"""Reads and writes `# trt-codemod: ignore[rule]` comments.

A comment in or directly above a statement covers all lines of that statement: the
header of an `if` or a loop, the whole of a `def` or `class`. An unindented comment
covers the file when it comes before the code or has a blank line after it.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable

from trt_codemod.core.logical_lines import split_logical_lines
from trt_codemod.core.source import split_lines

MARKER = "trt-codemod"
_ANY_DIRECTIVE = re.compile(r"#\s*trt-codemod\s*:")
_DIRECTIVE = re.compile(r"#\s*trt-codemod\s*:\s*ignore(?:\s*\[([^\]]*)\]|(?=\s*(?:#|$)))")
_ALL_RULES = "*"
_WHOLE_FILE = 0


class Suppressions:
    def __init__(self, text: str, tree_factory: Callable[[], ast.Module]) -> None:
        self._text = text
        self._tree_factory = tree_factory
        self._rules_by_line: dict[int, set[str]] | None = None if MARKER in text else {}

    def is_suppressed(self, rule: str, line: int) -> bool:
        if self._rules_by_line is None:
            self._rules_by_line = self._parse_comments()
        for key in (_WHOLE_FILE, line):
            rules = self._rules_by_line.get(key)
            if rules and (rule in rules or _ALL_RULES in rules):
                return True
        return False

    def _parse_comments(self) -> dict[int, set[str]]:
        definitions = _find_definition_ranges(self._tree_factory())
        lines = split_lines(self._text)
        result: dict[int, set[str]] = {}
        before_code = True
        for statement in split_logical_lines(self._text):
            scope = definitions.get(statement.first_line) or range(statement.first_line, statement.last_line + 1)
            for comment in (*statement.leading_comments, *statement.inline_comments):
                if not (rules := _parse_rule_names(comment.string)):
                    continue
                line, column = comment.start
                is_leading = not statement.first_line or line < statement.first_line
                is_detached = not statement.first_line or (line < len(lines) and not lines[line].strip())
                whole_file = is_leading and column == 0 and (before_code or is_detached)
                for key in (_WHOLE_FILE,) if whole_file else scope if statement.first_line else ():
                    result.setdefault(key, set()).update(rules)
            before_code = before_code and statement.has_only_strings
        return result


def find_invalid_suppressions(text: str, known_rules: Collection[str]) -> list[tuple[int, str]]:
    """Return the line number and an error message for each malformed directive and each unknown rule."""
    if MARKER not in text:
        return []
    result = []
    for statement in split_logical_lines(text):
        for comment in (*statement.leading_comments, *statement.inline_comments):
            rules = _parse_rule_names(comment.string)
            if not rules and _ANY_DIRECTIVE.search(comment.string):
                result.append(
                    (comment.start[0], "this comment suppresses nothing; write `# trt-codemod: ignore[rule]`")
                )
            result += [
                (comment.start[0], f"unknown rule '{rule}' in a suppression comment")
                for rule in rules
                if rule != _ALL_RULES and rule not in known_rules
            ]
    return result


def add_suppressions(text: str, violations: Iterable[tuple[int, str]]) -> str:
    """Return `text` with a directive for each (line, rule). The code and its line endings are preserved."""
    statements = {
        line: statement
        for statement in split_logical_lines(text)
        if statement.first_line
        for line in range(statement.first_line, statement.last_line + 1)
    }
    rules_by_line: dict[int, set[str]] = {}
    for line, rule in violations:
        rules_by_line.setdefault(
            next(candidate for candidate in statements[line].commentable_lines if candidate >= line), set()
        ).add(rule)
    lines = split_lines(text)
    above: dict[int, set[str]] = {}
    for line, rules in rules_by_line.items():
        statement = statements[line]
        comment = next((token.string for token in statement.inline_comments if token.start[0] == line), "")
        if "# type:" in comment:
            # mypy requires `# type: ignore` first on its line and TorchScript requires it last.
            above.setdefault(statement.first_line, set()).update(rules)
        else:
            lines[line - 1] = _append_directive(lines[line - 1], comment, rules)
    for line, rules in above.items():
        code = lines[line - 1]
        indent = code[: len(code) - len(code.lstrip(" \t\f"))].rpartition("\f")[2]
        lines[line - 1] = (
            indent + _format_directive(rules) + (_get_line_ending(code) or _get_line_ending(lines[0]) or "\n") + code
        )
    return "".join(lines)


def _append_directive(line: str, comment: str, rules: set[str]) -> str:
    ending = _get_line_ending(line)
    body = line.removesuffix(ending)
    existing = _DIRECTIVE.search(comment)
    if existing is None or existing[1] is None:
        padded_width = len(body.rstrip(" ")) + 2
        return f"{body.ljust(padded_width)}{_format_directive(rules)}{ending}"
    merged = _format_directive(rules.union(_parse_rule_names(existing[0])))
    return body.removesuffix(comment) + comment[: existing.start()] + merged + comment[existing.end() :] + ending


def _format_directive(rules: set[str]) -> str:
    return f"# trt-codemod: ignore[{', '.join(sorted(rules))}]"


def _get_line_ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _parse_rule_names(comment: str) -> list[str]:
    return [
        rule
        for match in _DIRECTIVE.finditer(comment)
        for rule in ([_ALL_RULES] if match[1] is None else match[1].replace(",", " ").split())
    ]


def _find_definition_ranges(tree: ast.Module) -> dict[int, range]:
    """Map the line of each `def`, `class` and decorator to all lines of that definition."""
    result = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            starts = [node.lineno, *(decorator.lineno for decorator in node.decorator_list)]
            result.update(dict.fromkeys(starts, range(min(starts), (node.end_lineno or node.lineno) + 1)))
    return result
