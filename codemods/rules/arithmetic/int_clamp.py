"""`clamp` of an int tensor by numbers."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models, torchscript_pow
from trt_codemod.codemods.emit.call_replacement import build_helper_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import build_method_violation, match_method_call
from trt_codemod.core.rule import Rule, Violation

CLAMP = read_helper("int_tensors._clamp", result_models.infer_modified_copy)

_BOUNDS = {"clamp": ("min", "max"), "clip": ("min", "max"), "clamp_min": ("min",), "clamp_max": ("max",)}


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    if (tensor := get_first_operand(scope, node)) is None:
        return False
    bounds = [part for part in queries.list_arguments(node) if part is not tensor]
    literals = (getattr(getattr(bound, "operand", bound), "value", None) for bound in bounds)
    return not any(isinstance(literal, float) for literal in literals)


def _is_converted(scope: Scope, node: ast.Call) -> bool:
    """The result is immediately converted to a float or a Python number, so its dtype does not matter."""
    parent = scope.body.parents[node]
    if isinstance(parent, ast.BinOp):
        return isinstance(parent.op, ast.Div)
    if isinstance(parent, ast.Call):
        return scope.get_qualified_name(parent.func) in ("builtins.int", "builtins.float")
    return isinstance(parent, ast.Attribute) and parent.attr == "float"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, *_BOUNDS[get_operator_name(scope, node).removesuffix("_")])
    if method is None:
        return None
    value = scope.infer_value(method.tensor)
    bounds = {name: bound for name, bound in method.arguments.items() if not queries.is_constant(bound, None)}
    kinds = {scope.infer_value(bound).kind for bound in bounds.values()}
    if not (
        value.is_tensor and value.dtype == "int" and value.input_dependent and bounds and kinds <= {"int", "unknown"}
    ):
        return None
    if len(bounds) == 1 and not method.in_place and _is_converted(scope, node):
        return None
    assumptions = [
        f"`{scope.format_source(bound)}` is an int"
        for bound in bounds.values()
        if scope.infer_value(bound).kind != "int"
    ]
    message = "`clamp` of an int tensor " + ("does not compile" if len(bounds) > 1 else "gives floats")
    code = build_helper_call(scope, CLAMP, method.tensor, bounds.get("min"), bounds.get("max"))
    if code is None:
        return Violation(node, message, reason=torchscript_pow.NO_FIX_REASON)
    return build_method_violation(scope, method, message, code, CLAMP, assumes=" and that ".join(assumptions))


RULE = Rule(
    name="int-clamp",
    priority=440,
    trigger="any-input",
    summary="`clamp` of an int tensor fails or gives floats on the script and trace routes",
    description="""\
With two bounds, the TorchScript frontend builds an activation layer, which takes no ints. With one, it compares with a
float, so the result is a float tensor that is no longer exact above 2**24.

In a scripted or traced model, the fix takes the maximum and the minimum with int tensors. Everywhere else it is
`clamp`. A bound that is a float or a tensor is not reported, and neither is a single bound where the result is
immediately divided or cast to a float.""",
    unsafe="""\
The fix is unsafe where the source does not show that a bound is an int. An update in place becomes an assignment,
which is unsafe where the source does not show that the tensor has no alias.""",
    advice="use `torch.max` and `torch.min` with `torch.full_like(t, bound)`",
    effects={"script": "wrong", "trace": "wrong"},
    callees=tuple(_BOUNDS),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(CLAMP,),
    errors=(r"\[Activation\]: input.*[Ii]nt",),
)
