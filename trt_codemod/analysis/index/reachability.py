"""Finds the references to a function, and whether a model's forward pass reaches it. Only summaries are read."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from pathlib import Path

from trt_codemod.analysis.index.class_hierarchy import Project
from trt_codemod.analysis.index.module_summary import Class, Function, Module, is_entry_name
from trt_codemod.analysis.index.source_provider import IndexKey
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.name_usage import RECEIVER_NAMES, UNNAMED
from trt_codemod.analysis.torch_model import torch_api

CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__", "__init_subclass__", "__setstate__"})

_COMMON_METHODS = frozenset([*dir(dict), *dir(list), *dir(str), *torch_api.METHODS, "apply", "eval", "train"])
_SCRIPT_DECORATORS = ("torch.jit.export", "torch.jit.script", "torch.jit.script_method")
_OTHER_COMPILERS = ("numba.", "triton.", "cython.", "taichi.", "warp.", "jax.", "tensorflow.", "cupyx.", "pythran.")
_MAX_SIBLING_FILES = 64


class Reachability:
    """One instance is shared by all files of a project."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._reachable: dict[Function, bool] = {}
        self._externally_compiled: dict[Function, bool] = {}
        self._sibling_files: dict[tuple[str, Path], list[Path]] = {}

    def is_entry(self, function: Function) -> bool:
        """Return whether callers outside the project run `function` as a model."""
        name = function.name
        if is_entry_name(name):
            if function.owner is not None:
                return self.project.is_model(function.owner)
            return name == "forward" and function.module.imports_torch
        return any(
            self.project.resolve_name(function.module, decorator) in _SCRIPT_DECORATORS
            for decorator in function.decorators
            if decorator.endswith(("export", "script", "script_method"))
        )

    def is_reachable(self, function: Function) -> bool:
        if function.name == "__call__" and self.is_entry(function) and _uses_tensors(function):
            return True
        if function not in self._reachable:
            self._search_callers(function)
        return self._reachable[function]

    def _is_root(self, function: Function) -> bool:
        """Return whether its callees are model code. A model's `__call__` often loads data or runs a pipeline."""
        if not self.is_entry(function):
            return False
        if function.name != "__call__" or function.owner is None:
            return True
        return self.project.find_method(function.owner, "forward") is None and _uses_tensors(function)

    def _search_callers(self, function: Function) -> None:
        """Search from callee to caller. Other files are read only once `local_stack` is empty."""
        callees: dict[Function, Function | None] = {function: None}
        local_stack, cross_file_queue = [function], deque[Function]()
        while local_stack or cross_file_queue:
            is_local = bool(local_stack)
            current = local_stack.pop() if is_local else cross_file_queue.popleft()
            if is_local:
                if self._reachable.get(current) is False or self._is_excluded(current):
                    continue
                if self._reachable.get(current) or self._is_root(current):
                    callee: Function | None = current
                    while callee is not None:
                        self._reachable[callee], callee = True, callees[callee]
                    return
                cross_file_queue.append(current)
            for caller in self._find_callers(current, is_local):
                if caller not in callees:
                    callees[caller] = current
                    local_stack.append(caller)
        self._reachable.update(dict.fromkeys(callees, False))

    def _is_excluded(self, function: Function) -> bool:
        return function.name in CONSTRUCTORS or function.is_helper or self._has_other_compiler(function)

    def _has_other_compiler(self, function: Function) -> bool:
        refs = (self.project.resolve_name(function.module, name, function.outer) for name in function.decorators)
        return any(isinstance(ref, str) and ref.startswith(_OTHER_COMPILERS) for ref in refs)

    def _find_callers(self, function: Function, is_local: bool) -> Iterator[Function]:
        """Yield the callers in the defining file if `is_local`, and otherwise those in other files."""
        target = function.owner if function.owner is not None and function.name == "__call__" else function
        for module in [target.module] if is_local else self.find_referencing_modules(target):
            for caller, name in self.find_referrers(target, module):
                yield caller
                for attribute, bound_name, is_called in caller.attribute_bindings if caller.owner else ():
                    if bound_name == name and (target is not function or not is_called):
                        yield from self._find_attribute_readers(caller, attribute)

    def _find_attribute_readers(self, setter: Function, attribute: str) -> Iterator[Function]:
        """Yield the methods that read `self.<attribute>`, to which `setter` assigns a function."""
        owner = setter.owner
        for relative in (*self.project.iterate_ancestors(owner), *self.project.find_subclasses(owner)) if owner else ():
            yield from (reader for reader in relative.module.readers.get(attribute, ()) if reader.owner is relative)

    def find_referrers(
        self, target: Function | Class, module: Module, training: bool = False
    ) -> Iterator[tuple[Function, str]]:
        """Yield the functions of `module` that may refer to `target`, each with the dotted name that it uses."""
        is_local = module is target.module or _get_owner(target) is not None or target.parent is not None
        identifiers = [target.name, *module.aliases.get(target.name, ())]
        for identifier in dict.fromkeys(identifiers) if is_local else self.project.find_aliases(target.name):
            for caller in module.readers.get(identifier, ()):
                reads = (*caller.reads, *caller.reads_in_training) if training else caller.reads
                names = (
                    name
                    for dotted in reads
                    if identifier in dotted
                    for name in _iterate_prefixes_ending_in(dotted, identifier)
                )
                yield from ((caller, name) for name in dict.fromkeys(names) if self._may_refer_to(caller, name, target))

    def find_referencing_modules(self, target: Function | Class) -> Iterator[Module]:
        """Yield the modules, other than the defining one, that may refer to `target`."""
        project, defining_path, owner = self.project, target.module.path, _get_owner(target)
        if target.parent is not None and owner is None:
            return
        paths = project.find_referencing_files(target)
        if owner is not None and len(paths) > (defining_path in paths):
            # Any object may have a method of this name, so only files related to the class are searched.
            family = project.list_runtime_classes(owner, exact=False)
            related_paths = {relative.module.path for relative in (*project.iterate_ancestors(owner), *family)}
            siblings = self._find_sibling_files(defining_path, target)
            related_paths.update(*map(project.find_referencing_files, family), siblings)
            paths = paths & related_paths
        for path in sorted(paths - {defining_path}, key=str):
            if (module := project.sources.get_module(path)) is not None:
                yield module

    def _find_sibling_files(self, defining_path: Path, target: Function | Class) -> list[Path]:
        key = (target.name, defining_path.parent)
        if key not in self._sibling_files:
            directory = str(defining_path.parent)
            referencing = self.project.find_referencing_files(target)
            paths = [path for path in referencing if str(path)[: -len(path.name) - 1] == directory]
            self._sibling_files[key] = paths if len(paths) <= _MAX_SIBLING_FILES else []
        return self._sibling_files[key]

    def _may_refer_to(self, caller: Function, name: str, target: Function | Class) -> bool:
        project, owner = self.project, _get_owner(target)
        receiver, first = name.rpartition(".")[0], name.partition(".")[0]
        is_global = first not in (UNNAMED, *RECEIVER_NAMES)
        if owner is None:
            return is_global and project.may_refer_to(caller.module, name, caller, target)
        if not receiver:
            return False
        if is_global and (ref := project.resolve_name(caller.module, name, caller)) is not None:
            return ref is target or project.may_refer_to(caller.module, receiver, caller, owner)
        enclosing: Function | None = caller
        while enclosing is not None and enclosing.owner is None:
            enclosing = enclosing.parent
        caller_class = enclosing.owner if enclosing else None
        if receiver in RECEIVER_NAMES and caller_class is not None:
            if owner in project.get_mro(caller_class) or caller_class in project.find_subclasses(owner):
                return True
            return any(owner in project.get_mro(subclass) for subclass in project.find_subclasses(caller_class))
        if target.name not in _COMMON_METHODS:
            return True
        # `x.split(...)` counts as a first-party method only on an attribute that is an instance of its class.
        constructor = caller_class and project.find_method(caller_class, "__init__")
        bindings = constructor.attribute_bindings if constructor else ()
        return (receiver.removeprefix("self."), owner.name, True) in bindings

    def is_externally_compiled(self, function: Function) -> bool:
        """Return whether Numba, or an operator such as `torch.cond`, compiles `function` or a caller of it."""
        if function not in self._externally_compiled:
            functions = [function]
            for callee in functions:
                callers = (caller for caller, _ in self.find_referrers(callee, callee.module, training=True))
                functions += [new for new in dict.fromkeys((*callers, callee.outer)) if new and new not in functions]
            self._externally_compiled[function] = any(map(self._is_compiler_argument, functions))
        return self._externally_compiled[function]

    def _is_compiler_argument(self, function: Function) -> bool:
        referrers = (caller for caller, _ in self.find_referrers(function, function.module))
        bindings = (binding for caller in referrers for binding in caller.attribute_bindings)
        attributes = {f"self.{name}" for name, bound_name, _ in bindings if bound_name == function.name}
        is_passed = any(name in attributes for _, name in function.module.compiler_arguments)
        if is_passed or self._has_other_compiler(function):
            return True
        for identifier in self.project.find_aliases(function.name):
            for module in self.project.find_modules_with_key(IndexKey.COMPILES + identifier):
                for caller, name in (
                    pair for pair in module.compiler_arguments if pair[1].rpartition(".")[2] == identifier
                ):
                    if caller is not None and self._may_refer_to(caller, name, function):
                        return True
                    if caller is None and self.project.resolve_name(module, name) in (function, None):
                        return True
        return False


def _get_owner(target: Function | Class) -> Class | None:
    return target.owner if isinstance(target, Function) else None


def _iterate_prefixes_ending_in(dotted: str, identifier: str) -> Iterator[str]:
    """Yield `a.b` and `a.b.c.b`, for `a.b.c.b.d` and `b`."""
    parts = dotted.split(".")
    return (".".join(parts[: n + 1]) for n, part in enumerate(parts) if part == identifier)


def _uses_tensors(function: Function) -> bool:
    """Return whether it takes a `Tensor`, uses a PyTorch function or tensor-only method, or indexes several axes."""
    if any(
        name.startswith(("torch.", "F.")) or name.rpartition(".")[2] in torch_api.TENSOR_ONLY for name in function.reads
    ):
        return True
    parameters = queries.list_parameters(function.node.args)
    hints = (queries.get_dotted_name(parameter.annotation) for parameter in parameters if parameter.annotation)
    if any(hint in ("Tensor", "torch.Tensor") for hint in hints):
        return True
    return any(queries.is_multi_axis_subscript(node) for node in queries.walk_nodes(*function.node.body))
