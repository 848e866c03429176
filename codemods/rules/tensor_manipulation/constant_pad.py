"""Constant padding, for old TensorRT releases."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.common import SLICE
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.call_arguments import list_sequence_argument
from trt_codemod.codemods.rules.tensor_manipulation._pad_calls import get_pad_function, may_be_large_int, parse_padding
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

PAD_AXIS = read_helper("axes._pad_axis", result_models.infer_new_tensor, SLICE)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    arguments = queries.bind_arguments(node, "input", "pad", "mode", "value") or {}
    if isinstance(mode := arguments.get("mode"), ast.Constant) and mode.value in ("reflect", "replicate", "circular"):
        return None
    message = "constant padding was reported to abort the builder of TensorRT 8.2"
    padding = parse_padding(scope, node)
    if isinstance(padding, str):
        return Violation(node, message, reason=padding)
    amounts = list_sequence_argument(node, 1, "pad")
    if not amounts or len(amounts) % 2 or any(isinstance(amount, ast.Starred) for amount in amounts):
        return Violation(node, message, reason="the amounts are not written out in the call")
    fill = []
    if padding.value is not None:
        if not scope.is_pure(padding.value):
            return Violation(node, message, reason="the value would be evaluated once for each axis")
        is_float = scope.infer_value(padding.value).kind == "float"
        fill = [scope.get_placeholder(padding.value) if is_float else format_call(scope, "float", padding.value)]
    pairs = list(enumerate(zip(amounts[::2], amounts[1::2], strict=True), 1))
    code = scope.get_placeholder(padding.tensor)
    for axis, pair in [item for item in pairs if any(queries.get_int_literal(n) != 0 for n in item[1])] or pairs[:1]:
        code = format_call(scope, PAD_AXIS.name, code, -axis, *pair, *fill)
    # A trace records only the branch that the sign of an amount took.
    sign_assumptions = [
        f"`{scope.format_source(amount)}` keeps the sign that it has while tracing"
        for amount in amounts
        if scope.infer_value(amount).input_dependent
    ]
    value_assumptions = [padding.assumption] if padding.assumption else []
    if padding.value is not None and may_be_large_int(scope, padding.value) and not padding.is_rounded:
        value_assumptions.append(f"a float holds `{scope.format_source(padding.value)}` exactly")
    assumption = " and that ".join([*dict.fromkeys(sign_assumptions), *value_assumptions])
    fix = Fix(Replace(node, code), (PAD_AXIS,), assumption)
    if sign_assumptions:
        fix = require_consent(fix, "no amount changes its sign")
    violation = Violation(node, message, fix)
    return add_eager_fallback(scope, violation) if value_assumptions else violation


RULE = Rule(
    name="constant-pad",
    priority=610,
    summary="Constant padding was reported to abort TensorRT 8.2's builder (opt-in; not measured there)",
    description="""\
For users of old releases; turn it on with `--extend-select constant-pad`. The fix pads with `torch.cat`.

**Not measured on TensorRT 8.2.** Current releases compile constant padding without trouble, and the evidence below
shows only that the fix is right on them. Eager PyTorch and dynamo still pad as before.""",
    unsafe="""\
The fix is unsafe where an amount depends on the inputs, because a trace keeps the sign that the amount had. It is
also unsafe where the value might be `None` or a tensor, or an int above 2**53 that `constant_pad_nd` keeps exact.""",
    advice="write the amounts out as a tuple, or concatenate the padding by hand",
    effects={"script": "error", "trace": "error", "onnx": "error"},
    callees=("pad", "constant_pad_nd"),
    may_match=lambda scope, node: bool(get_pad_function(scope, node)),
    check=_find_violation,
    helpers=(PAD_AXIS,),
    opt_in=True,
)
