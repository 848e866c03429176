"""Parses a call of constant padding, for the rules that rewrite one."""

import ast
from typing import NamedTuple

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.torchscript_pow import LARGEST_EXACT_INT

PAD = "torch.nn.functional.pad"
PAD_ND = "torch.constant_pad_nd"


class Padding(NamedTuple):
    tensor: ast.expr
    amounts: ast.expr
    value: ast.expr | None
    assumption: str
    is_rounded: bool
    """`F.pad` converts `value` to a float, and it may be an int that a float cannot hold exactly."""

    def format_value(self, scope: Scope) -> list[str]:
        """Return the value argument of `torch.constant_pad_nd`, or nothing for the default."""
        if self.value is None:
            return []
        return [f"float({scope.get_placeholder(self.value)})" if self.is_rounded else scope.get_placeholder(self.value)]


def may_be_large_int(scope: Scope, value: ast.expr | None) -> bool:
    """Whether `value` may be an int that a float cannot hold exactly."""
    if value is None or scope.infer_value(value).kind in ("float", "bool"):
        return False
    literal = queries.get_int_literal(value)
    return literal is None or abs(literal) > LARGEST_EXACT_INT


def get_pad_function(scope: Scope, call: ast.Call) -> str:
    """Return `PAD` or `PAD_ND` if `call` calls that function, and an empty string otherwise."""
    may_be_pad = "pad" in queries.get_called_name(call) or isinstance(call.func, ast.Name)
    name = scope.get_qualified_name(call.func) if may_be_pad else ""
    return name if name in (PAD, PAD_ND) else ""


def parse_padding(scope: Scope, call: ast.Call) -> Padding | str:
    """Return the arguments of `call`, or the reason why it cannot be treated as constant padding."""
    names = ("input", "pad", "mode", "value") if get_pad_function(scope, call) == PAD else ("input", "pad", "value")
    arguments = queries.bind_arguments(call, *names)
    if arguments is None or not {"input", "pad"} <= arguments.keys():
        return "its arguments are unpacked"
    if "mode" in arguments and not queries.is_constant(arguments["mode"], "constant"):
        return "its mode is not the literal `constant`"
    is_reordered = list(arguments) != [name for name in names if name in arguments]
    if is_reordered and not all(map(scope.is_pure, arguments.values())):
        return "its arguments would be evaluated in another order"
    value = None if queries.is_constant(arguments.get("value"), None) else arguments.get("value")
    assumption = ""
    if value is not None and (scope.infer_value(value).optional or not scope.infer_value(value).is_scalar):
        assumption = f"`{scope.format_source(value)}` is a number and never None"
    is_rounded = get_pad_function(scope, call) == PAD and may_be_large_int(scope, value)
    return Padding(arguments["input"], arguments["pad"], value, assumption, is_rounded)
