"""A local variable annotated `Any`."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation


def _is_candidate(scope: Scope, node: ast.AnnAssign) -> bool:
    return node.value is not None and scope.get_qualified_name(node.annotation) == "typing.Any"


def _is_typed_use(scope: Scope, use: ast.Name) -> bool:
    parent = scope.body.parents[use]
    if isinstance(parent, ast.keyword):
        parent = scope.body.parents[parent]
    if isinstance(parent, ast.Call):
        return scope.get_qualified_name(parent.func).startswith("torch.") or queries.get_called_name(parent) in (
            "to",
            "type",
        )
    return isinstance(parent, (ast.Attribute, ast.BinOp, ast.Subscript))


def _find_violation(scope: Scope, node: ast.AnnAssign) -> Violation | None:
    # A variable that takes several values may need `Any` to script, and `isinstance` refines its type.
    if not isinstance(node.target, ast.Name) or scope.body.is_reassigned(ast.Name(node.target.id, ast.Load())):
        return None
    uses = scope.body.find_names(node.target.id)
    is_narrowed = any(queries.get_called_name(scope.body.parents[use]) == "isinstance" for use in uses)
    if is_narrowed or not any(_is_typed_use(scope, use) for use in uses):
        return None
    message = f"`{node.target.id}` is annotated `Any`, so TorchScript cannot use it"
    return Violation(
        node, message, Fix(Replace(node, f"{scope.get_placeholder(node.target)} = {scope.get_placeholder(node.value)}"))
    )


RULE = Rule(
    name="any-annotation",
    priority=260,
    summary="A local variable annotated `Any` does not script",
    description="""\
To a type checker `Any` allows everything. To TorchScript it allows nothing: no operator takes such a value.

The fix drops the annotation, which Python never evaluates on a local variable, and TorchScript infers the type. A
variable that is assigned again or tested with `isinstance` is not reported.""",
    advice="remove the annotation, or give the real type",
    effects={"script": "error"},
    nodes=(ast.AnnAssign,),
    may_match=_is_candidate,
    check=_find_violation,
    errors=(r"instead found type 'Any'",),
)
