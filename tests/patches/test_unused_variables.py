"""A local variable that only the replaced code read does not become a finding."""

import ast
from pathlib import Path

import pytest
from patch_support import build_model_source, collect_ruff_errors, write_files

from trt_codemod.config.options import Options
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation
from trt_codemod.linter.linter import Linter
from trt_codemod.linter.rule_selection import Policy


def rewrite_body(body, code="{}"):
    """Apply a rule that replaces `first(a, ...)` by `code`, with `a` in its braces."""

    def check_call(scope, node):
        return Violation(node, "", Fix(Replace(node, code.format(scope.get_placeholder(node.args[0])))))

    policy = Policy(Options(profile=None))
    policy.select_rules = lambda: [Rule("first", "", "", "", {"script": "error"}, check_call, callees=("first",))]
    text = (
        Linter(Options(profile=None), policy)
        .analyse_source(Path("model.py"), build_model_source(body))
        .apply_fixes()
        .text
    )
    return text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("n = x.size(0)\n\nreturn self.first(x, n)", "return x"),
        ("n = x.size(0)\nm = n + 1\nreturn self.first(x, m)", "return x"),
        ("y = x + 1\n\nn = 2\n\nreturn self.first(y, n)", "y = x + 1\n\nreturn y"),
        ("n = self.tick()\nreturn self.first(x, n)", "n = self.tick()  # noqa: F841\nreturn x"),
        ("n = 2  # noqa: E501\nreturn self.first(x, n)", "n = 2  # noqa: F841, E501\nreturn x"),
        ("if x:\n    n = 2\nreturn self.first(x, n)", "if x:\n    n = 2  # noqa: F841\nreturn x"),
        ("n = 2\nreturn self.first(x, n) + n", "n = 2\nreturn x + n"),
        ("n = 2\nreturn self.first(x, n), lambda: n", "n = 2\nreturn x, lambda: n"),
        ("n = 2\nreturn self.first(x, n), f'{n}'", "n = 2\nreturn x, f'{n}'"),
        ("n = 2\nreturn self.first(self.first(n, x), x)", "n = 2\nreturn n"),
    ],
)
def test_unused_variable_is_removed_if_it_has_no_side_effect(before, after):
    write_files({"model.py": (text := rewrite_body(before))})
    assert text == build_model_source(after)
    assert "F841" not in collect_ruff_errors()


@pytest.mark.parametrize("code", ["{} + 1", "-{}", "{} > 1", "{} if x else 1", "{} ** 2", "not {}", "({} + 1)"])
@pytest.mark.parametrize(
    "context",
    ["2 * {}", "{} - 2", "2 - {}", "{}.sum()", "{}[0]", "-{}", "{} < 2", "{} ** 2", "x if {} else 2", "print({})"],
)
def test_an_inline_replacement_gets_the_parentheses_that_its_context_needs(code, context):
    text = rewrite_body(f"return {context.format('self.first(x)')}", code)
    expected = build_model_source(f"return {context.format('(' + code.format('x') + ')')}")
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(expected))
    assert "((" not in text.replace("print((x + 1))", "")
