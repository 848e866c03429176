"""The inverse of a matrix."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_MAX_ROW_COUNT = 8

ELIMINATE = read_helper("matrix_inverse._eliminate", result_models.infer_modified_copy)

INVERSE = read_helper(
    "matrix_inverse._inverse",
    lambda frame, call: result_models.infer_modified_copy(frame, call)._replace(permuted=True),
    ELIMINATE,
)

_FUNCTIONS = ("torch.linalg.inv", "torch.inverse", "torch.Tensor.inverse")


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    arguments = queries.list_arguments(node)
    if scope.get_qualified_name(node.func) in _FUNCTIONS and arguments:
        matrix = arguments.pop(0)
    elif isinstance(node.func, ast.Attribute) and node.func.attr == "inverse" and not arguments:
        matrix = node.func.value
        if not scope.infer_value(matrix).is_tensor:
            return None  # flows and transforms have an `inverse` too
    else:
        return None
    value, message = scope.infer_value(matrix), "TensorRT has no layer that inverts a matrix"
    if not value.input_dependent:
        return None
    if arguments or isinstance(matrix, ast.Starred):
        return Violation(node, message, reason="it has more arguments than the matrix")
    size = value.shape[-1] if value.shape else None
    if size and size > _MAX_ROW_COUNT:
        return Violation(node, message, reason=f"the matrix has more than {_MAX_ROW_COUNT} rows")
    if not size and not {"dynamo", "onnx"} & set(scope.targets):
        return Violation(
            node, message, reason="the source does not show the size of the matrix, which a trace would fix"
        )
    code = f"_inverse({scope.get_placeholder(matrix)}{', fixed_size=True' if size else ''})"
    return Violation(node, message, Fix(Replace(node, code), (INVERSE,)))


RULE = Rule(
    name="matrix-inverse",
    priority=290,
    summary="`torch.linalg.inv` fails on ONNX and falls back to PyTorch elsewhere",
    description=f"""\
Neither TensorRT nor ONNX has an operator that inverts a matrix.

For float32 and float64 matrices of up to {_MAX_ROW_COUNT} rows, such as a camera's, exporters get Gauss-Jordan
elimination with partial pivoting. A singular matrix then gives infinities or NaN, as an engine cannot raise. A trace
gets the elimination only where the source shows the size, as `m.reshape(-1, 4, 4)` does, because it would be wrong at
any other. Eager PyTorch still runs the original. So do the script route and an export in which the size of the matrix
is dynamic, where it stays in PyTorch.""",
    advice="invert the matrix before calling the model, and pass the inverse in",
    effects={"trace": "fallback", "dynamo": "fallback", "onnx": "error"},
    callees=("inv", "inverse"),
    check=_find_violation,
    helpers=(INVERSE,),
    errors=(r"linalg_inv|aten(?:::|\.)inverse",),
)
