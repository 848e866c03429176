"""The arguments of `scaled_dot_product_attention` calls, and the fix that all attention rules share."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.emit.stride_uses import add_reshape_edits
from trt_codemod.core.edits import Fix, Replace

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

CALLEES = ("scaled_dot_product_attention",)
_FUNCTION = "torch.nn.functional.scaled_dot_product_attention"
_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa")

_MATCH_LAYOUT = read_helper("attention._match_attention_layout", result_models.infer_identity)
EXPORTED_ATTENTION = read_helper("attention._exported_attention", result_models.infer_new_tensor, _MATCH_LAYOUT)
_SCRIPTED_ATTENTION = read_helper("attention._plain_attention", result_models.infer_new_tensor)
_ATTENTION = read_helper(
    "attention._attention", result_models.infer_new_tensor, _SCRIPTED_ATTENTION, _MATCH_LAYOUT, EXPORTED_ATTENTION
)
_GROUPED_ATTENTION = read_helper("attention._grouped_attention", result_models.infer_new_tensor, _ATTENTION)
HELPERS = (_ATTENTION, _GROUPED_ATTENTION)

CONSTANT_CAUSAL_ASSUMPTION = "`is_causal` has the same value at every size that one engine accepts"


class PassedArguments(NamedTuple):
    """The arguments of a call, including those that it unpacks from a dict built in the same function."""

    arguments: dict[str, list[ast.expr]]
    """Every expression that each parameter may receive."""
    has_unknown_arguments: bool
    """Whether the call also unpacks a value that may contain any argument."""

    def may_set_parameter(self, scope: Scope, *names: str) -> bool:
        """Return whether one of the parameters `names` may receive a value other than None or False."""
        values = (value for name in names for value in self.arguments.get(name, ()))
        return any(not _is_unset(scope, value) and not scope.infer_value(value).always_none for value in values)

    def is_always_constant(self, name: str, value: bool) -> bool:
        arguments = self.arguments.get(name, ())
        return bool(arguments) and all(queries.is_constant(argument, value) for argument in arguments)


def is_attention_call(scope: Scope, call: ast.Call) -> bool:
    return scope.get_qualified_name(call.func) == _FUNCTION


def collect_passed_arguments(
    scope: Scope, call: ast.Call, parameters: tuple[str, ...] = _PARAMETERS
) -> PassedArguments:
    arguments: dict[str, list[ast.expr]] = {}
    has_unknown = any(isinstance(argument, ast.Starred) for argument in call.args)
    if not has_unknown:
        arguments = {name: [value] for name, value in zip(parameters, call.args, strict=False)}
    elif not isinstance(call.args[-1], ast.Starred) or len(call.args) == 1:
        # In `f(*qkv, mask)`, the unpacked value supplies the first three parameters.
        trailing = call.args[1:] if isinstance(call.args[0], ast.Starred) else []
        arguments = {name: [value] for name, value in zip(parameters[3:], trailing, strict=False)}
        has_unknown = not isinstance(call.args[0], ast.Starred)
    for keyword in call.keywords:
        entries = [(keyword.arg, keyword.value)] if keyword.arg else _find_dict_entries(scope, keyword.value)
        has_unknown = has_unknown or entries is None
        for name, value in entries or ():
            arguments.setdefault(name, []).append(value)
    return PassedArguments(arguments, has_unknown)


def build_attention_fix(scope: Scope, call: ast.Call) -> Fix:
    passed = collect_passed_arguments(scope, call)
    helper = _GROUPED_ATTENTION if passed.has_unknown_arguments or "enable_gqa" in passed.arguments else _ATTENTION
    assumes = CONSTANT_CAUSAL_ASSUMPTION if find_size_comparisons(scope, call, only_final_operands=True) else ""
    return add_reshape_edits(scope, call, Fix(Replace(call.func, helper.name), (helper,), assumes))


def find_size_comparisons(scope: Scope, call: ast.Call, *, only_final_operands: bool) -> list[ast.expr]:
    """Return the comparisons of an input's size whose result `call` may get as `is_causal` without a `bool` call.

    `only_final_operands` skips the earlier operands of `and` and `or`, which the original code already converts.
    """
    comparisons: list[ast.expr] = []
    flags = list(collect_passed_arguments(scope, call).arguments.get("is_causal", ()))
    for expression in flags:
        flag = resolve_variable(scope, expression)
        if isinstance(flag, ast.BoolOp):
            flags += flag.values[-1:] if only_final_operands else flag.values
        elif isinstance(flag, ast.IfExp):
            flags += [flag.body, flag.orelse]
        elif isinstance(flag, ast.Compare) and not isinstance(flag.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn)):
            operands = (flag.left, *flag.comparators)
            sides = [side for side in operands if queries.get_called_name(side) not in ("len", "int")]
            if any(scope.infer_value(side).kind == "int" and scope.infer_value(side).input_dependent for side in sides):
                comparisons.append(flag)
    return comparisons


def _is_unset(scope: Scope, node: ast.expr) -> bool:
    value = resolve_variable(scope, node)
    if isinstance(value, ast.Constant):
        return value.value is None or value.value is False
    return scope.infer_value(node).kind == "none"


def _find_dict_entries(scope: Scope, node: ast.expr) -> list[tuple[str, ast.expr]] | None:
    """Return every entry that the dict `node` may contain, or None if they are unknown."""
    if isinstance(node, ast.Name):
        return _find_variable_entries(scope, node.id)
    if isinstance(node, ast.IfExp):
        first, second = _find_dict_entries(scope, node.body), _find_dict_entries(scope, node.orelse)
        return None if first is None or second is None else first + second
    if isinstance(node, ast.Dict):
        keys, values = [getattr(key, "value", None) for key in node.keys], node.values
    elif isinstance(node, ast.Call) and scope.get_qualified_name(node.func) == "builtins.dict" and not node.args:
        keys, values = [keyword.arg for keyword in node.keywords], [keyword.value for keyword in node.keywords]
    else:
        return None
    entries = [(key, value) for key, value in zip(keys, values, strict=True) if isinstance(key, str)]
    return entries if len(entries) == len(keys) else None


def _find_variable_entries(scope: Scope, name: str) -> list[tuple[str, ast.expr]] | None:
    body = scope.body
    if body.is_parameter(name) or not body.find_stores(name) or name in body.captured_names | body.outer_names:
        return None
    entries: list[tuple[str, ast.expr]] = []
    for use in body.find_names(name):
        parent = body.parents[use]
        if isinstance(parent, ast.keyword) and parent.arg is None:
            continue
        statement, new_entries = body.get_statement(use), None
        if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
            key = getattr(getattr(parent, "slice", None), "value", None)
            if statement.targets[0] is use and name not in queries.find_loaded_names(statement.value):
                is_alias = isinstance(statement.value, ast.Name)
                new_entries = None if is_alias else _find_dict_entries(scope, statement.value)
            elif statement.targets[0] is parent and isinstance(key, str):
                new_entries = [(key, statement.value)]
        if new_entries is None:
            return None
        entries += new_entries
    return entries
