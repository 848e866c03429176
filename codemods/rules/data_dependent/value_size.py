"""A number that is extracted from a tensor and used as a size."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.dataflow.scalar_provenance import find_data_dependencies, get_extracted_tensor
from trt_codemod.analysis.dataflow.scalar_uses import ScalarUses
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.codemods.emit.calls import format_call, format_keywords
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.export_guards import EXPORT_TEST, guard_expression, require_consent
from trt_codemod.codemods.matching.branch_conditions import is_guarded
from trt_codemod.codemods.rules.data_dependent._padding_masks import is_only_key_padding_width
from trt_codemod.core.edits import AddParameter, Edit, Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_SIZED_OPERATORS = {
    *(torch_api.FACTORIES | torch_api.NEW_FACTORIES | torch_api.SPLITS) - {"tensor", "new_tensor"},
    *("view", "reshape", "expand", "repeat", "narrow", "topk", "pad", "interpolate", "one_hot"),
}
"""Operators that take a size as an argument."""
_WIDTH = "width"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    tensor, parent = get_extracted_tensor(scope, node) or node, scope.body.parents[node]
    if tensor is node and (get_operator_name(scope, node), get_operator_name(scope, parent)) != ("max", "arange"):
        return None
    conditionals = (ancestor for ancestor, _ in scope.body.iterate_ancestors(node) if isinstance(ancestor, ast.IfExp))
    if find_data_dependencies(scope, node) != [node] or any(
        queries.get_dotted_name(conditional.body) == _WIDTH or is_guarded(scope, conditional)
        for conditional in conditionals
    ):
        return None
    uses = ScalarUses(scope, node)
    is_size = (
        isinstance(use, ast.Slice) or get_operator_name(scope, use) in _SIZED_OPERATORS for use in uses.operator_uses
    )
    if not any(is_size) and not uses.loop_uses:
        return None
    message = f"`{scope.format_source(node)}` makes a size depend on a tensor's values, and an engine's sizes cannot"
    size_node = parent if isinstance(parent, ast.Call) and queries.get_dotted_name(parent.func) == "int" else node
    lengths = get_first_operand(scope, tensor) if isinstance(tensor, ast.Call) else None
    is_max_length = get_operator_name(scope, tensor) == "max" and len(queries.walk_nodes(tensor)) <= 4
    if is_max_length and isinstance(lengths, ast.Name) and (fix := _build_padded_width_fix(scope, size_node, lengths)):
        return Violation(node, message, fix)
    return Violation(node, message, reason="the source shows no size that this number must equal")


def _build_padded_width_fix(scope: Scope, max_length: ast.expr, lengths: ast.Name) -> Fix | None:
    """Replace `max_length` by the width of the padded batch, which is a parameter of this function or a caller."""
    if batch := _find_batch_parameter(scope, lengths):
        return _build_fix(scope, max_length, batch, guard_expression(scope, max_length, f"{batch}.size(1)"))
    definition, body = scope.function.node, scope.body
    arguments, callers = definition.args, list(scope.facts.references.find_local_references(scope.function))
    if not isinstance(definition, ast.FunctionDef) or arguments.vararg or arguments.kwarg or arguments.kwonlyargs:
        return None
    is_name_taken = _WIDTH in body.local_names or body.find_names(_WIDTH)
    if is_name_taken or not body.is_parameter(lengths.id) or body.find_stores(lengths.id):
        return None
    names = [parameter.arg for parameter in arguments.args][scope.function.is_method :]
    edits: list[tuple[Scope, Edit]] = []
    for caller, _, call in callers:
        caller_scope = scope.get_function_scope(caller)
        argument = (queries.bind_arguments(call, *names) or {}).get(lengths.id) if call else None
        if call and argument and (caller_batch := _find_batch_parameter(caller_scope, argument)):
            width = f"{_WIDTH}={caller_batch}.size(1) if {EXPORT_TEST} else 0"
            code = format_call(caller_scope, call.func, *call.args, *format_keywords(caller_scope, call), width)
            batch, edits = caller_batch, [*edits, (caller_scope, Replace(call, code))]
    if not edits:
        return None
    edit = Replace(max_length, f"{_WIDTH} if {_WIDTH} > 0 else {scope.get_placeholder(max_length)}")
    extra_edits = (AddParameter(definition, f"{_WIDTH}: int = 0"),)
    return replace(_build_fix(scope, max_length, batch, edit), extra_edits=extra_edits, external_edits=tuple(edits))


def _find_batch_parameter(scope: Scope, lengths: ast.expr) -> str:
    """Return the first tensor parameter other than `lengths`. Empty if it is reassigned before `lengths` is read."""
    uses = (scope.body.find_names(parameter.arg) for parameter in queries.list_parameters(scope.function.node.args))
    for first, *rest in filter(None, uses):
        stores = [use for use in (first, *rest) if isinstance(use.ctx, ast.Store)]
        loads = [use for use in (first, *rest) if use not in stores]
        is_other = first.id not in queries.find_loaded_names(resolve_variable(scope, lengths), lengths)
        if is_other and any(scope.infer_value(use).is_tensor for use in loads):
            return first.id if all(store.lineno >= lengths.lineno for store in stores) else ""
    return ""


def _build_fix(scope: Scope, max_length: ast.expr, batch: str, edit: Replace) -> Fix:
    source = scope.format_source(max_length)
    assumption = f"`{source}` equals `{batch}.size(1)`, as in a batch that is padded to its longest item"
    if is_only_key_padding_width(scope, max_length):
        return Fix(edit, (IS_EXPORTED,), f"{assumption}; `MultiheadAttention` rejects any other")
    return require_consent(Fix(edit, (IS_EXPORTED,), assumption), "padded to the longest item")


RULE = Rule(
    name="value-size",
    priority=860,
    trigger="frozen-value",
    summary="`.item()` as a size stops an export, or is frozen",
    description="""\
An engine computes every shape before it reads any value. A number from `.item()`, `.tolist()` or `int(t)` that
becomes a size stops `torch.export`, and the older ONNX exporter keeps the example's number.

The commonest case is a padding mask that is as wide as `lengths.max()`. During an export the fix takes that width
from the padded batch, which is the first other tensor among the function's parameters. If the function has none, it
gains a parameter `width`, which its callers in the same file pass. Eager PyTorch keeps the maximum. Other cases have no
fix.""",
    unsafe="""\
The fix assumes that the longest length equals the second size of that batch, so `repair` asks for consent. It does not
ask if the mask is only the `key_padding_mask` of a `MultiheadAttention`, which rejects a mask of any other width.""",
    advice="take the size from a tensor's shape, or use an upper bound and a mask",
    effects={"dynamo": "error", "onnx": "wrong"},
    callees=("item", "tolist", "int", "max"),
    check=_find_violation,
    helpers=(IS_EXPORTED,),
    relevant_targets=EXPORT_TARGETS,
)
