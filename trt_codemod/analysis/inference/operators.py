"""The results of Python's operators and of subscripts."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from trt_codemod.analysis.inference.abstract_value import (
    ARRAY_LIKE,
    PRESUMED,
    PROVEN,
    SEQUENCES,
    STR,
    DType,
    Kind,
    Value,
    has_input_dependence,
    infer_element,
    join_values,
    make_opaque_roots,
    make_sequence_value,
    make_tuple_value,
    make_unknown_shape,
)
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.syntax import queries

_PROMOTION: tuple[DType, ...] = ("bool", "uint8", "int", "float", "complex")
_SCALAR_DTYPES: dict[str, DType] = {"bool": "bool", "int": "int", "float": "float"}
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)


def promote_dtypes(operands: Sequence[Value]) -> DType:
    dtypes = [value.dtype if value.is_tensor else _SCALAR_DTYPES.get(value.kind, value.dtype) for value in operands]
    if "" in dtypes or "numeric" in dtypes or not dtypes:
        dominant: DType | None = "complex" if "complex" in dtypes else "float" if "float" in dtypes else None
        return dominant or ("numeric" if "int" in dtypes or "numeric" in dtypes else "")
    if "uint8" in dtypes:  # a Python int does not widen it
        dtypes = ["uint8" if value.kind == "int" else dtype for value, dtype in zip(operands, dtypes, strict=True)]
    return max(dtypes, key=_PROMOTION.index)


def broadcast_shapes(operands: Sequence[Value]) -> tuple[int | None, ...] | None:
    shapes = [value.shape for value in operands if not value.is_scalar and value.kind != "none"]
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or not known:
        return None
    return known[0] if len(set(known)) == 1 else make_unknown_shape(max(map(len, known)))


def infer_elementwise_op(frame: Frame, node: ast.expr, operands: Sequence[Value], dtype: DType) -> Value:
    confidence = max((value.confidence for value in operands if value.is_tensor), default=PROVEN)
    return Value(
        "tensor",
        frame.allocate_roots(node),
        has_input_dependence(operands),
        False,
        max(confidence, ARRAY_LIKE),
        dtype,
        broadcast_shapes(operands),
    )


def infer_binary_op(frame: Frame, node: ast.expr, op: ast.operator, left: Value, right: Value) -> Value:
    input_dependent, kinds = left.input_dependent or right.input_dependent, {left.kind, right.kind}
    if left.is_scalar and right.is_scalar:
        return Value(_infer_scalar_kind(node, op, kinds), input_dependent=input_dependent)
    if left.kind == "str" or (right.kind == "str" and not left.is_tensor):
        return STR
    if kinds & SEQUENCES and isinstance(op, (ast.Add, ast.Mult)):
        return _infer_concatenation(op, left, right)
    if "array" in kinds and not any(value.is_tensor and value.confidence == PROVEN for value in (left, right)):
        return Value("array", input_dependent=input_dependent)
    if "tensor" in kinds and "object" not in kinds:
        dtype = promote_dtypes((left, right))
        if isinstance(op, ast.Div) and dtype != "complex":
            dtype = "float"
        result = infer_elementwise_op(frame, node, (left, right), dtype)
        if isinstance(op, ast.MatMult):
            return result._replace(shape=None)
        return result._replace(confidence=PRESUMED) if _is_valid_for_lists(op, left, right) else result
    roots = frame.allocate_roots(node)
    if isinstance(op, (ast.Add, ast.Mult, ast.BitOr)) or "object" in kinds:
        roots |= left.roots | right.roots  # containers share their items
    both_bool = isinstance(op, _BITWISE) and promote_dtypes((left, right)) == "bool"
    return Value(roots=roots, input_dependent=input_dependent, dtype="bool" if both_bool else "")


def _is_valid_for_lists(op: ast.operator, left: Value, right: Value) -> bool:
    others = [value for value in (left, right) if not (value.is_tensor and value.confidence == PRESUMED)]
    allowed = ("unknown", "int") if isinstance(op, ast.Mult) else ("unknown",)
    return isinstance(op, (ast.Add, ast.Mult)) and all(value.kind in allowed for value in others)


def _infer_scalar_kind(node: ast.expr, op: ast.operator, kinds: set[Kind]) -> Kind:
    if isinstance(op, ast.Div) or "float" in kinds:
        return "float"
    if "number" in kinds:
        return "number"
    if isinstance(op, ast.Pow) and isinstance(getattr(node, "right", None), ast.UnaryOp):
        return "float"
    return "bool" if kinds == {"bool"} and isinstance(op, _BITWISE) else "int"


def _infer_concatenation(op: ast.operator, left: Value, right: Value) -> Value:
    sequence = left if left.kind in SEQUENCES else right
    if isinstance(op, ast.Mult):
        return make_sequence_value(sequence.kind, infer_element(sequence))
    if left.items is not None and right.items is not None and len(left.items) + len(right.items) <= 16:
        return make_tuple_value(left.items + right.items)._replace(kind=sequence.kind)
    return make_sequence_value(sequence.kind, join_values(infer_element(left), infer_element(right)))


def infer_subscript(frame: Frame, node: ast.Subscript, base: Value, indices: list[Value]) -> Value:
    items, line = queries.get_index_items(node), node.lineno
    is_multi_axis = isinstance(node.slice, ast.Tuple)
    if base.kind in SEQUENCES:
        return _infer_sequence_subscript(node, base)
    if base.kind in ("str", "array"):
        return base
    input_dependent = base.input_dependent or has_input_dependence(indices)
    array_index = (
        is_multi_axis or indices[0].kind == "none" or (indices[0].is_tensor and indices[0].confidence > PRESUMED)
    )
    if base.kind == "unknown" and array_index:
        base = base._replace(kind="tensor", confidence=ARRAY_LIKE)
    if not base.is_tensor:
        return infer_element(base, line)._replace(input_dependent=input_dependent)
    if base.confidence == PRESUMED and not array_index:
        if isinstance(node.slice, ast.Slice):
            return base._replace(input_dependent=input_dependent)
        roots = base.roots | make_opaque_roots("an item of a container", line)
        return Value("tensor", roots, input_dependent, confidence=PRESUMED)
    copies = any(
        index.kind == "list" or (index.is_tensor and (index.dtype == "bool" or bool(index.rank))) for index in indices
    )
    return base._replace(
        roots=frame.allocate_roots(node) if copies else base.roots,
        input_dependent=input_dependent,
        optional=False,
        confidence=max(base.confidence, ARRAY_LIKE),
        shape=make_unknown_shape(_infer_indexed_rank(base.rank, items, indices)),
    )


def _infer_indexed_rank(rank: int | None, items: list[ast.expr], indices: list[Value]) -> int | None:
    if rank is None:
        return None
    advanced_rank = 0
    for item, index in zip(items, indices, strict=True):
        if isinstance(item, ast.Slice) or queries.is_constant(item, ...):
            continue
        if index.kind == "none":
            rank += 1
        elif index.kind == "int":
            rank -= 1
        elif index.is_tensor and index.rank is not None and index.dtype in ("int", "bool"):
            rank -= index.rank if index.dtype == "bool" else 1
            advanced_rank = max(advanced_rank, 1 if index.dtype == "bool" else index.rank)
        else:
            return None
    return rank + advanced_rank


def _infer_sequence_subscript(node: ast.Subscript, base: Value) -> Value:
    fixed = base.items if base.kind == "tuple" else None
    index = node.slice
    if isinstance(index, ast.Slice):
        bounds = [(bound, queries.get_int_literal(bound)) for bound in (index.lower, index.upper, index.step)]
        if fixed is not None and all(bound is None or value is not None for bound, value in bounds):
            start, stop, step = (value for _, value in bounds)
            return make_tuple_value(fixed[start : stop : step or None])._replace(refs=base.refs)
        return make_sequence_value(base.kind, infer_element(base, node.lineno))
    position = queries.get_int_literal(index)
    if fixed is not None and position is not None and -len(fixed) <= position < len(fixed):
        return fixed[position]
    return infer_element(base, node.lineno)
