"""Finds where a value leaves the range of float16, in eager PyTorch.

The model runs in float16 with every overflow and every underflowed epsilon replaced by a finite value, so that one does
not hide the next. It then runs once for each suspect, with that one left as an engine computes it. A suspect that
changes the output is a blocker. That excludes the harmless ones, such as a mask that reaches minus infinity.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from trt_codemod.verifier.diagnosis.records import Blocker, BlockerCause, CandidateCause
from trt_codemod.verifier.diagnosis.worker.instrumentation.operator_trace import collect_tensors, run_model_with_mode
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import (
    CallSite,
    get_call_site,
    get_operator_name,
    resolve_call_stack,
)
from trt_codemod.verifier.diagnosis.worker.instrumentation.tolerance import has_output_mismatch
from trt_codemod.verifier.model.pytree import Call

FP16_MAX = torch.finfo(torch.float16).max
_FP16_MIN_SUBNORMAL = 2.0**-24
_OUTPUT_TOLERANCE = 0.02
_MAX_SUSPECTS = 12
_EPSILON_OPERATORS = ("add", "clamp", "clamp_min")
_COMPARISONS_AND_FILLS = ("masked_fill", "fill", "full", "full_like", "new_full", "scalar_tensor", "clamp", "clamp_min")
"""A constant that becomes infinite in one of these operators keeps its intended effect."""


class _SanitizingMode(TorchDispatchMode):
    """Substitutes a representable value for every suspect, except those on the line of `exempt_site`."""

    def __init__(self, exempt_site: CallSite | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._exempt_line = exempt_site and exempt_site[0][:2]
        self._clamped: Any = WeakIdKeyDictionary()
        self.suspects: dict[object, tuple[CallSite, CandidateCause]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__.rstrip("_"), kwargs or {}
        operands = [x for x in collect_tensors((args, kwargs)) if x.is_floating_point() and x.layout == torch.strided]
        # An engine casts a scalar to the dtype of the tensor operand. Eager PyTorch keeps it in float32.
        if not func.is_view and operands and operands[0].dtype == torch.float16 and not kwargs.get("dtype"):
            args = tuple(self._sanitize_constant(func, name, value, operands[0]) for value in args)
        has_no_nan = func.is_view or "empty" in name or all(not x.isnan().any() for x in operands)
        infinite = [x for x in operands if not func.is_view and x.isinf().any()]
        result = func(*args, **kwargs)
        output = next(
            (x for x in collect_tensors(result) if x.dtype == torch.float16 and x.layout == torch.strided), None
        )
        if output is None or not output.numel() or "empty" in name:
            return result
        has_clamped_operand = any(x in self._clamped for x in operands)
        if not func.is_view and has_no_nan:
            self._check_accumulator(func, name, args, output)
            if not infinite and not _has_infinite_constant(args) and output.isinf().any():
                self._handle_overflow(func, output, has_clamped_operand=has_clamped_operand)
        if has_clamped_operand and (func.is_view or output.abs().max() > FP16_MAX / 16):
            self._clamped[output] = None
        return result

    def _sanitize_constant(self, func: Any, name: str, value: Any, operand: torch.Tensor) -> Any:
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            return value
        if FP16_MAX < abs(value) < torch.inf and name in ("mul", "div", "add", "sub", "rsub", *_COMPARISONS_AND_FILLS):
            is_exempt = self._record_suspect(
                func, "overflow", f"the constant {value:g} is infinite in half", is_certain=False
            )
            return (torch.inf if is_exempt else FP16_MAX) * (1 if value > 0 else -1)
        if 0 < value <= _FP16_MIN_SUBNORMAL / 2 and name in _EPSILON_OPERATORS and (operand == 0).any():
            is_exempt = self._record_suspect(
                func, "underflow", f"the epsilon {value:g} is zero in half, and meets a zero"
            )
            return 0.0 if is_exempt else torch.finfo(torch.float16).tiny
        return value

    def _check_accumulator(self, func: Any, name: str, args: Any, output: torch.Tensor) -> None:
        """PyTorch's kernels accumulate these sums in float32. An exporter may decompose them into float16 operators."""
        if "scaled_dot_product" in name:
            query, key = args[0].float(), args[1].float()
            key = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3)
            peaks = (query @ key.transpose(-1, -2)).abs().amax(-1, keepdim=True)
            description, overflow_value = "the products of queries and keys reach", torch.nan
        elif name == "linalg_vector_norm" and (args[1:2] or (2,))[0] == 2:
            peaks, description, overflow_value = output.float().square(), "the sum of squares reaches", torch.inf
        else:
            return
        if (peak := float(peaks.max())) > FP16_MAX:
            message = f"{description} {peak:.3g}, and half ends at {FP16_MAX:.0f}"
            if self._record_suspect(func, "overflow", message, is_certain=False):
                output.masked_fill_(peaks > FP16_MAX, overflow_value)

    def _handle_overflow(self, func: Any, output: torch.Tensor, *, has_clamped_operand: bool) -> None:
        message = f"{int(output.isinf().sum())} of {output.numel()} values pass {FP16_MAX:.0f}, where half ends"
        if has_clamped_operand or not self._record_suspect(func, "overflow", message):
            output.clamp_(-FP16_MAX, FP16_MAX)
            self._clamped[output] = None

    def _record_suspect(self, func: Any, cause: BlockerCause, message: str, *, is_certain: bool = True) -> bool:
        """Record a suspect at the current call site. Return whether it is exempt from substitution."""
        if not (call_site := get_call_site()):
            return False
        operator = get_operator_name(func)
        operator = "aten::scaled_dot_product_attention" if "scaled_dot_product" in operator else operator
        candidate = CandidateCause(
            Blocker(cause, resolve_call_stack(call_site), operator, message), is_certain=is_certain
        )
        self.suspects.setdefault(call_site[0][:2], (call_site, candidate))
        return call_site[0][:2] == self._exempt_line


def _has_infinite_constant(args: Any) -> bool:
    return any(isinstance(x, float) and abs(x) == torch.inf for x in pytree.tree_leaves(args))


@contextlib.contextmanager
def _allow_fp16_attention() -> Iterator[None]:
    """Without a fused kernel, PyTorch computes attention in float32, which would hide an overflow of its products."""
    was_allowed = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(was_allowed)


def find_range_errors(model: torch.nn.Module, call: Call) -> list[CandidateCause]:
    """Return the suspects in execution order. One that eager PyTorch itself avoids has `is_certain` false."""
    mode = _SanitizingMode()
    with _allow_fp16_attention():
        baseline = run_model_with_mode(mode, model, call)

        def changes_output(call_site: CallSite) -> bool:
            try:
                return has_output_mismatch(
                    baseline, run_model_with_mode(_SanitizingMode(call_site), model, call), _OUTPUT_TOLERANCE
                )
            except Exception:  # Such as an index that was computed from a NaN.
                return True

        return [
            candidate
            for call_site, candidate in list(mode.suspects.values())[:_MAX_SUSPECTS]
            if changes_output(call_site)
        ]
