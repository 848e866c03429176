"""`split` by a size that varies."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.inference.abstract_value import SEQUENCES
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_SPLIT_SIZES = read_helper("sizes._split_sizes", result_models.infer_view_tuple)
_SPLIT_INTO = read_helper(
    "sizes._split_into",
    lambda frame, call: result_models.infer_view_tuple(frame, call._replace(positional=call.positional[1:])),
)
_CHUNK_INTO = read_helper("sizes._chunk_into", result_models.infer_view_tuple, _SPLIT_INTO)
_SIZE_PARAMETERS = ("split_size", "split_size_or_sections")


def _count_unpacked_targets(scope: Scope, node: ast.Call) -> int:
    """Return the number of targets that the result of `node` is unpacked into, or 0 if that is unknown."""
    parent = scope.body.parents[node]
    names = getattr(parent.targets[0], "elts", []) if isinstance(parent, ast.Assign) else []
    return 0 if any(isinstance(name, ast.Starred) for name in names) else len(names)


def _find_chunk_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method, count = match_method_call(scope, node, "chunks", "dim"), _count_unpacked_targets(scope, node)
    if method is None or queries.get_int_literal(method.arguments.get("chunks")) != count:
        return None
    tensor = scope.infer_value(method.tensor)
    dim = queries.get_int_literal(method.arguments.get("dim", ast.Constant(0)))
    if dim is None or not tensor.rank or dim % tensor.rank not in (tensor.dynamic_dims or ()):
        return None
    fix = build_helper_fix(scope, node, _CHUNK_INTO, method.tensor, count, dim)
    message = "the newer ONNX exporter fails at a `chunk` along an axis whose size varies"
    return Violation(node, message, fix, speculative=True)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if scope.get_callee_name(node) == "chunk":
        return _find_chunk_violation(scope, node)
    method = match_method_call(scope, node, _SIZE_PARAMETERS[0], "dim") or match_method_call(
        scope, node, _SIZE_PARAMETERS[1], "dim"
    )
    if method is None or not method.in_order or not scope.infer_value(method.tensor).is_tensor:
        return None
    size = next((method.arguments[name] for name in _SIZE_PARAMETERS if name in method.arguments), None)
    if size is None or not scope.infer_value(method.tensor).input_dependent:
        return None
    is_dynamic, arguments = is_dynamic_size(scope, size), (method.tensor, *method.arguments.values())
    if scope.infer_value(size).kind in SEQUENCES:
        message = "Torch-TensorRT refuses `split` along an axis whose size varies"
        fix = build_helper_fix(scope, node, _SPLIT_SIZES, *arguments)
        return Violation(node, message, fix, effects={"dynamo": "fallback"}, speculative=not is_dynamic)
    message = "no exporter can count the pieces of a `split` by a size that varies"
    count = _count_unpacked_targets(scope, node)
    if not count or scope.infer_value(size).kind != "int":
        reason = "the source does not show how many pieces there are"
        return Violation(node, message, reason=reason) if is_dynamic else None
    fix = build_helper_fix(scope, node, _SPLIT_INTO, count, *arguments)
    return Violation(node, message, fix, speculative=not is_dynamic)


RULE = Rule(
    name="size-split",
    priority=760,
    trigger="frozen-size",
    summary="`split` fails along an axis whose size varies",
    description="""\
Models that run two images through one encoder separate them again with `split(batch)`. Both ONNX exporters fix the
sizes of those pieces, and Torch-TensorRT refuses any `split` along an axis that varies.

The fix gives the exporters one `narrow` for each piece. It needs a list of sizes, or an assignment that shows the
number of pieces. Every other execution mode keeps `split`. `repair` tries the same on a `chunk` along an axis that the
recipe shows to vary.""",
    advice="take each piece with `narrow`",
    effects={"dynamo": "fallback", "onnx": "wrong"},
    callees=("split", "chunk"),
    check=_find_violation,
    helpers=(_SPLIT_SIZES, _SPLIT_INTO, _CHUNK_INTO),
    errors=(r"Can't chunk on dynamic shape dimension", r"constant folding for node .{0,40}SplitToSequence"),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
