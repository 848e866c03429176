"""Facts that cross function boundaries: summaries, parameters, attributes and globals."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from trt_codemod.analysis.index.module_summary import Class, Function, Module, is_entry_name
from trt_codemod.analysis.index.references import CodeReference, References
from trt_codemod.analysis.inference import statements
from trt_codemod.analysis.inference.abstract_value import (
    UNKNOWN,
    Ref,
    Root,
    Value,
    make_name_value,
    make_opaque_roots,
    make_tuple_value,
)
from trt_codemod.analysis.inference.annotations import evaluate_annotation
from trt_codemod.analysis.inference.attributes import (
    find_related_classes,
    infer_instance_attribute,
    is_constant_attribute,
)
from trt_codemod.analysis.inference.expressions import LITERALS
from trt_codemod.analysis.inference.frame import Escape, Frame
from trt_codemod.analysis.inference.parameters import (
    infer_declared_parameters,
    infer_passed_parameters,
    reconcile_values,
)
from trt_codemod.analysis.inference.summary_cache import Memo
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.analysis.torch_model.operators import Arguments

HelperResult = Callable[[Frame, Arguments], Value]
HelperResults = Callable[[str, str], HelperResult | None]
"""Maps the name and the docstring of an emitted helper to its result."""
Observer = Callable[[ast.expr, Value], Value]
_FrameCache = dict[Function, tuple[Frame, set[Function]]]

_MAX_DEPTH = 3
_MAX_ATTRIBUTE_DEPTH = 2
_MAX_CALLERS = 24
_MAX_SETTER_CALLEE_SIZE = 400
_SMALL_CALLEE_SIZE = 40
"""Sizes of functions are in nodes."""
_INTEGRAL_DTYPES = ("bool", "int", "uint8")
_INTEGRAL_SOURCES = (
    *torch_api.INDEX_OPERATORS,
    *torch_api.PREDICATES,
    "long",
    "int64",
    "int32",
    "uint8",
    "byte",
    "topk",
)
_TRANSPARENT_DECORATORS = (
    "staticmethod",
    "classmethod",
    "no_grad",
    "export",
    "script",
    "unused",
    "ignore",
    "wrap",
    "override",
)


class CallSummary(NamedTuple):
    result: Value
    escapes: dict[Root, Escape]
    layout_sensitive: frozenset[Root]


class Facts:
    """Created once per file. Results that other files can reuse are stored in `memo`."""

    def __init__(
        self,
        references: References,
        memo: Memo,
        helpers: HelperResults,
        observers: Mapping[Path, Observer] | None = None,
        type_facts: Facts | None = None,
    ) -> None:
        """With `type_facts`, this instance also tracks aliases through layer calls, which only writes need."""
        self.project = references.project
        self.references = references
        self.tracks_aliases = type_facts is not None
        self._type_facts = type_facts
        self._helpers = helpers
        self._observers = observers or {}
        self._memo = memo
        self._declared_frames: _FrameCache = {}
        self._contextual_frames: _FrameCache = {}
        self._globals: dict[tuple[object, ...], Value] = {}
        self._annotations: dict[ast.expr | None, Value] = type_facts._annotations if type_facts else {}
        self._callers: dict[Function, list[CodeReference] | None] = {}
        self._caller_query_stack: list[Function] = []

    @property
    def type_facts(self) -> Facts:
        return self._type_facts or self

    # Frames

    def infer_frame(self, function: Function, parameters: dict[str, Value] | None = None) -> Frame:
        """Interpret `function`. `parameters` defaults to the declared values."""
        parameters = infer_declared_parameters(self, function) if parameters is None else parameters
        return statements.interpret_function(function, parameters, self)

    def _get_cached_frame(self, frames: _FrameCache, function: Function, infer: Callable[[Function], Frame]) -> Frame:
        if function not in frames:
            with self._memo.track_dependencies() as dependencies:
                frames[function] = infer(function), dependencies
        frame, dependencies = frames[function]
        self._memo.dependencies |= dependencies
        return frame

    def infer_declared_frame(self, function: Function) -> Frame:
        return self._get_cached_frame(self._declared_frames, function, self.infer_frame)

    def infer_assigned_attributes(self, method: Function) -> dict[str, Value]:
        """Return the values that `method` assigns to attributes of `self`. For speed, few callees are summarised."""
        return self._memo.memoise_setter(method, lambda: self.type_facts.infer_frame(method).attributes)

    def is_current_setter(self, function: Function) -> bool:
        """Whether `function` is being interpreted only for the attributes that it assigns."""
        return function is self._memo.setter

    def infer_contextual_frame(self, function: Function) -> Frame:
        """Interpret `function` with the arguments that its callers pass."""
        if function not in self._contextual_frames and (
            self.references.is_entry(function)
            or function in self._caller_query_stack
            or len(self._caller_query_stack) > (3 if self.tracks_aliases else 1)
        ):
            return self.infer_declared_frame(function)
        return self._get_cached_frame(self._contextual_frames, function, self._infer_frame_from_callers)

    def _infer_frame_from_callers(self, function: Function) -> Frame:
        self._caller_query_stack.append(function)
        try:
            parameters = infer_passed_parameters(self, function)
        finally:
            self._caller_query_stack.pop()
        return self.infer_frame(function, parameters)

    def find_callers(self, function: Function) -> list[CodeReference] | None:
        """Return the references to `function`, or None if there are more than `_MAX_CALLERS`."""
        if function not in self._callers:
            references = self.references.find_references(function, include_unreachable=self.tracks_aliases)
            callers = list(islice(references, _MAX_CALLERS + 1))
            self._callers[function] = callers if len(callers) <= _MAX_CALLERS else None
        return self._callers[function]

    def select_informative_callers(self, function: Function) -> list[CodeReference]:
        """Return the callers to infer arguments from. For a fully annotated `function`, only those in its file."""
        if all(parameter.annotation or parameter.arg == "self" for parameter in function.node.args.args):
            return list(islice(self.references.find_local_references(function), _MAX_CALLERS))
        if self.tracks_aliases:  # one caller with a list or an array is enough to make a write unsafe
            return self.find_callers(function) or []
        local_callers = list(islice(self.references.find_local_references(function), _MAX_CALLERS))
        return local_callers or list(islice(self.references.find_references(function, include_unreachable=False), 3))

    def get_call_summary(self, function: Function, arguments: dict[str, Value]) -> CallSummary | None:
        """Return the result and the escapes of a call in terms of the parameters, or None if it is unanalysable."""
        if self._memo.call_depth > _MAX_DEPTH:
            return None
        key = (
            function,
            self.tracks_aliases,
            *((name, value.replace_roots(frozenset())) for name, value in arguments.items()),
        )
        return self._memo.memoise_call(key, lambda: self._summarise_call(function, arguments))

    def _summarise_call(self, function: Function, arguments: dict[str, Value]) -> CallSummary | None:
        if not self.is_ordinary_function(function):
            return None
        parameters = infer_declared_parameters(self, function, passed_names=arguments)
        for name, value in arguments.items():
            parameters[name] = reconcile_values(parameters[name], value).replace_roots(
                frozenset({Root("parameter", name)})
            )
        frame = self.infer_frame(function, parameters)
        if frame.result.kind == "never":  # a function that always raises is abstract
            return None
        result = self.refine_with_annotation(function, function.returns, frame.result)
        return CallSummary(result, frame.all_escapes, frozenset(frame.layout_sensitive))

    def should_summarise_callee(self, caller: Function, callee: Function, call: Arguments) -> bool:
        """Whether to summarise `callee` instead of using its return annotation. Alias tracking always does."""
        if self.tracks_aliases:
            return True
        if isinstance(self.references.get_body(caller).parents.get(call.node), ast.Expr):  # nothing uses the result
            return False
        returned = self.infer_return_annotation(callee)
        if returned.kind in ("int", "float", "bool", "none", "str"):
            return False
        if callee.module is caller.module:  # A fix can change the size of `callee` and the names that it reads.
            self._memo.dependencies.add(callee)
        if self.is_current_setter(caller):
            is_small_local = callee.module is caller.module and callee.node_count < _MAX_SETTER_CALLEE_SIZE
            return is_small_local and callee.returns is None
        if self._memo.call_depth >= 2 or is_entry_name(callee.name):
            return False
        # `Tensor` omits only the dtype and the rank, and rules mostly test for int and bool dtypes.
        may_be_integral = callee.reads_any_name(*_INTEGRAL_SOURCES) or any(
            argument.dtype in _INTEGRAL_DTYPES for argument in call.all
        )
        return callee.returns is None or callee.node_count < _SMALL_CALLEE_SIZE or may_be_integral

    def is_ordinary_function(self, function: Function) -> bool:
        """Whether a call returns the result of the body: `function` is not wrapped, patched or a generator."""
        if function.owner is None and function.parent is None and self.project.is_attribute_replaced(function.name):
            return False
        wrapped = any(
            not (name.endswith(_TRANSPARENT_DECORATORS) or "register_notrace" in name) for name in function.decorators
        )
        types = self.references.get_body(function).by_type
        return not (wrapped or ast.Yield in types or ast.YieldFrom in types)

    def get_helper_result(self, function: Function) -> HelperResult | None:
        return self._helpers(function.name, function.docstring) if function.is_helper else None

    def get_observer(self, module: Module) -> Observer | None:
        return self._observers.get(module.path)

    # Objects

    def resolve_methods(self, instance: Value, name: str) -> list[Function] | None:
        """Return every definition that `instance.<name>` may resolve to, or None if one is not an ordinary method."""
        candidates: list[Function | None] = []
        for ref in sorted(instance.refs, key=str):
            if not isinstance(ref, Class) or (not instance.exact and self.project.has_unindexed_subclasses(ref)):
                return None
            inherited = self.project.find_method(ref, name)  # inherited if a subclass's base is unresolved
            candidates += [
                self.project.find_method(cls, name) or inherited
                for cls in self.project.list_runtime_classes(ref, instance.exact)
            ]
        methods = [method for method in dict.fromkeys(candidates) if method is not None]
        if None in candidates or any(method.owner and name in method.owner.setters for method in methods):
            return None
        if any(self._is_replaced(ref, instance.exact, name) for ref in instance.refs):
            return None
        concrete = [
            m
            for m in methods
            if not (m.node_count < 30 and m.reads_any_name("NotImplementedError") and _is_abstract(m))
        ]
        return concrete if concrete and not any("property" in m.decorators for m in concrete) else None

    def _is_replaced(self, cls: Ref, exact: bool, method: str) -> bool:
        family = find_related_classes(self, cls, exact) if isinstance(cls, Class) else []
        return self.project.is_attribute_replaced(method) or any(
            method in c.constants or method in c.setters for c in family
        )

    def resolve_super_methods(self, function: Function, name: str) -> list[Function] | None:
        """Return the methods that `super().<name>` may resolve to inside `function`."""
        if function.owner is None or name == "__init__" or self.project.has_unindexed_subclasses(function.owner):
            return None
        methods = []
        for cls in self.project.list_runtime_classes(function.owner, exact=False):
            lineage = list(self.project.iterate_ancestors(cls))
            if function.owner not in lineage:  # its base is unresolved
                lineage = [function.owner, *lineage[1:], *list(self.project.iterate_ancestors(function.owner))[1:]]
            bases = lineage[lineage.index(function.owner) + 1 :]
            method = next((base.methods[name] for base in bases if name in base.methods), None)
            if method is None:
                return None
            methods.append(method)
        return list(dict.fromkeys(methods))

    def is_fixed_attribute(self, owner: Class, name: str) -> bool:
        """Whether only constructors assign or append to the attribute, and no other code in the project mutates it."""
        return is_constant_attribute(self, owner, name)

    def infer_attribute(self, instance: Value, name: str) -> Value:
        self._memo.attribute_query_count += 1
        if self._memo.attribute_depth >= _MAX_ATTRIBUTE_DEPTH:
            return Value(roots=frozenset({Root("state", name)}))
        key = (instance.refs, instance.exact, instance.shape, name, self.tracks_aliases)
        return self._memo.memoise_attribute(key, lambda: infer_instance_attribute(self, instance, name))

    # Names and annotations

    def infer_global(self, function: Function, name: str) -> Value:
        outer = function.outer
        while outer is not None:
            if name in self.references.get_body(outer).local_names and name not in outer.nested:
                return Value(roots=frozenset({Root("state", name)}))
            outer = outer.outer
        module = function.module
        key = (function if function.outer else module, name)
        if key not in self._globals:
            ref = self.project.resolve_name(module, name, function)
            self._globals[key] = self.infer_module_constant(module, name) if ref is None else make_name_value(ref)
        return self._globals[key]

    def infer_module_constant(self, module: Module, name: str) -> Value:
        node = module.constants.get(name)
        value = UNKNOWN if node is None else self.infer_literal(module, node)
        return value.replace_roots(frozenset({Root("state", name)}))

    def infer_literal(self, module: Module, node: ast.expr) -> Value:
        if isinstance(node, ast.UnaryOp):
            return self.infer_literal(module, node.operand)
        if isinstance(node, ast.Constant):
            return LITERALS.get(type(node.value), UNKNOWN)
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub, ast.Mult, ast.Pow, ast.FloorDiv)):
            left, right = self.infer_literal(module, node.left), self.infer_literal(module, node.right)
            return left if left == right and left.is_scalar else UNKNOWN
        if isinstance(node, (ast.Tuple, ast.List)):
            value = make_tuple_value(self.infer_literal(module, item) for item in node.elts)
            return value if isinstance(node, ast.Tuple) else value._replace(kind="list")
        return Value("dict") if isinstance(node, ast.Dict) else Value(roots=make_opaque_roots("a constant"))

    def infer_annotation(self, module: Module, node: ast.expr | None) -> Value:
        if node not in self._annotations:
            resolve = partial(self.project.resolve_name, module)
            self._annotations[node] = evaluate_annotation(node, resolve, module.constants)
        return self._annotations[node]

    def infer_return_annotation(self, function: Function) -> Value:
        return self.infer_annotation(function.module, function.returns)

    def refine_with_annotation(self, function: Function, annotation: ast.expr | None, value: Value) -> Value:
        """Return `value`, with its unknown parts taken from `annotation`."""
        if annotation is None:
            return value
        return reconcile_values(
            self.infer_annotation(function.module, annotation).replace_roots(value.roots), value, keep_actual_roots=True
        )


def _is_abstract(method: Function) -> bool:
    body = [statement for statement in method.node.body if not isinstance(statement, ast.Expr)]
    return (
        len(body) == 1
        and isinstance(body[0], ast.Raise)
        and "NotImplementedError" in queries.find_loaded_names(body[0])
    )
