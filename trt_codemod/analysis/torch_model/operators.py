"""The result of one PyTorch operator, called as a function or as a method."""

from __future__ import annotations

import ast
from typing import NamedTuple

from trt_codemod.analysis.inference.abstract_value import (
    ARRAY_LIKE,
    BOOL,
    INT,
    PRESUMED,
    SEQUENCES,
    UNKNOWN,
    DType,
    Value,
    collect_roots,
    has_input_dependence,
    infer_element,
    make_opaque_roots,
    make_sequence_value,
    make_tuple_value,
    make_unknown_shape,
)
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.inference.operators import infer_elementwise_op, promote_dtypes
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api as api

_INPLACE_POSITION = {"leaky_relu": 2, "elu": 2, "celu": 2, "hardtanh": 3, "threshold": 3, "rrelu": 4}


class Arguments(NamedTuple):
    node: ast.Call
    positional: list[Value]
    """For a method, the receiver comes first."""
    keywords: dict[str, Value]
    unpacked: bool
    """There is a `*` or `**` argument, so positions and names are not known."""

    @property
    def all(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]

    def get_keyword_node(self, name: str) -> ast.expr | None:
        return next((keyword.value for keyword in self.node.keywords if keyword.arg == name), None)


def infer_sizes(tensor: Value) -> Value:
    size = INT._replace(input_dependent=tensor.input_dependent)
    sizes = make_sequence_value("tuple", size) if tensor.rank is None else make_tuple_value([size] * tensor.rank)
    return sizes._replace(refs=frozenset({"torch.Size"}))


def resolve_dtype(value: Value | None) -> DType:
    """Return the dtype that a value such as `torch.long` or `x.dtype` denotes."""
    if value is None:
        return ""
    dtypes = {api.DTYPES.get(ref, "") if isinstance(ref, str) else "" for ref in value.refs}
    return dtypes.pop() if len(dtypes) == 1 else value.dtype


def infer_tensor_operator(frame: Frame, name: str, call: Arguments) -> Value | None:
    """Return None if `name` is not a known operator."""
    first = call.positional[0] if call.positional else next(iter(call.keywords.values()), UNKNOWN)
    if "out" in call.keywords:
        return call.keywords["out"]
    if name.endswith("_") and not name.startswith("_"):
        frame.record_state(call.node)
        if name in ("requires_grad_", "set_", "share_memory_", "detach_", "resize_", "as_strided_"):
            for value in call.all:
                frame.record_escape(value, f"`{name}` on line {call.node.lineno} ties it to its identity", certain=True)
        changes_shape = name[:-1] in api.PERMUTES | api.OTHER_VIEWS
        return first._replace(shape=None, permuted=True) if changes_shape else first
    result = (
        _infer_query(frame, name, first, call)
        or _infer_view(frame, name, first, call)
        or _infer_allocation(frame, name, first, call)
    )
    if result is None or not result.is_tensor:
        return result
    dtype = resolve_dtype(call.keywords["dtype"]) if "dtype" in call.keywords else result.dtype
    if (
        any(key.startswith("**") for key in call.keywords)
        and name not in api.FACTORIES
        and name not in api.NEW_FACTORIES
    ):
        # `**kwargs` may contain `out` or `inplace`.
        result = result._replace(
            roots=result.roots | collect_roots(call.all) | make_opaque_roots(f"the result of `{name}`")
        )
    if "requires_grad" in call.keywords:
        frame.record_escape(result, f"it is made with `requires_grad` on line {call.node.lineno}", certain=True)
    return result._replace(
        dtype=dtype, input_dependent=result.input_dependent or has_input_dependence(call.all), optional=False
    )


def _infer_query(frame: Frame, name: str, first: Value, call: Arguments) -> Value | None:
    if name in ("stride", "as_strided", "is_contiguous", "view_as_complex") or (
        name in ("view", "view_as") and first.permuted
    ):
        frame.layout_sensitive.update(dict.fromkeys(first.roots, call.node.lineno))
    if name in ("size", "stride"):
        return infer_sizes(first) if len(call.all) == 1 else INT._replace(input_dependent=first.input_dependent)
    if name in api.INT_QUERIES:
        return INT._replace(input_dependent=first.input_dependent)
    if name in api.BOOL_QUERIES:
        return BOOL._replace(input_dependent=has_input_dependence(call.all))
    if name in ("item", "tolist"):
        scalar = Value(
            "int" if first.dtype == "int" else "float" if first.dtype == "float" else "number", input_dependent=True
        )
        return scalar if name == "item" else Value("list", input_dependent=True)
    return Value("array", first.roots, first.input_dependent) if name == "numpy" else None


def _infer_view(frame: Frame, name: str, first: Value, call: Arguments) -> Value | None:
    base = (
        first if first.is_tensor else Value("tensor", first.roots, first.input_dependent, overlapping=first.overlapping)
    )
    if name in api.SPLITS:
        overlapping = base.overlapping or name in api.OVERLAPS
        if name in api.OVERLAPS:
            base = Value(
                "tensor", collect_roots(call.all), has_input_dependence(call.all), dtype=infer_element(first).dtype
            )
        rank = base.rank - 1 if name == "unbind" and base.rank else base.rank
        return make_sequence_value(
            "tuple", base._replace(shape=make_unknown_shape(rank), overlapping=overlapping, optional=False)
        )
    if name in api.CASTS:
        return base._replace(dtype=api.CASTS[name])
    if name in ("to", "type", "type_as", "as_tensor"):
        return _infer_conversion(frame, name, base, call)
    if name in api.SAME_SHAPE_VIEWS:
        return base._replace(permuted=False) if name == "contiguous" else base
    if name in api.PERMUTES:
        return base._replace(
            permuted=True, shape=_infer_shape_argument(call, 1) if name == "permute" else make_unknown_shape(base.rank)
        )
    if name in api.OVERLAPS:
        return base._replace(overlapping=True, shape=_infer_shape_argument(call, 1) if name == "expand" else None)
    if name in api.OTHER_VIEWS:
        shape = None
        if name in ("view", "reshape"):
            shape = _infer_shape_argument(call, 1)
        elif name in ("unsqueeze", "narrow", "select") and base.rank is not None:
            shape = make_unknown_shape(base.rank + {"unsqueeze": 1, "narrow": 0, "select": -1}[name])
        elif name in ("flatten", "ravel") and len(call.all) == 1:
            shape = (None,)
        reinterprets = name.startswith("view_as_") or (name == "view" and shape is None)
        dtype = "complex" if name == "view_as_complex" else "" if reinterprets else base.dtype
        return base._replace(shape=shape, dtype=dtype)
    if name in api.ACTIVATIONS:
        inplace = call.get_keyword_node("inplace")
        may_pass_inplace = len(call.positional) > _INPLACE_POSITION.get(name, 1) or call.unpacked
        if may_pass_inplace or not (inplace is None or queries.is_constant(inplace, False)):
            return base
    return None


def _infer_conversion(frame: Frame, name: str, base: Value, call: Arguments) -> Value:
    others = call.positional[1:]
    if name == "as_tensor" and not base.roots:
        base = base._replace(
            roots=frame.allocate_roots(call.node) | make_opaque_roots("the argument of `as_tensor`", call.node.lineno)
        )
    if name == "type" and len(call.all) == 1:
        return Value("str")
    for other in others:
        if not (other.kind == "str" or "torch.device" in other.refs):
            return base._replace(dtype=resolve_dtype(other))
    return base._replace(dtype="") if call.unpacked else base


def _infer_allocation(frame: Frame, name: str, first: Value, call: Arguments) -> Value | None:
    tensors = [value for value in call.all if value.kind in ("tensor", "unknown") and not value.refs]
    confidence = first.confidence if first.is_tensor else max(ARRAY_LIKE, first.confidence)

    def make_tensor(dtype: DType, shape: tuple[int | None, ...] | None, part: str = "") -> Value:
        return Value(
            "tensor",
            frame.allocate_roots(call.node, part),
            has_input_dependence(call.all),
            False,
            confidence,
            dtype,
            shape,
        )

    if name in api.FACTORIES or name in api.NEW_FACTORIES:
        return make_tensor(*_infer_factory(name, first, call))
    if name in api.LIKE_FACTORIES or name in api.KEEPS_TYPE or name in api.ACTIVATIONS:
        return make_tensor(first.dtype, first.shape)
    if name in api.TO_FLOAT:
        return make_tensor("complex" if first.dtype == "complex" else "float", first.shape)
    if name in api.PREDICATES:
        return infer_elementwise_op(frame, call.node, call.positional, "bool")
    if name in api.ARITHMETIC or (name in ("max", "min") and len(call.positional) == 2 and _has_tensor_operand(call)):
        operands = [value for value in call.all if value.kind not in ("none", "str")]
        true_division = name in ("div", "divide", "true_divide") and "rounding_mode" not in call.keywords
        return infer_elementwise_op(frame, call.node, operands, "float" if true_division else promote_dtypes(operands))
    if name == "where" and len(call.all) == 3:
        return infer_elementwise_op(frame, call.node, call.all, promote_dtypes(call.all[1:]))
    if name == "unravel_index":
        return make_sequence_value("tuple", make_tensor("int", first.shape))
    if name in ("where", "nonzero"):
        indices = make_tensor("int", (None,))
        as_tuple = name == "where" or "as_tuple" in call.keywords
        return make_sequence_value("tuple", indices) if as_tuple else indices._replace(shape=(None, None))
    reduces_all = len(call.positional) == 1 and not call.unpacked and not {"dim", "axis"} & call.keywords.keys()
    if name in api.REDUCTIONS or (reduces_all and name in ("max", "min", "median")):
        dtype: DType = "int" if name in api.INDEX_OPERATORS else "bool" if name in ("all", "any") else first.dtype
        if name in ("sum", "prod") and dtype in ("bool", "uint8"):
            dtype = "int"
        keeps_dims = queries.is_constant(call.get_keyword_node("keepdim"), True)
        return make_tensor(dtype, make_unknown_shape(first.rank) if keeps_dims else () if reduces_all else None)
    if name in api.VALUE_INDEX_OPERATORS:
        pair = make_tuple_value([make_tensor(first.dtype, None), make_tensor("int", None, "i")])
        return (
            Value(roots=pair.roots, input_dependent=pair.input_dependent)
            if name in ("max", "min") and len(tensors) > 1
            else pair
        )
    if name in api.INDEX_OPERATORS:
        return make_tensor("int", None)
    if name in api.KEEPS_RANK:
        return make_tensor(first.dtype, make_unknown_shape(first.rank))
    if name in api.CONCATENATIONS:
        parts = list(first.items or [infer_element(first)])
        rank = next((part.rank for part in parts if part.rank and part.rank > 1), None)
        rank = None if rank is None or name[0] in "hv" else rank + (name == "stack")
        return make_tensor(promote_dtypes(parts), make_unknown_shape(rank))._replace(confidence=UNKNOWN.confidence)
    if name in api.OTHER_FRESH:
        keeps_dtype = name in ("repeat", "repeat_interleave", "tile", "masked_select", "take", "matmul", "bmm")
        dtype = "complex" if name in ("polar", "complex") else first.dtype if keeps_dtype else ""
        if name in ("cumsum", "cumprod"):
            return make_tensor("int" if first.dtype in ("bool", "uint8") else first.dtype, first.shape)
        repeats = _infer_shape_argument(call, 1) if name == "repeat" else None
        return make_tensor(dtype, repeats and make_unknown_shape(len(repeats)))
    if name == "einsum":
        has_several_operands = len(call.positional) > 2 and not call.unpacked
        return (
            make_tensor("", None)
            if has_several_operands
            else Value("tensor", collect_roots(call.all), overlapping=True)
        )
    return None


def _has_tensor_operand(call: Arguments) -> bool:
    other = call.positional[1]
    return other.is_tensor and other.confidence > PRESUMED


def _infer_factory(name: str, first: Value, call: Arguments) -> tuple[DType, tuple[int | None, ...] | None]:
    method = name in api.NEW_FACTORIES
    if name in ("tensor", "new_tensor"):
        data, rank = call.positional[method] if len(call.positional) > method else UNKNOWN, 0
        while data.kind in SEQUENCES:
            data, rank = infer_element(data), rank + 1
        dtype = first.dtype if method else promote_dtypes([data])
        return "" if call.unpacked else dtype, make_unknown_shape(rank) if data.is_scalar else None
    if name in ("arange", "randperm", "linspace", "logspace"):
        return "" if call.unpacked else "float" if "space" in name else promote_dtypes(call.positional), (None,)
    dtype = first.dtype if method else "int" if name == "randint" else "float"
    if name == "full":
        dtype = promote_dtypes(call.all[1:2])
    sized = name.removeprefix("new_") in ("zeros", "ones", "empty", "rand", "randn", "full")
    return "" if call.unpacked else dtype, _infer_shape_argument(call, int(method)) if sized else None


def _infer_shape_argument(call: Arguments, skip: int) -> tuple[int | None, ...] | None:
    """Return the shape that the positional arguments after the first `skip` give, as ints or as one sequence."""
    values = call.positional[skip:]
    nodes = call.node.args[len(call.node.args) - len(values) :]
    if not values or any(isinstance(node, ast.Starred) for node in call.node.args):
        return None
    if values[0].kind in SEQUENCES:
        if not isinstance(nodes[0], (ast.Tuple, ast.List)):
            return (
                None
                if values[0].items is None or values[0].kind == "list"
                else make_unknown_shape(len(values[0].items))
            )
        nodes = nodes[0].elts
    elif len(values) == 1 and values[0].kind != "int":
        return None
    if any(isinstance(node, ast.Starred) for node in nodes):
        return None
    if queries.get_called_name(call.node) == "permute":
        return make_unknown_shape(len(nodes))
    return tuple(size if size is not None and size >= 0 else None for size in map(queries.get_int_literal, nodes))
