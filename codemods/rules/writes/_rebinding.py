"""Rewrites a write through a subscript as a rebinding of the tensor's name.

The helpers write in place wherever that works, and return the tensor that they were given. Under TorchScript and
tracing they return a changed copy.
"""

import ast
import re

from trt_codemod.analysis.dataflow.constant_propagation import overflows_float16, resolve_number
from trt_codemod.analysis.dataflow.tensor_provenance import is_permuted
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.calls import format_call, format_keywords
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback, uses_observed_facts
from trt_codemod.codemods.emit.indexed_assignment import (
    BASIC_HELPERS,
    RESTORE_LAYOUT,
    find_called_helpers,
    needs_torchscript,
)
from trt_codemod.codemods.emit.torchscript_pow import LARGEST_EXACT_INT, is_float_in_torchscript
from trt_codemod.codemods.matching.subscripts import (
    IndexComponent,
    compute_dim_after,
    render_slice_arguments,
    render_view,
)
from trt_codemod.codemods.rules.writes._assignments import Write, collect_assumptions, collect_operand_assumptions
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.rule import Violation

OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>", ast.MatMult: "@",
}  # fmt: skip
_NON_FINITE = re.compile(r"float\('[-+]?(inf|infinity|nan)'\)|\w+\.(inf|nan)", re.IGNORECASE)
_IN_PLACE_FOR_EXPORT = ("_write_masked(", "_write_picked(", "_put_masked(")
_INPUT_INDEPENDENT_BACKWARD = (
    *("+", "-", "&", "|", "^"),
    *("add", "sub", "neg", "masked_fill", "exp", "relu", "sigmoid", "tanh"),
)
"""Operators whose backward pass does not read their input."""


def format_fill_value(scope: Scope, number: ast.expr, tensor: str) -> str:
    """Return the code of `number` as a fill value for `tensor`."""
    value = scope.infer_value(number)
    if value.kind == "bool" and isinstance(number, ast.Constant):  # TorchScript takes no bool for a fill value
        return str(int(bool(number.value)))
    code = scope.get_placeholder(number)
    if value.kind == "bool":
        return f"int({code})"
    if isinstance(scope.body.parents[number], ast.Call):
        return code  # the argument of `fill_`, which raises where an assignment overflows
    if not _may_overflow(scope, number):
        return code
    # TorchScript passes a constant as a float. A computed number would stop the ONNX export of a scripted model.
    if value.input_dependent or (value.kind != "float" and abs(resolve_number(scope, number) or 0) > LARGEST_EXACT_INT):
        return f"({code} if torch.jit.is_scripting() else _overflowing({code}, {tensor}))"
    is_float = value.kind == "float" or is_float_in_torchscript(scope, number)
    return f"_overflowing({code if is_float else f'_as_float({code})'}, {tensor})"


def _may_overflow(scope: Scope, number: ast.expr) -> bool:
    """Whether the finite `number` may exceed the range of float16. An int counts only if the source shows its value."""
    unsigned = number.operand if isinstance(number, ast.UnaryOp) else number
    if scope.infer_value(number).kind == "float" and not isinstance(unsigned, ast.Constant):
        return not _NON_FINITE.fullmatch(ast.unparse(unsigned))
    return overflows_float16(scope, number)


def format_rebinding(scope: Scope, write: Write, code: str) -> str:
    """Return the statement that binds the written name to `code`, with the strides of a permuted tensor restored."""
    name = scope.get_placeholder(write.base)
    stays_in_place = not needs_torchscript(scope.targets) and code.startswith(_IN_PLACE_FOR_EXPORT)
    if code.startswith(("_write_", "_put_")) and not stays_in_place and is_permuted(scope, write.base):
        code = f"{RESTORE_LAYOUT.name}({code}, {name})"
    return f"{name} = {code}"


class RebindingBuilder:
    """Builds the code for the new value of a written tensor, from the innermost index component outwards."""

    def __init__(self, scope: Scope, write: Write) -> None:
        self.scope = scope
        self.write = write
        self.hoisted_statements: list[str] = []
        self._hoist_impure_operands()
        self._levels = [*write.outer, write.basic]
        self._bases = [scope.get_placeholder(write.base)]
        for components in self._levels:
            self._bases.append(render_view(scope, self._bases[-1], components))

    @property
    def view(self) -> str:
        """The code of the tensor, indexed by its slices and ints."""
        return self._bases[-1]

    def _hoist_impure_operands(self) -> None:
        """The rewrite evaluates indices first, and some of them twice. Where that is observable, use temporaries."""
        scope, write = self.scope, self.write
        parts = [
            part
            for component in (*write.outer_components, *write.components)
            for part in (component.bounds if component.kind == "slice" else [component.node])
            if part is not None
        ]
        is_value_pure = write.value is None or scope.is_pure(write.value)
        if all(map(scope.is_pure if is_value_pure else scope.is_invariant, parts)):
            return
        if write.value is not None and not write.method and not write.is_update and not scope.is_invariant(write.value):
            self.hoisted_statements.append(scope.hoist_expression(write.value, "value"))
        self.hoisted_statements += [
            scope.hoist_expression(part, "index") for part in parts if not scope.is_invariant(part)
        ]

    def format_new_value(self, old: str) -> str:
        """Return the code for the new value of the written elements. `old` is the code for their previous value."""
        scope, node, value = self.scope, self.write.node, self.write.value
        if self.write.is_update and self._is_input_saved_for_backward():
            old = f"{old}.clone()"
        if isinstance(node, ast.AugAssign):
            return f"{old} {OPERATORS[type(node.op)]} {scope.get_placeholder(value)}"
        if isinstance(node, ast.Call) and self.write.is_update:
            return format_call(scope, f"{old}.{self.write.method}", *node.args, *format_keywords(scope, node))
        if value is None:
            return f"torch.zeros_like({old})"
        if scope.infer_value(value).is_scalar:
            if self.write.advanced:
                return self.format_scalar_tensor(value)
            return f"torch.full_like({old}, {format_fill_value(scope, value, self._bases[0])})"
        if not scope.infer_value(value).is_tensor:
            return f"torch.as_tensor({scope.get_placeholder(value)}, dtype={self._bases[0]}.dtype)"
        if scope.infer_value(value).rank == 0 and "dynamo" in scope.targets and not self.write.advanced:
            return f"{scope.get_placeholder(value)}.expand_as({old})"  # dynamo fails on a value that has no axes
        return scope.get_placeholder(value)

    def format_scalar_tensor(self, number: ast.expr) -> str:
        """Return the code of a one-element tensor with `number`, whose cost is independent of the written size."""
        name = self._bases[0]
        fill = format_fill_value(self.scope, number, name)
        if needs_torchscript(self.scope.targets):  # `new_full` has no converter there
            return f"torch.full_like({name}.new_zeros([1]), {fill})"
        return f"{name}.new_full([1], {fill})"

    def _is_input_saved_for_backward(self) -> bool:
        """The operator saves the old elements, which the write would then overwrite. In place it saves a copy."""
        node, value = self.write.node, self.write.value
        if any(
            component.kind == "mask" or self.scope.infer_value(component.node).rank for component in self.write.advanced
        ):
            return False  # the old elements are a copy already
        name = OPERATORS[type(node.op)] if isinstance(node, ast.AugAssign) else self.write.method
        by_number = value is not None and self.scope.infer_value(value).is_scalar
        is_list = any(isinstance(component.node, ast.List) for component in self.write.advanced)
        return not (is_list or name in _INPUT_INDEPENDENT_BACKWARD or (by_number and name in ("*", "/", "mul", "div")))

    def format_assignment(self, new_view: str) -> str:
        """Return the statement that rebinds the name, given code for the new value of `view`."""
        code = new_view
        for base, components in reversed(list(zip(self._bases, self._levels, strict=False))):
            for index, component in reversed(list(enumerate(components))):
                view = render_view(self.scope, base, components[:index])
                code = self._format_write_call(view, compute_dim_after(component, components[:index]), component, code)
        return "\n".join([*self.hoisted_statements, format_rebinding(self.scope, self.write, code)])

    def _format_write_call(self, base: str, dim: int, component: IndexComponent, value: str) -> str:
        if component.kind == "int":
            return f"_write_index({base}, {dim}, {self.scope.get_placeholder(component.node)}, {value})"
        stride, arguments = component.bounds[2], render_slice_arguments(self.scope, component)
        return f"{'_write_steps' if stride else '_write_slice'}({base}, {dim}, {arguments}, {value})"

    def build_violation(
        self,
        message: str,
        code: str,
        helpers: tuple[Helper, ...] = (),
        assumes: tuple[str, ...] = (),
        changes_eager: bool = False,
    ) -> Violation:
        """With `changes_eager`, `code` rounds differently or is much slower, so only a capture runs it."""
        scope, write = self.scope, self.write
        called_helpers = find_called_helpers(code, *BASIC_HELPERS, *helpers)
        assumptions = [*collect_assumptions(scope, write), *assumes]
        fix = Fix(Replace(scope.body.get_statement(write.node), code), called_helpers, " and that ".join(assumptions))
        violation = Violation(write.node, message, fix)
        # The helpers write in place in eager PyTorch, so a false assumption about aliases changes nothing there.
        changes_eager |= bool(assumes or collect_operand_assumptions(scope, write)) or _is_in_try(scope, write.node)
        return add_eager_fallback(scope, violation) if changes_eager or uses_observed_facts(scope) else violation


def _is_in_try(scope: Scope, node: ast.AST) -> bool:
    return any(
        getattr(parent, "handlers", None) and child in getattr(parent, "body", ())
        for parent, child in scope.body.iterate_ancestors(node)
    )
