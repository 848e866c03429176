"""Squares under a root or a logarithm, as in a norm layer that is written by hand."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.rules.fp16 import _square_roots
from trt_codemod.codemods.rules.fp16._upcast import NARROWED, UNSAFE_DESCRIPTION, WIDENED
from trt_codemod.codemods.rules.fp16._upcast_region import UpcastRegion
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def _find_violation(scope: Scope, node: ast.expr) -> Violation | None:
    operand = _square_roots.get_root_operand(scope, node)
    if operand is None:
        return None
    message = "in half, the squares in this statistic overflow if a value passes 256"
    return UpcastRegion(scope, operand, _square_roots.match_square).build_violation(node, message, through_scaling=True)


RULE = Rule(
    name="half-squares",
    priority=150,
    summary="a mean or a sum of squares overflows in half",
    description="""\
The largest number in half is 65504, so the square of anything above 256 is infinite. RMSNorm and LayerNorm that are
written by hand then give zeros or NaN. Such a model often trains well, because autocast squares in float32. It fails
after `model.half()`, in PyTorch as in an engine.

The rule starts at a square root or a logarithm, and looks back through arithmetic and local variables for `x**2`,
`x.pow(2)`, `x.square()`, `x * x` and `x.var()`. It skips code that casts to float32 first. The fix wraps each
operand in `_widened` and the result in `_narrowed`. Both act only on a tensor in half, while a model is traced or
exported. Eager PyTorch is bitwise unchanged, so it still overflows.

There is no fix if other code reads a variable that would become float32.""",
    advice="take the statistic of `x.float()`, and cast the result back with `.type_as(x)`",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=_square_roots.CALLEES,
    nodes=(ast.BinOp,),
    may_match=_square_roots.may_be_square_root,
    check=_find_violation,
    helpers=(WIDENED, NARROWED),
    unsafe=UNSAFE_DESCRIPTION,
    when="half",
    depends_on_values=True,
    relevant_targets=EXPORT_TARGETS,
)
