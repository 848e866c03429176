"""A `slice` object that is chosen in a branch."""

import ast

from trt_codemod.analysis.dataflow.reaching_definitions import get_assigned_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation


def _get_slice_bounds(scope: Scope, statement: ast.AST) -> list[ast.expr | None]:
    """Start, stop and perhaps step of `name = slice(...)`; empty for any other statement."""
    call = statement.value if isinstance(statement, ast.Assign) and get_assigned_name(statement) else None
    if not isinstance(call, ast.Call) or scope.get_qualified_name(call.func) != "builtins.slice":
        return []
    if call.keywords or queries.bind_arguments(call, "start", "stop", "step") is None:
        return []
    return [None, *call.args] if len(call.args) == 1 else [*call.args]


def _find_enclosing_subscript(scope: Scope, use: ast.Name) -> ast.Subscript | None:
    """The subscript that `use` is an item of, if it is simple enough that no other rule rewrites it."""
    node = scope.body.parents[use]
    node = scope.body.parents[node] if isinstance(node, ast.Tuple) else node
    if not isinstance(node, ast.Subscript) or not isinstance(node.ctx, ast.Load):
        return None
    others = [item for item in queries.get_index_items(node) if item is not use]
    is_basic = all(queries.is_full_slice(item) or queries.get_int_literal(item) is not None for item in others)
    statement = scope.body.get_statement(node)
    is_simple_statement = isinstance(statement, ast.Return) or get_assigned_name(statement) is not None
    is_whole_value = scope.body.parents[node] is statement and isinstance(node.value, ast.Name)
    return (
        node if is_basic and is_simple_statement and is_whole_value and use in queries.get_index_items(node) else None
    )


def _find_violation(scope: Scope, node: ast.Assign) -> Violation | None:
    name, body = get_assigned_name(node) or "", scope.body
    stores = [body.parents[use] for use in body.find_stores(name)]
    if len(stores) < 2 or node is not min(stores, key=lambda store: getattr(store, "lineno", 0)):
        return None
    message = f"`{name}` holds a `slice` that is chosen at run time, which does not script"
    bounds = {store: _get_slice_bounds(scope, store) for store in stores if isinstance(store, ast.stmt)}
    external_names = (
        body.captured_names | body.outer_names | {p.arg for p in queries.list_parameters(scope.function.node.args)}
    )
    if len(bounds) < len(stores) or not all(bounds.values()) or name in external_names:
        return Violation(node, message, reason=f"`{name}` may hold something else")
    reads = {
        use: _find_enclosing_subscript(scope, use) for use in body.find_names(name) if isinstance(use.ctx, ast.Load)
    }
    stem, count = name.removesuffix("slice").rstrip("_"), max(map(len, bounds.values()))
    parts = [scope.allocate_temporary(f"{stem}_{part}" if stem else part) for part in ("start", "stop", "step")[:count]]
    edits = []
    for store, values in bounds.items():
        edits.append(Replace(store, f"{', '.join(parts)} = {', '.join(map(scope.get_placeholder, values))}"))
    if any(len(values) < count for values in bounds.values()):
        return Violation(node, message, reason="only some of the slices have a step")
    for use, read in reads.items():
        if read is None:
            return Violation(node, message, reason=f"line {use.lineno} does more with `{name}` than take one slice")
        items = [":".join(parts) if item is use else ast.unparse(item) for item in queries.get_index_items(read)]
        comma = "," * (isinstance(read.slice, ast.Tuple) and len(items) == 1)
        edits.append(Replace(read, f"{scope.get_placeholder(read.value)}[{', '.join(items)}{comma}]"))
    return Violation(node, message, Fix(edits[0], extra_edits=tuple(edits[1:])))


RULE = Rule(
    name="slice-object",
    priority=240,
    summary="A `slice` object that is chosen in a branch does not script",
    description="""\
TorchScript resolves `slice(...)` while it compiles, so a variable cannot hold one slice or another.

The fix keeps the bounds in variables and slices with those, which is the same subscript to Python.""",
    advice="choose the bounds in the branch, and write `x[:, start:stop]`",
    effects={"script": "error"},
    nodes=(ast.Assign,),
    may_match=lambda scope, node: bool(_get_slice_bounds(scope, node)),
    check=_find_violation,
)
