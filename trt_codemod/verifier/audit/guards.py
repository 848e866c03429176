"""Records the conditions on input sizes under which a forward pass takes its path, and evaluates them."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from unittest import mock

import numpy as np
import torch
import torch._functorch.config
from torch.fx.experimental.sym_node import SymNode

from trt_codemod.verifier.audit.value_uses import Predicate, find_predicates, get_code_positions
from trt_codemod.verifier.diagnosis.worker.detectors.export_specialization import GUARD_METHODS, is_requested_by_model
from trt_codemod.verifier.diagnosis.worker.instrumentation.dry_run_capture import dry_run_capture
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    CallStack,
    get_call_site,
    resolve_call_stack,
)
from trt_codemod.verifier.model.coverage import record_coverage
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job

InputAxis = tuple[int, int]
"""The index of an input tensor, and one of its axes."""

Sizes = Mapping[InputAxis, Any]
"""For each dynamic axis, a NumPy array with its size at each point that is evaluated."""

GuardKind = Literal["branch", "value", "check", "internal"]
"""`branch`: the model's code tests a size. `value`: it converts a size to a Python number. `check`: a violation raises
an exception. `internal`: an operator of PyTorch assumes it, often only to compute strides."""

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: functools.reduce(operator.add, terms),
    "Mul": lambda *factors: functools.reduce(operator.mul, factors),
    "Max": lambda *values: functools.reduce(np.maximum, values),
    "Min": lambda *values: functools.reduce(np.minimum, values),
    "And": lambda *values: functools.reduce(np.logical_and, values),
    "Or": lambda *values: functools.reduce(np.logical_or, values),
    "Not": np.logical_not,
    "Equality": np.equal,
    "Unequality": np.not_equal,
    "LessThan": np.less_equal,
    "StrictLessThan": np.less,
    "GreaterThan": np.greater_equal,
    "StrictGreaterThan": np.greater,
    "ToFloat": np.asarray,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), np.floor_divide),
    **dict.fromkeys(("Mod", "PythonMod"), np.mod),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), np.true_divide),
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), np.power),
    **dict.fromkeys(("TruncToInt", "TruncToFloat"), np.trunc),
    **dict.fromkeys(("FloorToInt", "floor"), np.floor),
    **dict.fromkeys(("CeilToInt", "ceiling"), np.ceil),
}


@dataclass(frozen=True)
class Guard:
    """The assumption that `expression`, or `predicate` of it, has the same value as for the captured example."""

    kind: GuardKind
    expression: Any
    """A SymPy expression."""
    value: bool | int | float
    axes: tuple[tuple[Any, InputAxis], ...]
    """The input axis that each symbol represents."""
    stack: CallStack = ()
    predicate: Predicate | None = field(default=None, compare=False)
    predicate_index: int = 0

    def evaluate_at_sizes(self, sizes: Sizes) -> Any:
        """Return a boolean array that is true where the guard holds."""
        with np.errstate(all="ignore"):
            actual = _evaluate_expression(self.expression, {symbol: sizes[axis] for symbol, axis in self.axes})
        return self.predicate(actual) == self.predicate(self.value) if self.predicate else actual == self.value

    def describe_assumption(self, input_names: list[str]) -> str:
        """Return the assumption as text, such as `Ne(Mod(x.shape[1], 16), 0) is True`."""
        text = str(self.expression)
        for symbol, (index, axis) in sorted(self.axes, key=lambda pair: -len(str(pair[0]))):
            text = text.replace(str(symbol), f"{input_names[index]}.shape[{axis}]")
        return f"{text} is {self.value}"


def _evaluate_expression(expression: Any, symbols: Mapping[Any, Any]) -> Any:
    if not expression.args:
        return symbols[expression] if expression.is_Symbol else _convert_constant(expression)
    function = _FUNCTIONS.get(type(expression).__name__)
    if function is not None:
        return function(*(_evaluate_expression(argument, symbols) for argument in expression.args))
    free_symbols = list(expression.free_symbols)
    if not free_symbols:
        return _convert_constant(expression)
    rows, inverse = np.unique(np.stack([symbols[symbol] for symbol in free_symbols], 1), axis=0, return_inverse=True)
    values = [expression.subs(dict(zip(free_symbols, map(int, row), strict=True))) for row in rows]
    return np.array(list(map(_convert_constant, values)))[inverse.reshape(-1)]


def _convert_constant(constant: Any) -> float:
    return float(bool(constant) if constant.is_Boolean else constant)


@dataclass
class SymbolicPath:
    """One forward pass with symbolic sizes."""

    guards: list[Guard] = field(default_factory=list)
    unresolved: set[CallStack] = field(default_factory=set)
    """The stacks that read a number out of a tensor's elements, which has no expression in the input sizes."""
    executed_lines: dict[str, set[int]] = field(default_factory=dict)
    is_complete: bool = False


@dataclass
class _SymbolicWrapper(ExportWrapper):
    symbolic_axes: list[list[int]] = field(default_factory=list)
    """For each input tensor."""

    def get_dynamic_shapes(self) -> tuple[dict[int, Any], ...]:
        return tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in self.symbolic_axes)


class _PathRecorder:
    """Answers each guard from the example without adding it, so that no guard fixes a size and hides later ones."""

    def __init__(self) -> None:
        self.path = SymbolicPath()
        self._axes: dict[Any, InputAxis] = {}
        self._guards: dict[object, Guard] = {}

    @contextlib.contextmanager
    def record_guards(self, inputs: Call) -> Iterator[None]:
        self._axes = _get_symbols(inputs.get_tensors())
        with contextlib.ExitStack() as patches:
            for name in (name for name in (*GUARD_METHODS, "guard_size_oblivious") if hasattr(SymNode, name)):
                patches.enter_context(
                    mock.patch.object(SymNode, name, self._wrap_guard_method(name, getattr(SymNode, name)))
                )
            patches.enter_context(record_coverage(self.path.executed_lines))
            try:
                yield
            finally:
                self.path.guards = list(self._guards.values())
        self.path.is_complete = True

    def _wrap_guard_method(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def evaluate_guard(node: Any, *arguments: Any) -> Any:
            symbols = node.expr.free_symbols
            if symbols and not symbols <= self._axes.keys():
                self.path.unresolved.add(resolve_call_stack(get_call_site()))
            if not symbols or node.hint is None or not symbols <= self._axes.keys():
                return original(node, *arguments)
            value = node.hint if isinstance(node.hint, (int, float)) else node.pytype(node.hint)
            axes = tuple((symbol, self._axes[symbol]) for symbol in sorted(symbols, key=str))
            self._add_guard(Guard("internal", node.expr, value, axes), name)
            return value

        return evaluate_guard

    def _add_guard(self, guard: Guard, method: str) -> None:
        frame = sys._getframe(2)
        if method not in GUARD_METHODS[:3] or not is_requested_by_model(frame):
            guard = replace(guard, kind="check") if method == "expect_true" else guard
            if (key := (guard.kind, guard.expression)) not in self._guards:
                self._guards[key] = replace(guard, stack=resolve_call_stack(get_call_site()))
            return
        guard = replace(guard, stack=resolve_call_stack(get_call_site()))
        predicates = find_predicates(get_code_positions(frame))
        if isinstance(guard.value, bool):
            # A condition that only raises or logs needs no input of its own.
            guards = [replace(guard, kind="branch")] if predicates != [] else []
        elif predicates is None:
            guards = [replace(guard, kind="value")]
        else:
            guards = [replace(guard, kind="branch", predicate=p, predicate_index=i) for i, p in enumerate(predicates)]
        for classified in guards:
            self._guards.setdefault(
                (classified.kind, classified.expression, classified.stack[:1], classified.predicate_index), classified
            )


def record_path(job: Job, wrapper: ExportWrapper, call: Call) -> SymbolicPath:
    """Run `call` with a symbol for each dynamic axis, and return the guards that the forward pass evaluates."""
    symbolic = _SymbolicWrapper(
        wrapper.model, [call], wrapper.output, wrapper.precision, wrapper.scratch_directory, wrapper.stateful
    )
    # `torch.export` makes a size of 0 or 1 a constant.
    by_input = zip(call.get_tensors(), wrapper.ranges, strict=True)
    symbolic.symbolic_axes = [[axis for axis in axes if x.shape[axis] > 1] for x, axes in by_input]
    recorder = _PathRecorder()
    config: Any = torch._functorch.config
    with contextlib.ExitStack() as modes:
        if not job.route.endswith("dynamo"):
            # A trace can pass a check on data, for which the export needs real values.
            modes.enter_context(config.patch(fake_tensor_propagate_real_tensors=True))
            modes.enter_context(
                mock.patch.object(torch.onnx, "is_in_onnx_export", lambda is_onnx=job.route == "onnx": is_onnx)
            )
            job = replace(job, route="dynamo")
        dry_run_capture(job, symbolic, recorder.record_guards)
    return recorder.path


def get_program_guards(program: torch.export.ExportedProgram) -> list[Guard]:
    """Return the guards of an exported program, including those that decomposing and lowering it have added."""
    names = set(program.graph_signature.user_inputs)
    inputs = [node.meta.get("val") for node in program.graph.nodes if node.op == "placeholder" and node.name in names]
    tensors = [value for value in inputs if isinstance(value, torch.Tensor)]
    axes = _get_symbols(tensors)
    sizes = (size for tensor in tensors for size in list[object](tensor.shape) if isinstance(size, torch.SymInt))
    if (shape_env := next((size.node.shape_env for size in sizes), None)) is None:
        return []
    return [
        Guard("internal", guard.expr, True, tuple((symbol, axes[symbol]) for symbol in guard.expr.free_symbols))
        for guard in shape_env.guards
        if guard.expr.free_symbols and guard.expr.free_symbols <= axes.keys()
    ]


def _get_symbols(tensors: list[torch.Tensor]) -> dict[Any, InputAxis]:
    return {
        size.node.expr: (index, axis)
        for index, tensor in enumerate(tensors)
        for axis, size in enumerate(list[object](tensor.shape))
        if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol
    }
