"""PyTorch's own norms, which sum in float32 in eager and in half once they are exported."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.dtype_provenance import may_be_half
from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.fp16._upcast import (
    IN_HALF,
    NARROWED,
    UNSAFE_DESCRIPTION,
    WIDENED,
    build_upcast,
    build_upcast_violation,
    get_overflow_assumption,
    get_tensor_operand,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import EXPORT_TARGETS, Target
from trt_codemod.core.rule import Rule, Violation

_NORMALIZE = read_helper("half._normalize", result_models.infer_new_tensor, WIDENED, NARROWED)
_COSINE = read_helper("half._cosine_similarity", result_models.infer_new_tensor, IN_HALF)

_FUNCTIONS = {
    "torch.nn.functional.normalize": 1,
    "torch.nn.functional.cosine_similarity": 2,
    "torch.cosine_similarity": 2,
    "torch.nn.functional.pairwise_distance": 2,
    "torch.pairwise_distance": 2,
    "torch.norm": 1,
    "torch.linalg.norm": 1,
    "torch.linalg.vector_norm": 1,
    "torch.std": 1,
}
"""The number of tensor arguments of each function."""
_LAYERS = ("CosineSimilarity", "PairwiseDistance")
_ONNX_EFFECTS: dict[Target, Effect] = {"onnx": "wrong"}
_METHODS = ("norm", "std")
_CALLEES = frozenset(name.rpartition(".")[2] for name in _FUNCTIONS)


def _is_candidate(scope: Scope, call: ast.Call) -> bool:
    if any(argument.arg in (None, "out", "dtype") for argument in call.keywords):
        return False
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return False
    if queries.get_dotted_name(getattr(call.func, "value", call)) == "self":
        return len(call.args) == 2 and scope.function.module.reads_any_name(*_LAYERS)
    return scope.get_callee_name(call) in _CALLEES


def _get_operands(scope: Scope, call: ast.Call) -> list[ast.expr]:
    if name := scope.get_qualified_name(call.func):
        count = _FUNCTIONS.get(name, 0)
        return call.args[:count] if len(call.args) >= count else []
    if not infer_called_layers(scope, call).isdisjoint(_LAYERS):
        return call.args
    receiver = get_tensor_operand(scope, call) if scope.get_callee_name(call) in _METHODS else None
    if receiver is None or any(scope.infer_value(argument).is_tensor for argument in call.args):
        return []  # `block.norm(x)` calls a layer.
    has_axis_keyword = any(argument.arg in ("dim", "keepdim") for argument in call.keywords)
    return [receiver] if has_axis_keyword or scope.infer_value(receiver).is_tensor else []


def _find_violation(scope: Scope, call: ast.Call) -> Violation | None:
    operands = _get_operands(scope, call)
    if not operands or not any(may_be_half(scope, argument) for argument in operands):
        return None
    name = scope.get_callee_name(call)
    message = f"in half, an engine's `{name}` overflows if the norm passes 256"
    if name == "cosine_similarity" and scope.get_qualified_name(call.func):
        fix = Fix(Replace(call.func, _COSINE.name), (_COSINE,), get_overflow_assumption(scope))
        return Violation(call, message, fix, effects=_ONNX_EFFECTS)
    if name == "normalize" and len(call.args) <= 4:
        fix = Fix(Replace(call.func, _NORMALIZE.name), (_NORMALIZE,), get_overflow_assumption(scope))
        return Violation(call, f"{message}, and gives NaN for a row of zeros", fix)
    violation = build_upcast_violation(scope, call, [build_upcast(scope, *operands)], message, through_scaling=True)
    return replace(violation, effects=_ONNX_EFFECTS)


RULE = Rule(
    name="half-norm",
    priority=140,
    summary="`F.normalize`, `norm` and related operators overflow in an engine in half",
    description="""\
Eager PyTorch sums the squares of a norm in float32, whatever the dtype of the tensor. An export decomposes the norm,
and the engine then sums in half, which overflows once the norm passes 256. An embedding of 512 numbers needs only
values of about 12 for that, and it comes out as zeros. The `eps` of `F.normalize` is zero in half too, so a row of
zeros gives NaN.

The rule knows `F.normalize`, `F.cosine_similarity`, `F.pairwise_distance` and their layers, `norm`, `linalg.norm`,
`linalg.vector_norm` and `std`. The fix computes them in float32, but only for a tensor in half, while a model is traced
or exported. Eager results are bitwise unchanged.""",
    advice="take the norm of `x.float()`, and cast the result back with `.type_as(x)`",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    nodes=(ast.Call,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(_NORMALIZE, _COSINE, WIDENED, NARROWED),
    unsafe=UNSAFE_DESCRIPTION,
    when="half",
    depends_on_values=True,
    relevant_targets=EXPORT_TARGETS,
)
