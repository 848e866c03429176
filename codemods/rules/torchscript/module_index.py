"""A `ModuleList` indexed by the variable of a loop over a `range`."""

import ast
import keyword
import re

from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.inference.attributes import find_related_classes, find_setters
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_CONTAINERS = ("ModuleList", "Sequential")
_RESIZERS = ("append", "extend", "insert", "pop", "add_module", "register_module")
_ITERATING_BUILTINS = ("len", "enumerate", "zip", "reversed", "list", "tuple", "iter", "isinstance")


def _get_self_attribute(node: ast.AST | None) -> str:
    return node.attr if isinstance(node, ast.Attribute) and queries.get_dotted_name(node.value) == "self" else ""


def _get_range_stop(node: ast.expr) -> ast.expr | None:
    if isinstance(node, ast.Call) and queries.get_dotted_name(node.func) == "range" and len(node.args) == 1:
        return node.args[0]
    return None


def _find_lookups(scope: Scope, loop: ast.For) -> list[ast.Subscript]:
    """Each `self.name[i]` in the loop's body."""
    if not isinstance(loop.target, ast.Name) or _get_range_stop(loop.iter) is None:
        return []
    parents = (scope.body.parents[use] for use in scope.body.find_names(loop.target.id))
    lookups = [node for node in parents if isinstance(node, ast.Subscript) and _get_self_attribute(node.value)]
    return [node for node in lookups if any(parent is loop for parent, _ in scope.body.iterate_ancestors(node))]


def _find_assignments(scope: Scope, name: str) -> list[tuple[Function, ast.stmt]]:
    owner, assignments = scope.function.owner, list[tuple["Function", ast.stmt]]()
    for method in find_setters(scope.facts, owner, False, name) if owner else ():
        body = scope.facts.references.get_body(method)
        for node in body.by_type.get(ast.Attribute, ()):
            if _get_self_attribute(node) == name and not isinstance(getattr(node, "ctx", None), ast.Load):
                assignments.append((method, body.get_statement(node)))
    return assignments


def _is_module_container(scope: Scope, name: str) -> bool:
    values = [getattr(statement, "value", None) for _, statement in _find_assignments(scope, name)]
    return bool(values) and all(value is not None and queries.get_called_name(value) in _CONTAINERS for value in values)


def _is_assigned_once(scope: Scope, name: str) -> bool:
    """One statement of a constructor gives the attribute its final value, and for a container its final length."""
    owner = scope.function.owner
    return (
        owner is not None and len(_find_assignments(scope, name)) == 1 and scope.facts.is_fixed_attribute(owner, name)
    )


def _may_be_resized(scope: Scope, name: str) -> bool:
    """Return True if a file of the class family resizes the container `name`, or creates an alias of it."""
    owner, facts = scope.function.owner, scope.facts
    modules = {cls.module for cls in find_related_classes(facts, owner, False)} if owner else set()
    functions = [function for module in modules for function in module.readers.get(name, ())]
    functions += [method for method, _ in _find_assignments(scope, name)]
    bodies = map(facts.references.get_body, functions)
    return any(not _preserves_length(body, use) for body in bodies for use in body.find_attributes(name))


def _preserves_length(body: Body, use: ast.Attribute) -> bool:
    """Return True if `use` of a container neither resizes it nor passes it to code that could."""
    parent = body.parents[use]
    if isinstance(parent, ast.Assign):
        return parent.targets == [use]
    if isinstance(parent, ast.Subscript):
        return not isinstance(parent.ctx, ast.Del)
    if isinstance(parent, ast.Attribute):
        return parent.attr not in _RESIZERS and not parent.attr.startswith("_")
    if isinstance(parent, ast.Call):
        return parent.func is use or queries.get_dotted_name(parent.func) in _ITERATING_BUILTINS
    if isinstance(parent, ast.AnnAssign):
        return parent.target is use
    return isinstance(parent, (ast.For, ast.comprehension, ast.Starred, ast.Compare, ast.If))


def _may_differ_between_calls(scope: Scope, count: ast.expr) -> bool:
    """Return True if `count` may depend on an argument of the function or on the training mode."""
    for part in queries.walk_nodes(count):
        if isinstance(part, ast.Attribute):
            is_assigned = any(isinstance(use.ctx, ast.Store) for use in scope.body.find_attributes(part.attr))
            if part.attr == "training" or is_assigned:
                return True
        elif isinstance(part, ast.Name) and part.id != "self" and part.id in scope.body.local_names:
            value = resolve_variable(scope, part)
            if isinstance(value, ast.Name) or _may_differ_between_calls(scope, value):
                return True
    return False


def _has_length(scope: Scope, name: str, count: ast.expr) -> bool:
    if isinstance(count, ast.Call) and queries.get_dotted_name(count.func) == "len":
        owner, is_own_length = (
            scope.function.owner,
            any(_get_self_attribute(argument) == name for argument in count.args),
        )
        return is_own_length and owner is not None and scope.facts.is_fixed_attribute(owner, name)
    if not _is_assigned_once(scope, name) or _may_be_resized(scope, name):
        return False
    ((method, statement),) = _find_assignments(scope, name)
    length = _get_comprehension_length(statement)
    if length is None or queries.get_int_literal(count) is not None:
        return queries.is_same_code(length, count)
    if not _get_self_attribute(count) or not _is_assigned_once(scope, _get_self_attribute(count)):
        return False
    ((setter, setting),) = _find_assignments(scope, _get_self_attribute(count))
    # The constructor may build the list from the parameter that it also stores.
    stored = isinstance(length, ast.Name) and not scope.facts.references.get_body(method).is_reassigned(length)
    is_attribute_assignment = isinstance(setting, ast.Assign) and all(map(_get_self_attribute, setting.targets))
    same_source = (
        stored
        and is_attribute_assignment
        and setter is method
        and queries.is_same_code(getattr(setting, "value", None), length)
    )
    return queries.is_same_code(length, count) or same_source


def _get_comprehension_length(statement: ast.stmt) -> ast.expr | None:
    """`n` in `ModuleList([... for _ in range(n)])`."""
    arguments = getattr(getattr(statement, "value", None), "args", [])
    items = arguments[0] if len(arguments) == 1 else None
    items = items.value if isinstance(items, ast.Starred) else items
    if isinstance(items, (ast.ListComp, ast.GeneratorExp)) and len(items.generators) == 1:
        return None if items.generators[0].ifs else _get_range_stop(items.generators[0].iter)
    return None


def _derive_item_name(name: str) -> str:
    word = name.rpartition("_")[2]
    plural = re.fullmatch(r"([a-z]{2,}[^esiu])s", word)
    return plural[1] if plural and not keyword.iskeyword(plural[1]) else "layer"


def _find_violation(scope: Scope, node: ast.For) -> Violation | None:
    lookups = [
        lookup
        for lookup in _find_lookups(scope, node)
        if _is_module_container(scope, _get_self_attribute(lookup.value))
    ]
    count = _get_range_stop(node.iter)
    if not lookups or count is None:
        return None
    names = list(dict.fromkeys(_get_self_attribute(lookup.value) for lookup in sorted(lookups, key=lambda n: n.lineno)))
    index = ast.unparse(node.target)
    message = f"`self.{names[0]}[{index}]` does not script, as the index is not a literal"
    if any(isinstance(statement, (ast.Break, ast.Continue)) for statement in queries.iterate_statements(node.body)):
        return Violation(node.iter, message, reason="a scripted loop over modules cannot `break` or `continue`")
    if index in queries.find_stored_names(*node.body) or any(
        not isinstance(lookup.ctx, ast.Load) for lookup in lookups
    ):
        return Violation(node.iter, message, reason="the loop changes its index or the list")
    if any(scope.body.is_in_comprehension(lookup) for lookup in lookups) or index in scope.body.captured_names:
        return Violation(node.iter, message, reason=f"`{index}` is used in an inner scope")
    if _may_differ_between_calls(scope, count):
        return Violation(node.iter, message, reason=f"`{scope.format_source(count)}` may differ between calls")
    if scope.is_builtin_shadowed("enumerate") or scope.is_builtin_shadowed("zip"):
        return Violation(node.iter, message, reason="`enumerate` or `zip` is redefined")
    items = {name: scope.allocate_temporary(_derive_item_name(name)) for name in names}
    target, source = ", ".join(items.values()), ", ".join(f"self.{name}" for name in names)
    source = f"zip({source})" if len(names) > 1 else source
    if any(use is not node.target and scope.body.parents[use] not in lookups for use in scope.body.find_names(index)):
        target, source = f"{index}, ({target})" if len(names) > 1 else f"{index}, {target}", f"enumerate({source})"
    edits = [Replace(lookup, items[_get_self_attribute(lookup.value)]) for lookup in lookups]
    edits.append(Replace(node.target, target))
    unproven = [f"`self.{name}`" for name in names if not _has_length(scope, name, count)]
    assumption = f"the length of {' and '.join(unproven)} is `{scope.format_source(count)}`" if unproven else ""
    return Violation(node.iter, message, Fix(Replace(node.iter, source), assumes=assumption, extra_edits=tuple(edits)))


RULE = Rule(
    name="module-index",
    priority=250,
    summary="A `ModuleList` indexed by a loop variable does not script",
    description="""\
TorchScript gives each submodule its own type, so it takes only literal indexes into a `ModuleList` or `Sequential`. It
does unroll a loop over the container itself.

The fix loops over the modules themselves, with `enumerate` if the function still needs the index.""",
    unsafe="""\
The fix is safe where the loop runs to `len` of the list, or to the count that the constructor built the list with,
and nothing in the project changes either. A list that is assigned to another name or passed to a function may change.
Otherwise it assumes that the loop covers the whole list. There is no fix if the count depends on an argument or on the
training mode.""",
    advice="loop over the modules: `for i, layer in enumerate(self.layers)`",
    effects={"script": "error"},
    nodes=(ast.For,),
    may_match=lambda scope, node: any(
        _is_module_container(scope, _get_self_attribute(n.value)) for n in _find_lookups(scope, node)
    ),
    check=_find_violation,
    errors=(r"ModuleList/Sequential indexing is only supported with integer literals",),
)
