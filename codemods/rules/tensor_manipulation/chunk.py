"""`chunk`, as a method and as a function."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.common import CHUNK
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.rule import Rule, Violation

CHUNK_PIECE = read_helper(
    "split_concat._chunk_piece",
    lambda frame, call: result_models.infer_view(frame, call._replace(positional=call.positional[1:])),
)


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    if isinstance(node.func, ast.Attribute):
        return node.func.attr == "chunk"
    return scope.get_qualified_name(node.func) == "torch.chunk"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if scope.get_qualified_name(node.func) in ("torch.chunk", "torch.Tensor.chunk"):
        bound_arguments = queries.bind_arguments(node, "input", "chunks", "dim", "axis")
    elif isinstance(node.func, ast.Attribute) and _may_be_tensor(scope, node.func.value):
        bound_arguments = queries.bind_arguments(node, "chunks", "dim", "axis")
        bound_arguments = bound_arguments and {"input": node.func.value, **bound_arguments}
        has_starred = any(isinstance(argument, ast.Starred) for argument in node.args)
        if bound_arguments is None and not has_starred and all(keyword.arg for keyword in node.keywords):
            return None  # some other `chunk`
    else:
        return None
    message = "`chunk` gives a wrong result or fails to build"
    if not bound_arguments or not {"input", "chunks"} <= bound_arguments.keys():
        return Violation(node, message, reason="its arguments are unpacked")
    if scope.infer_value(bound_arguments["chunks"]).kind in ("dict", "str"):
        return None
    if next(iter(bound_arguments)) != "input" and not all(map(scope.is_pure, bound_arguments.values())):
        return Violation(node, message, reason="its arguments would be evaluated in another order")
    by_keyword = {keyword.value for keyword in node.keywords}
    arguments = [scope.get_placeholder(bound_arguments.pop("input"))]
    arguments += [
        f"{name.replace('axis', 'dim')}=" * (value in by_keyword) + scope.get_placeholder(value)
        for name, value in bound_arguments.items()
    ]
    parent = scope.body.parents[node]
    targets = parent.targets[0] if isinstance(parent, ast.Assign) and len(parent.targets) == 1 else None
    names = targets.elts if isinstance(targets, (ast.Tuple, ast.List)) else []
    if names and not any(isinstance(name, ast.Starred) for name in names):
        arguments += [f"pieces={len(names)}"] if "script" in scope.targets else []
    elif isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Load) and parent.value is node:
        index = queries.get_int_literal(parent.slice)
        if index is not None and index >= 0:
            return Violation(node, message, build_helper_fix(scope, parent, CHUNK_PIECE, index, *arguments))
    return Violation(node, message, build_helper_fix(scope, node, CHUNK, *arguments))


def _may_be_tensor(scope: Scope, node: ast.expr) -> bool:
    return scope.infer_value(node).kind in ("tensor", "unknown") and queries.get_called_name(node) != "super"


RULE = Rule(
    name="chunk",
    priority=580,
    trigger="any-input",
    summary="`chunk` gives wrong numbers, a failed build or a crash on the script and trace routes",
    description="""\
The TorchScript frontend's converter for `chunk` cuts the wrong pieces, and can crash the process.

The fix cuts with `split`, or with a slice where the code takes one piece. Uneven sizes and fewer pieces than asked
for give the same results as before. Eager PyTorch and the exporters still run `chunk` itself. While
`torch.jit.trace` runs, the helper scripts itself, so that the trace still works at other sizes. As any scripting
does, that needs the file's source.""",
    advice="pass the tensor, the count and the axis as plain arguments",
    effects={"script": "wrong", "trace": "wrong"},
    callees=("chunk",),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(CHUNK, CHUNK_PIECE),
    errors=(r"aten::chunk", r"prim::ConstantChunk", r"ISliceLayer has out of bounds access"),
)
