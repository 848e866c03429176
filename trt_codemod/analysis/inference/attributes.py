"""Infers an instance attribute from all assignments to it in the class hierarchy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trt_codemod.analysis.index.module_summary import Class, Function
from trt_codemod.analysis.inference.abstract_value import (
    BOOL,
    INT,
    NEVER,
    UNKNOWN,
    Root,
    Value,
    join_all_values,
    join_values,
    make_sequence_value,
    mark_input_dependent,
)

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.interprocedural import Facts

_PROPERTIES = ("property", "cached_property", "functools.cached_property")


def infer_instance_attribute(facts: Facts, instance: Value, name: str) -> Value:
    if name == "training":
        return BOOL
    result = NEVER
    for ref in sorted(instance.refs, key=str):
        if isinstance(ref, Class):
            result = join_values(result, _infer_class_attribute(facts, ref, instance.exact, name))
        elif name in ("weight", "bias"):
            result = join_values(
                result, Value("tensor", dtype="float", shape=instance.shape if name == "weight" else None)
            )
        elif name in ("kernel_size", "stride", "dilation") and "Conv" in str(ref):
            result = join_values(result, make_sequence_value("tuple", INT))
        elif name.endswith(("_channels", "_features", "_dim")) or name == "groups":
            result = join_values(result, INT)
        else:
            result = join_values(result, UNKNOWN)
    return result.replace_roots(frozenset({Root("state", name)}))


def find_related_classes(facts: Facts, cls: Class, exact: bool) -> list[Class]:
    project = facts.project
    return list(
        dict.fromkeys(
            base for member in project.list_runtime_classes(cls, exact) for base in project.iterate_ancestors(member)
        )
    )


def find_setters(facts: Facts, cls: Class, exact: bool, name: str) -> list[Function]:
    """Return the methods that may assign `self.<name>`."""
    return [method for relative in find_related_classes(facts, cls, exact) for method in relative.setters.get(name, ())]


def _infer_class_attribute(facts: Facts, cls: Class, exact: bool, name: str) -> Value:
    family = find_related_classes(facts, cls, exact)
    result = NEVER
    for relative in family:
        method = relative.methods.get(name)
        if method is not None:
            is_property = any(decorator in _PROPERTIES for decorator in method.decorators)
            result = join_values(result, facts.infer_frame(method).result if is_property else UNKNOWN)
        elif name in relative.constants:
            result = join_values(result, facts.infer_literal(relative.module, relative.constants[name]))
    for method in find_setters(facts, cls, exact, name):
        assigned = facts.infer_assigned_attributes(method).get(name, NEVER)
        result = join_values(
            result, mark_input_dependent(assigned, method.name == "forward" and assigned.kind != "never")
        )
    if result.kind in ("never", "unknown"):
        hints = [facts.infer_annotation(r.module, r.annotations[name]) for r in family if name in r.annotations]
        return join_all_values(hints) if hints else UNKNOWN
    if result.kind == "object" and not exact and facts.project.has_unindexed_subclasses(cls):
        return UNKNOWN
    if result.kind in ("object", "list") and _is_mutated_externally(facts, family, name, result):
        return Value("list") if result.kind == "list" else UNKNOWN
    return result


def _is_mutated_externally(facts: Facts, family: list[Class], name: str, result: Value) -> bool:
    """Whether other code may replace the layer (`model.head = nn.Identity()`), hook it, or resize the container."""
    project = facts.project
    if (result.kind == "list" or result.items is not None) and _is_resized(facts, family, name, result.kind == "list"):
        return True
    return facts.tracks_aliases and (
        project.is_attribute_replaced(name) or any(map(project.has_dynamic_setattr, family))
    )


def _is_resized(facts: Facts, family: list[Class], name: str, follows_appends: bool) -> bool:
    mutations = [cls.module.mutations for cls in family]
    return facts.project.is_attribute_resized(name) or any(
        name in mutation.resized_on_self or (name in mutation.appended_in_constructor and not follows_appends)
        for mutation in mutations
    )


def is_constant_attribute(facts: Facts, owner: Class, name: str) -> bool:
    project, family = facts.project, find_related_classes(facts, owner, False)
    if (
        project.has_unindexed_subclasses(owner)
        or project.is_attribute_replaced(name)
        or _is_resized(facts, family, name, follows_appends=True)
    ):
        return False
    methods = find_setters(facts, owner, False, name)
    return all(method.name == "__init__" for method in methods) and not any(map(project.has_dynamic_setattr, family))
