"""A sort of which only the first few results are kept."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.inference.abstract_value import Value, make_tuple_value
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.common import SLICE
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

_MAX_K = 3840
_MESSAGE = f"TensorRT sorts at most {_MAX_K} elements, and none from TorchScript; `topk` is enough here"


def _infer_sort_result(frame: Frame, call: Arguments) -> Value:
    values = result_models.infer_new_tensor(frame, call)._replace(shape=result_models.infer_view(frame, call).shape)
    return make_tuple_value([values, values._replace(dtype="int", roots=frame.allocate_roots(call.node, "i"))])


SORTED_HEAD = read_helper("sort_head._sorted_head", _infer_sort_result, SLICE)


def _find_result_component(scope: Scope, call: ast.Call) -> tuple[ast.expr, int] | None:
    """The expression for the sorted values (0) or their indices (1)."""
    parent = scope.body.parents[call]
    if get_operator_name(scope, call) == "argsort":
        return call, 1
    if isinstance(parent, ast.Attribute) and parent.attr in ("values", "indices"):
        return parent, int(parent.attr == "indices")
    position = queries.get_int_literal(parent.slice) if isinstance(parent, ast.Subscript) else None
    return (parent, position % 2) if isinstance(parent, ast.Subscript) and position is not None else None


def _match_prefix_slice(scope: Scope, node: ast.expr) -> tuple[ast.Subscript, int, ast.expr] | None:
    """The subscript that keeps the start of one axis of `node`, that axis, and the count."""
    parent = scope.body.parents[node]
    if not (isinstance(parent, ast.Subscript) and parent.value is node and isinstance(parent.ctx, ast.Load)):
        return None
    items = queries.get_index_items(parent)
    positions = [
        n for n, item in enumerate(items) if not (queries.is_full_slice(item) or queries.is_constant(item, ...))
    ]
    item_slice = items[positions[0]] if len(positions) == 1 else None
    if (
        not isinstance(item_slice, ast.Slice)
        or item_slice.upper is None
        or item_slice.step
        or (item_slice.lower and queries.get_int_literal(item_slice.lower) != 0)
    ):
        return None
    from_end = any(queries.is_constant(item, ...) for item in items[: positions[0]])
    return parent, positions[0] - len(items) * from_end, item_slice.upper


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method, part = match_method_call(scope, node, "dim", "descending", "stable"), _find_result_component(scope, node)
    if method is None or part is None or not scope.infer_value(method.tensor).input_dependent:
        return None
    options, rank = method.arguments, scope.infer_value(method.tensor).rank
    prefixes = [_match_prefix_slice(scope, use) for use in find_uses(scope, part[0])]
    dim = queries.get_int_literal(options["dim"]) if "dim" in options else -1
    if not prefixes or None in prefixes or prefixes[0] is None or dim is None:
        return None
    subscript, axis, count = prefixes[0]
    if axis != dim and ((axis < 0) == (dim < 0) or (rank and axis % rank != dim % rank)):
        return None
    literal = queries.get_int_literal(count)
    if literal is not None and not 0 < literal <= _MAX_K:
        return None
    if subscript.value is not part[0]:
        return Violation(node, _MESSAGE, reason="the sort and the slice are in separate statements")
    if "stable" in options or not all(map(scope.is_pure, [count, *options.values()])):
        return Violation(
            node, _MESSAGE, reason="`topk` is not stable" if "stable" in options else "its arguments have effects"
        )
    assumptions = [] if literal else [f"`{scope.format_source(count)}` is an int of at most {_MAX_K}"]
    sliced_dim = f", sliced_dim={axis}" if axis != dim and not rank else ""
    assumptions += (
        [f"axis {axis} is the one that is sorted whenever TorchScript compiles this code"] if sliced_dim else []
    )
    assumptions += ["the order among equal values does not matter"] if part[1] else []
    descending = scope.get_placeholder(options["descending"]) if "descending" in options else "False"
    operands = f"{scope.get_placeholder(method.tensor)}, {scope.get_placeholder(count)}"
    arguments = f"{operands}, {dim}, descending={descending}{sliced_dim}"
    fix = Fix(
        Replace(subscript, f"_sorted_head({arguments})[{part[1]}]"),
        (SORTED_HEAD,),
        " and that ".join(assumptions),
        restricts_inputs=bool(part[1]),
        short_assumption="any order of ties" if part[1] else "",
    )
    return Violation(node, _MESSAGE, fix)


RULE = Rule(
    name="sort-head",
    priority=520,
    summary="A sort that is cut to its first few results falls back, or fails on ONNX, where `topk` compiles",
    description=f"""\
TensorRT sorts with its top-k layer, which returns at most {_MAX_K} elements. A longer axis falls back on dynamo and
fails on ONNX, and the TorchScript frontend converts no sort at all.

The fix gives compilers `topk`; eager PyTorch still sorts. The values are the same.""",
    unsafe="""\
The fix for indices is unsafe, because those of equal values may come in another order, and `repair` asks
first. A fix is also unsafe where the count is not a literal, or where the source does not show that the sliced axis is
the sorted one, which only TorchScript does not check.""",
    advice="write `x.topk(k, dim, largest=descending)`",
    effects={"script": "fallback", "trace": "fallback", "dynamo": "fallback", "onnx": "error"},
    callees=("sort", "argsort"),
    may_match=lambda scope, node: get_operator_name(scope, node) in ("sort", "argsort"),
    check=_find_violation,
    helpers=(SORTED_HEAD,),
    errors=(r"aten(?:::|\.)(?:arg)?sort", rf"\b{_MAX_K}\b"),
)
