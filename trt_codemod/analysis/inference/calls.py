"""Infers the result of a call, and which of its arguments may escape."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from trt_codemod.analysis.index.module_summary import Class, Function
from trt_codemod.analysis.inference.abstract_value import (
    ARRAY_LIKE,
    NONE,
    PRESUMED,
    PROVEN,
    Ref,
    Root,
    Value,
    collect_roots,
    has_input_dependence,
    join_all_values,
    make_opaque_roots,
    mark_input_dependent,
)
from trt_codemod.analysis.inference.attributes import find_related_classes
from trt_codemod.analysis.inference.builtins import infer_container_method, infer_python_call
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api as api
from trt_codemod.analysis.torch_model.layers import infer_layer_call, infer_layer_construction
from trt_codemod.analysis.torch_model.operators import Arguments, infer_tensor_operator

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.interprocedural import Facts

REGISTRATION_METHODS = ("register_buffer", "register_parameter", "add_module", "register_module")

_SELF_RETURNING_METHODS = frozenset({"to", "cuda", "cpu", "float", "double", "half", "eval", "train", "requires_grad_"})
_CONTAINER_METHODS = frozenset({"append", "insert", "extend", "update", "setdefault"})


def bind_call(function: Function, call: Arguments, receiver: Value | None) -> dict[str, Value] | None:
    """Return the arguments by parameter name, or None if they do not match the signature."""
    spec = function.node.args
    names = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
    arguments = call.positional if receiver is None else [receiver, *call.positional]
    known = {*names, *(parameter.arg for parameter in spec.kwonlyargs)}
    if call.unpacked or len(arguments) > len(names) or not known.issuperset(call.keywords):
        return None
    return {**dict(zip(names, arguments, strict=False)), **call.keywords}


class CallEvaluator:
    def __init__(self, frame: Frame, facts: Facts) -> None:
        self._frame = frame
        self._facts = facts

    def call_method(self, receiver: Value, name: str, call: Arguments) -> Value | None:
        """Return None if `name` is an attribute that the caller must evaluate and then call."""
        frame = self._frame
        if receiver.kind == "object":
            return self._call_object_method(receiver, name, call)
        if receiver.kind == "name":
            return None
        is_uncertain = receiver.kind == "unknown" or (receiver.is_tensor and receiver.confidence == PRESUMED)
        if not (receiver.is_tensor or is_uncertain) or (is_uncertain and name in _CONTAINER_METHODS):
            return infer_container_method(frame, name, receiver, call)
        if name.removesuffix("_") in api.METHODS or name in ("copy_", "fill_", "zero_") or not is_uncertain:
            confidence = (
                PROVEN if name in api.TENSOR_ONLY else max(ARRAY_LIKE, receiver.confidence * receiver.is_tensor)
            )
            tensor = receiver._replace(kind="tensor", confidence=confidence)
            result = infer_tensor_operator(frame, name, call._replace(positional=[tensor, *call.positional]))
            if result is not None:
                return result
        return self.call_unknown_function(call._replace(positional=[receiver, *call.positional]))

    def _call_object_method(self, receiver: Value, name: str, call: Arguments) -> Value | None:
        if name in REGISTRATION_METHODS:
            label = call.node.args[0] if call.node.args else None
            if isinstance(label, ast.Constant) and isinstance(label.value, str) and len(call.all) > 1:
                self._frame.record_escape(
                    call.all[1], f"it is stored on the module on line {label.lineno}", certain=True
                )
                stored = self._frame.attributes
                stored[label.value] = join_all_values([call.all[1], stored.get(label.value, call.all[1])])
                return NONE
        if name in _SELF_RETURNING_METHODS and not any(isinstance(ref, Class) for ref in receiver.refs):
            return receiver
        if name == "forward" and self._facts.tracks_aliases and self._facts.project.has_unnamed_layer_hooks():
            return self.call_unknown_function(call)
        methods = self._facts.resolve_methods(receiver, name)
        if methods is None:
            return None
        return join_all_values(self.call_function(method, call, receiver) for method in methods)

    def call_value(self, callee: Value, call: Arguments) -> Value:
        if callee.kind == "name":
            return join_all_values(self._call_reference(ref, call) for ref in sorted(callee.refs, key=str))
        if callee.kind == "object":
            result = join_all_values(self._call_instance(callee, ref, call) for ref in sorted(callee.refs, key=str))
            if self._facts.tracks_aliases and self._facts.project.has_unnamed_layer_hooks():
                # A hook may retain the result, or replace it with an argument.
                return result.replace_roots(result.roots | self.call_unknown_function(call).roots)
            return result
        return self.call_unknown_function(call)

    def _call_reference(self, ref: Ref, call: Arguments) -> Value:
        name = ref.rpartition(".")[2] if isinstance(ref, str) else getattr(ref, "name", "")
        if isinstance(ref, Function):
            return self.call_function(ref, call, None)
        if isinstance(ref, Class):
            unknown_result = self.call_unknown_function(call)
            return Value("object", unknown_result.roots, refs=frozenset({ref}))
        if not isinstance(ref, str):
            return self.call_unknown_function(call)
        result = infer_python_call(self._frame, ref, call)
        if result is None and ref.startswith("torch."):
            result = self._call_torch_function(ref, name, call)
        return result or self.call_unknown_function(call)

    def _call_torch_function(self, dotted: str, name: str, call: Arguments) -> Value | None:
        if dotted.startswith("torch.nn.") and name[0].isupper():
            self.call_unknown_function(call)
            return infer_layer_construction(dotted, call)
        if dotted == "torch.device":
            return Value("name", refs=frozenset({dotted}))
        if dotted in ("torch.finfo", "torch.iinfo"):
            return Value("name", refs=frozenset({dotted}))
        if dotted == "torch.Size":
            return infer_python_call(self._frame, "builtins.tuple", call)
        if dotted == "torch._assert":
            return NONE
        library = dotted.rpartition(".")[0]
        if library not in ("torch", "torch.nn.functional", "torch.linalg", "torch.fft", "torch.special"):
            return infer_tensor_operator(self._frame, name, call) if name in api.BOOL_QUERIES else None
        if dotted == "torch.from_numpy":
            return Value("tensor", collect_roots(call.all) | make_opaque_roots("a NumPy array", call.node.lineno), True)
        if dotted == "torch.nn.functional.unfold" or name.startswith(("max_pool", "adaptive_max_pool")):
            return Value(
                "tensor", self._frame.allocate_roots(call.node), has_input_dependence(call.all), confidence=PRESUMED
            )
        if call.positional and call.positional[0].is_tensor:
            call = call._replace(positional=[call.positional[0]._replace(confidence=PROVEN), *call.positional[1:]])
        result = infer_tensor_operator(self._frame, name, call)
        if result is None:
            roots = collect_roots(call.all) | make_opaque_roots(f"the result of `{dotted}`", call.node.lineno)
            return Value("tensor", roots, has_input_dependence(call.all), confidence=PRESUMED)
        return result

    def _call_instance(self, callee: Value, ref: Ref, call: Arguments) -> Value:
        if isinstance(ref, Class):
            if not self._facts.tracks_aliases:
                return self.call_unknown_function(call)
            family = find_related_classes(self._facts, ref, callee.exact)
            if any(cls.module.mutations.has_self_hook or "__call__" in cls.constants for cls in family):
                return self.call_unknown_function(call)
            instance = callee._replace(refs=frozenset({ref}))
            methods = self._facts.resolve_methods(instance, "__call__") or self._facts.resolve_methods(
                instance, "forward"
            )
            if methods:
                return join_all_values(self.call_function(method, call, instance) for method in methods)
            bases = [base for base in self._facts.project.get_mro(ref) if isinstance(base, str)]
            # PyTorch's layers delegate to private methods, such as `_conv_forward`.
            if any("forward" in name for cls in family for name in (*cls.methods, *cls.constants)):
                return self.call_unknown_function(call)
            return (
                callee.exact and bases and infer_layer_call(self._frame, bases[0], call, False)
            ) or self.call_unknown_function(call)
        if ref == "torch.nn.Sequential" and callee.items and len(callee.refs) == 1 and len(call.all) == 1:
            value = call.all[0]
            for layer in callee.items:
                value = self.call_value(layer, call._replace(positional=[value], keywords={}))
            return value
        return (isinstance(ref, str) and infer_layer_call(self._frame, ref, call, True)) or self.call_unknown_function(
            call
        )

    def call_function(self, function: Function, call: Arguments, receiver: Value | None) -> Value:
        frame, facts = self._frame, self._facts
        helper = facts.get_helper_result(function)
        if helper is not None:
            return helper(frame, call)
        if facts.tracks_aliases:
            frame.record_state(call.node)
        if not function.is_method:
            receiver = None
        elif "classmethod" in function.decorators:
            receiver = Value()
        should_summarise = facts.should_summarise_callee(frame.function, function, call)
        arguments = bind_call(function, call, receiver) if should_summarise else None
        summary = None if arguments is None else facts.get_call_summary(function, arguments)
        if arguments is None or summary is None:
            result, declared = self.call_unknown_function(call), facts.infer_return_annotation(function)
            return (
                result
                if declared.kind == "unknown"
                else mark_input_dependent(declared.replace_roots(result.roots), result.input_dependent)
            )
        mapping: dict[Root, frozenset[Root]] = {}
        for root in sorted({*summary.result.roots, *summary.escapes}):
            if root.origin == "parameter":
                mapping[root] = (
                    arguments[root.label].roots if root.label in arguments else make_opaque_roots("a default value")
                )
            elif root.origin in ("fresh", "earlier") and root in summary.result.roots:
                # If the label grew with the call depth, recursion would never reach a fixed point.
                mapping[root] = frame.allocate_roots(call.node, f"/{root.line}:{root.label.partition('/')[0]}")
        for root, escape in summary.escapes.items():
            reason = (
                f"`{function.name}`, called on line {call.node.lineno}, {'keeps' if escape.certain else 'may keep'} it"
            )
            frame.record_escape(Value(roots=mapping.get(root, frozenset())), reason, escape.certain)
        for root in summary.layout_sensitive:
            if root.origin == "parameter" and root.label in arguments:
                frame.layout_sensitive.update(dict.fromkeys(arguments[root.label].roots, call.node.lineno))
        return summary.result.map_roots(mapping)

    def call_unknown_function(self, call: Arguments) -> Value:
        """Model a call of unanalysable code, which may return or retain any of its arguments."""
        line, name = (
            call.node.lineno,
            queries.get_dotted_name(call.node.func) or queries.get_called_name(call.node) or "a call",
        )
        roots = collect_roots(call.all)
        if self._frame.tracks_escapes:
            self._frame.record_escape(
                Value(roots=roots), f"`{name}`, called on line {line}, may keep it", certain=False
            )
        takes_tensor = bool(call.positional) and call.positional[0].is_tensor
        return Value(
            "tensor" if takes_tensor else "unknown",
            roots | make_opaque_roots(f"the result of `{name}`", line),
            has_input_dependence(call.all),
            confidence=PRESUMED if takes_tensor else PROVEN,
        )
