"""`scatter_add` of a number of rows that varies."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.codemods.rules.writes._scatter import SCATTER_ADD, find_scatter_violation
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "dim", "index", "src")
    if method is None or "src" not in method.arguments or (violation := find_scatter_violation(scope, node)) is None:
        return None
    source = scope.infer_value(method.arguments["src"])
    if not source.input_dependent or source.dynamic_dims == ():
        return None
    return Violation(node, "Torch-TensorRT adds only as many rows as the example has", violation.fix, violation.reason)


RULE = Rule(
    name="varying-scatter",
    priority=360,
    trigger="any-input",
    summary="`scatter_add` is silently wrong on dynamo when the number of rows varies",
    description="""\
Torch-TensorRT unrolls a scatter into one step for each row of the example. A graph network then gets another number of
edges wrong, and its engine takes minutes to build.

The fix is that of `scatter-reduce`. Where the number of rows varies, dynamo too gets the masked sum, which needs memory
for every row at every position.""",
    advice="pad the rows to a fixed number",
    effects={"dynamo": "wrong"},
    callees=("scatter_add",),
    check=_find_violation,
    helpers=(SCATTER_ADD,),
    when="dynamic",
    relevant_targets=("dynamo",),
)
