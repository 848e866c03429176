"""Padding by a negative amount, which crops."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.common import SLICE
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.emit.loader import ROUTE, read_helper
from trt_codemod.codemods.matching.call_arguments import list_sequence_argument
from trt_codemod.codemods.rules.tensor_manipulation._pad_calls import PAD_ND, get_pad_function, parse_padding
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

TRIM = read_helper("axes._trim", result_models.infer_view, SLICE)

_MESSAGE = "padding by a negative amount does not compile"


def _get_crop_amount(amount: ast.expr) -> ast.expr | None:
    """Return the operand of `amount` if it is written with a minus sign, and None otherwise."""
    if isinstance(amount, ast.UnaryOp) and isinstance(amount.op, ast.USub) and queries.get_int_literal(amount) != 0:
        return amount.operand
    return None


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    return any(map(_get_crop_amount, list_sequence_argument(node, 1, "pad"))) and bool(get_pad_function(scope, node))


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    padding, amounts = parse_padding(scope, node), list_sequence_argument(node, 1, "pad")
    if isinstance(padding, str):
        return Violation(node, _MESSAGE, reason=padding)
    if len(amounts) % 2 or any(isinstance(amount, ast.Starred) for amount in amounts):
        return Violation(node, _MESSAGE, reason="the amounts are not written out in the call")
    crops = list(map(_get_crop_amount, amounts))
    computed = [crop for crop in crops if crop and queries.get_int_literal(crop) is None]
    if computed and not all(map(scope.is_pure, amounts)):
        return Violation(node, _MESSAGE, reason="the amounts would be evaluated in another order")
    code = scope.get_placeholder(padding.tensor)
    for axis, (before, after) in enumerate(zip(crops[::2], crops[1::2], strict=True), 1):
        if after in computed:
            code = format_call(scope, TRIM.name, code, -axis, before or 0, after)
        elif before or after:
            code = format_call(scope, SLICE.name, code, -axis, before, after and f"-{scope.get_placeholder(after)}")
    remaining = ", ".join("0" if _get_crop_amount(amount) else scope.get_placeholder(amount) for amount in amounts)
    code = format_call(scope, PAD_ND, code, f"[{remaining}]", *padding.format_value(scope))
    sign_assumptions = dict.fromkeys(f"`{scope.format_source(crop)}` is not negative" for crop in computed)
    helpers = (TRIM,) if "_trim(" in code else (SLICE,)
    fix = Fix(Replace(node, code), helpers, " and that ".join(filter(None, [*sign_assumptions, padding.assumption])))
    if any(scope.infer_value(crop).input_dependent for crop in computed):
        fix = require_consent(fix, "each negated amount crops")
    return guard_unsafe_fix(scope, Violation(node, _MESSAGE, fix))


RULE = Rule(
    name="negative-pad",
    priority=600,
    summary="`F.pad` with a negative amount fails on the script and trace routes",
    description="""\
A negative amount crops, and the TorchScript frontend's converter refuses it.

The fix slices first and then pads by the remaining amounts, as PyTorch itself does. The rule sees the amounts that
are written with a minus sign.""",
    unsafe="""\
The fix is unsafe where an amount is written as `-n`, because it assumes that `n` is zero or more. It is also unsafe
where the value might be `None` or a tensor.""",
    advice="crop with a slice, and pad by the amounts that are not negative: `F.pad(x[:, :, 1:], [0, 2])`",
    effects={"script": "error", "trace": "error"},
    callees=("pad", "constant_pad_nd"),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(TRIM, ROUTE),
    errors=(r"Unsupported negative pad",),
)
