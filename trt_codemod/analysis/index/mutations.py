"""The mutations in a file: replaced layers, patched methods, hooks and resized containers."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.name_usage import NameUsage

_REGISTRATION_METHODS = ("add_module", "register_module", "set_submodule", "register_buffer", "register_parameter")
_RESIZING_METHODS = ("append", "extend", "insert", "pop", "clear", "remove", "add_module", "register_module")
_SETATTR_FUNCTIONS = ("setattr", "__setattr__", "delattr", "object", "patch")
_ATTRIBUTE_DICTS = ("_modules", "__dict__")
_CALL_ATTRIBUTES = ("forward", "__call__", "__class__", "inplace")
_COMPILERS = frozenset(
    {"njit", "jit", "vectorize", "guvectorize", "stencil", "cfunc", "vmap"}
    | {"flex_attention", "create_block_mask", "create_mask", "cond", "while_loop", "scan", "associative_scan"}
)


class Mutations:
    """Attributes are identified by name only, as the type of their owner is rarely known."""

    def __init__(self) -> None:
        self.replaced: set[str] = set()
        """Assigned or deleted other than by a method on `self`; or hooked, or assigned another `forward`."""
        self.resized: set[str] = set()
        """Their items are changed other than by a method on `self`."""
        self.resized_on_self: set[str] = set()
        self.appended_in_constructor: set[str] = set()
        """Assigned and then appended to by one constructor, which type inference evaluates."""
        self.has_self_hook = False
        """A method registers a forward hook on `self`."""
        self.has_unnamed_layer_hooks = False
        """A hook or a new `forward` is set on a module that is not a named attribute, as in a loop."""
        self.has_dynamic_setattr = False
        """An attribute of something other than `self` is set under a name that is computed."""


class InstanceMutations:
    """The mutations that one method applies to the attributes of `self`."""

    def __init__(self) -> None:
        self.assigned: set[str] = set()
        self.appended: set[str] = set()
        self.has_dynamic_setattr = False


def record_mutations(usage: NameUsage, mutations: Mutations, method: str | None) -> InstanceMutations:
    """Add the mutations in `usage` to `mutations`. `method` is the function's name if it is a method."""
    reader = _MutationRecorder(mutations, is_method=method is not None)
    for target in usage.stores:
        reader.record_store(target)
    for call in usage.watched_calls:
        reader.record_call(call)
    instance = reader.instance_mutations
    tracked = instance.appended & instance.assigned if method == "__init__" else set()
    mutations.appended_in_constructor |= tracked
    mutations.resized_on_self |= instance.appended - tracked
    return instance


class _MutationRecorder:
    def __init__(self, mutations: Mutations, is_method: bool) -> None:
        self._mutations = mutations
        self._is_method = is_method
        self.instance_mutations = InstanceMutations()

    def record_store(self, target: ast.Attribute | ast.Subscript) -> None:
        if isinstance(target, ast.Attribute):
            self._record_assignment(target.value, target.attr, is_tracked=isinstance(target.ctx, ast.Store))
        elif owner := _get_attribute_dict_owner(target.value):
            self._record_assignment(owner, _get_string_literal(target.slice), is_tracked=False)
        else:
            self._record_resize(target.value)

    def record_call(self, call: ast.Call) -> None:
        name, receiver = queries.get_called_name(call), getattr(call.func, "value", None)
        if name.endswith("_hook"):
            self._record_hook(receiver)
        elif name in _SETATTR_FUNCTIONS and call.args:
            self._record_setattr(name, receiver, call.args)
        elif name == "type" and len(call.args) == 3:
            self._record_bulk_update(call, call.args[2:], [])
        elif receiver is None:
            return
        elif name == "update" and (owner := _get_attribute_dict_owner(receiver)):
            self._record_bulk_update(owner, call.args, call.keywords)
        elif name in _REGISTRATION_METHODS and call.args:
            self._record_assignment(receiver, _get_string_literal(call.args[0]), is_tracked=name != "set_submodule")
        if name in _RESIZING_METHODS and receiver is not None:
            self._record_resize(receiver, appends=name == "append")

    def _record_setattr(self, name: str, receiver: ast.expr | None, arguments: list[ast.expr]) -> None:
        if (text := _get_string_literal(arguments[0])) is not None:  # as in `patch("package.Class.method")`
            self._record_assignment(receiver or arguments[0], text, is_tracked=False)
        elif name == "__setattr__" and receiver is not None and len(arguments) == 2:
            self._record_assignment(receiver, None, is_tracked=False)
        elif len(arguments) > 1 and name != "patch":
            self._record_assignment(arguments[0], _get_string_literal(arguments[1]), is_tracked=False)

    def _record_bulk_update(self, owner: ast.expr, mappings: list[ast.expr], keywords: list[ast.keyword]) -> None:
        names = [keyword.arg for keyword in keywords]
        for mapping in mappings:
            if isinstance(mapping, ast.Dict):
                names += map(_get_string_literal, mapping.keys)
            elif isinstance(mapping, ast.Call) and queries.get_called_name(mapping) == "dict" and not mapping.args:
                names += (keyword.arg for keyword in mapping.keywords)
            else:
                names.append(None)
        for name in names:
            self._record_assignment(owner, name, is_tracked=False)

    def _record_assignment(self, owner: ast.expr, name: str | None, is_tracked: bool) -> None:
        """`name` is None if it is computed. With `is_tracked`, inference reads a value assigned on `self`."""
        on_self = self._is_self(owner)
        if name is None:
            self.instance_mutations.has_dynamic_setattr |= on_self
            self._mutations.has_dynamic_setattr |= not on_self
            self._mutations.replaced.update(_iterate_attribute_names(owner))
        elif on_self and is_tracked and name != "__class__":
            self.instance_mutations.assigned.add(name)
        elif name in _CALL_ATTRIBUTES:
            self._record_hook(owner)
        else:
            self._mutations.replaced.update(name.split("."))

    def _record_hook(self, layer: ast.expr | None) -> None:
        if layer is not None and self._is_self(layer):
            self._mutations.has_self_hook = True
            return
        inner = layer
        while isinstance(inner, ast.Subscript):
            inner = inner.value
        names = set(_iterate_attribute_names(layer))
        self._mutations.replaced |= names
        is_named = (
            isinstance(inner, ast.Attribute) and inner.attr not in _ATTRIBUTE_DICTS and not inner.attr[0].isupper()
        )
        self._mutations.has_unnamed_layer_hooks |= not is_named

    def _record_resize(self, container: ast.expr, appends: bool = False) -> None:
        while isinstance(container, ast.Subscript):
            container, appends = container.value, False
        if not isinstance(container, ast.Attribute):
            return
        if not self._is_self(container.value):
            self._mutations.resized.add(container.attr)
        else:
            (self.instance_mutations.appended if appends else self._mutations.resized_on_self).add(container.attr)

    def _is_self(self, node: ast.expr) -> bool:
        return self._is_method and (getattr(node, "id", None) == "self" or queries.get_called_name(node) == "super")


def _get_string_literal(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _get_attribute_dict_owner(node: ast.expr) -> ast.expr | None:
    """Return the `x` of `x._modules`, `x.__dict__` or `vars(x)`."""
    if isinstance(node, ast.Attribute) and node.attr in _ATTRIBUTE_DICTS:
        return node.value
    is_vars_call = queries.get_called_name(node) == "vars"
    return node.args[0] if isinstance(node, ast.Call) and is_vars_call and node.args else None


def _iterate_attribute_names(node: ast.expr | None) -> Iterator[str]:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        if isinstance(node, ast.Attribute):
            yield node.attr
        node = node.value


def is_compiler_call(node: ast.AST) -> bool:
    """Return whether `node` passes functions to Numba, Triton or a higher-order operator of PyTorch."""
    return queries.get_called_name(node) in _COMPILERS


def find_compiler_arguments(usage: NameUsage, body: list[ast.stmt]) -> set[str]:
    """Return the dotted names that may be passed to such a compiler, directly or through local variables."""
    calls = [call for call in usage.watched_calls if is_compiler_call(call)]
    if not calls:
        return set()
    nodes = queries.walk_nodes(*body)
    calls += [node for node in nodes if isinstance(node, ast.Call) and node.func in calls]  # `njit(cache=True)(f)`
    names = NameUsage(part for call in calls for part in _get_callback_arguments(call)).read
    assignments = [node for node in nodes if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value]
    while sources := [node for node in assignments if queries.find_stored_names(*queries.list_targets(node)) & names]:
        assignments = [node for node in assignments if node not in sources]
        names |= NameUsage(node.value for node in sources if node.value).read
    return names


def _get_callback_arguments(call: ast.Call) -> list[ast.expr]:
    name = queries.get_called_name(call)
    keywords = [keyword.value for keyword in call.keywords if _is_callback(keyword.arg or "")]
    positions = {"cond": slice(1, 3), "while_loop": slice(2), "flex_attention": slice(3, 4)}.get(name, slice(1))
    return [*call.args[positions], *keywords]


def _is_callback(keyword: str) -> bool:
    return keyword.endswith(("_mod", "fn", "func"))
