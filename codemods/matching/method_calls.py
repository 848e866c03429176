"""Operators that exist as a function, a method and an in-place method."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback
from trt_codemod.codemods.rules.writes._assignments import find_unfixable_reason, parse_write
from trt_codemod.codemods.rules.writes._rebinding import RebindingBuilder
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.rule import Violation

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope


class MethodCall(NamedTuple):
    call: ast.Call
    tensor: ast.expr
    arguments: dict[str, ast.expr]
    in_order: bool
    """Whether the arguments are written in the order of the signature."""

    @property
    def in_place(self) -> bool:
        return queries.get_called_name(self.call).endswith("_")


def match_method_call(scope: Scope, call: ast.Call, *names: str) -> MethodCall | None:
    """`names` are the parameters after the tensor. Return None unless `call` is on a tensor and matches them."""
    if scope.get_qualified_name(call.func).startswith("torch."):
        arguments = queries.bind_arguments(call, "input", *names)
    elif isinstance(call.func, ast.Attribute) and scope.infer_value(call.func.value).kind in ("tensor", "unknown"):
        arguments = queries.bind_arguments(call, *names)
        arguments = None if arguments is None else {"input": call.func.value, **arguments}
    else:
        return None
    if arguments is None or "input" not in arguments:
        return None
    in_order = list(arguments) == [name for name in ("input", *names) if name in arguments]
    return MethodCall(call, arguments.pop("input"), arguments, in_order)


def build_method_violation(
    scope: Scope, method: MethodCall, message: str, code: str, *helpers: Helper, assumes: str = ""
) -> Violation:
    """`code` computes the out-of-place result. It replaces an in-place call only if the write is unobservable."""
    call, tensor = method.call, method.tensor
    if not method.in_order and not all(map(scope.is_pure, method.arguments.values())):
        return Violation(call, message, reason="its arguments would be evaluated in another order")
    if not method.in_place:
        return Violation(call, message, Fix(Replace(call, code), helpers, assumes))
    write = parse_write(scope, call)
    if write is not None and not write.advanced:
        if reason := find_unfixable_reason(scope, write) or (
            "" if scope.is_pure(tensor) else "its indices have side effects"
        ):
            return Violation(call, message, reason=reason)
        builder = RebindingBuilder(scope, write)
        # The operator may save its input for the backward pass, and the helper then overwrites the slice.
        rebinding = builder.format_assignment(code.replace(scope.get_placeholder(tensor), f"{builder.view}.clone()", 1))
        if not builder.hoisted_statements and write.components:
            return builder.build_violation(message, rebinding, helpers, (assumes,) if assumes else ())
    statement = scope.body.get_statement(call)
    if isinstance(tensor, ast.Name) and isinstance(statement, ast.Expr) and statement.value is call:
        aliasing = scope.check_write_aliasing(call, tensor.id)
        edit = Replace(statement, f"{scope.get_placeholder(tensor)} = {code}")
    else:
        aliasing, edit = scope.check_receiver_aliasing(call, tensor), Replace(call, code)
    if aliasing.level == "shared":
        return Violation(call, message, reason=aliasing.reason)
    assumption = " and that ".join(filter(None, [aliasing.reason, assumes]))
    violation = Violation(call, message, Fix(edit, helpers, assumption))
    return add_eager_fallback(scope, violation) if aliasing.reason and "inplace=True" not in code else violation
