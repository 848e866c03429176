"""`F.fold`."""

import ast

from trt_codemod.analysis.inference.abstract_value import SEQUENCES
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

FOLD_TILES = read_helper("fold._fold_tiles", result_models.infer_new_tensor)

_MESSAGE = "TensorRT has no layer for `fold`"
_PARAMETERS = ("input", "output_size", "kernel_size", "dilation", "padding", "stride")


def _expand_pair(node: ast.expr | None, default: int) -> list[ast.expr]:
    node = node or ast.Constant(default)
    return node.elts if isinstance(node, (ast.Tuple, ast.List)) else [node, node]


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    bound_arguments = queries.bind_arguments(node, *_PARAMETERS)
    if bound_arguments is None or not bound_arguments.keys() >= set(_PARAMETERS[:3]):
        return Violation(node, _MESSAGE, reason="its arguments are unpacked")
    expected = {
        "dilation": _expand_pair(None, 1),
        "padding": _expand_pair(None, 0),
        "stride": _expand_pair(bound_arguments["kernel_size"], 0),
    }
    for name, pair in expected.items():
        if not all(map(queries.is_same_code, _expand_pair(bound_arguments.get(name), int(name != "padding")), pair)):
            return Violation(node, _MESSAGE, reason=f"with this `{name}` the patches may overlap or leave gaps")
    if not all(scope.is_pure(value) for name, value in bound_arguments.items() if name != "input"):
        return Violation(node, _MESSAGE, reason="its sizes would be evaluated another number of times")
    arguments, assumptions = [scope.get_placeholder(bound_arguments["input"])], []
    for size in (bound_arguments["output_size"], bound_arguments["kernel_size"]):
        kind = scope.infer_value(size).kind
        arguments.append(
            f"[{scope.get_placeholder(size)}, {scope.get_placeholder(size)}]"
            if kind == "int"
            else scope.get_placeholder(size)
        )
        assumptions += (
            [] if kind == "int" or kind in SEQUENCES else [f"`{scope.format_source(size)}` is a pair of ints"]
        )
    code = f"_fold_tiles({', '.join(arguments)})"
    return Violation(node, _MESSAGE, Fix(Replace(node, code), (FOLD_TILES,), " and that ".join(assumptions)))


RULE = Rule(
    name="fold",
    priority=310,
    summary="`F.fold` fails on ONNX and falls back to PyTorch elsewhere",
    description="""\
TensorRT has no layer that adds patches back into an image.

Where the stride is the kernel size, with no padding or dilation, the patches do not overlap, and the fix gives
compilers a reshape and a permute. Eager PyTorch still runs `fold`. Any other call is reported.""",
    unsafe="""\
The fix is unsafe where the source does not show whether a size is one int or a pair.""",
    advice="use `F.conv_transpose2d` with an identity kernel: `torch.eye(c * k * k).view(-1, c, k, k)`",
    effects={"script": "fallback", "trace": "fallback", "dynamo": "fallback", "onnx": "error"},
    callees=("fold",),
    may_match=lambda scope, node: scope.get_qualified_name(node.func) == "torch.nn.functional.fold",
    check=_find_violation,
    helpers=(FOLD_TILES,),
    errors=(r"(?i)col2im",),
)
