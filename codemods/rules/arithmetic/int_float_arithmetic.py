"""Arithmetic between a Python int and a Python float."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import torchscript_pow
from trt_codemod.codemods.emit.common import AS_FLOAT
from trt_codemod.codemods.rules.arithmetic._operands import get_operands
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.BinOp | ast.AugAssign) -> Violation | None:
    left, right = get_operands(node)
    values = [scope.infer_value(left), scope.infer_value(right)]
    if {value.kind for value in values} != {"int", "float"} or not any(value.input_dependent for value in values):
        return None  # constants are folded before the compiler sees them
    int_operand, float_operand = (left, right) if values[0].kind == "int" else (right, left)
    if scope.body.is_validation_only(node) or (isinstance(node, ast.AugAssign) and int_operand is left):
        return None  # a variable that changes its type does not script at all
    if torchscript_pow.is_float_in_torchscript(scope, int_operand):
        return None
    message = "arithmetic between an int and a float has no TensorRT evaluator"
    literal = queries.get_int_literal(int_operand)
    # A literal may change only where the result is a float whatever the annotations claim.
    if literal is not None and abs(literal) < 2**53 and (isinstance(node.op, ast.Div) or _is_quotient(float_operand)):
        return Violation(node, message, Fix(Replace(int_operand, f"{literal}.0")))
    return Violation(
        node, message, Fix(Replace(int_operand, f"_as_float({scope.get_placeholder(int_operand)})"), (AS_FLOAT,))
    )


def _is_quotient(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)


RULE = Rule(
    name="int-float-arithmetic",
    priority=630,
    summary="An int times a float, both Python numbers, has no evaluator on the script route",
    description="""\
The TorchScript frontend evaluates `+`, `-`, `*` and `/` between two ints or two floats, but not between one of each.
The operator stays in PyTorch and splits the engine, or stops a full compile.

The fix converts the int, under `torch.jit.script` only, so that a dynamic size stays dynamic on the other routes. The
rule fires only where an operand depends on the inputs: constants are folded before the compiler sees them.""",
    advice="convert the int with `float()`",
    effects={"script": "fallback"},
    nodes=(ast.BinOp, ast.AugAssign),
    may_match=lambda scope, node: isinstance(node.op, (ast.Add, ast.Sub, ast.Mult, ast.Div)),
    check=_find_violation,
    helpers=(AS_FLOAT,),
    errors=(r"aten::(?:mul|add|sub)\.(?:int_float|float_int)", r"aten::div\(Scalar a, Scalar b\)"),
)
