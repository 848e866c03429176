"""Infers which PyTorch layers a call runs."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope


def may_be_layer_call(call: ast.Call) -> bool:
    """Return whether `call` passes one positional argument to a variable, an attribute of `self`, or an item of one."""
    callee = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    is_variable = isinstance(callee, ast.Name) or queries.get_dotted_name(getattr(callee, "value", callee)) == "self"
    return is_variable and len(call.args) == 1 and not call.keywords and not isinstance(call.args[0], ast.Starred)


def infer_called_layers(scope: Scope, call: ast.Call) -> set[str]:
    """Return the possible classes of the callee, such as `Linear`, with `?` for a first-party class."""
    layer = scope.infer_value(call.func)
    if isinstance(call.func, ast.Attribute) and (owner := scope.infer_value(call.func.value)).kind == "object":
        layer = scope.facts.infer_attribute(owner, call.func.attr)
    refs = layer.refs if layer.kind == "object" else ()
    return {ref.rpartition(".")[2] if isinstance(ref, str) and ref.startswith("torch.nn.") else "?" for ref in refs}
