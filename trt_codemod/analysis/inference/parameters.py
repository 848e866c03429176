"""Infers a function's parameters from their declarations and from its callers."""

from __future__ import annotations

import ast
from collections.abc import Container
from typing import TYPE_CHECKING

from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.index.references import CodeReference
from trt_codemod.analysis.inference.abstract_value import (
    NEVER,
    PRESUMED,
    SEQUENCES,
    UNKNOWN,
    Root,
    Value,
    infer_element,
    join_all_values,
    join_values,
    mark_input_dependent,
)
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.interprocedural import Facts

_CONTAINER_CALLS = ("cat", "stack", "concat", "concatenate")
_CONTAINER_METHODS = ("append", "extend", "items", "keys", "get", "pop", "update", "insert", "copy")


def infer_declared_parameters(
    facts: Facts, function: Function, passed_names: Container[str] | None = None
) -> dict[str, Value]:
    """If `passed_names` is given, every parameter that is not in it takes its default."""
    spec, module = function.node.args, function.module
    defaults = queries.get_defaults(spec)
    constructor = function.name == "__init__"
    entry = function.name.startswith(("forward", "__call__"))
    parameters = {}
    for position, parameter in enumerate(queries.list_parameters(spec)):
        name = parameter.arg
        default = facts.infer_literal(module, defaults[name]) if name in defaults else None
        if position == 0 and function.owner and function.is_method and "classmethod" not in function.decorators:
            parameters[name] = Value("object", refs=frozenset({function.owner}), exact=False)
            continue
        if parameter is spec.vararg or parameter is spec.kwarg:
            value = Value("tuple" if parameter is spec.vararg else "dict")
        elif passed_names is not None and name not in passed_names and default is not None and default.kind != "none":
            value = default
        elif parameter.annotation is not None:
            value = facts.infer_annotation(module, parameter.annotation)
        elif default is not None and default.kind != "none":
            value = default
        elif entry and not _is_used_as_container(facts.references.get_body(function), name):
            value = Value("tensor", confidence=PRESUMED, optional=default is not None)
        else:
            value = UNKNOWN
        if constructor and passed_names is None and parameter.annotation is None:
            value = _join_constructor_arguments(facts, function, position - 1, name, value)
        input_dependent = (
            not constructor and (passed_names is None or name in passed_names) and value.kind not in ("bool", "str")
        )
        parameters[name] = mark_input_dependent(value, input_dependent).replace_roots(
            frozenset({Root("parameter", name)})
        )
    return parameters


def reconcile_values(declared: Value, actual: Value, keep_actual_roots: bool = False) -> Value:
    """Combine two values. Annotations can be wrong, so `declared` only supplies what is unknown in `actual`."""
    is_uncertain = actual.kind in ("unknown", "never") or (actual.is_tensor and actual.confidence == PRESUMED)
    if is_uncertain and declared.kind != "unknown":
        if actual.is_tensor and declared.is_tensor:
            result = actual._replace(confidence=declared.confidence, dtype=actual.dtype or declared.dtype)
        else:
            result = mark_input_dependent(_clear_input_dependence(declared), actual.input_dependent)._replace(
                overlapping=actual.overlapping
            )
    elif actual.kind in SEQUENCES and declared.kind in SEQUENCES:
        if actual.items and declared.items and len(actual.items) == len(declared.items):
            pairs = zip(declared.items, actual.items, strict=True)
            result = actual._replace(
                items=tuple(reconcile_values(hint, item, keep_actual_roots=True) for hint, item in pairs)
            )
        elif actual.items == () or (not actual.items and infer_element(actual).kind == "unknown"):
            result = mark_input_dependent(_clear_input_dependence(declared), actual.input_dependent).replace_roots(
                actual.roots
            )
        else:
            result = actual
    else:
        result = actual
    if keep_actual_roots:
        return result.replace_roots(actual.roots) if is_uncertain else result
    return result.replace_roots(declared.roots)


def _clear_input_dependence(value: Value) -> Value:
    return value._replace(
        input_dependent=False,
        items=value.items and tuple(map(_clear_input_dependence, value.items)),
        element=value.element and _clear_input_dependence(value.element),
    )


def bind_argument_nodes(function: Function, reference: CodeReference) -> dict[str, ast.expr] | None:
    """Return the argument expressions of `reference.call` by parameter name."""
    if reference.call is None:
        return None
    spec = function.node.args
    names = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)]
    explicit_self = (
        function.owner and queries.get_dotted_name(reference.node) == f"{function.owner.name}.{function.name}"
    )
    if function.is_method and (not explicit_self or "classmethod" in function.decorators):
        names = names[1:]
    return queries.bind_arguments(reference.call, *names)


def infer_passed_parameters(facts: Facts, function: Function) -> dict[str, Value]:
    parameters = infer_declared_parameters(facts, function)
    defaults = queries.get_defaults(function.node.args)
    passed: dict[str, Value] = {}
    for reference in facts.select_informative_callers(function):
        nodes = bind_argument_nodes(function, reference)
        if reference.caller is function or nodes is None:
            continue
        values = facts.type_facts.infer_contextual_frame(reference.caller).values
        for name in parameters.keys() & {*nodes, *defaults}:
            value = (
                values.get(nodes[name], UNKNOWN)
                if name in nodes
                else facts.infer_literal(function.module, defaults[name])
            )
            passed[name] = join_values(passed.get(name, NEVER), reconcile_values(parameters[name], value))
    for name, value in passed.items():
        if value.kind != "none":
            parameters[name] = value.replace_roots(frozenset({Root("parameter", name)}))
    return parameters


def _join_constructor_arguments(facts: Facts, function: Function, position: int, name: str, value: Value) -> Value:
    """Join `value` with the arguments that the class's file passes for an unannotated constructor parameter."""
    if function.owner is None:
        return value
    literals = []
    for reference in facts.references.find_constructions(function.owner):
        call = reference.call
        if call is None or any(isinstance(argument, ast.Starred) for argument in call.args):
            continue
        nodes = [*call.args[position : position + 1], *(k.value for k in call.keywords if k.arg == name)]
        for node in nodes:
            literal = facts.infer_literal(function.module, node)
            if literal.kind == "unknown" and isinstance(node, ast.Name):
                literal = _infer_parameter_hint(facts, reference.caller, node.id)
            if literal.kind != "unknown":
                literals.append(literal)
    return join_all_values(literals if value.kind == "unknown" else [value, *literals]) if literals else value


def _infer_parameter_hint(facts: Facts, function: Function, name: str) -> Value:
    spec = function.node.args
    for parameter in queries.list_parameters(spec):
        if parameter.arg == name and not facts.references.get_body(function).find_stores(name):
            if parameter.annotation is not None:
                return facts.infer_annotation(function.module, parameter.annotation)
            if name in queries.get_defaults(spec):
                return facts.infer_literal(function.module, queries.get_defaults(spec)[name])
    return UNKNOWN


def _is_used_as_container(body: Body, name: str) -> bool:
    for node in body.find_names(name):
        parent = body.parents[node]
        if isinstance(parent, ast.Subscript) and parent.value is node:
            if isinstance(parent.slice, ast.Constant) and isinstance(parent.slice.value, str):
                return True
        elif isinstance(parent, ast.Attribute):
            if parent.attr in _CONTAINER_METHODS:
                return True
        elif queries.get_called_name(parent) in _CONTAINER_CALLS and getattr(parent, "args", [])[:1] == [node]:
            return True
    return False
