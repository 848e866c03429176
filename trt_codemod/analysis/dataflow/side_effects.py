"""Whether an export may evaluate an expression for inputs for which the original skips it."""

from __future__ import annotations

import ast
from collections.abc import Container
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.dataflow.operator_calls import get_first_operand
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_VIEW_OPERATORS = frozenset[str]().union(
    *(torch_api.PERMUTES, torch_api.OVERLAPS, torch_api.OTHER_VIEWS, torch_api.SPLITS, torch_api.CASTS),
    ("to", "type_as", "contiguous", "detach"),
)
_CANDIDATE_OPERATORS = frozenset[str]().union(
    *(torch_api.FACTORIES, torch_api.LIKE_FACTORIES, torch_api.NEW_FACTORIES, _VIEW_OPERATORS, torch_api.INT_QUERIES),
    *(torch_api.TO_FLOAT, torch_api.ACTIVATIONS, torch_api.KEEPS_TYPE, torch_api.KEEPS_RANK, torch_api.ARITHMETIC),
    *(torch_api.PREDICATES, torch_api.REDUCTIONS, torch_api.VALUE_INDEX_OPERATORS, torch_api.CONCATENATIONS),
    ("where", "size", "finfo", "iinfo", "repeat", "cumsum", "matmul", "mm", "bmm", "einsum"),
)
_EXCLUDED_NAME_PARTS = (
    *("rand", "rrelu"),  # advance the random number generator
    *("batch_norm", "instance_norm"),  # update running statistics
    *("scatter", "index_", "gather", "take"),  # raise for an index that is out of range
    *("floor_divide", "fmod", "remainder"),  # raise for an int divisor of zero
)
_OPERATORS = frozenset(name for name in _CANDIDATE_OPERATORS if not any(part in name for part in _EXCLUDED_NAME_PARTS))
_STATELESS_LAYERS = frozenset(
    name for name in torch_api.FRESH_LAYERS if not any(part in name for part in ("BatchNorm", "InstanceNorm", "Lazy"))
) - {"Embedding"}
_NUMBER_FUNCTIONS = ("math.", *(f"builtins.{name}" for name in ("len", "min", "max", "abs", "int", "float")))
_OPAQUE_NODES = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await, ast.Lambda, *queries.COMPREHENSIONS)


def is_side_effect_free(scope: Scope, node: ast.expr, masks: Container[str] = ()) -> bool:
    """Return whether `node` mutates no tensor, module or generator, and no tensor value can make it raise.

    An error that depends only on shapes and dtypes stops the export itself. The variables in `masks` are bool tensors,
    which are never out of range as an index.
    """
    return all(_is_node_side_effect_free(scope, part, masks) for part in queries.walk_nodes(node))


def _is_node_side_effect_free(scope: Scope, node: ast.AST, masks: Container[str]) -> bool:
    if isinstance(node, ast.Call):
        return _is_operator_side_effect_free(scope, node) or is_stateless_layer_call(scope, node)
    if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.FloorDiv, ast.Mod)):
        return scope.infer_value(node.right).is_scalar
    if isinstance(node, ast.Subscript):
        return all(
            isinstance(item, (ast.Slice, ast.Constant))
            or scope.infer_value(item).kind == "int"
            or getattr(item, "id", "") in masks
            for item in queries.get_index_items(node)
        )
    return not isinstance(node, _OPAQUE_NODES)


def _is_operator_side_effect_free(scope: Scope, call: ast.Call) -> bool:
    name, qualified_name = scope.get_callee_name(call), scope.get_qualified_name(call.func)
    if qualified_name.startswith("math.") or qualified_name in _NUMBER_FUNCTIONS:
        return name == "len" or not any(scope.infer_value(argument).is_tensor for argument in call.args)
    is_function = qualified_name in (f"torch.{name}", f"torch.nn.functional.{name}")
    is_method = isinstance(call.func, ast.Attribute) and is_tensor_result(scope, call.func.value)
    if name not in _OPERATORS or not (is_function or is_method):
        return False
    kinds = (scope.infer_value(argument).kind for argument in call.args[1:])
    if name in torch_api.ACTIVATIONS and any(kind not in ("int", "float") for kind in kinds):
        return False  # `inplace` may be passed by position.
    return all(
        keyword.arg not in (None, "out", "rounding_mode", "inplace") or queries.is_constant(keyword.value, False)
        for keyword in call.keywords
    )


def is_stateless_layer_call(scope: Scope, node: ast.AST) -> bool:
    """The analysis records an in-place activation layer as `Identity`, which is not among these layers."""
    layers = infer_called_layers(scope, node) if isinstance(node, ast.Call) else set()
    is_stateless = bool(layers) and layers <= _STATELESS_LAYERS | torch_api.ACTIVATION_LAYERS.keys()
    return is_stateless and not scope.facts.project.has_unnamed_layer_hooks()


def is_tensor_result(scope: Scope, node: ast.expr) -> bool:
    return scope.infer_value(node).is_tensor or is_stateless_layer_call(scope, node)


def may_share_memory(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node`, which has no side effect, may be an existing tensor or a view of one."""
    if isinstance(node, ast.Call) and scope.get_callee_name(node) in _VIEW_OPERATORS:
        operand = get_first_operand(scope, node)
        return operand is None or may_share_memory(scope, operand)
    if isinstance(node, ast.Subscript):
        return may_share_memory(scope, node.value)
    return not isinstance(node, (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare))


def find_written_names(scope: Scope, *nodes: ast.AST) -> set[str]:
    """Return the variables whose tensors the code in `nodes` explicitly mutates in place."""
    targets: list[ast.expr] = []
    for node in queries.walk_nodes(*nodes):
        if isinstance(node, ast.AugAssign):
            targets.append(node.target)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            targets.append(node.value)
        elif isinstance(node, ast.Call):
            targets += [keyword.value for keyword in node.keywords if keyword.arg == "out"]
            has_inplace_keyword = any(keyword.arg == "inplace" for keyword in node.keywords)
            if has_inplace_keyword or infer_called_layers(scope, node) == {"Identity"}:
                targets += node.args[:1]
            elif scope.get_callee_name(node).endswith("_"):
                targets += node.args[:1] if scope.get_qualified_name(node.func) else [node.func]
    return {part.id for part in queries.walk_nodes(*targets) if isinstance(part, ast.Name)}
