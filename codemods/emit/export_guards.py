"""Limits an edit to exports, so that eager PyTorch runs the original code for every input."""

import ast
from dataclasses import replace

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.core.edits import Fix, Replace

EXPORT_TEST = f"{IS_EXPORTED.name}()"
STATIC_EXPORT_TEST = f"not torch.jit.is_scripting() and {EXPORT_TEST}"
"""TorchScript does not compile the code that this guards, which may therefore have another type than the original."""


def guard_expression(scope: Scope, node: ast.expr, code: str, test: str = EXPORT_TEST) -> Replace:
    """Replace `node` by `code` while `test` is true. The fix must list `IS_EXPORTED` among its helpers."""
    if isinstance(ast.parse(code, mode="eval").body, ast.IfExp):
        code = f"({code})"
    return Replace(node, f"{code} if {test} else {scope.get_placeholder(node)}")


def build_export_only_fix(scope: Scope, fix: Fix) -> Fix:
    """`fix`, whose edit replaces an expression, with that edit limited to exports."""
    assert isinstance(fix.edit.node, ast.expr)
    return replace(fix, edit=guard_expression(scope, fix.edit.node, fix.edit.code), helpers=(*fix.helpers, IS_EXPORTED))


def require_consent(fix: Fix, short_assumption: str) -> Fix:
    return replace(fix, restricts_inputs=True, short_assumption=short_assumption)


def has_own_lines(scope: Scope, statement: ast.stmt) -> bool:
    """Only indentation and a comment share the lines of `statement`, so an `if` can replace it."""
    lines = scope.function.module.lines
    before = lines[statement.lineno - 1].encode()[: statement.col_offset]
    after = lines[(statement.end_lineno or statement.lineno) - 1].encode()[statement.end_col_offset :]
    is_continuation = lines[statement.lineno - 2].rstrip().endswith("\\")
    return not before.strip() and after.strip()[:1] in (b"", b"#") and not is_continuation
