"""A call of `scatter_add` or `scatter_reduce`, with the fix that two rules share."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.emit.scatter_add import ADD_BY_MASK, _infer_accumulation
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import Target
from trt_codemod.core.rule import Violation

LINES_UP = read_helper("scatter_reduce._lines_up", result_models.infer_bool)

SCATTER_ADD = read_helper("scatter_reduce._scatter_add", _infer_accumulation, LINES_UP, ADD_BY_MASK)

REDUCE_INTO = read_helper("scatter_reduce._reduce_into", result_models.infer_modified_copy)

SCATTER_REDUCE = read_helper("scatter_reduce._scatter_reduce", _infer_accumulation, LINES_UP, REDUCE_INTO)
_EXACT_REDUCTIONS = ("sum", "prod", "amax", "amin")
"""The reductions that dynamo compiles without rounding."""


def find_scatter_violation(scope: Scope, node: ast.Call) -> Violation | None:
    name = get_operator_name(scope, node)
    required_parameters = ("dim", "index", "src") if "add" in name else ("dim", "index", "src", "reduce")
    method = match_method_call(scope, node, *required_parameters, "include_self")
    if method is None or not method.arguments.keys() >= set(required_parameters):
        return None
    if scope.infer_value(method.arguments["dim"]).is_tensor:
        return None  # torch_scatter has functions of the same names, with the index second
    bound_arguments, helper = method.arguments, SCATTER_ADD if "add" in name else SCATTER_REDUCE
    arguments: list[ast.expr | str] = [method.tensor, *(bound_arguments[name] for name in required_parameters)]
    effects: dict[Target, Effect] = {"onnx": "error"}
    message = f"TensorRT does not take `{name}` from ONNX"
    if "include_self" in bound_arguments:
        arguments.append(f"include_self={scope.get_placeholder(bound_arguments['include_self'])}")
    if "include_self" in bound_arguments and not queries.is_constant(bound_arguments["include_self"], True):
        effects["dynamo"], message = "error", f"`{name}` with `include_self=False` does not compile"
    elif "reduce" in bound_arguments and getattr(bound_arguments["reduce"], "value", None) not in _EXACT_REDUCTIONS:
        effects["dynamo"] = "wrong"
        if queries.is_constant(bound_arguments["reduce"], "mean"):
            message = f"the mean of `{name}` is rounded to a whole number, or does not compile"
        else:
            message += ", and dynamo rounds it to a whole number if it takes a mean"
    arguments += ["inplace=True"] if method.in_place else []
    violation = build_method_violation(scope, method, message, format_call(scope, helper.name, *arguments), helper)
    return replace(violation, effects=effects)
