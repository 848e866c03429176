"""Traces the origin of an expression's floating-point dtype.

The half-precision rules use it to test whether a value is already upcast to float32, and whether two expressions are
certain to have the same dtype.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_reaching_bindings, get_assigned_name
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api as api

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

DtypeSources = frozenset[Hashable]
"""The tensors whose dtypes are promoted to produce that of an expression. Empty for a number."""
FULL_PRECISION: DtypeSources = frozenset({"float32 or wider"})

_FULL_PRECISION_DTYPES = ("torch.float", "torch.float32", "torch.double", "torch.float64")
_PROMOTING_OPERATORS = api.ARITHMETIC | {"where", "cosine_similarity", "pairwise_distance"}
_DTYPE_PRESERVING_OPERATORS = (
    api.TO_FLOAT | api.ACTIVATIONS | api.KEEPS_TYPE | api.REDUCTIONS | api.KEEPS_RANK | api.PERMUTES | api.OVERLAPS
    | api.SAME_SHAPE_VIEWS | api.OTHER_VIEWS | api.LIKE_FACTORIES | api.NEW_FACTORIES
    | {"bmm", "matmul", "mm", "cumsum", "repeat", "vector_norm"}
)  # fmt: skip
_DTYPE_PRESERVING_HELPERS = ("_times", "_normalize")


def is_full_precision(scope: Scope, node: ast.expr) -> bool:
    return find_dtype_sources(scope, node) == FULL_PRECISION


def may_be_half(scope: Scope, node: ast.expr) -> bool:
    """Return whether `node` depends on the inputs, and may be a float16 tensor in a float16 model."""
    value = scope.infer_value(node)
    is_float = value.is_tensor and value.input_dependent and value.dtype in ("", "float", "numeric")
    may_be_float = is_float or value.kind == "unknown"
    return may_be_float and find_dtype_sources(scope, node) not in (FULL_PRECISION, frozenset())


def find_dtype_sources(scope: Scope, node: ast.expr, location: ast.AST | None = None) -> DtypeSources:
    """Return the dtype sources of `node`, or those that the same expression would have at `location`."""
    key = (find_dtype_sources, node, location)
    if key not in scope.rule_cache:
        scope.rule_cache[key] = _compute_sources(scope, node, location)
    sources: DtypeSources = scope.rule_cache[key]
    return sources


def find_dtype_references(scope: Scope, node: ast.expr) -> Iterator[ast.expr]:
    """Yield the tensors in `node` that are cheap to repeat, such as `x` in `(x - mean).abs()`, then a sum of two."""
    if _is_reference(node):
        if find_dtype_sources(scope, node) and scope.infer_value(node).kind in ("tensor", "unknown"):
            yield node
        return
    arguments = queries.list_arguments(node) if isinstance(node, ast.Call) else ()
    for part in _list_dtype_operands(scope, node) or arguments:
        yield from find_dtype_references(scope, part)
    if isinstance(node, ast.BinOp) and _is_reference(node.left) and _is_reference(node.right):
        yield node


def _is_reference(node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript):
        return queries.get_int_literal(node.slice) is not None and _is_reference(node.value)
    return queries.get_dotted_name(node) is not None


def _compute_sources(scope: Scope, node: ast.expr, location: ast.AST | None) -> DtypeSources:
    value = scope.infer_value(node)
    if isinstance(node, ast.Constant) or value.is_scalar or value.kind == "none":
        return frozenset()
    if isinstance(node, ast.Name) and node.id in scope.body.local_names:
        return _find_variable_sources(scope, node.id, location or node)
    if isinstance(node, ast.Call) and (cast := _find_cast_sources(scope, node, location)) is not None:
        return cast
    if operands := _list_dtype_operands(scope, node):
        return _promote_sources(find_dtype_sources(scope, operand, location) for operand in operands)
    if name := queries.get_dotted_name(node):
        # Hyperparameters such as `self.eps` often come from a configuration object of unknown type.
        is_setting = not value.is_tensor and (name.startswith("self.") or "." not in name)
        return frozenset() if is_setting else frozenset({name})
    return frozenset({node})


def _promote_sources(parts: Iterable[DtypeSources]) -> DtypeSources:
    sources = list(parts)
    return FULL_PRECISION if FULL_PRECISION in sources else frozenset().union(*sources)


def _find_variable_sources(scope: Scope, name: str, location: ast.AST) -> DtypeSources:
    options = set()
    for binding in find_reaching_bindings(scope, name, location):
        if isinstance(binding, ast.AugAssign):
            options.add(find_dtype_sources(scope, binding.target))
        elif isinstance(binding, (ast.Assign, ast.AnnAssign)) and binding.value and get_assigned_name(binding) == name:
            options.add(find_dtype_sources(scope, binding.value))
        elif binding is scope.body.function and _is_upcast_by_callers(scope, name):
            options.add(FULL_PRECISION)
        else:
            options.add(frozenset({(name, binding)}))
    return options.pop() if len(options) == 1 else frozenset({frozenset(options)})


def _is_upcast_by_callers(scope: Scope, parameter: str) -> bool:
    """Return whether every caller in the file upcasts the argument, as in `self._norm(x.float())`."""
    function = scope.function
    names = [argument.arg for argument in function.node.args.args][function.is_method :]
    references = () if function.name == "forward" else scope.facts.references.find_local_references(function)
    calls = [reference.call for reference in references]
    arguments = [((queries.bind_arguments(call, *names) if call else None) or {}).get(parameter) for call in calls]
    return bool(arguments) and all(isinstance(argument, ast.Call) and is_upcast(argument) for argument in arguments)


def _list_dtype_arguments(call: ast.Call, name: str) -> list[ast.expr]:
    dtype_keywords = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
    return queries.list_arguments(call) if name in ("to", "type") else dtype_keywords


def is_upcast(call: ast.Call) -> bool:
    name = queries.get_called_name(call)
    if name in ("float", "double"):
        return isinstance(call.func, ast.Attribute)
    arguments = _list_dtype_arguments(call, name)
    return any(queries.get_dotted_name(argument) in _FULL_PRECISION_DTYPES for argument in arguments)


def _find_cast_sources(scope: Scope, call: ast.Call, location: ast.AST | None) -> DtypeSources | None:
    """Return None if `call` does not specify the dtype of its result."""
    name, arguments = queries.get_called_name(call).rstrip("_"), queries.list_arguments(call)
    if is_upcast(call) or name == "_widened":
        return FULL_PRECISION
    if name in ("type_as", "_narrowed") and arguments:
        return find_dtype_sources(scope, arguments[-1], location)
    dtypes = _list_dtype_arguments(call, name)
    for dtype in dtypes:
        if isinstance(dtype, ast.Attribute) and dtype.attr == "dtype":
            return find_dtype_sources(scope, dtype.value, location)
    if name in api.FACTORIES and not dtypes and scope.get_qualified_name(call.func).startswith("torch."):
        return FULL_PRECISION if scope.infer_value(call).dtype == "float" else frozenset()
    return frozenset({call}) if dtypes else None


def _list_dtype_operands(scope: Scope, node: ast.expr) -> list[ast.expr]:
    """Return the operands whose dtypes determine that of `node`, or an empty list if they are unknown."""
    if isinstance(node, ast.BinOp):
        return [node.left] if isinstance(node.op, (ast.MatMult, ast.Pow)) else [node.left, node.right]
    if isinstance(node, ast.UnaryOp):
        return [node.operand]
    if isinstance(node, ast.Subscript):
        return [node.value] if scope.infer_value(node.value).is_tensor else []
    if isinstance(node, ast.Attribute):
        return [node.value] if node.attr in api.PERMUTES else []
    if not isinstance(node, ast.Call):
        return []
    if queries.get_called_name(node).rstrip("_") in _DTYPE_PRESERVING_HELPERS:
        return node.args[:1]
    if layers := infer_called_layers(scope, node):
        if layers <= {"CosineSimilarity", "PairwiseDistance"}:
            return node.args
        return node.args[:1] if layers <= api.FRESH_LAYERS - {"Embedding"} else []
    name, first = get_operator_name(scope, node).rstrip("_"), get_first_operand(scope, node)
    is_library = bool(scope.get_qualified_name(node.func))
    if first is None or queries.get_dotted_name(first) == "self" or (is_library and first not in node.args):
        return []
    if name == "einsum":
        return node.args[1:2]
    if name in _PROMOTING_OPERATORS:
        operands = (first, *queries.list_arguments(node))
        return [operand for operand in operands if scope.infer_value(operand).dtype != "bool"]
    return [first] if name in _DTYPE_PRESERVING_OPERATORS else []
