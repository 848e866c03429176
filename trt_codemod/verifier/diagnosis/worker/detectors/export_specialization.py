"""Finds the guards with which `torch.export` specializes a size or a branch, and the data-dependent values.

One export records them all. It propagates real tensors beside the fake ones, as `torch.export.draft_export` does, so a
data-dependent branch does not stop it. A guard that the model's own code causes is recorded and not added, since the
first would otherwise specialize the size and hide the rest.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import FrameType
from typing import Any
from unittest import mock

import torch
import torch._functorch.config
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv, free_unbacked_symbols
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from trt_codemod.verifier.diagnosis.records import Blocker, BlockerCause, CandidateCause
from trt_codemod.verifier.diagnosis.worker.instrumentation.dry_run_capture import dry_run_capture
from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import collect_tensors
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    get_call_site,
    get_operator_name,
    resolve_call_stack,
)
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job, Location
from trt_codemod.verifier.protocol.messages import is_model_code

GUARD_METHODS = ("guard_bool", "guard_int", "guard_float", "expect_true", "guard_or_false", "guard_or_true")
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_TRUTH_OPERATORS = ("torch.Tensor.__bool__", "aten::is_nonzero", "aten::equal", "aten::allclose")


class _GuardRecorder(TorchFunctionMode):
    def __init__(self, calls: list[Call]) -> None:
        super().__init__()
        self._calls = calls
        self._candidates: list[CandidateCause] = []
        self._sizes: list[dict[Any, int]] = []
        """For each input set, the value of each symbol."""
        self._origins: dict[Any, Blocker] = {}
        """For each data-dependent size, the blocker at its origin."""
        self._dependent_lines: dict[Blocker, set[Location]] = {}
        self._operator = ""

    def get_candidates(self) -> list[CandidateCause]:
        certain = {candidate.blocker for candidate in self._candidates}
        possible = [
            CandidateCause(origin, is_certain=False) for origin in self._dependent_lines if origin not in certain
        ]
        return [
            replace(entry, dependent_lines=frozenset(self._dependent_lines.get(entry.blocker, ())))
            for entry in self._candidates + possible
        ]

    @contextlib.contextmanager
    def record_guards(self, inputs: Call) -> Iterator[None]:
        axes = [
            (index, axis, size.node.expr)
            for index, tensor in enumerate(inputs.get_tensors())
            for axis, size in enumerate(list[object](tensor.shape))
            if isinstance(size, torch.SymInt)
        ]
        self._sizes = [
            {symbol: call.get_tensors()[index].shape[axis] for index, axis, symbol in axes} for call in self._calls
        ]
        with contextlib.ExitStack() as patches:
            for name in (name for name in GUARD_METHODS if hasattr(SymNode, name)):
                patches.enter_context(mock.patch.object(SymNode, name, self._wrap_guard(name, getattr(SymNode, name))))
            if log := getattr(ShapeEnv, "_log_real_tensor_propagation", None):
                patches.enter_context(
                    mock.patch.object(ShapeEnv, log.__name__, lambda _, expr, __: self._record_data_dependence(expr))
                )
            with self:
                yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._operator = get_operator_name(func)
        try:
            result = func(*args, **(kwargs or {}))
            for symbol in _find_unbacked_symbols(result):
                self._get_origin(symbol)
            for symbol in _find_unbacked_symbols((args, kwargs, collect_tensors(result))):
                self._dependent_lines.setdefault(self._get_origin(symbol), set()).update(
                    resolve_call_stack(get_call_site())[:1]
                )
        finally:
            self._operator = ""
        return result

    def _get_origin(self, symbol: Any) -> Blocker:
        message = "a size comes from the values in a tensor here, and an engine needs it from the input shapes"
        blocker = Blocker("data-dependent-size", resolve_call_stack(get_call_site()), self._operator, message)
        return self._origins.setdefault(symbol, blocker)

    def _record_data_dependence(self, expr: Any) -> None:
        """Record that the export needed the real value of `expr` to continue."""
        if self._operator in _TRUTH_OPERATORS or (not self._operator and (expr.is_Relational or expr.is_Boolean)):
            message = "this branch depends on the values in a tensor, which an export cannot know"
            self._candidates.append(CandidateCause(self._create_blocker("data-dependent-branch", message)))
        else:
            self._candidates += [
                CandidateCause(self._get_origin(symbol)) for symbol in sorted(free_unbacked_symbols(expr), key=str)
            ]

    def _wrap_guard(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def evaluate_guard(node: Any, *arguments: Any) -> Any:
            symbols = node.expr.free_symbols
            if not symbols or node.hint is None or not symbols <= self._sizes[0].keys():
                return original(node, *arguments)
            is_user_guard = not self._operator and name in GUARD_METHODS[:3] and is_requested_by_model(sys._getframe(1))
            # PyTorch's own checks special-case a size of 1, for reasons that do not change a result.
            values = [
                node.expr.subs({s: max(n, 0 if is_user_guard else 2) for s, n in sizes.items()})
                for sizes in self._sizes
            ]
            value_type = type(node.hint) if isinstance(node.hint, (int, float)) else node.pytype
            mismatches = {
                input_index: value_type(value)
                for input_index, value in enumerate(values)
                if value_type(value) != value_type(node.hint)
            }
            if mismatches:
                input_index, value = next(iter(mismatches.items()))
                message = f"the export keeps {node.hint} here, and call {input_index + 1} needs {value}"
                blocker = self._create_blocker(
                    "frozen-branch" if is_user_guard and value_type is bool else "frozen-size", message
                )
                if not is_user_guard:
                    message = (
                        f"the export assumes that {node.expr} is {node.hint}, which fails for call {input_index + 1}"
                    )
                    blocker = replace(blocker, message=message)
                self._candidates.append(CandidateCause(blocker, frozenset(mismatches), is_certain=is_user_guard))
            return value_type(node.hint) if mismatches and is_user_guard else original(node, *arguments)

        return evaluate_guard

    def _create_blocker(self, cause: BlockerCause, message: str) -> Blocker:
        return Blocker(cause, resolve_call_stack(get_call_site()), self._operator, message)


def _find_unbacked_symbols(value: Any) -> Iterator[Any]:
    """Yield the data-dependent symbols in the numbers, slices and shapes of `value`."""
    for leaf in pytree.tree_leaves(value):
        if isinstance(leaf, torch.Tensor):
            yield from _find_unbacked_symbols(list(leaf.shape))
        elif isinstance(leaf, slice):
            yield from _find_unbacked_symbols([leaf.start, leaf.stop])
        elif isinstance(leaf, _SYMBOLIC):
            yield from free_unbacked_symbols(leaf)


def is_requested_by_model(frame: FrameType | None) -> bool:
    """Return whether `int`, `len`, `if` or NumPy requests the value, and not PyTorch code that the model called."""
    while frame is not None and not is_model_code(frame.f_code.co_filename):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("torch.") and module not in (SymNode.__module__, "torch._export.non_strict_utils"):
            return False
        frame = frame.f_back
    return frame is not None


def find_export_specializations(job: Job, wrapper: ExportWrapper) -> list[CandidateCause]:
    recorder = _GuardRecorder(wrapper.calls)
    config: Any = torch._functorch.config
    with config.patch(fake_tensor_propagate_real_tensors=True):
        dry_run_capture(job, wrapper, recorder.record_guards)
    return recorder.get_candidates()
