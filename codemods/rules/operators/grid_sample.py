"""Bilinear `grid_sample` of an image."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal
from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_OPERATOR = "torch.nn.functional.grid_sample"
_GRID_SAMPLE = HelperReplacement(load_operator_helper("resampling._grid_sample"))
_MESSAGE = "with the newer ONNX exporter at opset 20 or later, TensorRT-RTX 1.4 gets a bilinear `grid_sample` wrong"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or use.import_path != _OPERATOR or classify_dependence(scope, use.operands) != "data":
        return None
    mode = use.get_argument(_OPERATOR, "mode")
    literal = None if mode is None else resolve_default_literal(scope, mode)
    if (literal and literal.value != "bilinear") or any(
        scope.infer_value(operand).rank == 5 for operand in use.operands
    ):
        return None
    return build_replacement_violation(scope, use, _GRID_SAMPLE, _MESSAGE)


RULE = Rule(
    name="grid-sample",
    priority=20,
    trigger="any-input",
    summary="Bilinear `grid_sample` is wrong with the newer ONNX exporter",
    description="""\
From opset 20, which the newer ONNX exporter writes by default, the bilinear mode is called "linear". TensorRT-RTX 1.4
builds that without a message and returns wrong values. Opset 18 and TensorRT-RTX 1.6 are right.

The fix gives that exporter four gathers and their weighted sum. Every other execution mode, the older ONNX exporter
included, keeps `grid_sample`.""",
    advice="export with `opset_version=18`",
    effects={"onnx": "wrong"},
    callees=("grid_sample",),
    check=_find_violation,
    helpers=(_GRID_SAMPLE.helper,),
    is_fallback=True,
    relevant_targets=EXPORT_TARGETS,
)
