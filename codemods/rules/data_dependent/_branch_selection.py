"""Converts a branch on a tensor's values to a selection between both of its results, for exports only."""

import ast

from trt_codemod.analysis.dataflow.reaching_definitions import get_assigned_name
from trt_codemod.analysis.dataflow.scalar_provenance import find_data_dependencies, get_extracted_tensor
from trt_codemod.analysis.dataflow.side_effects import (
    find_written_names,
    is_side_effect_free,
    is_tensor_result,
    may_share_memory,
)
from trt_codemod.analysis.inference.abstract_value import TENSOR, Value, join_all_values
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import EXPORT_TEST, guard_expression, has_own_lines
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching import branch_conditions
from trt_codemod.core.edits import Fix, Replace

ASSUMPTION = "both sides have the same shape and dtype, which the export checks"
_NOT_SINGLE_TENSOR_REASON = "its two sides are not one tensor each"


def _infer_selected_value(frame: Frame, call: Arguments) -> Value:
    sides = join_all_values(call.positional[1:] or [TENSOR])
    return Value("tensor", frame.allocate_roots(call.node), input_dependent=True, dtype=sides.dtype, shape=sides.shape)


SELECT_BRANCH = read_helper("data_dependent._select_branch", _infer_selected_value)


def build_selection_fix(scope: Scope, node: branch_conditions.Branch) -> Fix | str:
    """Return the fix for `node`, or the reason why it has none."""
    results = [node.body, node.orelse] if isinstance(node, ast.IfExp) else _find_results(scope, node)
    if not results or not all(is_tensor_result(scope, result) for result in results):
        return _NOT_SINGLE_TENSOR_REASON
    temporaries = [] if isinstance(node, ast.IfExp) else [*node.body[:-1], *node.orelse[:-1]]
    static_terms, tensor_terms = _split_condition(scope, node.test)
    mask = _build_mask(scope, tensor_terms)
    if not mask:
        return "its condition is not made of bool tensors"
    # The original evaluates the first term for every input, and before both sides.
    later_terms = [term for test in tensor_terms for term in branch_conditions.split_condition(test)][not temporaries :]
    speculated = [
        *(get_extracted_tensor(scope, term) or term for term in later_terms),
        *map(_get_value, temporaries),
        *results,
    ]
    if blocker := next((part for part in speculated if not is_side_effect_free(scope, part)), None):
        source = scope.format_source(blocker)
        return f"an export would evaluate `{source}` for every input, which may have a side effect or raise"
    if name := find_written_alias(scope, node, results):
        return f"`{name}` is changed in place later, and on one side it shares its memory with another tensor"
    test = " and ".join([EXPORT_TEST, *map(scope.get_placeholder, static_terms)])
    selection = format_call(scope, SELECT_BRANCH.name, mask, *results)
    if isinstance(node, ast.IfExp):
        return Fix(guard_expression(scope, node, selection, test), (SELECT_BRANCH, IS_EXPORTED), ASSUMPTION)
    return Fix(_build_export_clause(scope, node, test, selection), (SELECT_BRANCH, IS_EXPORTED), ASSUMPTION)


def _get_value(statement: ast.stmt) -> ast.expr:
    value: ast.expr = statement.value  # type: ignore[attr-defined]
    return value


def _get_prefix(statement: ast.stmt) -> str:
    """Return the code before the value of a `return` or a single-variable assignment. Empty for other statements."""
    if isinstance(statement, ast.Return):
        return "return " if statement.value else ""
    name = get_assigned_name(statement)
    return f"{name} = " if isinstance(statement, ast.Assign) and name else ""


def _find_results(scope: Scope, node: ast.If) -> list[ast.expr]:
    """Return the value that each side assigns or returns last. Empty unless all earlier statements bind temporaries."""
    sides = [block for block in (node.body, node.orelse) if block]
    prefixes = {_get_prefix(block[-1]) for block in sides}
    earlier = [statement for block in sides for statement in block[:-1]]
    if len(prefixes) != 1 or "" in prefixes or not all(_get_prefix(statement).endswith("= ") for statement in earlier):
        return []
    body = scope.body
    visible_later = (
        scope.get_live_names_after(node) | body.captured_names | body.outer_names | queries.find_loaded_names(node.test)
    )
    for block, other_block in ((node.body, node.orelse), (node.orelse, node.body)):
        # The export runs the temporaries of both sides in one block, before both results.
        other_names = queries.find_loaded_names(*other_block) | queries.find_stored_names(*other_block, *block[-1:])
        if queries.find_stored_names(*block[:-1]) & (visible_later | other_names):
            return []
    results = [_get_value(block[-1]) for block in sides]
    if not node.orelse:  # The variable keeps its value, so the branch must read it to show that it is bound.
        name = get_assigned_name(node.body[-1])
        loads = (part for part in queries.walk_nodes(*map(_get_value, node.body)) if isinstance(part, ast.Name))
        results += [load for load in loads if load.id == name][:1]
    return results if len(results) == 2 and has_own_lines(scope, node) else []


def _split_condition(scope: Scope, test: ast.expr) -> tuple[list[ast.expr], list[ast.expr]]:
    """Split `test` into the leading `and` operands that an export can evaluate, such as a dtype test, and the rest."""
    terms = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
    static_count = 0
    while static_count < len(terms) - 1:
        if find_data_dependencies(scope, terms[static_count]) or not scope.is_pure(terms[static_count]):
            break
        static_count += 1
    return terms[:static_count], terms[static_count:]


def _build_mask(scope: Scope, terms: list[ast.expr], operator: str = "&") -> str:
    """Return code that joins `terms` by `operator` into a 0-d bool tensor. Empty if a term is not a bool tensor."""
    parts = []
    for term in terms:
        if isinstance(term, ast.BoolOp):
            part = _build_mask(scope, term.values, "|" if isinstance(term.op, ast.Or) else "&")
            parts.append(f"({part})" if part and len(terms) > 1 else part)
        elif isinstance(term, ast.UnaryOp) and isinstance(term.op, ast.Not):
            part = _build_mask(scope, [term.operand])
            parts.append(part and (f"~({part})" if isinstance(term.operand, ast.BoolOp) else f"~{part}"))
        else:
            tensor = get_extracted_tensor(scope, term) or term
            value = scope.infer_value(tensor)
            # A condition has one element, but its axes would broadcast the result.
            code = scope.get_placeholder(tensor) + ".any()" * (value.rank != 0)
            parts.append(code if value.is_tensor and value.dtype == "bool" else "")
    return f" {operator} ".join(parts) if all(parts) else ""


def find_written_alias(scope: Scope, node: branch_conditions.Branch, results: list[ast.expr]) -> str:
    """Return a variable that aliases one of `results` and is later written in place. The selection is a copy."""
    body = scope.body
    aliases = [result for result in results if may_share_memory(scope, result)]
    if not aliases:
        return ""
    statement = body.get_statement(node)
    later: list[ast.AST] = []
    for parent, child in body.iterate_ancestors(statement):
        if isinstance(child, ast.stmt):
            is_loop = isinstance(parent, (ast.For, ast.While))
            later += [parent] if is_loop else body.get_block(child)[body.get_block_index(child) + 1 :]
    names = queries.find_loaded_names(*aliases) | queries.find_stored_names(statement)
    return min(names & find_written_names(scope, *later), default="")


def _build_export_clause(scope: Scope, node: ast.If, test: str, selection: str) -> Replace:
    """The original `if` becomes the `elif` of a new first clause, whose block assigns or returns `selection`."""

    def build_block(statements: list[ast.stmt]) -> list[str]:
        return [
            f"    {_get_prefix(statement)}{scope.get_placeholder(_get_value(statement))}" for statement in statements
        ]

    parent = scope.body.parents[node]
    is_elif = getattr(parent, "orelse", None) == [node] and getattr(parent, "col_offset", -1) == node.col_offset
    lines = [f"{'elif' if is_elif else 'if'} {test}:", *build_block([*node.body[:-1], *node.orelse[:-1]])]
    lines += [
        f"    {_get_prefix(node.body[-1])}{selection}",
        f"elif {scope.get_placeholder(node.test)}:",
        *build_block(node.body),
    ]
    lines += ["else:", *build_block(node.orelse)] if node.orelse else []
    return Replace(node, "\n".join(lines), last_statement=(node.orelse or node.body)[-1])
