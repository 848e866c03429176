"""Abstract interpretation of expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.analysis.inference import operators
from trt_codemod.analysis.inference.abstract_value import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    PRESUMED,
    PROVEN,
    STR,
    UNKNOWN,
    Kind,
    Value,
    collect_roots,
    has_input_dependence,
    infer_element,
    join_all_values,
    join_values,
    make_name_value,
    make_opaque_roots,
    make_sequence_value,
    make_tuple_value,
    make_unknown_shape,
)
from trt_codemod.analysis.inference.builtins import infer_ntuple_call, is_ntuple
from trt_codemod.analysis.inference.calls import CallEvaluator
from trt_codemod.analysis.inference.frame import Frame, merge_states
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api as api
from trt_codemod.analysis.torch_model.operators import Arguments, infer_sizes

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.interprocedural import Facts

LITERALS: dict[type, Value] = {bool: BOOL, int: INT, float: FLOAT, str: STR, bytes: STR, type(None): NONE}
_CONTAINER_LAYERS = ("Sequential", "ModuleList", "ParameterList", "Parameter", "Buffer")
_FLOAT_NAMES = ("math.pi", "math.e", "math.inf", "math.tau", "numpy.pi", "numpy.inf", "torch.pi", "torch.inf")


def _evaluate_as_unknown(node: ast.expr) -> Value:
    return UNKNOWN


class Evaluator:
    def __init__(self, frame: Frame, facts: Facts, assign: Callable[[ast.expr, Value], None]) -> None:
        self._frame = frame
        self._facts = facts
        self._assign = assign
        self._calls = CallEvaluator(frame, facts)
        self._locals = facts.references.get_body(frame.function).local_names
        self._observer = facts.get_observer(frame.function.module)

    def __call__(self, node: ast.expr) -> Value:
        handler = _HANDLERS.get(type(node), Evaluator._evaluate_generic_node)
        value = handler(self, node)
        if self._observer is not None:
            value = self._observer(node, value)
        self._frame.values[node] = value
        return value

    def _evaluate_constant(self, node: ast.Constant) -> Value:
        return LITERALS.get(type(node.value), UNKNOWN)

    def _evaluate_name(self, node: ast.Name) -> Value:
        current = self._frame.state.names.get(node.id)
        if current is not None:
            return current
        if node.id in self._locals:
            return Value(roots=make_opaque_roots(f"`{node.id}`", node.lineno))
        return self._facts.infer_global(self._frame.function, node.id)

    def _evaluate_attribute(self, node: ast.Attribute) -> Value:
        return self._evaluate_member(self(node.value), node)

    def _evaluate_member(self, base: Value, node: ast.Attribute) -> Value:
        name = node.attr
        if base.kind == "name" and len(base.refs) == 1:
            (ref,) = base.refs
            if ref in ("torch.finfo", "torch.iinfo"):
                return FLOAT if ref == "torch.finfo" else INT
            member = self._facts.project.resolve_member(ref, name)
            if member is not None:
                return FLOAT if member in _FLOAT_NAMES else make_name_value(member)
            if isinstance(ref, Module):
                return self._facts.infer_module_constant(ref, name)
        elif base.kind == "object":
            assigned = self._frame.state.names.get(queries.get_dotted_name(node) or "")
            return assigned if assigned is not None else self._facts.infer_attribute(base, name)
        elif name == "shape":
            return infer_sizes(base)
        elif name == "ndim":
            return INT._replace(input_dependent=base.input_dependent)
        elif name in ("dtype", "device"):
            return Value("name", refs=frozenset({f"torch.{name}"}), dtype=base.dtype if name == "dtype" else "")
        elif base.items is not None and len(base.items) == 2 and name in ("values", "indices"):
            return base.items[name == "indices"]
        elif base.is_tensor and name in api.PERMUTES:
            return base._replace(permuted=True, shape=make_unknown_shape(base.rank))
        roots = base.roots | make_opaque_roots(f"`{queries.get_dotted_name(node) or name}`", node.lineno)
        if (base.is_tensor and name in ("data", "real", "imag")) or name in ("weight", "bias"):
            return Value("tensor", roots, base.input_dependent)
        return Value(roots=roots, input_dependent=base.input_dependent)

    def _evaluate_binary(self, node: ast.BinOp) -> Value:
        # Long chains are left-associative, so iterating avoids deep recursion.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self(chain[-1].left)
        for operation in reversed(chain):
            value = operators.infer_binary_op(self._frame, operation, operation.op, value, self(operation.right))
            if self._observer is not None:
                value = self._observer(operation, value)
            self._frame.values[operation] = value
        return value

    def _evaluate_unary(self, node: ast.UnaryOp) -> Value:
        operand = self(node.operand)
        if isinstance(node.op, ast.Not):
            return BOOL._replace(input_dependent=operand.input_dependent)
        if operand.is_scalar:
            return operand._replace(kind="int") if operand.kind == "bool" else operand
        if isinstance(node.op, ast.UAdd):
            return operand
        if operand.is_tensor:
            return operators.infer_elementwise_op(self._frame, node, [operand], operand.dtype)
        kind: Kind = "array" if operand.kind == "array" else "unknown"
        return Value(kind, self._frame.allocate_roots(node), operand.input_dependent, dtype=operand.dtype)

    def _evaluate_comparison(self, node: ast.Compare) -> Value:
        operands = [self(part) for part in (node.left, *node.comparators)]
        if all(isinstance(op, (ast.Is, ast.IsNot)) for op in node.ops):
            return BOOL
        kinds = {operand.kind for operand in operands}
        membership = any(isinstance(op, (ast.In, ast.NotIn)) for op in node.ops)
        if not membership and "array" in kinds:
            return Value("array", input_dependent=has_input_dependence(operands))
        if not membership and "tensor" in kinds and not kinds & {"str", "tuple", "list", "none"}:
            return operators.infer_elementwise_op(self._frame, node, operands, "bool")
        if not membership and "unknown" in kinds and kinds <= {"unknown", "int", "float"}:
            return Value(input_dependent=has_input_dependence(operands), dtype="bool")  # a bool or a mask
        return BOOL._replace(input_dependent=has_input_dependence(operands))

    def _evaluate_optional_operand(self, node: ast.expr) -> Value:
        """Evaluate `node`, which short-circuiting may skip."""
        before = self._frame.state.copy()
        value = self(node)
        self._frame.state = merge_states(before, self._frame.state) or before
        return value

    def _evaluate_boolean(self, node: ast.BoolOp) -> Value:
        first, *rest = node.values
        values = [self(first), *map(self._evaluate_optional_operand, rest)]
        result = join_all_values(values)
        return result._replace(optional=values[-1].optional) if isinstance(node.op, ast.Or) else result

    def _evaluate_if_expression(self, node: ast.IfExp) -> Value:
        test = self(node.test)
        result = join_values(self._evaluate_optional_operand(node.body), self._evaluate_optional_operand(node.orelse))
        return result._replace(input_dependent=True) if test.input_dependent else result

    def _evaluate_sequence(self, node: ast.Tuple | ast.List) -> Value:
        items = [self(item) for item in node.elts]
        if len(items) > 32 or any(isinstance(item, ast.Starred) for item in node.elts):
            return make_sequence_value("tuple" if isinstance(node, ast.Tuple) else "list", join_all_values(items))
        return make_tuple_value(items) if isinstance(node, ast.Tuple) else make_tuple_value(items)._replace(kind="list")

    def _evaluate_starred(self, node: ast.Starred) -> Value:
        return infer_element(self(node.value), node.lineno)

    def _evaluate_subscript(self, node: ast.Subscript) -> Value:
        base = self(node.value)
        indices = [self(item) for item in queries.get_index_items(node)]
        return operators.infer_subscript(self._frame, node, base, indices)

    def _evaluate_slice(self, node: ast.Slice) -> Value:
        bounds = [self(bound) for bound in (node.lower, node.upper, node.step) if bound is not None]
        return Value(input_dependent=has_input_dependence(bounds))

    def _evaluate_named_expression(self, node: ast.NamedExpr) -> Value:
        value = self(node.value)
        self._assign(node.target, value)
        return value

    def _evaluate_comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        names = self._frame.state.names
        shadowed = {
            name: names.get(name) for loop in node.generators for name in queries.find_stored_names(loop.target)
        }
        sources = []
        for loop in node.generators:
            sources.append(self(loop.iter))
            self._assign(loop.target, infer_element(sources[-1], node.lineno))
            for condition in loop.ifs:
                self._evaluate_optional_operand(condition)
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        item = join_all_values(
            [self._evaluate_optional_operand(part) for part in parts if part]
        )  # `{**d for d in ds}` has no `value`
        self._restore_bindings(shadowed)
        if isinstance(node, ast.DictComp):
            return Value("dict", item.roots, item.input_dependent)
        result = make_sequence_value("list", item)
        return (
            result._replace(roots=result.roots | collect_roots(sources))
            if isinstance(node, ast.GeneratorExp)
            else result
        )

    def _evaluate_lambda(self, node: ast.Lambda) -> Value:
        names = self._frame.state.names
        shadowed = {parameter.arg: names.get(parameter.arg) for parameter in queries.list_parameters(node.args)}
        names.update({name: Value(roots=make_opaque_roots(f"`{name}`", node.lineno)) for name in shadowed})
        self._evaluate_optional_operand(node.body)
        self._restore_bindings(shadowed)
        return UNKNOWN

    def _restore_bindings(self, shadowed: dict[str, Value | None]) -> None:
        for name, value in shadowed.items():
            if value is None:
                self._frame.state.names.pop(name, None)
            else:
                self._frame.state.names[name] = value

    def _evaluate_call(self, node: ast.Call) -> Value:
        func = node.func
        if is_ntuple(queries.get_called_name(node)):
            return infer_ntuple_call(self._evaluate_arguments(node))
        if isinstance(func, ast.Attribute) and queries.get_called_name(func.value) == "super":
            call = self._evaluate_arguments(node)
            methods = self._facts.resolve_super_methods(self._frame.function, func.attr)
            instance = self._frame.state.names.get("self")
            if not methods or instance is None:
                return self._calls.call_unknown_function(call)
            return join_all_values(self._calls.call_function(method, call, instance) for method in methods)
        if not isinstance(func, ast.Attribute):
            callee = self(func)
            return self._calls.call_value(callee, self._evaluate_arguments(node))
        receiver = self(func.value)
        if func.attr in api.TENSOR_ONLY and isinstance(func.value, ast.Name):
            self._refine_to_tensor(func.value.id)
        call = self._evaluate_arguments(node)
        result = self._calls.call_method(receiver, func.attr, call)
        if result is not None:
            return result
        if receiver.kind == "object" and not self._facts.tracks_aliases and self._frame.function.name != "__init__":
            return self._calls.call_unknown_function(call)  # the layer's type matters only for aliasing
        callee = self._frame.values[func] = self._evaluate_member(receiver, func)
        return self._calls.call_value(callee, call)

    def _refine_to_tensor(self, name: str) -> None:
        current = self._frame.state.names.get(name)
        if current is not None and (
            current.kind == "unknown" or (current.is_tensor and current.confidence == PRESUMED)
        ):
            self._frame.state.names[name] = current._replace(kind="tensor", confidence=PROVEN)

    def _evaluate_arguments(self, node: ast.Call) -> Arguments:
        name = queries.get_called_name(node)
        # Layer arguments are most of a constructor, and do not affect the attribute's value.
        is_layer = (
            name[:1].isupper() and name not in _CONTAINER_LAYERS and self._facts.is_current_setter(self._frame.function)
        )
        evaluate = _evaluate_as_unknown if is_layer else self
        positional, keywords, unpacked = list(map(evaluate, node.args)), {}, ast.Starred in map(type, node.args)
        for index, keyword in enumerate(node.keywords):
            keywords[keyword.arg or f"**{index}"] = evaluate(keyword.value)
            unpacked = unpacked or keyword.arg is None
        return Arguments(node, positional, keywords, unpacked)

    def _evaluate_generic_node(self, node: ast.expr) -> Value:
        if type(node) is ast.JoinedStr and not self._facts.tracks_aliases:  # no rule inspects f-strings
            return STR
        parts = [self(child) for child in queries.list_children(node) if isinstance(child, ast.expr)]
        if isinstance(node, (ast.JoinedStr, ast.FormattedValue)):
            return STR
        if isinstance(node, (ast.Dict, ast.Set)):
            return Value("dict", collect_roots(parts), has_input_dependence(parts))
        # Unlike an f-string, a t-string keeps references to its values.
        action = "yielded" if isinstance(node, (ast.Yield, ast.YieldFrom, ast.Await)) else "stored in a t-string"
        for part in parts:
            self._frame.record_escape(part, f"it is {action} on line {node.lineno}", certain=True)
        return Value(roots=collect_roots(parts) | make_opaque_roots("a value sent to the generator", node.lineno))


_HANDLERS: dict[type, Callable[[Evaluator, Any], Value]] = {
    ast.Constant: Evaluator._evaluate_constant,
    ast.Name: Evaluator._evaluate_name,
    ast.Attribute: Evaluator._evaluate_attribute,
    ast.BinOp: Evaluator._evaluate_binary,
    ast.UnaryOp: Evaluator._evaluate_unary,
    ast.Compare: Evaluator._evaluate_comparison,
    ast.BoolOp: Evaluator._evaluate_boolean,
    ast.IfExp: Evaluator._evaluate_if_expression,
    ast.Tuple: Evaluator._evaluate_sequence,
    ast.List: Evaluator._evaluate_sequence,
    ast.Starred: Evaluator._evaluate_starred,
    ast.Subscript: Evaluator._evaluate_subscript,
    ast.Slice: Evaluator._evaluate_slice,
    ast.NamedExpr: Evaluator._evaluate_named_expression,
    ast.Lambda: Evaluator._evaluate_lambda,
    ast.Call: Evaluator._evaluate_call,
    **dict.fromkeys(queries.COMPREHENSIONS, Evaluator._evaluate_comprehension),
}
