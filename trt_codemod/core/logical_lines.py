"""Splits source text into logical lines, each with its comments and the physical lines that can end in one."""

import io
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field

from trt_codemod.core.source import normalize_newlines

_LAYOUT_TOKENS = (tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


@dataclass
class LogicalLine:
    """A simple statement or the header of a block, with the comments in it and those on the lines before it."""

    first_line: int = 0
    last_line: int = 0
    has_only_strings: bool = True
    leading_comments: list[tokenize.TokenInfo] = field(default_factory=list)
    inline_comments: list[tokenize.TokenInfo] = field(default_factory=list)
    commentable_lines: list[int] = field(default_factory=list)
    """Lines that can end in a comment: they end neither in a backslash nor inside a string."""


def split_logical_lines(text: str) -> Iterator[LogicalLine]:
    """`text` must parse. The last result has `first_line == 0` and holds the trailing comments."""
    statement = LogicalLine()
    string_depth = 0
    for token in tokenize.generate_tokens(io.StringIO(normalize_newlines(text) + "\n").readline):
        line = token.start[0]
        if token.type == tokenize.COMMENT:
            (statement.inline_comments if statement.first_line else statement.leading_comments).append(token)
        elif token.type in (tokenize.NL, tokenize.NEWLINE):
            if statement.first_line and not string_depth:
                statement.commentable_lines.append(line)
            if statement.first_line and token.type == tokenize.NEWLINE:
                statement.last_line = line
                yield statement
                statement = LogicalLine()
        elif token.type not in _LAYOUT_TOKENS:
            statement.first_line = statement.first_line or line
            statement.has_only_strings &= token.type == tokenize.STRING
            # From 3.12 on, the fields of an f-string are tokens, line breaks included.
            name = tokenize.tok_name[token.type]
            string_depth += name.endswith("STRING_START") - name.endswith("STRING_END")
    yield statement
