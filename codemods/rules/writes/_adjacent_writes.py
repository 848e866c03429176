"""Merges consecutive writes to adjacent slices of one axis into a single `cat` or `stack`."""

import ast
from itertools import pairwise

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.indexed_assignment import BASIC_HELPERS, find_called_helpers
from trt_codemod.codemods.matching.subscripts import parse_index_components
from trt_codemod.codemods.rules.writes._assignments import (
    Write,
    are_disjoint,
    collect_assumptions,
    find_unfixable_reason,
    get_literal_range,
    parse_write,
)
from trt_codemod.codemods.rules.writes._rebinding import RebindingBuilder, format_rebinding
from trt_codemod.core.edits import Fix, MergedFix, Replace

_MIN_RUN_LENGTH = 3
"""Two writes read better as they are, and need one helper less."""
_MAX_RUN_LENGTH = 32


def find_merged_fix(scope: Scope, write: Write) -> MergedFix | None:
    """Return the fix for the whole run that `write` belongs to."""
    statement = scope.body.get_statement(write.node)
    block = scope.body.get_block(statement)
    key = ("runs", block[0])
    if key not in scope.rule_cache:
        scope.rule_cache[key] = _merge_block_writes(scope, block)
    merged: MergedFix | None = scope.rule_cache[key].get(statement)
    return merged


def _merge_block_writes(scope: Scope, block: list[ast.stmt]) -> dict[ast.stmt, MergedFix]:
    runs: list[list[Write]] = [[]]
    for statement in block:
        write = _parse_mergeable_write(scope, statement)
        if write is not None and runs[-1] and _can_extend_run(scope, runs[-1], write):
            runs[-1].append(write)
        else:
            runs.append([] if write is None else [write])
    fixes_by_statement = {}
    for run in runs:
        # The slices may come in any order, but must leave no gap.
        spans = sorted((get_literal_range(write.components[0]) or (0, 0) for write in run), key=lambda span: span[0])
        if len(run) >= _MIN_RUN_LENGTH and all(a[1] == b[0] for a, b in pairwise(spans)):
            merged = MergedFix(_build_merged_fix(scope, run, spans[0][0], spans[-1][1]), len(run))
            fixes_by_statement.update(dict.fromkeys((scope.body.get_statement(write.node) for write in run), merged))
    return fixes_by_statement


def _parse_mergeable_write(scope: Scope, statement: ast.stmt) -> Write | None:
    if not isinstance(statement, (ast.Assign, ast.AugAssign)):
        return None
    write = parse_write(scope, statement)
    if write is None or write.outer or len(write.components) != 1:
        return None
    if get_literal_range(component := write.components[0]) is None:
        return None
    # Torch-TensorRT keeps one axis when an int drops the last, so such slices would not stack.
    rank = scope.infer_value(write.base).rank
    if component.kind == "int" and (rank == 1 or (rank is None and component.dim == 0)):
        return None
    if component.kind == "slice" and component.bounds[2] is not None:
        return None
    if not write.is_update and write.value and write.may_alias(scope, write.value):
        return None  # another slice may be written before this view of the tensor is read
    return None if find_unfixable_reason(scope, write) or collect_assumptions(scope, write) else write


def _can_extend_run(scope: Scope, run: list[Write], write: Write) -> bool:
    first, last, component = run[0], run[-1], write.components[0]
    is_same_axis = (first.components[0].kind, first.components[0].dim) == (component.kind, component.dim)
    if not is_same_axis or not queries.is_same_code(first.base, write.base):
        return False
    # Merging would separate a comment from its statement. The findings are the same either way.
    between = scope.function.module.lines[last.node.lineno - 1 : write.node.lineno - 1]
    if any("#" in line for line in between) or len(run) >= _MAX_RUN_LENGTH or write.value is None:
        return False
    if not all(are_disjoint(component, earlier.components[0]) for earlier in run):
        return False
    if not scope.is_pure(write.value) and any(_is_shared_view(scope, earlier) for earlier in run):
        return False
    names = (part for part in queries.walk_nodes(write.value) if isinstance(part, ast.Name))
    return all(_is_disjoint_read(scope, name, run) for name in names if queries.is_same_code(name, write.base))


def _is_shared_view(scope: Scope, write: Write) -> bool:
    """The value is a tensor that a later call could still change before the slices are concatenated."""
    if write.value is None or write.is_update or isinstance(write.value, (ast.BinOp, ast.Constant)):
        return False
    return any(root.origin != "fresh" or root.line < write.node.lineno for root in scope.infer_value(write.value).roots)


def _is_disjoint_read(scope: Scope, use: ast.Name, run: list[Write]) -> bool:
    """`use` reads nothing that the run has written so far."""
    parent = scope.body.parents[use]
    if isinstance(parent, ast.Attribute):
        return parent.attr in ("shape", "size", "dtype", "device")
    if not (isinstance(parent, ast.Subscript) and parent.value is use):
        return False
    components = parse_index_components(scope, parent)
    if any(component.kind not in ("all", "slice", "int", "ellipsis", "none") for component in components):
        return False
    return all(any(are_disjoint(component, earlier.components[0]) for component in components) for earlier in run)


def _build_merged_fix(scope: Scope, run: list[Write], start: int, stop: int | None) -> Fix:
    lines, temporaries = [], {}
    for write in run:
        builder = RebindingBuilder(scope, write)
        new_value = builder.format_new_value(builder.view)
        first = (get_literal_range(write.components[0]) or (0,))[0]
        temporaries[first] = scope.allocate_temporary(f"at_{first}")
        fitted = new_value if new_value.startswith("torch.full_like(") else f"_fit({new_value}, {builder.view})"
        lines.append(f"{temporaries[first]} = {fitted}")
    component, name = run[0].components[0], scope.get_placeholder(run[0].base)
    items = ", ".join(temporaries[position] for position in sorted(temporaries))
    stack = ", stack=True" if component.kind == "int" else ""
    call = f"_write_run({name}, {component.dim}, {start}, {stop}, [{items}]{stack})"
    lines.append(format_rebinding(scope, run[0], call))
    first_statement, last_statement = (scope.body.get_statement(write.node) for write in (run[0], run[-1]))
    code = "\n".join(lines)
    return Fix(Replace(first_statement, code, last_statement=last_statement), find_called_helpers(code, *BASIC_HELPERS))
