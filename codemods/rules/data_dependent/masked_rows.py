"""Rows that are read through a mask, computed on, and scattered to positions that are read through the same mask."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.rules.data_dependent._row_selection import require_consent_if_rows_interact
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_MASKED_ROWS = read_helper("data_dependent._masked_rows", result_models.infer_view_or_copy)
_PLACE_ROWS = read_helper("data_dependent._place_rows", result_models.infer_identity)


def _match_indexed_write(node: ast.Assign) -> tuple[int, ast.expr] | None:
    """Return the axis and the index of a write such as `canvas[:, positions] = rows`."""
    target = node.targets[0]
    if len(node.targets) > 1 or not isinstance(target, ast.Subscript) or not isinstance(target.value, ast.Name):
        return None
    items = [
        (axis, item) for axis, item in enumerate(queries.get_index_items(target)) if not queries.is_full_slice(item)
    ]
    return items[0] if len(items) == 1 and not isinstance(items[0][1], (ast.Slice, ast.Constant)) else None


def _find_masked_reads(scope: Scope, *nodes: ast.AST) -> dict[ast.Subscript, ast.Name]:
    """Map each `rows[mask]` and `rows[mask, :]` in `nodes` to its mask."""
    reads = {}
    for part in queries.walk_nodes(*nodes):
        if isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Load):
            mask, *other_items = queries.get_index_items(part) or [part]
            if isinstance(mask, ast.Name) and all(map(queries.is_full_slice, other_items)):
                value = scope.infer_value(mask)
                if value.is_tensor and value.dtype == "bool" and value.input_dependent and value.rank in (1, None):
                    reads[part] = mask
    return reads


def _find_violation(scope: Scope, node: ast.Assign) -> Violation | None:
    axis, index = _match_indexed_write(node) or (0, node.value)
    destination = getattr(node.targets[0], "value", node.value)
    earlier = scope.body.get_block(node)[: scope.body.get_block_index(node)]
    # Backward slice: the assignments that the write depends on, up to the masked reads.
    required_names, dependencies = queries.find_loaded_names(index, node.value), list[ast.Assign]()
    for statement in reversed(earlier):
        if isinstance(statement, ast.Assign) and queries.find_stored_names(statement) & required_names:
            dependencies.insert(0, statement)
            required_names |= set() if _find_masked_reads(scope, statement) else queries.find_loaded_names(statement)
    reads = _find_masked_reads(scope, *dependencies, index, node.value)
    if len({mask.id for mask in reads.values()}) != 1:
        return None
    row_names, row_statements = set[str](), list[ast.stmt]()

    def has_rows(part: ast.AST) -> bool:
        return bool(queries.find_loaded_names(part) & row_names or reads.keys() & queries.walk_nodes(part))

    for dependency in filter(has_rows, dependencies):
        row_names, row_statements = row_names | queries.find_stored_names(dependency), [*row_statements, dependency]
    row_nodes, mask = set(queries.walk_nodes(*row_statements, node)), next(iter(reads.values()))
    escapes = any(use not in row_nodes for name in row_names for use in scope.body.find_names(name))
    rebound = row_statements and mask.id in queries.find_stored_names(*earlier[earlier.index(row_statements[0]) :])
    if escapes or rebound or not has_rows(index) or not has_rows(node.value):
        return None
    call = format_call(scope, _PLACE_ROWS.name, destination, axis, index, node.value, mask.id)
    edit = Replace(node, f"{scope.get_placeholder(destination)} = {call}")
    extra_edits = tuple(Replace(read, format_call(scope, _MASKED_ROWS.name, read.value, mask.id)) for read in reads)
    name = scope.format_source(destination)
    assumption = f"each row is computed by itself and has one place, and that nothing else holds `{name}`"
    message = "the number of rows that this writes depends on the data"
    fix = Fix(edit, (_MASKED_ROWS, _PLACE_ROWS), assumption, extra_edits=extra_edits)
    return Violation(node, message, require_consent_if_rows_interact(scope, fix, [*row_statements, node], {mask.id}))


RULE = Rule(
    name="masked-rows",
    priority=830,
    summary="rows that a mask selects and that are then scattered, as with pillars, do not build",
    description="""\
A detector for point clouds selects the pillars of one frame with a mask, computes each one's cell, and writes them
to a canvas. The number of those pillars depends on the data, and TensorRT-RTX has no layer that finds them.

During an export the fix keeps every row, and sends those that the mask does not select to an extra cell, which it
then slices off. Eager PyTorch still selects the rows. The rule applies only if nothing but the write reads them.""",
    unsafe="""\
The fix assumes that no row depends on which other rows were selected, and that the canvas has no alias. `repair`
asks for consent if the function reduces, sorts or counts those rows.""",
    advice="keep all rows, and scatter those that are not selected to an extra position",
    effects={"dynamo": "error", "onnx": "error"},
    nodes=(ast.Assign,),
    may_match=lambda scope, node: _match_indexed_write(node) is not None,
    check=_find_violation,
    helpers=(_MASKED_ROWS, _PLACE_ROWS),
    relevant_targets=EXPORT_TARGETS,
)
