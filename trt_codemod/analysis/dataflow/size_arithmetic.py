"""Evaluates a function's size arithmetic on sampled sizes, to test a predicate under a condition."""

from __future__ import annotations

import ast
import math
import operator
import random
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any

from trt_codemod.analysis.dataflow.constant_propagation import ARITHMETIC_OPERATORS
from trt_codemod.analysis.dataflow.reaching_definitions import find_bound_values, find_last_binding, resolve_variable
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_SAMPLE_COUNT = 3000
_MIN_MATCHING_SAMPLES = 5
_OPERATORS: dict[type, Callable[..., Any]] = {
    **ARITHMETIC_OPERATORS,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    **queries.COMPARISON_OPERATORS,
    ast.And: lambda *values: all(values),
    ast.Or: lambda *values: any(values),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "builtins.min": min,
    "builtins.max": max,
    "builtins.int": int,
    "builtins.abs": abs,
    "math.ceil": math.ceil,
    "math.floor": math.floor,
}

_Values = dict[object, int]
_Evaluator = Callable[[_Values], Any]


class SizeArithmetic:
    """An expression that is not arithmetic is a free variable. Sizes and divisors are positive; others need not be."""

    def __init__(self, scope: Scope, test: ast.expr, test_value: bool, completions: Container[ast.AST]) -> None:
        """Predicates are tested on the sizes for which `test` equals `test_value`.

        Each `step - remainder` in `completions` is evaluated as `(step - remainder) % step`.
        """
        self._scope, self._test_value, self._completions = scope, test_value, completions
        self._is_positive: dict[object, bool] = {}
        self._literals: set[int] = set()
        self._test = self._compile_expression(test)

    def find_items(self, sequence: ast.expr) -> list[ast.expr]:
        """Return the items of a literal tuple or list, also through a variable, or else an empty list."""
        literal = resolve_variable(self._scope, sequence)
        return literal.elts if isinstance(literal, (ast.Tuple, ast.List)) else []

    def is_zero(self, node: ast.expr) -> bool:
        evaluate = self._compile_expression(node)
        return queries.is_constant(node, 0) or self._is_true_for_all_samples(lambda values: evaluate(values) == 0)

    def is_at_least_size(self, node: ast.expr, tensor: ast.expr, axis: int) -> bool:
        evaluate = self._compile_expression(node)
        size = self._declare_variable((self._make_variable_key(tensor), axis), is_positive=True)
        return self._is_true_for_all_samples(lambda values: evaluate(values) >= size(values))

    def _is_true_for_all_samples(self, predicate: _Evaluator) -> bool:
        """Each sample draws its variables from small numbers, and from those around the multiples of the literals."""
        near_literals = {
            literal * factor + offset for literal in self._literals for factor in (1, 2, 3) for offset in (-1, 0, 1)
        }
        positives = sorted(number for number in {*range(1, 17), *near_literals} if number > 0)
        numbers = [*positives, *[0, 0, 0, -1, -2] * (len(positives) // 4)]
        generator, matching_count = random.Random(0), 0
        for _ in range(_SAMPLE_COUNT):
            values = {key: generator.choice(positives if flag else numbers) for key, flag in self._is_positive.items()}
            try:
                if bool(self._test(values)) == self._test_value:
                    matching_count += 1
                    if not predicate(values):
                        return False
            except (ArithmeticError, TypeError):
                continue
        return matching_count >= _MIN_MATCHING_SAMPLES

    def _compile_expression(self, node: ast.expr, is_divisor: bool = False) -> _Evaluator:
        if isinstance(node, ast.Constant) and isinstance(number := node.value, (int, float)):
            self._literals.update([number] if isinstance(number, int) else [])
            return lambda values: number
        if isinstance(node, ast.Name) and (definition := self._find_definition(node)):
            return self._compile_expression(definition, is_divisor)
        function, operands = self._split_operation(node)
        if function is None:
            size = self._parse_size(node)
            return self._declare_variable(size or self._make_variable_key(node), is_positive=bool(size) or is_divisor)
        divides = isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Div, ast.FloorDiv, ast.Mod))
        evaluators = [
            self._compile_expression(operand, divides and index == 1) for index, operand in enumerate(operands)
        ]
        return lambda values: function(*(evaluate(values) for evaluate in evaluators))

    def _split_operation(self, node: ast.expr) -> tuple[Callable[..., Any] | None, list[ast.expr]]:
        if isinstance(node, ast.BinOp):
            is_completion = node in self._completions
            function = (
                (lambda step, remainder: (step - remainder) % step) if is_completion else _OPERATORS.get(type(node.op))
            )
            return function, [node.left, node.right]
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS.get(type(node.op)), [node.operand]
        parent = self._scope.body.parents.get(node)
        if isinstance(node, ast.BoolOp) and isinstance(parent, (ast.If, ast.BoolOp, ast.UnaryOp)):
            return _OPERATORS[type(node.op)], node.values
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            return _OPERATORS.get(type(node.ops[0])), [node.left, *node.comparators]
        if isinstance(node, ast.IfExp):
            return (lambda test, body, orelse: body if test else orelse), [node.test, node.body, node.orelse]
        if isinstance(node, ast.Call) and not node.keywords:
            return _FUNCTIONS.get(self._scope.get_qualified_name(node.func)), node.args
        return None, []

    def _find_definition(self, name: ast.Name) -> ast.expr | None:
        """Return the expression that a simple or tuple-to-tuple assignment bound to `name`."""
        binding = find_last_binding(self._scope, name.id, name)
        if not isinstance(binding, ast.Assign) or name.id in self._scope.body.outer_names:
            return None
        definitions = find_bound_values(self._scope, name) or []
        is_unpacked = definitions == [binding.value] and not isinstance(binding.targets[0], ast.Name)
        return definitions[0] if len(definitions) == 1 and not is_unpacked else None

    def _parse_size(self, node: ast.expr) -> tuple[object, int] | None:
        """Return the tensor and the axis, if `node` is `t.size(axis)`, `t.shape[axis]`, or unpacked from `t.shape`."""
        accessor: ast.expr | None = None
        axis = None
        if isinstance(node, ast.Call) and queries.get_called_name(node) == "size" and len(node.args) == 1:
            accessor, axis = node.func, queries.get_int_literal(node.args[0])
        elif isinstance(node, ast.Subscript):
            accessor, axis = node.value, queries.get_int_literal(node.slice)
        elif isinstance(node, ast.Name) and isinstance(
            binding := find_last_binding(self._scope, node.id, node), ast.Assign
        ):
            names = list(map(queries.get_dotted_name, getattr(binding.targets[0], "elts", ())))
            accessor, axis = binding.value, names.index(node.id) if node.id in names and None not in names else None
        accessor = accessor.func if isinstance(accessor, ast.Call) and not accessor.args else accessor
        if axis is None or not isinstance(accessor, ast.Attribute) or accessor.attr not in ("size", "shape"):
            return None
        return self._make_variable_key(accessor.value), axis

    def _make_variable_key(self, node: ast.expr) -> object:
        """Return a key that is equal for expressions with the same source, whose variables have the same bindings."""
        names = sorted(queries.find_loaded_names(node))
        return ast.dump(node), tuple(find_last_binding(self._scope, name, node) for name in names)

    def _declare_variable(self, key: object, *, is_positive: bool) -> _Evaluator:
        self._is_positive[key] = is_positive or self._is_positive.get(key, False)
        return lambda values: values[key]
