"""A branch on a tensor's values."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import get_assigned_name, resolve_variable
from trt_codemod.analysis.dataflow.scalar_provenance import get_extracted_tensor
from trt_codemod.analysis.dataflow.side_effects import is_side_effect_free
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.matching import branch_conditions
from trt_codemod.codemods.rules.data_dependent import _branch_selection
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_FINITENESS_TESTS = {"isinf", "isnan", "isfinite"}
_SANITIZERS = {"clamp", "clip", "nan_to_num", "where", "masked_fill"}
_MESSAGE = "an export cannot follow a branch on a tensor's values, and a trace keeps the side that the example takes"
_NO_OP_ASSUMPTION = "the branch changes nothing when its condition is false"


def _find_violation(scope: Scope, node: branch_conditions.Branch) -> Violation | None:
    if branch_conditions.is_reporting_branch(node) or not branch_conditions.is_data_dependent_condition(scope, node):
        return None
    is_optional_block = isinstance(node, ast.If) and not node.orelse and not queries.always_exits_block(node.body)
    block = node.body if isinstance(node, ast.If) and is_optional_block else []
    mask = branch_conditions.find_tested_mask(scope, node.test)
    is_no_op = mask and block and all(_is_masked_write(scope, statement, mask) for statement in block)
    if is_no_op and not _branch_selection.find_written_alias(scope, node, _find_rebound_loads(block)):
        fix = branch_conditions.build_constant_condition_fix(scope, node, True, _NO_OP_ASSUMPTION)
        return Violation(node.test, _MESSAGE, fix)
    selection = _branch_selection.build_selection_fix(scope, node)
    if not isinstance(selection, str):
        return Violation(node.test, _MESSAGE, selection)
    if block and _is_probably_no_op(scope, node.test, block, mask):
        fix = branch_conditions.build_constant_condition_fix(scope, node, True, _NO_OP_ASSUMPTION)
        return Violation(node.test, _MESSAGE, require_consent(fix, "a no-op if this is false"))
    return Violation(node.test, _MESSAGE, reason=selection)


def _find_rebound_loads(block: list[ast.stmt]) -> list[ast.expr]:
    """Return the reads of the variables that `block` rebinds. Those keep their tensors if it does not run."""
    names = {get_assigned_name(statement) for statement in block}
    return [part for part in queries.walk_nodes(*block) if isinstance(part, ast.Name) and part.id in names]


def _is_masked_write(scope: Scope, statement: ast.stmt, mask: str) -> bool:
    """`statement` changes no value if the bool tensor in the variable `mask` is false everywhere."""
    value = getattr(statement, "value", None)
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
    if value is None or len(targets) != 1:
        return False
    if isinstance(targets[0], ast.Subscript):
        is_masked = mask in map(queries.get_dotted_name, queries.get_index_items(targets[0]))
        return is_masked and all(is_side_effect_free(scope, part, [mask]) for part in (targets[0], value))
    if not isinstance(value, ast.Call) or value.keywords or (tensor := get_first_operand(scope, value)) is None:
        return False
    operands = value.args if tensor in value.args else [tensor, *value.args]
    names, result_name = list(map(queries.get_dotted_name, operands)), get_assigned_name(statement)
    fill_operator = "masked_fill_" if isinstance(statement, ast.Expr) else "masked_fill"
    is_fill = get_operator_name(scope, value) == fill_operator and names[1:2] == [mask]
    keeps_tensor = isinstance(statement, ast.Expr) or (result_name is not None and result_name == names[0] != mask)
    return is_fill and keeps_tensor and all(is_side_effect_free(scope, operand) for operand in operands)


def _is_probably_no_op(scope: Scope, test: ast.expr, block: list[ast.stmt], mask: str) -> bool:
    """`block` replaces infinities or NaN if `test` finds any, or each of its statements reads `mask`."""
    terms = [
        resolve_variable(scope, get_extracted_tensor(scope, term) or term)
        for term in branch_conditions.split_condition(test)
    ]
    if branch_conditions.collect_operator_names(scope, *terms) & _FINITENESS_TESTS:
        return bool(branch_conditions.collect_operator_names(scope, *block) & _SANITIZERS)
    return bool(mask) and all(mask in queries.find_loaded_names(statement) for statement in block)


RULE = Rule(
    name="value-branch",
    priority=900,
    trigger="frozen-value",
    summary="a branch on a tensor's values stops an export, or is frozen",
    description="""\
`torch.export` runs a model on tensors without values, so it cannot decide `if x.max() > 1`. The older ONNX exporter
keeps the side that the example took, and the engine is wrong for inputs that take the other.

Each fix applies only during an export, and eager PyTorch keeps the branch. A block under `if mask.any()` that only
writes through that mask always runs. Where each side gives one tensor, the export computes both and selects one with
`torch.where`, so a NaN on the other side does not reach the result. That needs sides without in-place operators,
running statistics, random numbers, index tensors, or calls of code other than PyTorch's operators and stateless
layers.

For most other branches, `taken-branch` and `skipped-branch` can freeze one side.""",
    unsafe=f"""\
The selection assumes that {_branch_selection.ASSUMPTION}.
Where there is no selection, a block that replaces infinities or reads the tested mask always runs during an export.
That assumes that {_NO_OP_ASSUMPTION}, and `repair` asks for consent.""",
    advice="compute both sides, and choose with `torch.where`",
    effects={"dynamo": "error", "onnx": "wrong"},
    nodes=(ast.If, ast.IfExp),
    may_match=branch_conditions.may_be_computed,
    check=_find_violation,
    helpers=(IS_EXPORTED, _branch_selection.SELECT_BRANCH),
    relevant_targets=EXPORT_TARGETS,
)
