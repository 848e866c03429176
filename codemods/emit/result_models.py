"""Models of the emitted helpers' results, so that rewritten code analyses exactly as the original did."""

import ast

from trt_codemod.analysis.inference.abstract_value import (
    BOOL,
    UNKNOWN,
    Kind,
    Value,
    has_input_dependence,
    make_sequence_value,
    make_unknown_shape,
)
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.inference.interprocedural import HelperResult
from trt_codemod.analysis.torch_model.operators import Arguments


def _infer_first_argument(call: Arguments) -> Value:
    first = call.positional[0] if call.positional else UNKNOWN
    return (
        first
        if first.kind == "array"
        else first._replace(kind="tensor", input_dependent=has_input_dependence(call.all))
    )


def make_scalar_model(kind: Kind) -> HelperResult:
    return lambda frame, call: Value(kind, input_dependent=has_input_dependence(call.all))


def infer_bool(frame: Frame, call: Arguments) -> Value:
    return BOOL


def infer_identity(frame: Frame, call: Arguments) -> Value:
    """The first argument, which need not be a tensor."""
    return call.positional[0] if call.positional else UNKNOWN


def infer_modified_copy(frame: Frame, call: Arguments) -> Value:
    """A new tensor with the shape, dtype and layout of the first argument.

    The call may replace a write to a local tensor. Reusing that tensor's storage roots keeps the rewrite idempotent.
    """
    first = _infer_first_argument(call)
    is_local = bool(first.roots) and first.is_local
    is_variable = isinstance(next(iter(call.node.args), None), ast.Name)
    return (
        first if is_local and is_variable else first._replace(roots=frame.allocate_roots(call.node), overlapping=False)
    )


def infer_new_tensor(frame: Frame, call: Arguments) -> Value:
    """A new tensor with the dtype of the first argument."""
    return _infer_first_argument(call)._replace(
        roots=frame.allocate_roots(call.node), shape=None, permuted=False, overlapping=False
    )


def infer_view(frame: Frame, call: Arguments) -> Value:
    """A view of the first argument, of the same rank."""
    first = _infer_first_argument(call)
    return first._replace(shape=make_unknown_shape(first.rank))


def infer_view_or_copy(frame: Frame, call: Arguments) -> Value:
    """The first argument, a view of it, or a copy."""
    return _infer_first_argument(call)._replace(shape=None)


def infer_view_tuple(frame: Frame, call: Arguments) -> Value:
    return make_sequence_value("tuple", infer_view(frame, call))
