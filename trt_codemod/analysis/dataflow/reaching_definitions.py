"""Reaching definitions: the statements that may have assigned a variable or attribute, and the uses that they reach."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from trt_codemod.analysis.inference.attributes import find_setters
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.index.module_summary import Function
    from trt_codemod.analysis.scope import Scope

    Definition = tuple[Function, ast.expr]
    """An assigned expression, and the function in which its names are resolved."""

_NON_SEQUENTIAL_NODES = (ast.For, ast.While, ast.Try, *queries.COMPREHENSIONS)
"""In these, a binding may reach a use that precedes it, or be skipped."""


def get_assigned_name(statement: ast.AST) -> str | None:
    """Return the variable that `statement` binds, if it is a simple assignment to one variable."""
    targets = queries.list_targets(statement) if _get_assigned_value(statement) else []
    return targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else None


def _get_assigned_value(statement: ast.AST) -> ast.expr | None:
    return statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign)) else None


def _iterate_enclosing_blocks(scope: Scope, node: ast.AST) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Yield each ancestor of `node`, innermost first, with its statements that precede `node` in the same block."""
    body = scope.body
    for parent, child in body.iterate_ancestors(node):
        yield parent, body.get_block(child)[: body.get_block_index(child)] if isinstance(child, ast.stmt) else []


def find_last_binding(scope: Scope, name: str, location: ast.AST) -> ast.AST | None:
    """Return the nearest statement before `location` that may bind `name`, without entering compound statements.

    A loop, `try` or `with` around `location` counts if any part of it binds `name`.
    """
    binders = scope.body.find_binding_nodes(name)
    for parent, preceding in _iterate_enclosing_blocks(scope, location):
        if binding := next(filter(binders.__contains__, reversed(preceding)), None):
            return binding
        if parent in binders and isinstance(parent, (*_NON_SEQUENTIAL_NODES, ast.With)):
            return parent
    return None


def find_reaching_bindings(scope: Scope, name: str, location: ast.AST) -> list[ast.AST]:
    """Return every statement whose binding of `name` may reach `location`, looking inside `if` and `with`.

    A loop or a `try` that binds `name` represents all bindings inside it. The function represents the value on entry.
    """
    binders = scope.body.find_binding_nodes(name)
    bindings: list[ast.AST] = []
    for parent, preceding in _iterate_enclosing_blocks(scope, location):
        if _collect_block_bindings(preceding, name, binders, bindings):
            return bindings
        if parent in binders and (isinstance(parent, _NON_SEQUENTIAL_NODES) or _is_bound_in_header(parent, name)):
            bindings.append(parent)
    return [*bindings, scope.body.function]


def _collect_block_bindings(block: list[ast.stmt], name: str, binders: set[ast.AST], bindings: list[ast.AST]) -> bool:
    """Append the bindings that reach the end of `block` to `bindings`. Return whether they kill all earlier ones."""
    if block and isinstance(block[-1], (ast.Return, ast.Raise)):
        return True
    for statement in filter(binders.__contains__, reversed(block)):
        if isinstance(statement, (ast.If, ast.With)) and not _is_bound_in_header(statement, name):
            branches = [statement.body, statement.orelse] if isinstance(statement, ast.If) else [statement.body]
            kills = [_collect_block_bindings(branch, name, binders, bindings) for branch in branches]
            if all(kills):
                return True
            continue
        bindings.append(statement)
        if isinstance(statement, ast.Delete) or getattr(statement, "value", None):
            return True
    return False


def _is_bound_in_header(node: ast.AST, name: str) -> bool:
    header = [node.test] if isinstance(node, ast.If) else node.items if isinstance(node, ast.With) else []
    return name in queries.find_stored_names(*header)


def resolve_variable(scope: Scope, node: ast.expr) -> ast.expr:
    """Follow the variable `node` to its defining expression for as long as that is unique. Otherwise return `node`."""
    while isinstance(node, ast.Name) and node.id not in scope.body.outer_names:
        binding = find_last_binding(scope, node.id, node)
        if binding is None or get_assigned_name(binding) != node.id:
            break
        node = binding.value  # type: ignore[attr-defined]
    return node


def find_bound_values(scope: Scope, name: ast.Name) -> list[ast.expr] | None:
    """Return the expressions that the last binding of `name` assigns or iterates over, or None if there is none."""
    binding = find_last_binding(scope, name.id, name)
    if binding is None:
        return None
    values: list[ast.expr] = []
    for store in scope.body.find_stores(name.id):
        ancestors = [parent for parent, _ in scope.body.iterate_ancestors(store)]
        if binding not in ancestors:
            continue
        binder = next(node for node in ancestors if isinstance(node, (ast.stmt, ast.comprehension)))
        if isinstance(binder, (ast.For, ast.comprehension)):
            # The values of a loop counter are constants, although the number of iterations may vary.
            values += [binder.iter] if queries.get_called_name(binder.iter) != "range" else []
        elif isinstance(value := getattr(binder, "value", None), ast.expr):
            target = scope.body.parents[store]
            is_paired = isinstance(target, ast.Tuple) and len(target.elts) == len(getattr(value, "elts", ()))
            values.append(value.elts[target.elts.index(store)] if is_paired else value)  # type: ignore[attr-defined]
    return values


def find_reached_uses(scope: Scope, name: str, statement: ast.AST) -> Iterator[ast.Name]:
    """Yield the reads of `name` that its binding in `statement` may reach."""
    for use in scope.body.find_names(name):
        if isinstance(use.ctx, ast.Load) or isinstance(scope.body.parents[use], ast.AugAssign):
            binding = find_last_binding(scope, name, use)
            if binding is statement or (binding is not None and get_assigned_name(binding) != name):
                yield use


def find_uses(scope: Scope, node: ast.expr) -> list[ast.expr]:
    """Return `node` or, if it is assigned to a variable, the reads of that variable that it may reach.

    A variable that is visible to other scopes is not followed, so the caller sees the assignment as an unknown use.
    """
    statement = scope.body.parents[node]
    name = get_assigned_name(statement)
    if name is None or name in scope.body.captured_names | scope.body.outer_names:
        return [node]
    return list(find_reached_uses(scope, name, statement))


def find_attribute_definition(scope: Scope, node: ast.expr) -> Definition | None:
    """Return the only definition of `self.name` in the body and the methods of the current class itself."""
    owner = scope.function.owner
    if owner is None or not isinstance(node, ast.Attribute) or queries.get_dotted_name(node.value) != "self":
        return None
    definitions = _list_attribute_assignments(scope, owner.setters.get(node.attr, ()), node.attr)
    if node.attr in owner.constants:
        definitions.append((scope.function, owner.constants[node.attr]))
    return _select_unique_definition(definitions)


def find_unique_definition(scope: Scope, function: Function, node: ast.Name | ast.Attribute) -> Definition | None:
    """Return the only definition of a name or an attribute of `self` in `function`, regardless of control flow.

    A parameter's default counts as a definition, and so does an assignment in a base class.
    """
    definitions: list[tuple[Function, ast.expr | None]] = []
    if isinstance(node, ast.Name):
        body = scope.facts.references.get_body(function)
        definitions = [(function, _get_assigned_value(body.parents[store])) for store in body.find_stores(node.id)]
        if body.is_parameter(node.id):
            definitions.append((function, queries.get_defaults(function.node.args).get(node.id)))
        elif not definitions and node.id in function.module.constants:
            definitions = [(function, value) for value in function.module.find_assigned_values(node.id)]
    elif queries.get_dotted_name(node.value) == "self" and (owner := function.owner) is not None:
        definitions = _list_attribute_assignments(scope, find_setters(scope.facts, owner, True, node.attr), node.attr)
        definitions = definitions or [(function, owner.constants.get(node.attr))]
    return _select_unique_definition(definitions)


def _list_attribute_assignments(
    scope: Scope, methods: Iterable[Function], name: str
) -> list[tuple[Function, ast.expr | None]]:
    """Return each store to the attribute `name` with its method. The value is None unless it is a simple assignment."""
    bodies = ((method, scope.facts.references.get_body(method)) for method in methods)
    return [
        (method, _get_assigned_value(body.parents[use]))
        for method, body in bodies
        for use in body.find_attributes(name)
        if isinstance(use.ctx, ast.Store)
    ]


def _select_unique_definition(definitions: list[tuple[Function, ast.expr | None]]) -> Definition | None:
    match definitions:
        case [(function, ast.expr() as value)]:
            return function, value
    return None
