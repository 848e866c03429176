"""Properties of a tensor's shape and values that follow from its defining expression."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, cast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name, list_int_arguments
from trt_codemod.analysis.dataflow.reaching_definitions import find_last_binding, resolve_variable
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_ALLOCATING_ELEMENTWISE = (
    torch_api.TO_FLOAT | torch_api.LIKE_FACTORIES | {"abs", "neg", "clone", "clamp", "floor", "round", "softmax"}
)
_ELEMENTWISE = (
    _ALLOCATING_ELEMENTWISE
    | torch_api.ACTIVATIONS
    | frozenset(torch_api.CASTS)
    | {"isnan", "isinf", "isfinite", "logical_not", "logical_and", "logical_or", "eq", "ne", "lt", "le", "gt", "ge"}
)
_IN_PLACE_RESHAPES = ("squeeze_", "unsqueeze_", "t_", "transpose_", "resize_")
_VALUE_PRESERVING_OPERATORS = frozenset(
    {"long", "int", "to", "cpu", "cuda", "clone", "contiguous", "detach", "view", "reshape", "flatten", "squeeze"}
    | {"unsqueeze", "expand", "expand_as", "repeat", "repeat_interleave", "t", "transpose", "permute", "gather"}
)
_NON_NEGATIVE_OPERATORS = torch_api.INDEX_OPERATORS | {"nonzero", "randperm", "abs", "size", "numel"}


def _find_shape_source(scope: Scope, node: ast.expr) -> object:
    """Return a key for the earliest tensor that has the shape and the device of `node`."""
    node = resolve_variable(scope, node)
    operands: list[ast.expr] = []
    if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare)) and not isinstance(getattr(node, "op", 0), ast.MatMult):
        operands = [child for child in queries.list_children(node) if isinstance(child, ast.expr)]
    elif isinstance(node, ast.Call) and get_operator_name(scope, node) in _ELEMENTWISE:
        first = get_first_operand(scope, node)
        if first is not None and all(keyword.arg not in ("device", None) for keyword in node.keywords):
            operands = [first, *node.args, *(keyword.value for keyword in node.keywords if keyword.arg != "dtype")]
    sources = {_find_shape_source(scope, operand) for operand in operands if not scope.infer_value(operand).is_scalar}
    if len(sources) == 1:
        return sources.pop()
    if isinstance(node, ast.Name) and node.id not in scope.body.outer_names:
        return node.id, find_last_binding(scope, node.id, node)
    return node


def have_same_shape(scope: Scope, a: ast.expr, b: ast.expr) -> bool:
    """Return whether both are computed elementwise from one tensor, so they also share its device."""
    cache = scope.rule_cache
    for node in (a, b):
        if ("shape source", node) not in cache:
            cache["shape source", node] = _find_shape_source(scope, node)
    is_same_source = cache["shape source", a] == cache["shape source", b]
    return is_same_source and not scope.function.reads_any_name(*_IN_PLACE_RESHAPES)


def is_dense(scope: Scope, node: ast.expr) -> bool:
    """Return whether an elementwise operator produced `node`, so that another one preserves its strides."""
    definition = resolve_variable(scope, node)
    if isinstance(definition, ast.Call):
        has_memory_format = any(keyword.arg == "memory_format" for keyword in definition.keywords)
        return get_operator_name(scope, definition) in _ALLOCATING_ELEMENTWISE and not has_memory_format
    return isinstance(definition, ast.BinOp)


def is_permuted(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` is a permuted view, or an elementwise result of one, which keeps its strides."""
    while not scope.infer_value(node).permuted:
        node = resolve_variable(scope, node)
        if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            # The result has the strides of the first tensor.
            node = node.right if scope.infer_value(node.left).is_scalar else node.left
        elif get_operator_name(scope, node) in _ELEMENTWISE and (
            operand := get_first_operand(scope, cast("ast.Call", node))
        ):
            node = operand
        else:
            return False
    return True


def find_explicit_rank(scope: Scope, node: ast.expr) -> int | None:
    """Return the rank of `node` if its defining call states it, so that it is the same for every caller."""
    definition = resolve_variable(scope, node)
    if not isinstance(definition, ast.Call) or scope.function.reads_any_name(*_IN_PLACE_RESHAPES):
        return None
    if scope.get_qualified_name(definition.func) == "torch.nn.functional.interpolate":
        keywords = {keyword.arg: keyword.value for keyword in definition.keywords}
        arguments = {"size": definition.args[1] if len(definition.args) > 1 else None} | keywords
        if getattr(arguments.get("mode"), "value", None) in ("bilinear", "bicubic"):
            return 4
        sizes = getattr(arguments["size"], "elts", None)
        return len(sizes) + 2 if sizes and not any(isinstance(size, ast.Starred) for size in sizes) else None
    receiver = get_first_operand(scope, definition)
    is_reshape = get_operator_name(scope, definition) in ("view", "reshape", "permute")
    if is_reshape and receiver and receiver not in definition.args:
        sizes = list_int_arguments(definition)
        return len(sizes) if sizes and len(sizes) > 1 and scope.infer_value(receiver).is_tensor else None
    return None


def is_non_negative(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` contains only non-negative indices, as the results of `arange` and `argmax` do."""
    if isinstance(node, ast.Name):
        return _is_non_negative_variable(scope, node)
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int)
    if isinstance(node, ast.List):
        return all(is_non_negative(scope, item) for item in node.elts)
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.Mod):
            return is_non_negative(scope, node.right)
        keeps_sign = isinstance(node.op, (ast.Add, ast.Mult, ast.FloorDiv))
        return keeps_sign and is_non_negative(scope, node.left) and is_non_negative(scope, node.right)
    if isinstance(node, ast.Attribute):
        return node.attr == "shape" or (node.attr == "indices" and _is_values_indices_pair(scope, node.value))
    if isinstance(node, ast.Subscript):
        if _is_values_indices_pair(scope, node.value):
            return queries.get_int_literal(node.slice) in (1, -1)
        return is_non_negative(scope, node.value)
    return isinstance(node, ast.Call) and _is_non_negative_call(scope, node)


def _is_values_indices_pair(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` is the pair of values and indices that an operator such as `topk` returns."""
    definition = resolve_variable(scope, node)
    name = get_operator_name(scope, definition)
    return name in torch_api.VALUE_INDEX_OPERATORS and scope.infer_value(definition).kind == "tuple"


def _is_non_negative_call(scope: Scope, call: ast.Call) -> bool:
    name, first = get_operator_name(scope, call), get_first_operand(scope, call)
    is_normalised = scope.get_callee_name(call).rstrip("_") == "_from_start"
    if name in _NON_NEGATIVE_OPERATORS or is_normalised or (name == "where" and len(call.args) == 1):
        return name != "where" or first in call.args
    if name == "arange":
        keywords = {keyword.arg for keyword in call.keywords}
        is_ascending = len(call.args) < 3 and not keywords & {"start", "step", None}
        return is_ascending and (len(call.args) + ("end" in keywords) < 2 or is_non_negative(scope, call.args[0]))
    if name in ("clamp", "clamp_min", "clip"):
        minimums = [keyword.value for keyword in call.keywords if keyword.arg == "min"]
        lower_bounds = [argument for argument in call.args if argument is not first][:1] or minimums
        return any(is_non_negative(scope, bound) for bound in lower_bounds)
    preserves_values = name in _VALUE_PRESERVING_OPERATORS or name == "tensor"
    return first is not None and preserves_values and is_non_negative(scope, first)


def _is_non_negative_variable(scope: Scope, name: ast.Name) -> bool:
    body = scope.body
    for parent in (body.parents[use] for use in body.find_names(name.id)):
        is_written = isinstance(parent, ast.Subscript) and getattr(parent.value, "id", "") == name.id
        if (is_written and isinstance(parent.ctx, ast.Store)) or getattr(parent, "attr", "").endswith("_"):  # type: ignore[attr-defined]
            return False
    if (definition := resolve_variable(scope, name)) is not name and not isinstance(definition, ast.Name):
        return is_non_negative(scope, definition)
    binding = find_last_binding(scope, name.id, name)
    targets = getattr(binding.targets[0], "elts", []) if isinstance(binding, ast.Assign) else []
    if not targets or not isinstance(binding, ast.Assign) or any(isinstance(target, ast.Starred) for target in targets):
        return False
    index = next((n for n, target in enumerate(targets) if getattr(target, "id", "") == name.id), None)
    if index is None:
        return False
    if isinstance(binding.value, ast.Tuple):
        return len(binding.value.elts) == len(targets) and is_non_negative(scope, binding.value.elts[index])
    return index == 1 if _is_values_indices_pair(scope, binding.value) else is_non_negative(scope, binding.value)
