"""Finds a short calculation that needs float32: from the operands that overflow in half to the rescaling operator.

The traversal starts at that operator, such as a root or a softmax. It goes back through arithmetic and local variables
until it finds operations that need an upcast, such as squares.
"""

import ast
from collections.abc import Callable

from trt_codemod.analysis.dataflow.dtype_provenance import is_upcast
from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_reaching_bindings, get_assigned_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.rules.fp16._upcast import (
    ARITHMETIC_OPERATORS,
    CLAMP_FUNCTIONS,
    Upcast,
    build_upcast_violation,
    get_tensor_operand,
)
from trt_codemod.core.rule import Violation

_BINARY = ("add", "sub", "mul", "div", "maximum", "where")
_UNARY = (
    *CLAMP_FUNCTIONS,
    *("sum", "mean", "amax", "abs", "masked_fill", "contiguous", "expand", "expand_as", "flatten", "permute"),
    *("reshape", "squeeze", "transpose", "unsqueeze", "view", "avg_pool1d", "avg_pool2d", "adaptive_avg_pool2d"),
)
_METADATA_ATTRIBUTES = ("shape", "size", "dim", "ndim", "device")


class UpcastRegion:
    """The expressions between the upcast operations and `operand`."""

    def __init__(
        self, scope: Scope, operand: ast.expr, match_upcast: Callable[[Scope, ast.expr], Upcast | None]
    ) -> None:
        self._scope, self._match_upcast = scope, match_upcast
        self.upcasts: list[Upcast] = []
        self._is_float32: dict[ast.AST, bool] = {}
        self._variables: dict[ast.AST, str] = {}
        self._visit_node(operand)

    def build_violation(self, end: ast.expr, message: str, through_scaling: bool = False) -> Violation | None:
        """`end` is the operator that consumes the operand. Return None if no operation needs an upcast."""
        if not self.upcasts:
            return None
        if (use := self._find_escaping_use()) is not None:
            return Violation(end, message, reason=f"line {use.lineno} reads `{use.id}` too, and would get float32")
        return build_upcast_violation(self._scope, end, self.upcasts, message, through_scaling)

    def _visit_node(self, node: ast.expr) -> bool:
        if node not in self._is_float32:
            self._is_float32[node] = False
            if upcast := self._match_upcast(self._scope, node):
                self.upcasts.append(upcast)
            parts = [] if upcast else self._find_dtype_sources(node)
            self._is_float32[node] = any([bool(upcast), *map(self._visit_node, parts)])
            if isinstance(node, ast.Name):
                statements = (self._scope.body.get_statement(part) for part in parts if self._is_float32[part])
                self._variables.update(dict.fromkeys(statements, node.id))
        return self._is_float32[node]

    def _find_dtype_sources(self, node: ast.expr) -> list[ast.expr]:
        """Return the subexpressions that would promote `node` to float32 if they were float32."""
        scope = self._scope
        if isinstance(node, ast.Name):
            bindings = find_reaching_bindings(scope, node.id, node)
            values = [getattr(binding, "value", None) for binding in bindings if get_assigned_name(binding) == node.id]
            return [
                *filter(None, values),
                *(binding.target for binding in bindings if isinstance(binding, ast.AugAssign)),
            ]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ARITHMETIC_OPERATORS):
            # In `1 - cos**2`, the square is known to be small.
            is_bounded = isinstance(node.op, ast.Sub) and isinstance(node.left, ast.Constant)
            return [] if is_bounded else [node.left, node.right]
        if isinstance(node, ast.Subscript):
            return [node.value] if scope.infer_value(node.value).is_tensor else []
        if not isinstance(node, ast.Call) or (first := get_tensor_operand(scope, node)) is None:
            return []
        name = get_operator_name(scope, node).removesuffix("_")
        if name in _BINARY and not queries.get_called_name(node).endswith("_"):
            return [first, *node.args]
        return [first] if name in (*_UNARY, *_BINARY) or is_upcast(node) else []

    def _find_escaping_use(self) -> ast.Name | None:
        """Return a use of an upcast variable outside the region."""
        body = self._scope.body
        for statement, name in self._variables.items():
            if name in body.captured_names | body.outer_names:
                return body.find_stores(name)[0]
            definitions = {statement, *(parent for parent, _ in body.iterate_ancestors(statement))} - {body.function}
            for use in body.find_names(name):
                is_read = isinstance(use.ctx, ast.Load) or isinstance(body.parents[use], ast.AugAssign)
                is_outside = is_read and not self._is_float32.get(use) and not self._is_dtype_independent_use(use)
                if is_outside and definitions.intersection(find_reaching_bindings(self._scope, name, use)):
                    return use
        return None

    def _is_dtype_independent_use(self, use: ast.Name) -> bool:
        """Return whether `use` reads metadata, modifies the tensor in place, or supplies a dtype inside the region."""
        body = self._scope.body
        attribute = getattr(body.parents[use], "attr", "")
        if attribute in _METADATA_ATTRIBUTES:
            return True
        if attribute == "masked_fill_":
            return isinstance(body.parents[body.parents[body.parents[use]]], ast.Expr)
        is_inside = any(self._is_float32.get(parent) for parent, _ in body.iterate_ancestors(use))
        return is_inside and attribute in ("dtype", "max", "amax")
