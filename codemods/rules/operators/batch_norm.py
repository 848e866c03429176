"""`F.batch_norm` with running statistics."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.call_replacement import CallReplacement, CallReplacementTable
from trt_codemod.codemods.emit.stride_uses import add_reshape_edits
from trt_codemod.codemods.rules.operators._batch_norm import BATCH_NORM
from trt_codemod.core.rule import Rule, Violation


def _uses_running_statistics(scope: Scope, arguments: Mapping[str, ast.expr]) -> bool:
    return not queries.is_constant(arguments.get("training"), True) and not queries.is_constant(
        arguments.get("running_mean"), None
    )


_CALLS = CallReplacementTable(
    CallReplacement(
        ("torch.nn.functional.batch_norm",),
        BATCH_NORM,
        "batch norm gives NaN on the script and trace routes",
        _uses_running_statistics,
    )
)


def _find_violation(scope: Scope, call: ast.Call) -> Violation | None:
    violation = _CALLS(scope, call)
    return (
        violation
        if violation is None or violation.fix is None
        else replace(violation, fix=add_reshape_edits(scope, call, violation.fix))
    )


RULE = Rule(
    name="batch-norm",
    priority=90,
    trigger="any-input",
    summary="`F.batch_norm` gives NaN on the script and trace routes",
    description="""\
The TorchScript frontend builds batch norm as a scale layer with a power of 1. Where TensorRT-RTX fuses that into a
convolution, the result holds NaN; an activation that follows may turn those into wrong numbers.

The fix calls a helper that is `F.batch_norm` in eager PyTorch, in training, under `torch.export` and for ONNX. In a
scripted or traced model in eval mode it is one product and one sum in float32 or wider, which agree with it up to
rounding. For the script route, a `view` of the result becomes `reshape`, because the strides may differ.

The rule sees calls in your source, such as the one in timm's `BatchNormAct2d`. `nn.BatchNorm2d` makes its call inside
PyTorch, and has the rule `batch-norm-layer`. Both run only if you select them, name script or trace as a target, or use
a profile of your own that shows the fault.""",
    advice="multiply by `weight / sqrt(running_var + eps)` and add the shift yourself",
    effects={"script": "wrong", "trace": "wrong"},
    callees=_CALLS.callees,
    check=_find_violation,
    on_request=True,
    helpers=_CALLS.helpers,
)
