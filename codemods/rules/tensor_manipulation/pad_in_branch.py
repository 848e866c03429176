"""`F.pad` inside a branch that survives freezing."""

import ast

from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.inference.interprocedural import Facts
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import format_call
from trt_codemod.codemods.emit.eager_fallback import guard_unsafe_fix
from trt_codemod.codemods.emit.loader import ROUTE
from trt_codemod.codemods.rules.tensor_manipulation._pad_calls import PAD, PAD_ND, get_pad_function, parse_padding
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation


def _find_controlling_conditions(facts: Facts, function: Function, node: ast.AST) -> list[ast.expr]:
    """Return the expressions that decide whether `node` runs."""
    body = facts.references.get_body(function)
    conditions: list[ast.expr] = []
    for parent, child in body.iterate_ancestors(node):
        if isinstance(parent, (ast.If, ast.IfExp, ast.While)) and child is not parent.test:
            conditions.append(parent.test)
        elif isinstance(parent, ast.For) and child is not parent.iter:
            conditions.append(parent.iter)
        if isinstance(child, ast.stmt):
            # TorchScript turns what follows an early return into the `else` branch.
            for earlier in body.get_block(child)[: body.get_block_index(child)]:
                if isinstance(earlier, ast.If) and any(
                    isinstance(statement, ast.Return) for statement in queries.iterate_statements([earlier])
                ):
                    conditions.append(earlier.test)
    return conditions


def _is_in_dynamic_branch(facts: Facts, function: Function, node: ast.AST, depth: int = 0) -> bool:
    conditions = _find_controlling_conditions(facts, function, node)
    if conditions:
        values = facts.infer_contextual_frame(function).values
        if any(condition in values and values[condition].input_dependent for condition in conditions):
            return True
    if depth > 2 or facts.references.is_entry(function):
        return False
    callers = facts.find_callers(function) or ()
    return any(call and _is_in_dynamic_branch(facts, caller, call, depth + 1) for caller, _, call in callers)


def _has_no_input(scope: Scope) -> bool:
    """Such a function pads module state, which freezing folds. Analysing its callers would read their files."""
    function = scope.function
    return function.parent is None and len(queries.list_parameters(function.node.args)) == function.is_method


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    return get_pad_function(scope, node) == PAD


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if _has_no_input(scope) or not _is_in_dynamic_branch(scope.facts, scope.function, node):
        return None
    message = "`F.pad` inside a branch is not lowered, and has no converter"
    padding = parse_padding(scope, node)
    if isinstance(padding, str):
        return Violation(node, message, reason=padding)
    code = format_call(scope, PAD_ND, padding.tensor, padding.amounts, *padding.format_value(scope))
    return guard_unsafe_fix(scope, Violation(node, message, Fix(Replace(node, code), assumes=padding.assumption)))


RULE = Rule(
    name="pad-in-branch",
    priority=590,
    summary="`F.pad` inside a branch has no converter on the script route",
    description="""\
Torch-TensorRT turns `aten::pad` into something that it can convert only at the top level of the graph. Inside an `if`
or a loop that depends on the inputs, or after an early return, it stays in PyTorch, and partitioning
the branch around it fails.

The fix calls `torch.constant_pad_nd`, which is what `F.pad` calls in its default mode. A branch on an attribute of the
module is folded away, so the rule does not report it.""",
    unsafe="""\
The fix is unsafe where the value might be `None` or a tensor, which `constant_pad_nd` does not take.""",
    advice="move the call out of the branch; padding by zero changes nothing",
    effects={"script": "error"},
    callees=("pad",),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(ROUTE,),
    errors=(r"aten::pad\b",),
)
