"""A cast to uint8 in the middle of a model."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

BYTE = read_helper(
    "int_tensors._byte",
    lambda frame, call: result_models.infer_view_or_copy(frame, call)._replace(dtype="uint8", shape=call.all[0].shape),
)

_MODULAR_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
"""Wrapping once after any number of these gives what wrapping after each does."""
_DATA_MOVEMENT_OPERATORS = (torch_api.PERMUTES | torch_api.SAME_SHAPE_VIEWS | {"clone", "expand", "flip", "repeat"}) | {
    *("flatten", "narrow", "reshape", "select", "squeeze", "unflatten", "unsqueeze"),
}


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    if not isinstance(node.func, ast.Attribute) or node.func.attr not in ("byte", "to", "type"):
        return False
    arguments = queries.list_arguments(node)
    return node.func.attr == "byte" or any(
        scope.get_qualified_name(argument) == "torch.uint8" for argument in arguments
    )


def _is_uint8_literal(node: ast.expr) -> bool:
    literal = queries.get_int_literal(node)
    return literal is not None and 0 <= literal < 256


def _find_terminal_uses(scope: Scope, node: ast.expr) -> list[ast.expr]:
    """Return the uses of `node`, following variables and operators that only move its elements."""
    uses, pending = [], [node]
    for part in pending:
        parent, call = scope.body.parents[part], find_consuming_call(scope, part)
        if call is not None and get_operator_name(scope, call) in _DATA_MOVEMENT_OPERATORS:
            successors: list[ast.expr] = [call]
        elif isinstance(parent, ast.Subscript) and parent.value is part and isinstance(parent.ctx, ast.Load):
            successors = [parent]
        else:
            successors = find_uses(scope, part)
        uses += [part] if successors == [part] else []
        pending += [item for item in successors if item not in pending]
    return uses


def _is_dtype_independent_use(scope: Scope, node: ast.expr) -> bool:
    parent, call = scope.body.parents[node], find_consuming_call(scope, node)
    if isinstance(parent, ast.Attribute) and parent.attr in ("shape", "size", "dim", "ndim", "device"):
        return True
    if call is not None:
        casts = get_operator_name(scope, call) in (*torch_api.CASTS, "to", "type", "type_as")
        return casts and (
            scope.infer_value(call).dtype in ("float", "int", "bool") or queries.get_called_name(call) == "type_as"
        )
    if isinstance(parent, ast.Compare):
        return all(part is node or _is_uint8_literal(part) for part in (parent.left, *parent.comparators))
    return isinstance(parent, ast.BinOp) and scope.infer_value(parent).dtype == "float"


def _is_returned(scope: Scope, node: ast.expr) -> bool:
    parent = scope.body.parents[node]
    if isinstance(parent, (ast.Tuple, ast.List, ast.Dict)):
        return _is_returned(scope, parent)
    return isinstance(parent, ast.Return)


def _is_model_output(scope: Scope, node: ast.expr) -> bool:
    return _is_returned(scope, node) or getattr(scope.body.parents[node], "attr", "") in ("numpy", "tolist")


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    assert isinstance(node.func, ast.Attribute)
    source = scope.infer_value(node.func.value)
    if not source.input_dependent or source.kind not in ("tensor", "unknown"):
        return None
    uses = _find_terminal_uses(scope, node)
    if all(_is_model_output(scope, use) for use in uses):
        if not any(_is_returned(scope, use) for use in uses):
            return None
        reason, advice = "the caller gets the tensor", "return `torch.int32`, and cast to uint8 outside the model"
        return Violation(
            node, "a uint8 output is wrong above 127", None, reason, advice, {"script": "wrong", "trace": "wrong"}
        )
    message = "TensorRT cannot compute with uint8"
    if len(node.args) + len(node.keywords) > 1:
        return Violation(node, message, reason="the call does more than cast")
    outer: ast.expr = node
    code = f"_byte({scope.get_placeholder(node.func.value)})"
    while isinstance(parent := scope.body.parents[outer], ast.BinOp) and type(parent.op) in _MODULAR_OPERATORS:
        other = parent.right if parent.left is outer else parent.left
        if scope.infer_value(other).kind != "int" or scope.infer_value(other).input_dependent:
            break
        inner, symbol = code if outer is node else f"({code})", _MODULAR_OPERATORS[type(parent.op)]
        code = (
            f"{inner} {symbol} {scope.get_placeholder(other)}"
            if other is parent.right
            else f"{scope.get_placeholder(other)} {symbol} {inner}"
        )
        outer = parent
    dependent_use = next(
        (use for use in _find_terminal_uses(scope, outer) if not _is_dtype_independent_use(scope, use)), None
    )
    if dependent_use is not None:
        return Violation(node, message, reason=f"line {dependent_use.lineno} may rely on the dtype being uint8")
    return Violation(node, message, Fix(Replace(outer, code if outer is node else f"_byte({code})"), (BYTE,)))


RULE = Rule(
    name="byte-cast",
    priority=400,
    summary="A uint8 tensor inside the model is silently wrong on script and trace, and an error elsewhere",
    description="""\
TensorRT takes uint8 only as an input or an output. The TorchScript frontend substitutes int8, so values above 127
come out wrong; dynamo and the ONNX parser stop.

The fix keeps uint8 in eager PyTorch, and gives compilers the same values as int32, wrapped at 256. It applies where the
tensor is only rearranged, or combined with Python ints, before it is cast again, compared or turned into floats. A cast
that only makes the model's output is right on dynamo and ONNX, and is reported for script and trace.""",
    advice="compute in `torch.int32`, with `% 256` where values may wrap, or in `torch.bool` for a mask",
    effects={"script": "wrong", "trace": "wrong", "dynamo": "error", "onnx": "error"},
    callees=("byte", "to", "type"),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(BYTE,),
    errors=(r"(?i)\buint8\b",),
)
