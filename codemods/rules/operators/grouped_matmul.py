"""`grouped_mm`, with which a mixture of experts multiplies each run of rows by its own matrix."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix, is_script_fallback, load_call_wrapper
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_CALL = load_call_wrapper("data_dependent._call_grouped_mm")
_OPERATORS = ("torch.nn.functional.grouped_mm", "torch._grouped_mm", "torch.ops.aten._grouped_mm")


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    name = scope.get_qualified_name(node.func)
    if not name.startswith("torch.") or is_script_fallback(scope, node):
        return None
    message = f"no route takes `{queries.get_called_name(node)}`"
    if len(node.args) != 2 or [keyword.arg for keyword in node.keywords] != ["offs"]:
        return Violation(node, message, reason="the replacement takes only two matrices and `offs`")
    assumption = "" if name in _OPERATORS else f"`{name}` computes the same as `torch._grouped_mm`"
    return Violation(
        node, message, build_wrapped_call_fix(scope, node, _CALL, assumption), speculative=bool(assumption)
    )


RULE = Rule(
    name="grouped-matmul",
    priority=60,
    summary="`grouped_mm`, as in a mixture of experts, is not supported on any route",
    description="""\
Its groups end where the values of `offs` say, and neither Torch-TensorRT nor an ONNX exporter translates it.

For rows and a stack of matrices, the fix has an export multiply every row by every matrix and keep the one product that
belongs to it. The work grows with the number of experts. Rows after the last group, which PyTorch leaves undefined,
give zeros. Every other execution mode keeps the operator.""",
    unsafe="`repair` also tries the fix on a custom operator named after `grouped_mm`, and assumes that it is one.",
    advice="run every expert on every token, and weight the results",
    effects={"dynamo": "error", "onnx": "error"},
    nodes=(ast.Call,),
    may_match=lambda scope, node: "grouped_mm" in queries.get_called_name(node),
    check=_find_violation,
    helpers=(_CALL,),
    errors=(r"grouped_mm",),
    relevant_targets=EXPORT_TARGETS,
)
