import ast

import pytest

from trt_codemod.core.source import split_lines
from trt_codemod.core.suppressions import Suppressions, add_suppressions, find_invalid_suppressions

IGNORE = "# trt-codemod: ignore[r]"


def list_suppressed_lines(text, rule="r"):
    suppressions = Suppressions(text, lambda: ast.parse(text))
    return [line for line in range(1, len(split_lines(text)) + 1) if suppressions.is_suppressed(rule, line)]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a\nb  $\nc", [2]),
        ("a\nb = (\n  1,  $\n  2,\n)\nc", [2, 3, 4, 5]),
        ("a\nb = 1 + \\\n  2  $\nc", [2, 3]),
        ("a\nif b:  $\n  c\n", [2]),
        ("a\ndef f():  $\n  b\n  c\nd", [2, 3, 4]),
        ("a\n@d\ndef f(\n  x,\n):  $\n  b\nd", [2, 3, 4, 5, 6]),
        ("a\n$\n@d\nclass C:\n  b\nd", [3, 4, 5]),
        ("def f():\n  $\n  b\n  c", [3]),
        ("$\na\nb", [1, 2, 3]),
        ("'''Docstring.'''\n$\nimport a", [1, 2, 3]),
        ("import a\n$\n\nb", [1, 2, 3, 4]),
        ("a\nb = '$'\nc = '''\n$\n'''", []),
        ("a\nb  # noqa  $ because", [2]),
    ],
)
def test_scope(text, lines, ending):
    text = text.replace("$", IGNORE).replace("\n", ending)
    assert list_suppressed_lines(text) == lines
    assert list_suppressed_lines(text, "other") == []


def test_several_rules_or_all():
    text = "a  # trt-codemod: ignore[q, r]\nb  # trt-codemod: ignore\nc  # trt-codemod: ignore[r"
    assert (list_suppressed_lines(text, "q"), list_suppressed_lines(text, "r"), list_suppressed_lines(text, "s")) == (
        [1, 2],
        [1, 2],
        [2],
    )


def test_a_text_without_comments_is_not_parsed():
    assert not Suppressions("a = 1", lambda: pytest.fail("parsed")).is_suppressed("r", 1)


def test_comments_that_suppress_nothing_are_reported():
    errors = find_invalid_suppressions(f"a  {IGNORE}\nb  # trt-codemod: ignore[typo]\nc  # trt-codemod: disable", {"r"})
    assert [line for line, _ in errors] == [2, 3]
    assert "'typo'" in errors[0][1]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  a", "  a  $"),
        ("  a\r\n  b\r\n", "  a  $\r\n  b\r\n"),
        ("  a  # why\n", "  a  # why  $\n"),
        ("  a  # trt-codemod: ignore[q] why\n", "  a  # trt-codemod: ignore[q, r] why\n"),
        ("  a + \\\n   b\n", "  a + \\\n   b  $\n"),
        ("  g(a,\n    b)\n", "  g(a,  $\n    b)\n"),
        ("  a + '''\n#'''\n", "  a + '''\n#'''  $\n"),
        ("  f'''{a\n=}'''\n", "  f'''{a\n=}'''  $\n"),
        ("\ta  # type: ignore\n", "\t$\n\ta  # type: ignore\n"),
    ],
)
def test_adding_a_comment(before, after):
    head = "def f():\n"
    result = add_suppressions(head + before, [(2, "r")])
    assert result == head + after.replace("$", IGNORE)
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(head + before))
    assert ast.parse(result).body[0].body[0].lineno in list_suppressed_lines(result)
