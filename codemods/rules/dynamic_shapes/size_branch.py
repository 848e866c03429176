"""Padding or resizing only `if` a size needs it."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.matching import branch_conditions
from trt_codemod.codemods.rules.dynamic_shapes import _remainder_branch
from trt_codemod.codemods.rules.dynamic_shapes._no_op_padding import is_no_op_when
from trt_codemod.core.edits import Fix
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_RESIZING_OPERATORS = {"pad", "interpolate", "constant_pad_nd"}
_MESSAGE = "an export keeps the side of this branch that the example's size takes"


def _is_candidate(scope: Scope, node: ast.If) -> bool:
    is_supported = not queries.always_exits_block(node.body) or _has_returned_call(node) or _match_early_return(node)
    return not node.orelse and bool(is_supported) and branch_conditions.may_be_computed(scope, node)


def _has_returned_call(node: ast.If) -> bool:
    """As in `if extra: return F.pad(x, ...)`, before `return x`."""
    return isinstance(last := node.body[-1], ast.Return) and isinstance(last.value, ast.Call)


def _match_early_return(node: ast.If) -> ast.expr | None:
    """Return `remainder` if `node` is `if remainder == 0: return x`, which precedes the padding."""
    only_returns = len(node.body) == 1 and isinstance(node.body[0], ast.Return)
    return _remainder_branch.find_nonzero_operand(node.test, False) if only_returns else None


def _find_violation(scope: Scope, node: ast.If) -> Violation | None:
    if branch_conditions.is_reporting_branch(node):
        return None
    is_dynamic = any(is_dynamic_size(scope, term) for term in branch_conditions.split_condition(node.test))
    number = _remainder_branch.find_nonzero_operand(node.test, True)
    # The amount of padding that another function returns is not known to vary.
    may_be_dynamic = is_dynamic or (number and _remainder_branch.build_crop_edits(scope, number, node.body))
    if not may_be_dynamic or branch_conditions.is_guarded(scope, node):
        return None
    if remainder := _match_early_return(node):
        return _find_early_return_violation(scope, node, remainder)
    fix = branch_conditions.build_constant_condition_fix(
        scope, node, True, "the branch changes nothing when its condition is false"
    )
    if number:
        fix = _add_zero_remainder_edits(scope, fix, number, node.body)
    operators = branch_conditions.collect_operator_names(scope, *node.body)
    is_known = bool(operators & _RESIZING_OPERATORS) or _is_dynamic_crop(scope, node)
    if _has_returned_call(node) and not (is_known and _is_operand_returned_otherwise(scope, node)):
        return None
    if not is_no_op_when(scope, node, False, node.body, fix):
        fix = require_consent(fix, "a no-op if this is false")
    return Violation(node.test, _MESSAGE, fix, speculative=not (is_dynamic and is_known))


def _find_early_return_violation(scope: Scope, node: ast.If, number: ast.expr) -> Violation | None:
    statements = scope.function.node.body
    if node not in statements:
        return None
    following_statements = statements[statements.index(node) + 1 :]
    fix = branch_conditions.build_constant_condition_fix(
        scope, node, False, "the rest of the function gives the same when this condition is true"
    )
    fix = _add_zero_remainder_edits(scope, fix, number, following_statements)
    if not is_no_op_when(scope, node, True, following_statements, fix):
        fix = require_consent(fix, "the rest gives the same")
    return Violation(node.test, _MESSAGE, fix, speculative=not fix.extra_edits)


def _add_zero_remainder_edits(scope: Scope, fix: Fix, number: ast.expr, block: list[ast.stmt]) -> Fix:
    """Return `fix` with the edits that `block` needs, as it now also runs when `number` is zero."""
    crops = _remainder_branch.build_crop_edits(scope, number, block)
    if crops:
        assumption = f"`{scope.format_source(number)}` is between zero and the length that it crops"
        fix = replace(fix, assumes=f"{fix.assumes}, and that {assumption}")
    return replace(fix, extra_edits=(*_remainder_branch.build_complement_edits(scope, number, block), *crops))


def _is_operand_returned_otherwise(scope: Scope, node: ast.If) -> bool:
    statements = scope.function.node.body
    if statements[-2:-1] != [node] or not isinstance(last := statements[-1], ast.Return) or last.value is None:
        return False
    names = (part for part in queries.walk_nodes(node.body[-1]) if isinstance(part, ast.Name))
    return any(queries.is_same_code(last.value, name) for name in names)


def _is_dynamic_crop(scope: Scope, node: ast.If) -> bool:
    slices = (part for part in queries.walk_nodes(*node.body) if isinstance(part, ast.Slice))
    return len(node.body) == 1 and any(item.upper and is_dynamic_size(scope, item.upper) for item in slices)


RULE = Rule(
    name="size-branch",
    priority=750,
    trigger="frozen-size",
    summary="padding only `if` the size needs it is frozen for one size",
    description="""\
An export follows one side of a branch. If the example needs no padding, the engine never pads, and fails or is wrong at
other sizes.

The rule reports an `if` on a size whose body pads, crops or resizes. The fix always takes the branch during an export,
as padding by zero changes nothing. Where the branch tests a remainder, `step - rest` becomes `(step - rest) % step`,
and a crop by `:-extra` is counted from the front. An early `return` for a remainder of zero is skipped in the same way.
`repair` also tries the fix on other branches without an `else`.""",
    unsafe="""\
The fix assumes that the branch changes nothing when its condition is false. `repair` asks for consent unless the branch
only pads, crops or resizes, and the arithmetic in the function makes each amount zero for such sizes.""",
    advice="pad always, by an amount that may be zero",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    nodes=(ast.If,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
