"""A loop over the positions that `nonzero` finds, as over the experts in use."""

import ast

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import (
    find_last_binding,
    find_uses,
    get_assigned_name,
    resolve_variable,
)
from trt_codemod.analysis.dataflow.side_effects import find_written_names
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.matching.branch_conditions import strip_nonzero_test
from trt_codemod.codemods.rules.data_dependent._row_selection import parse_row_addition
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_FLATTENING_OPERATORS = ("flatten", "view", "reshape", "squeeze")


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    counts = get_first_operand(scope, node)
    if counts is None or node.keywords or scope.infer_value(counts).kind == "array":
        return None
    if classify_dependence(scope, [counts]) != "data":
        return None
    positions, is_flat = node, False
    while call := find_consuming_call(scope, positions):
        if (name := get_operator_name(scope, call)) not in (*_FLATTENING_OPERATORS, "tolist"):
            break
        positions, is_flat = call, is_flat or name != "tolist"
    parents = [scope.body.parents[use] for use in find_uses(scope, positions)]
    loops = [parent for parent in parents if isinstance(parent, ast.For)]
    if not loops or loops != parents:
        return None
    message = "an export cannot unroll a loop whose iterations depend on a tensor's values"
    all_positions = f"range({scope.get_placeholder(counts)}.size(0))"
    if not is_flat and any(_is_row_subscripted(scope, loop) for loop in loops):
        all_positions = f"[[i] for i in {all_positions}]"
    edit = Replace(positions, f"{all_positions} if {IS_EXPORTED.name}() else {scope.get_placeholder(positions)}")
    assumption = (
        "a round for a position that is zero changes nothing, and that TorchScript does not compile this function"
    )
    fix = Fix(edit, (IS_EXPORTED,), assumption)
    is_exact = all(_is_counted_row_accumulation(scope, loop, counts) for loop in loops)
    return Violation(node, message, fix if is_exact else require_consent(fix, "a no-op where this is zero"))


def _is_counted_row_accumulation(scope: Scope, loop: ast.For, counts: ast.expr) -> bool:
    """The only effect of an iteration is to add the rows of `torch.where(mask[index])`, and `counts` counts those."""
    selections = [_build_selection_source(scope, counts, getattr(loop.target, "id", ""))]
    selections += [f"{selections[0]}.squeeze(0)"]
    row_names: set[str] = set()
    local_names = queries.find_stored_names(loop.target)
    for statement in loop.body:
        if addition := parse_row_addition(scope, statement):
            if addition[1].id not in row_names:
                return False
        elif isinstance(statement, ast.Assign) and not find_written_names(scope, statement):
            value, names = statement.value, queries.find_stored_names(statement)
            is_where = isinstance(value, ast.Call) and get_operator_name(scope, value) in ("where", "nonzero")
            mask = get_first_operand(scope, value) if isinstance(value, ast.Call) and is_where else None
            row_names = row_names | names if mask and ast.unparse(mask) in selections else row_names - names
            local_names |= names
        elif not (isinstance(statement, ast.If) and not statement.orelse and type(statement.body[0]) is ast.Continue):
            return False
    loop_nodes = set(queries.walk_nodes(loop))
    return not loop.orelse and all(use in loop_nodes for name in local_names for use in scope.body.find_names(name))


def _build_selection_source(scope: Scope, counts: ast.expr, index_name: str) -> str:
    """Return the source of the mask that is all false if `counts` is zero at `index_name`. Empty if it is unknown."""
    reduction = resolve_variable(scope, strip_nonzero_test(scope, resolve_variable(scope, counts)))
    operand = get_first_operand(scope, reduction) if isinstance(reduction, ast.Call) else None
    if operand is None:
        return ""
    if get_operator_name(scope, reduction) == "bincount":
        while isinstance(operand, ast.Call) and get_operator_name(scope, operand) in _FLATTENING_OPERATORS:
            operand = get_first_operand(scope, operand) or operand.func
        return f"{ast.unparse(operand)} == {index_name}"
    is_binary = (
        scope.infer_value(operand).dtype == "bool"
        or get_operator_name(scope, _strip_permutations(scope, operand)) == "one_hot"
    )
    is_count = get_operator_name(scope, reduction) in ("sum", "any") and is_binary
    return f"{ast.unparse(operand)}[{index_name}]" if is_count else ""


def _strip_permutations(scope: Scope, node: ast.expr) -> ast.expr:
    """Return the expression that `node` is a permutation of, through local variables and `with` blocks."""
    while True:
        node = resolve_variable(scope, node)
        if isinstance(node, ast.Call) and get_operator_name(scope, node) in torch_api.PERMUTES:
            node = get_first_operand(scope, node) or node.func
        elif isinstance(node, ast.Name) and (stores := _find_earlier_assignments(scope, node)):
            node = stores[-1].value
        else:
            return node


def _find_earlier_assignments(scope: Scope, name: ast.Name) -> list[ast.Assign]:
    """Return the assignments to `name` in the `with` block that binds it last."""
    binding = find_last_binding(scope, name.id, name)
    block = binding.body if isinstance(binding, ast.With) else []
    earlier = (statement for statement in block if (statement.end_lineno or 0) < name.lineno)
    return [node for node in earlier if isinstance(node, ast.Assign) and get_assigned_name(node) == name.id]


def _is_row_subscripted(scope: Scope, loop: ast.For) -> bool:
    """Each row of `nonzero` holds one index, and the loop's first use of it is `row[0]`."""
    name = getattr(loop.target, "id", "")
    uses = [use for use in scope.body.find_names(name) if isinstance(use.ctx, ast.Load) and use.lineno >= loop.lineno]
    parent = scope.body.parents[min(uses, key=lambda use: (use.lineno, use.col_offset))] if uses else loop
    return isinstance(parent, ast.Subscript) and queries.get_int_literal(parent.slice) == 0


RULE = Rule(
    name="nonzero-loop",
    priority=850,
    trigger="frozen-value",
    summary="a loop over `nonzero`, as over the experts in use, stops an export",
    description="""\
A mixture of experts skips the experts that got no token, with `for e in counts.nonzero()`. An export unrolls loops, so
it cannot follow one whose iterations depend on the data.

During an export the fix runs an iteration for every position. `selected-rows` fixes the body of such a loop.""",
    unsafe="""\
The fix assumes that an iteration for a position that is zero changes nothing. `repair` asks for consent unless the
loop only adds the rows that were counted. TorchScript cannot compile the fix.""",
    advice="loop over all experts, and weight each one's output by zero where it was not chosen",
    effects={"dynamo": "error", "onnx": "wrong"},
    callees=("nonzero",),
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    relevant_targets=EXPORT_TARGETS,
)
