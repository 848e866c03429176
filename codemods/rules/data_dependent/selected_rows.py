"""Rows that are selected with `torch.where(mask)`, computed on, and added back."""

import ast

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.dataflow.operator_calls import get_first_operand
from trt_codemod.analysis.inference.abstract_value import Value, make_sequence_value
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.data_dependent._row_selection import (
    parse_row_addition,
    require_consent_if_rows_interact,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_SET_POSITIONS = read_helper(
    "data_dependent._set_positions",
    lambda frame, call: make_sequence_value(
        "tuple", Value("tensor", frame.allocate_roots(call.node), True, dtype="int", shape=(None,))
    ),
)
_ADD_SELECTED = read_helper("data_dependent._add_selected", result_models.infer_identity)


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    if scope.get_callee_name(node) == "where":
        return len(queries.list_arguments(node)) == 1 and scope.get_qualified_name(node.func) == "torch.where"
    return any(keyword.arg == "as_tuple" and queries.is_constant(keyword.value, True) for keyword in node.keywords)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    mask, statement = get_first_operand(scope, node), scope.body.parents[node]
    if mask is None or not isinstance(statement, ast.Assign) or classify_dependence(scope, [mask]) != "data":
        return None
    names = [getattr(element, "id", "") for element in getattr(statement.targets[0], "elts", ())]
    later = scope.body.get_block(statement)[scope.body.get_block_index(statement) + 1 :]
    additions = [
        (later_statement, *parsed)
        for later_statement in later
        if (parsed := parse_row_addition(scope, later_statement)) and parsed[1].id in names
    ]
    if len(additions) != 1:
        return None
    (addition, total, rows, source), message = additions[0], "the number of rows that this selects depends on the data"
    between = later[: later.index(addition)]
    if not scope.is_pure(mask) or queries.find_stored_names(statement, *between) & queries.find_loaded_names(mask):
        return Violation(node, message, reason="the mask changes before the rows are added back")
    keywords = ["accumulate=False"] * isinstance(addition, ast.AugAssign)
    call = format_call(scope, _ADD_SELECTED.name, total, rows, source, mask, names.index(rows.id), *keywords)
    assumption = f"each row is computed by itself, and that the rows go nowhere but into `{total.id}`"
    edit = Replace(node, format_call(scope, _SET_POSITIONS.name, mask))
    fix = Fix(
        edit, (_SET_POSITIONS, _ADD_SELECTED), assumption, extra_edits=(Replace(addition, f"{total.id} = {call}"),)
    )
    return Violation(node, message, require_consent_if_rows_interact(scope, fix, [*between, addition], set(names)))


RULE = Rule(
    name="selected-rows",
    priority=840,
    summary="an expert that runs on the tokens from `torch.where(mask)` does not build",
    description="""\
Each expert of a mixture selects its tokens with `torch.where(mask)`, and adds its output back with `index_add_` or
`+=`. The number of those tokens depends on the data, and TensorRT-RTX has no layer that finds them.

During an export the fix selects every position of the mask, and leaves those that are not set out of the sum. The
engine therefore runs each expert on every token, once for each slot of the router's top-k. Eager PyTorch stays
sparse.""",
    unsafe="""\
The fix assumes that no row depends on which other rows were selected, and that only the sum reads them. `repair`
asks for consent if the function reduces, sorts or counts those rows.""",
    advice="run each expert on all tokens, and weight its output by zero where it was not chosen",
    effects={"dynamo": "error", "onnx": "error"},
    callees=("where", "nonzero"),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(_SET_POSITIONS, _ADD_SELECTED),
    relevant_targets=EXPORT_TARGETS,
)
