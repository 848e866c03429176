"""Queries that need only the syntax tree."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
COMPARISON_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
TEMPLATE_STRINGS: tuple[type, ...] = tuple(filter(None, [getattr(ast, "TemplateStr", None)]))
"""Empty before Python 3.14."""
INTERPOLATED_STRINGS = (ast.JoinedStr, *TEMPLATE_STRINGS)

_SKIPPED_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment", "annotation", "returns"}
_FIELDS: dict[type, tuple[str, ...]] = {}
_CHILD_GETTERS: dict[type, Callable[[Any], list[ast.AST]]] = {
    ast.Assign: lambda node: [*node.targets, node.value],
    ast.Attribute: lambda node: [node.value],
    ast.BinOp: lambda node: [node.left, node.right],
    ast.Call: lambda node: [node.func, *node.args, *node.keywords],
    ast.Compare: lambda node: [node.left, *node.comparators],
    ast.Constant: lambda node: [],
    ast.If: lambda node: [node.test, *node.body, *node.orelse],
    ast.Subscript: lambda node: [node.value, node.slice],
    ast.Tuple: lambda node: [*node.elts],
    ast.UnaryOp: lambda node: [node.operand],
    ast.keyword: lambda node: [node.value],
}


def list_children(node: ast.AST) -> list[ast.AST]:
    """Like `ast.iter_child_nodes`, without annotations, contexts and operators, and several times as fast."""
    if getter := _CHILD_GETTERS.get(type(node)):
        return getter(node)
    fields = _FIELDS.get(type(node))
    if fields is None:
        fields = _FIELDS[type(node)] = tuple(field for field in node._fields if field not in _SKIPPED_FIELDS)
    children: list[ast.AST] = []
    for field in fields:
        child = getattr(node, field, None)
        if type(child) is list:
            children += [item for item in child if isinstance(item, ast.AST)]
        elif isinstance(child, ast.AST):
            children.append(child)
    return children


def walk_nodes(*nodes: ast.AST) -> list[ast.AST]:
    descendants = list(nodes)
    for node in descendants:
        if type(node) is not ast.Name:
            descendants += list_children(node)
    return descendants


def iterate_blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    """Yield the statement lists directly inside a compound statement."""
    if hasattr(statement, "body"):
        yield statement.body
    for part in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield part.body
    for field in ("orelse", "finalbody"):
        if block := getattr(statement, field, None):
            yield block


def iterate_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield every statement of one scope, in source order. Definitions are listed but not traversed."""
    pending = body[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        if not isinstance(statement, DEFINITIONS) and (hasattr(statement, "body") or hasattr(statement, "cases")):
            for block in reversed(list(iterate_blocks(statement))):
                pending += block[::-1]


def get_dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id
    suffix = ""
    while isinstance(node, ast.Attribute):
        suffix = f".{node.attr}{suffix}"
        node = node.value
    return node.id + suffix if isinstance(node, ast.Name) else None


def get_int_literal(node: ast.AST | None) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        inner = get_int_literal(node.operand)
        return None if inner is None else -inner
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def is_constant(node: ast.AST | None, value: object) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is type(value) and node.value == value


def is_full_slice(node: ast.AST) -> bool:
    return isinstance(node, ast.Slice) and node.lower is None and node.upper is None and node.step is None


def get_index_items(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_same_code(a: ast.AST | None, b: ast.AST | None) -> bool:
    """Return whether `a` and `b` are structurally equal, ignoring load and store contexts."""
    if a is None or b is None:
        return a is b
    return type(a) is type(b) and all(
        _is_same_field(getattr(a, field, None), getattr(b, field, None)) for field in a._fields if field != "ctx"
    )


def _is_same_field(a: object, b: object) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_is_same_field, a, b))
    return is_same_code(a, b) if isinstance(a, ast.AST) and isinstance(b, ast.AST) else type(a) is type(b) and a == b


def find_loaded_names(*nodes: ast.AST) -> set[str]:
    return {node.id for node in walk_nodes(*nodes) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def find_stored_names(*nodes: ast.AST) -> set[str]:
    return {node.id for node in walk_nodes(*nodes) if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}


def list_parameters(arguments: ast.arguments) -> list[ast.arg]:
    variadic = [argument for argument in (arguments.vararg, arguments.kwarg) if argument]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *variadic]


def get_defaults(arguments: ast.arguments) -> dict[str, ast.expr]:
    positional = [*arguments.posonlyargs, *arguments.args]
    pairs = [
        *zip(reversed(positional), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {argument.arg: default for argument, default in pairs if default is not None}


def bind_arguments(call: ast.Call, *names: str) -> dict[str, ast.expr] | None:
    """Return the arguments by parameter name, in evaluation order, or None if they do not match `names`."""
    if len(call.args) > len(names) or any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    bound = dict(zip(names, call.args, strict=False))
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg not in names or keyword.arg in bound:
            return None
        bound[keyword.arg] = keyword.value
    return bound


def get_called_name(node: ast.AST) -> str:
    """Return the last component of the name that `node` calls, or an empty string if it is not a call."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")


def always_exits_block(body: list[ast.stmt]) -> bool:
    """Return whether control never reaches the end of `body`."""
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return always_exits_block(last.body) and always_exits_block(last.orelse)
    return isinstance(last, (ast.Return, ast.Raise, ast.Continue, ast.Break))


def is_multi_axis_subscript(node: ast.AST) -> bool:
    """Return whether `node` is a subscript such as `x[:, 0]`, which lists and dicts reject."""
    items = node.slice.elts if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple) else []
    return any(isinstance(item, ast.Slice) or is_constant(item, ...) for item in items)


def get_items_by_axis(node: ast.Subscript) -> dict[int, ast.expr]:
    """Return the index items, except `...`, by axis. The axes after the `...` are negative."""
    items = get_index_items(node)
    ellipsis = next((n for n, item in enumerate(items) if is_constant(item, ...)), len(items))
    return {n if n < ellipsis else n - len(items): item for n, item in enumerate(items) if n != ellipsis}


def get_slices_by_axis(node: ast.Subscript) -> dict[int, ast.Slice]:
    """Return the slices by axis, or an empty dict unless every item indexes exactly one axis."""
    items = get_items_by_axis(node)
    if not all(isinstance(item, ast.Slice) or get_int_literal(item) is not None for item in items.values()):
        return {}
    return {axis: item for axis, item in items.items() if isinstance(item, ast.Slice)}


def list_arguments(call: ast.Call) -> list[ast.expr]:
    """Return the positional and keyword arguments, in evaluation order."""
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def list_targets(node: ast.AST) -> list[ast.expr]:
    """Return the targets of an assignment, a loop, a comprehension clause or a `with` item."""
    if isinstance(node, ast.Assign):
        return node.targets
    target = getattr(node, "target", None) or getattr(node, "optional_vars", None)
    return [target] if target else []


def list_target_elements(node: ast.AST) -> list[ast.expr]:
    """Like `list_targets`, with each tuple or list replaced by its elements."""
    return [element for target in list_targets(node) for element in getattr(target, "elts", [target])]


def implies_term(test: ast.expr, outcome: bool, predicate: Callable[[ast.expr, bool], bool]) -> bool:
    """Return whether `test == outcome` forces some operand of `test` to a value for which `predicate` is true."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return implies_term(test.operand, not outcome, predicate)
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == outcome:
        return any(implies_term(operand, outcome, predicate) for operand in test.values)
    return predicate(test, outcome)


def implies_training(test: ast.expr, outcome: bool) -> bool:
    """Return whether `test` can evaluate to `outcome` only while `self.training` is set."""
    return implies_term(test, outcome, lambda term, value: value and get_dotted_name(term) == "self.training")
