"""One projection, split into queries, keys and values, and then into heads."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call
from trt_codemod.analysis.dataflow.reaching_definitions import resolve_variable
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.call_arguments import find_argument
from trt_codemod.core.rule import Rule, Violation

RESTACKED = read_helper("split_concat._restacked", lambda frame, call: call.positional[0])
_METADATA_ATTRIBUTES = ("shape", "size", "dim", "ndim", "dtype", "device")


def _is_split_into_heads(scope: Scope, name: str, after: ast.stmt) -> bool:
    """Whether `name` is reshaped and then transposed or permuted, below the statement `after`."""
    for use in scope.body.find_names(name):
        reshape = find_consuming_call(scope, use) if use.lineno > after.lineno else None
        if reshape and queries.get_called_name(reshape) in ("view", "reshape"):
            permute = find_consuming_call(scope, reshape)
            if permute and queries.get_called_name(permute) in ("transpose", "permute"):
                return True
    return False


def _is_candidate(scope: Scope, node: ast.Assign) -> bool:
    targets, call = node.targets[0], node.value
    if not isinstance(targets, ast.Tuple) or len(node.targets) > 1 or not isinstance(call, ast.Call):
        return False
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in ("split", "chunk"):
        return False
    projection = resolve_variable(scope, call.func.value)
    if not isinstance(projection, ast.Call) or not (queries.get_dotted_name(projection.func) or "").startswith("self."):
        return False
    axis = find_argument(call, 1, "dim")
    names = [target.id for target in targets.elts if isinstance(target, ast.Name)]
    return queries.get_int_literal(axis) in (2, -1) and sum(_is_split_into_heads(scope, n, node) for n in names) > 1


def _has_in_place_write(scope: Scope) -> bool:
    for node in scope.body.parents:
        is_store = isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if is_store or isinstance(node, ast.AugAssign) or queries.get_called_name(node).endswith("_"):
            return True
    return False


def _is_read_later(scope: Scope, name: str, statement: ast.Assign) -> bool:
    """Whether code after `statement` reads the elements of `name`. A callee may have written to a piece by then."""
    uses = (use for use in scope.body.find_names(name) if scope.body.get_statement(use) is not statement)
    parents = (scope.body.parents[use] for use in uses if isinstance(use.ctx, ast.Load))
    return name in scope.get_live_names_after(statement) and any(
        getattr(parent, "attr", "") not in _METADATA_ATTRIBUTES for parent in parents
    )


def _may_lose_write(scope: Scope, node: ast.Assign) -> bool:
    """Exported, the pieces do not view the projection. That matters if other code holds it, and one is written to."""
    projection = node.value.func.value  # type: ignore[attr-defined]
    if isinstance(projection, ast.Name):
        return _has_in_place_write(scope) or _is_read_later(scope, projection.id, node)
    is_shared = any(root.origin in ("state", "parameter") for root in scope.infer_value(projection).roots)
    return is_shared and _has_in_place_write(scope)


def _find_violation(scope: Scope, node: ast.Assign) -> Violation | None:
    assumption = "nothing writes to the projection or its pieces" if _may_lose_write(scope, node) else ""
    fix = build_helper_fix(scope, node.value, RESTACKED, node.value, assumes=assumption)
    return Violation(node.value, "a projection with a bias that is split into heads does not build", fix)


RULE = Rule(
    name="split-heads",
    priority=50,
    summary="A fused projection that is split and reshaped into heads fails on the dynamo route",
    description="""\
In GPT-2's attention one linear layer gives queries, keys and values, and `split` or `chunk` separates them. When the
pieces are then reshaped and transposed, TensorRT's builder fails a check on the size of the layer's bias.

The fix passes the pieces through a helper that returns them as they are, except under `torch.export`, where it
stacks and unbinds them. A layer without a bias does not need the fix, and is not harmed by it.""",
    unsafe="""\
The exported pieces do not view the projection. So the fix is unsafe where the projection is read again, or where other
code may hold it and the function writes in place.""",
    advice="reshape first and split afterwards: `qkv.view(b, n, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind(0)`",
    effects={"dynamo": "error"},
    nodes=(ast.Assign,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(RESTACKED,),
    errors=(r"logical_mem_size == data_->size\(\)",),
)
