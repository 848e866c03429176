"""Infers the results of constructing and calling `torch.nn` layers."""

from __future__ import annotations

from trt_codemod.analysis.inference.abstract_value import (
    UNKNOWN,
    Value,
    infer_element,
    make_sequence_value,
    make_unknown_shape,
)
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api as api
from trt_codemod.analysis.torch_model.operators import Arguments

_IDENTITY = "torch.nn.Identity"


def infer_layer_construction(dotted: str, call: Arguments) -> Value:
    name = dotted.rpartition(".")[2]
    first = call.positional[0] if call.positional else UNKNOWN
    if name in ("Parameter", "Buffer"):
        return Value("tensor", first.roots, dtype=first.dtype, shape=first.shape)
    if name in ("ModuleList", "ParameterList"):
        return make_sequence_value("list", infer_element(first)) if call.all else Value("list", items=())
    if name in ("ModuleDict", "ParameterDict"):
        return Value("dict")
    items = shape = None
    if name == "Sequential" and not call.unpacked:
        items = tuple(call.positional)
    elif name == "Embedding" and call.node.args:
        shape = (queries.get_int_literal(call.node.args[0]), None)  # of its weight
    elif name in api.ACTIVATION_LAYERS:
        inplace = call.get_keyword_node("inplace")
        may_pass_inplace = len(call.positional) > api.ACTIVATION_LAYERS[name] or call.unpacked
        if may_pass_inplace or not (inplace is None or queries.is_constant(inplace, False)):
            dotted = _IDENTITY  # equivalent for aliasing
    elif "return_indices" in call.keywords:
        return UNKNOWN
    return Value("object", refs=frozenset({dotted}), items=items, shape=shape)


def infer_layer_call(frame: Frame, dotted: str, call: Arguments, exact: bool) -> Value | None:
    """Return None for an unknown layer. `exact` means that its constructor arguments were analysed."""
    name = dotted.rpartition(".")[2]
    if not dotted.startswith("torch.nn.") or not call.all:
        return None
    first = call.all[0]
    keeps_rank = name not in ("Embedding", "Fold", "Unfold", "Flatten", "Unflatten")
    shape = make_unknown_shape(first.rank) if keeps_rank else None
    if name in api.PASSTHROUGH_LAYERS or (name in api.ACTIVATION_LAYERS and not exact):
        return first._replace(shape=shape) if first.is_tensor else first
    if name in api.FRESH_LAYERS or name in api.ACTIVATION_LAYERS:
        dtype = first.dtype if name.startswith(("ReLU", "Constant", "Zero", "Max")) else "float"
        return Value("tensor", frame.allocate_roots(call.node), first.input_dependent, dtype=dtype, shape=shape)
    return None
