"""A matrix product, a layer or `grid_sample` with one operand in half and one in float32."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers, may_be_layer_call
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.call_wrapper import build_wrapped_call_fix, is_script_fallback, load_call_wrapper
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.fp16._upcast import NARROWED, WIDENED, build_upcast, build_upcast_violation
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_PRODUCT = read_helper("half._product_in_half", result_models.infer_new_tensor, NARROWED)
_CALL = load_call_wrapper("half._call_in_half", NARROWED)
_FUNCTIONS = ("torch.matmul", "torch.bmm")
_SAME_DTYPE_LAYERS = ("Linear", "Conv")
"""Class name prefixes of the layers that raise for a float32 input, so that the cast changes no accepted input."""
_GRID_SAMPLE = "torch.nn.functional.grid_sample"


def _is_candidate(scope: Scope, node: ast.BinOp | ast.Call) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.MatMult)
    if name := scope.get_qualified_name(node.func):
        return name in (*_FUNCTIONS, _GRID_SAMPLE)
    return may_be_layer_call(node) and not is_script_fallback(scope, node)


def _find_violation(scope: Scope, node: ast.BinOp | ast.Call) -> Violation | None:
    if isinstance(node, ast.BinOp):
        operands = [node.left, node.right]
    elif not scope.get_qualified_name(node.func):
        return _find_layer_violation(scope, node)
    elif scope.get_qualified_name(node.func) == _GRID_SAMPLE:
        return _find_grid_sample_violation(scope, node)
    elif not node.keywords:
        operands = node.args
    else:
        return None
    if len(operands) != 2 or not all(scope.infer_value(operand).is_tensor for operand in operands):
        return None
    code = f"{_PRODUCT.name}({', '.join(map(scope.get_placeholder, operands))})"
    fix = Fix(Replace(node, code), (_PRODUCT,), "the values of an operand in float32 fit in half")
    return Violation(node, "in a model in half, this product fails if one operand is still float32", fix)


def _find_layer_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if scope.infer_value(node.func).kind == "name" or not scope.infer_value(node.args[0]).is_tensor:
        return None
    fix = build_wrapped_call_fix(scope, node, _CALL, "the values of an input in float32 fit in half")
    layers = infer_called_layers(scope, node)
    if not layers or not all(layer.startswith(_SAME_DTYPE_LAYERS) for layer in layers):
        fix = replace(fix, restricts_inputs=True, short_assumption="the input fits in half")
    return Violation(node, "in a model in half, this layer fails if its input is still float32", fix, speculative=True)


def _find_grid_sample_violation(scope: Scope, node: ast.Call) -> Violation | None:
    """Coordinates would lose precision in half, so the fix upcasts the image instead."""
    if len(node.args) < 2 or not all(scope.infer_value(operand).is_tensor for operand in node.args[:2]):
        return None
    message = "in a model in half, `grid_sample` fails if its grid is still float32"
    violation = build_upcast_violation(
        scope, node, [build_upcast(scope, *node.args[:2])], message, through_scaling=False
    )
    return replace(violation, speculative=True)


RULE = Rule(
    name="half-product",
    priority=100,
    summary="a float32 constant propagates through a model in half, and stops a matrix product",
    description="""\
`model.half()` does not reach a tensor that `forward` makes without a dtype, such as the window mask of Swin. A sum with
it is float32, and the next product with a tensor in half raises an error, in eager PyTorch too.

The source seldom shows which product that is, so this rule is off by default. For a capture in half, the fix casts the
operand that is float32. Eager PyTorch is unchanged. `repair` also tries that on the input of a layer, and computes a
`grid_sample` in float32.""",
    unsafe="""\
The fix assumes that the values of the operand in float32 fit in half. A layer other than a linear one or a convolution
may accept float32, so `repair` needs consent to cast its input.""",
    advice="give the tensors that `forward` makes the dtype of the input",
    effects={"dynamo": "error", "onnx": "error"},
    nodes=(ast.BinOp, ast.Call),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(_PRODUCT, _CALL, WIDENED),
    opt_in=True,
    when="half",
    relevant_targets=EXPORT_TARGETS,
)
