"""Formats the calls that fixes emit."""

import ast
from collections.abc import Sequence

from trt_codemod.analysis.scope import Scope
from trt_codemod.core.edits import Fix, Helper, Replace

Argument = ast.expr | str | int | Sequence[ast.expr] | None
"""An expression of the user's, source code, a literal, or the items of a list display."""


def format_call(scope: Scope, callee: ast.expr | str, *arguments: Argument) -> str:
    return f"{_format_argument(scope, callee)}({', '.join(_format_argument(scope, item) for item in arguments)})"


def format_keywords(scope: Scope, call: ast.Call) -> list[str]:
    return [
        (f"{keyword.arg}=" if keyword.arg else "**") + scope.get_placeholder(keyword.value) for keyword in call.keywords
    ]


def build_helper_fix(scope: Scope, node: ast.expr, helper: Helper, *arguments: Argument, assumes: str = "") -> Fix:
    """Return a fix that replaces `node` by a call of `helper` with `arguments`."""
    return Fix(Replace(node, format_call(scope, helper.name, *arguments)), (helper,), assumes)


def _format_argument(scope: Scope, argument: Argument) -> str:
    if argument is None or isinstance(argument, (str, int)):
        return str(argument)
    if isinstance(argument, ast.expr):
        return scope.get_placeholder(argument)
    return f"[{', '.join(map(scope.get_placeholder, argument))}]"
