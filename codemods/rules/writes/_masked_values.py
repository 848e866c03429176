"""Computes the value of a write through a mask for every element, in place of the selected ones."""

import ast

from trt_codemod.analysis.dataflow.tensor_provenance import have_same_shape
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.matching.subscripts import compute_dim_after
from trt_codemod.codemods.rules.writes._assignments import Write
from trt_codemod.codemods.rules.writes._rebinding import OPERATORS

_MAX_SHORT_LOOP_ITERATIONS = 4
_FINITE_GRADIENT_OPERATORS = (
    *("abs", "clamp", "clamp_max", "clamp_min", "clip", "maximum", "minimum", "neg", "relu", "sign", "clone"),
    *("float", "double", "half", "long", "int"),
)
"""Elementwise, with a finite gradient everywhere."""
_SINGULAR_OPERATORS = ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "rsqrt", "reciprocal", "pow")
"""Their gradient is infinite or NaN for some finite input."""

_REGULAR_FACTORS = (1e-38, 1e38)
"""Bounds on a number that is finite in float32, as is its reciprocal."""
_VECTORISED_OPERATORS = ("sigmoid", "pow")
"""Their last bit on a CPU depends on an element's position in memory."""
_ELEMENTWISE_OPERATORS = (
    *(_FINITE_GRADIENT_OPERATORS + _SINGULAR_OPERATORS + _VECTORISED_OPERATORS),
    *("square", "sin", "cos", "tanh", "atan", "erf", "floor", "ceil", "round", "trunc"),
)


class PackedValueError(Exception):
    """The value has one row for each selected element, in order."""


class Broadcaster:
    """Rewrites a value that is computed from the selected elements as one that is computed for all of them."""

    def __init__(self, scope: Scope, write: Write) -> None:
        self._scope = scope
        self._write = write
        self.dim = compute_dim_after(write.advanced[0], write.basic)
        self._mask = write.advanced[0].node
        self._is_mask = write.advanced[0].kind == "mask"
        """If not, the index may be a mask or an integer tensor at run time."""
        self.has_calls = False
        self.needs_guard = False
        """An element that is not selected could give a NaN gradient or a division by zero."""
        self.changes_rounding = False
        """An operator's last bit depends on the element's offset in memory, so eager PyTorch needs the original."""
        self.assumptions: set[str] = set()

    def format_write(self, tensor: str, new_value: str) -> str:
        """Return the call that writes `new` to the selected elements of `tensor`."""
        helper, axis = "_write_masked" if self._is_mask else "_write_picked", f", {self.dim}" if self.dim else ""
        return f"{helper}({tensor}, {self._scope.get_placeholder(self._mask)}, {new_value}{axis})"

    def format_full_value(self, view: str) -> str:
        """Return the new value of every element of `view`. Raise `PackedValueError` if there is no such value."""
        node, value = self._write.node, self._write.value
        assert value is not None
        if isinstance(node, ast.AugAssign):
            self.record_operator(node.op, None, value)
        self.format_expression(value)  # sets `needs_guard`
        if isinstance(node, ast.AugAssign):
            return f"{self.guard_unselected_elements(view)} {OPERATORS[type(node.op)]} {self._format_operand(value)}"
        return self.format_expression(value)

    def guard_unselected_elements(self, tensor: str) -> str:
        """Return `tensor` with ones in place of the unselected elements, which also stops their gradient."""
        if not self.needs_guard:
            return tensor
        return self.format_write(f"torch.ones_like({tensor})", tensor)

    def is_selection(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Subscript) and queries.is_same_code(node.slice, self._write.target.slice)

    def has_selection(self, node: ast.expr) -> bool:
        return any(isinstance(part, ast.expr) and self.is_selection(part) for part in queries.walk_nodes(node))

    def record_operator(self, op: ast.operator, left: ast.expr | None, right: ast.expr) -> None:
        """Record the guard and the assumptions that `op` requires. `left` is None for the written elements."""
        scope = self._scope
        if isinstance(op, ast.MatMult):
            raise PackedValueError
        if isinstance(op, (ast.Add, ast.Sub)):
            return
        if not isinstance(op, ast.Pow) and self._is_regular_factor(op, right):
            return
        if isinstance(op, ast.Mult) and left is not None and self._is_regular_factor(op, left):
            return
        self.needs_guard = True
        if isinstance(op, (ast.Div, ast.FloorDiv, ast.Mod)):
            self._record_singular_operands(right, divides_ints=not isinstance(op, ast.Div))
        if isinstance(op, ast.Pow) and queries.get_int_literal(right) not in (2, 3):
            self.changes_rounding = True
            self._record_singular_operands(*filter(None, (left, right)))
        elif not isinstance(op, (ast.Mult, ast.Pow)) and self.has_selection(right) and not self.is_selection(right):
            has_guarded_dividend = left is None or self.has_selection(left) or scope.infer_value(left).is_scalar
            if not (isinstance(op, ast.Div) and has_guarded_dividend):
                self.assumptions.add(f"`{scope.format_source(right)}` is not zero where the selected values are 1")

    def _is_regular_factor(self, op: ast.operator, node: ast.expr) -> bool:
        """Whether `node` is a number for which `op` keeps the zero gradient of an unselected element at zero."""
        value = self._scope.infer_value(node)
        if not value.is_scalar:
            return False
        literal = getattr(getattr(node, "operand", node), "value", None)
        if isinstance(literal, (int, float)):
            return _REGULAR_FACTORS[0] < literal < _REGULAR_FACTORS[1] or (literal == 0 and isinstance(op, ast.Mult))
        return value.kind in ("int", "bool") and not isinstance(op, (ast.Div, ast.FloorDiv, ast.Mod))

    def _record_singular_operands(self, *operands: ast.expr, divides_ints: bool = False) -> None:
        """`operands` feed an operator with a pole. `guard_unselected_elements` covers only selections among them."""
        scope, pending = self._scope, list(operands)
        for part in pending:
            value = scope.infer_value(part)
            if self.is_selection(part):
                continue
            if isinstance(part, ast.Call) and self.has_selection(part):
                pending += [getattr(part.func, "value", part.func), *queries.list_arguments(part)]
            elif self.has_selection(part):
                pending += [child for child in queries.list_children(part) if isinstance(child, ast.expr)]
            elif not value.is_scalar and value.kind not in ("name", "none") and value.dtype not in ("int", "bool"):
                self.assumptions.add(f"no scripted or traced model needs the gradient of `{scope.format_source(part)}`")
            elif (
                divides_ints
                and scope.infer_value(self._write.base).dtype != "float"
                and not isinstance(part, ast.Constant)
            ):
                self.assumptions.add(f"`{scope.format_source(part)}` is not zero")

    def format_expression(self, node: ast.expr) -> str:
        scope = self._scope
        if isinstance(node, ast.Subscript) and self.is_selection(node):
            if self._write.basic or not scope.is_pure(node):
                raise PackedValueError
            # Positions, unlike a mask, can also index a tensor of another length.
            if not self._is_mask and not have_same_shape(scope, node.value, self._write.target.value):
                raise PackedValueError
            # A function may save its input for the backward pass, and the write would then overwrite it.
            if self.has_calls and self._write.may_alias(scope, node.value) and not self.needs_guard:
                return f"{scope.get_placeholder(node.value)}.clone()"
            return self.guard_unselected_elements(scope.get_placeholder(node.value))
        if not self.has_selection(node):
            return self._format_invariant(node)
        if isinstance(node, ast.BinOp):
            self.record_operator(node.op, node.left, node.right)
            return f"{self._format_operand(node.left)} {OPERATORS[type(node.op)]} {self._format_operand(node.right)}"
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return f"-{self._format_operand(node.operand)}"
        name = queries.get_called_name(node)
        if not isinstance(node, ast.Call) or name not in _ELEMENTWISE_OPERATORS:
            raise PackedValueError
        self.needs_guard |= name not in _FINITE_GRADIENT_OPERATORS
        self.has_calls = True
        self.changes_rounding |= name in _VECTORISED_OPERATORS
        if name in _SINGULAR_OPERATORS:
            self._record_singular_operands(node)
        if not all(keyword.arg for keyword in node.keywords):
            raise PackedValueError
        arguments = [self.format_expression(argument) for argument in node.args]
        arguments += [f"{keyword.arg}={self.format_expression(keyword.value)}" for keyword in node.keywords]
        if scope.get_qualified_name(node.func).startswith("torch."):
            return f"{scope.get_placeholder(node.func)}({', '.join(arguments)})"
        if not isinstance(node.func, ast.Attribute) or not self.has_selection(node.func.value):
            raise PackedValueError
        return f"{self._format_operand(node.func.value)}.{name}({', '.join(arguments)})"

    def _format_invariant(self, node: ast.expr) -> str:
        """Return the code of `node`, a part of the value that must be the same for every selected element."""
        scope, write, value = self._scope, self._write, self._scope.infer_value(node)
        if value.is_scalar or (value.shape is not None and all(size == 1 for size in value.shape)):
            return scope.get_placeholder(node)
        if not value.shape or not self._is_mask:
            raise PackedValueError
        # The selected elements are the first axis, and an update in place cannot add one in front of it.
        if self.dim == 0 and write.is_update and value.shape[0] == 1:
            return scope.get_placeholder(node)
        is_module_state = bool(value.roots) and all(root.origin == "state" for root in value.roots)
        is_leading_mask = self.dim == 0 and not write.basic and not write.outer and scope.is_pure(self._mask)
        if is_module_state and is_leading_mask and all(size == 1 for size in value.shape[:-1]):  # such as a mask token
            if have_same_shape(scope, self._mask, write.base):
                self.assumptions.add(f"the model is not scripted, or `{scope.format_source(node)}` has one element")
            return format_call(scope, "_as_row", node, write.base, self._mask)
        if value.shape[0] != 1:
            raise PackedValueError
        self.assumptions.add(f"`{scope.format_source(node)}` is broadcast to every selected element")
        return scope.get_placeholder(node)

    def _format_operand(self, node: ast.expr) -> str:
        grouped = isinstance(node, (ast.BinOp, ast.UnaryOp)) and self.has_selection(node)
        return f"({self.format_expression(node)})" if grouped else self.format_expression(node)


def is_mask_write(scope: Scope, write: Write) -> bool:
    """An index is a mask; or it may be one, and the value is elementwise arithmetic on what it selects."""
    if any(component.kind == "mask" for component in write.components):
        return True
    if write.method or write.value is None or [component.kind for component in write.components] != ["tensor"]:
        return False
    broadcaster = Broadcaster(scope, write)
    if not broadcaster.has_selection(write.value) or is_in_long_loop(scope, write.node):
        return False
    try:
        broadcaster.format_full_value(scope.get_placeholder(write.target.value))
    except PackedValueError:
        return False
    return not broadcaster.assumptions and not broadcaster.changes_rounding


def is_in_long_loop(scope: Scope, node: ast.AST) -> bool:
    """Whether the loops around `node` may run more than `_MAX_SHORT_LOOP_ITERATIONS` iterations in total."""
    iteration_count = 1
    for parent, _ in scope.body.iterate_ancestors(node):
        if isinstance(parent, ast.While):
            return True
        if isinstance(parent, ast.For):
            count = len(parent.iter.elts) if isinstance(parent.iter, (ast.Tuple, ast.List)) else None
            if isinstance(parent.iter, ast.Call) and scope.get_qualified_name(parent.iter.func) == "builtins.range":
                bounds = [bound for bound in map(queries.get_int_literal, parent.iter.args) if bound is not None]
                count = len(range(*bounds[:2])) if bounds and len(bounds) == len(parent.iter.args) else None
            iteration_count *= count or _MAX_SHORT_LOOP_ITERATIONS + 1
    return iteration_count > _MAX_SHORT_LOOP_ITERATIONS
