"""The global names that emitted code uses, and whether a file shadows them."""

from __future__ import annotations

import builtins
import re
from functools import cache

from trt_codemod.analysis.scope import Scope
from trt_codemod.core.edits import Fix

TOKEN_PATTERN = re.compile(r'"""[\s\S]*?"""|"[^"\n]*"|#.*|(?<![\w.])[A-Za-z_]\w*')
"""Tokenizes emitted code, which has only simple string literals. A match is a name only if it is an identifier."""


@cache
def extract_identifiers(source: str) -> frozenset[str]:
    return frozenset(filter(str.isidentifier, TOKEN_PATTERN.findall(source)))


def find_shadowed_builtin(scope: Scope, fix: Fix) -> str | None:
    """Return a builtin that `fix` uses and that is shadowed at the point of use."""
    called = {name for edit in (fix.edit, *fix.extra_edits) for name in re.findall(r"(?<![\w.])(\w+)\(", edit.code)}
    used = {
        name
        for helper in fix.helpers
        for dependency in helper.walk_dependencies()
        for name in extract_identifiers(dependency.source)
    }
    for name in sorted(name for name in used | called if hasattr(builtins, name)):
        if scope.is_builtin_shadowed(name) or (name in called and name in scope.body.local_names):
            return name
    return None
