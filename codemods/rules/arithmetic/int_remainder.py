"""`%` between ints."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models, torchscript_pow
from trt_codemod.codemods.emit.call_replacement import build_helper_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.arithmetic._operands import get_operands
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

REMAINDER = read_helper("scalars._remainder", result_models.make_scalar_model("int"))

_CALLEES_WITH_SIZE_ARGUMENTS = ("view", "reshape", "range", "expand", "repeat", "narrow", "unfold", "unflatten")


def _is_candidate(scope: Scope, node: ast.BinOp | ast.AugAssign) -> bool:
    if not isinstance(node.op, ast.Mod):
        return False
    left, right = get_operands(node)
    if isinstance(left, ast.JoinedStr) or (isinstance(left, ast.Constant) and type(left.value) is not int):
        return False
    folded = queries.get_int_literal(left) is not None and queries.get_int_literal(right) is not None
    return not folded and not scope.body.is_validation_only(node)


def _find_violation(scope: Scope, node: ast.BinOp | ast.AugAssign) -> Violation | None:
    left, right = get_operands(node)
    kinds = {
        operand: "int" if _is_used_as_size(scope, operand) else scope.infer_value(operand).kind
        for operand in (left, right)
    }
    if "int" not in kinds.values() or not set(kinds.values()) <= {"int", "unknown"}:
        return None
    if any(kind == "unknown" and _is_scripted_tensor(scope, operand) for operand, kind in kinds.items()):
        return None
    if kinds[left] == "unknown" and (isinstance(node, ast.AugAssign) or not scope.infer_value(right).input_dependent):
        return None  # nothing suggests a size: `%` formats strings and works on tensors too
    message = "`%` between ints does not compile"
    code = build_helper_call(scope, REMAINDER, left, right)
    if code is None:
        return Violation(node, message, reason=torchscript_pow.NO_FIX_REASON)
    assumptions = [
        f"`{scope.format_source(operand)}` is an int" for operand, kind in kinds.items() if kind == "unknown"
    ]
    if any(torchscript_pow.is_float_in_torchscript(scope, operand) for operand in (left, right)):
        assumptions.append("scripted code does not need the float that `**` gives there")
    if isinstance(node, ast.AugAssign):
        if not scope.is_pure(left):
            return Violation(node, message, reason=f"`{scope.format_source(left)}` would be evaluated twice")
        code = f"{scope.get_placeholder(left)} = {code}"
    return Violation(node, message, Fix(Replace(node, code), (REMAINDER,), assumes=" and ".join(assumptions)))


def _is_scripted_tensor(scope: Scope, node: ast.expr) -> bool:
    """An unannotated parameter of a function that is always scripted, which TorchScript types as a tensor."""
    function = scope.function.node
    unannotated = [
        parameter.arg for parameter in queries.list_parameters(function.args) if parameter.annotation is None
    ]
    scripted = any(scope.get_qualified_name(decorator) == "torch.jit.script" for decorator in function.decorator_list)
    return scripted and isinstance(node, ast.Name) and node.id in unannotated and not scope.body.is_reassigned(node)


def _is_used_as_size(scope: Scope, node: ast.expr) -> bool:
    """A value of unknown type that the same function passes to a parameter that requires an int."""
    if scope.infer_value(node).kind != "unknown":
        return False
    if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)):
        return all(
            scope.infer_value(part).kind == "int" or _is_used_as_size(scope, part) for part in (node.left, node.right)
        )
    if isinstance(node, ast.UnaryOp):
        return _is_used_as_size(scope, node.operand)
    if scope.body.is_reassigned(node):
        return False
    calls = [
        call
        for call in scope.body.by_type.get(ast.Call, ())
        if queries.get_called_name(call) in _CALLEES_WITH_SIZE_ARGUMENTS
    ]
    sizes = [argument for call in calls for argument in getattr(call, "args", ())]
    for size in sizes:
        if queries.is_same_code(size, node):
            return True
        if isinstance(size, ast.BinOp) and isinstance(size.op, (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv)):
            sizes += [size.left, size.right]
        sizes += getattr(size, "elts", ())
    return False


RULE = Rule(
    name="int-remainder",
    priority=640,
    summary="`%` between ints stops the script route with an assert that names no line",
    description="""\
Torch-TensorRT lowers every `%` as if it were on tensors, and then finds no `floor_divide` for ints. `%=` scripts as a
floating-point `fmod`, which is wrong for negative values.

The fix calls a helper that is plain `%` everywhere but under `torch.jit.script`. Strings, floats and tensors are not
reported, and neither is a `%` that only feeds an `assert` or a `raise`, which the compiler drops.""",
    unsafe="""\
The fix is unsafe where the source shows only one operand to be an int, because a scripted helper takes nothing
else. It is also unsafe where an operand is a power, which TorchScript computes as a float.""",
    advice="annotate both operands as `int`, or assign them from annotated parameters in `__init__`",
    effects={"script": "error"},
    nodes=(ast.BinOp, ast.AugAssign),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(REMAINDER,),
    errors=(r"We don't have an op for aten::floor_divide", r"aten::(?:remainder|fmod)\.int"),
)
