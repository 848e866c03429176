"""Finds single arguments of a call, also if the others cannot be bound to parameters."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, list_int_arguments
from trt_codemod.analysis.scope import Scope


def find_argument(call: ast.Call, index: int, name: str) -> ast.expr | None:
    """Return the positional argument at `index`, or else the keyword argument `name`."""
    keyword_values = (keyword.value for keyword in call.keywords if keyword.arg == name)
    return call.args[index] if index < len(call.args) else next(keyword_values, None)


def list_sequence_argument(call: ast.Call, index: int, name: str) -> list[ast.expr]:
    """Return the items of the argument `find_argument(call, index, name)`. Empty unless it is a list or a tuple."""
    argument = find_argument(call, index, name)
    return argument.elts if isinstance(argument, (ast.List, ast.Tuple)) else []


def list_shape_arguments(scope: Scope, call: ast.Call) -> list[ast.expr]:
    """Return the sizes, axes or counts of a call such as `x.view(2, 3)` or `torch.permute(x, (1, 0))`."""
    return list_int_arguments(call, int(get_first_operand(scope, call) in call.args)) or []
