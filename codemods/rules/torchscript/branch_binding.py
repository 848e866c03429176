"""A name bound under one `if` and read under another with the same condition."""

import ast
from collections.abc import Iterator

from trt_codemod.analysis.inference.abstract_value import SEQUENCES, Value, infer_element, join_all_values
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.core.edits import Fix, InsertBefore
from trt_codemod.core.rule import Rule, Violation

_COMMENT = "# Placeholders: TorchScript needs these bound on every path."
_PLACEHOLDERS = {"int": "0", "float": "0.0", "bool": "False", "str": '""', "tensor": "torch.zeros(1)"}
_STATIC_CALLS = ("isinstance", "hasattr", "is_scripting")


def _has_conjunct(test: ast.expr, condition: ast.expr) -> bool:
    conjuncts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else []
    return any(queries.is_same_code(part, condition) for part in (test, *conjuncts))


def _find_conditional_bindings(scope: Scope, first: ast.If) -> Iterator[tuple[str, list[ast.stmt]]]:
    """Names that only one branch of `first` binds, and that the same branch of a later, equal test reads."""
    for branch, other, field in ((first.body, first.orelse, "body"), (first.orelse, first.body, "orelse")):
        if queries.always_exits_block(other) or queries.always_exits_block(branch):
            continue
        for name in sorted(queries.find_stored_names(*branch) - queries.find_stored_names(*other)):
            if _is_bound_before(scope, name, first):
                continue
            reads = (use for use in scope.body.find_names(name) if isinstance(use.ctx, ast.Load))
            if any(
                _is_under_same_condition(scope, use, first, field) for use in reads
            ) and name in scope.get_live_names_after(first):
                yield name, branch


def _is_under_same_condition(scope: Scope, use: ast.Name, first: ast.If, field: str) -> bool:
    end = (first.end_lineno or 0, first.end_col_offset or 0)
    for parent, child in scope.body.iterate_ancestors(use):
        if isinstance(parent, (ast.If, ast.IfExp)) and _get_start_position(parent) > end:
            part = scope.body.get_block(child) if isinstance(child, ast.stmt) else child
            if part is getattr(parent, field) and _has_conjunct(parent.test, first.test):
                return True
    return False


def _get_start_position(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _is_bound_before(scope: Scope, name: str, statement: ast.stmt) -> bool:
    body, key = scope.body, ("first binding", name)
    if name in body.outer_names or body.is_parameter(name):
        return True
    if key not in scope.rule_cache:
        scope.rule_cache[key] = min(
            (_get_start_position(node) for node in body.find_stores(name) if not body.is_in_comprehension(node)),
            default=None,
        )
    return scope.rule_cache[key] is None or bool(scope.rule_cache[key] < _get_start_position(statement))


def _is_static_condition(scope: Scope, test: ast.expr) -> bool:
    """TorchScript decides the condition while compiling, and never sees the other branch."""
    if isinstance(test, ast.UnaryOp):
        return _is_static_condition(scope, test.operand)
    if isinstance(test, ast.BoolOp):
        return all(_is_static_condition(scope, part) for part in test.values)
    if isinstance(test, ast.Compare):
        is_identity_test = isinstance(test.ops[0], (ast.Is, ast.IsNot))
        return is_identity_test and (queries.get_dotted_name(test.left) or "").startswith("self.")
    owner = scope.function.owner
    if isinstance(test, ast.Attribute) and owner is not None:
        for cls in scope.facts.project.iterate_ancestors(owner):
            final = test.attr in cls.annotations and "Final" in ast.unparse(cls.annotations[test.attr])
            listed = "__constants__" in cls.constants and repr(test.attr) in ast.unparse(cls.constants["__constants__"])
            if final or listed:
                return True
    return isinstance(test, ast.Constant) or queries.get_called_name(test) in _STATIC_CALLS


def _is_candidate(scope: Scope, node: ast.If) -> bool:
    return any(_find_conditional_bindings(scope, node)) and not _is_static_condition(scope, node.test)


def _build_placeholder(value: Value) -> str | None:
    """A literal with the TorchScript type of `value`."""
    if value.optional:
        return None
    if value.kind not in SEQUENCES:
        return _PLACEHOLDERS.get(value.kind)
    if value.kind == "list" or value.items is None or "torch.Size" in value.refs:
        item = _build_placeholder(infer_element(value))
        return item and f"[{item}]"
    items = [_build_placeholder(item) for item in value.items]
    return None if None in items else f"({', '.join(map(str, items))}{',' * (len(items) == 1)})"


def _find_violation(scope: Scope, node: ast.If) -> Violation | None:
    values, untyped = [], []
    bindings = dict(_find_conditional_bindings(scope, node))
    for name, branch in bindings.items():
        stores = [part for part in queries.walk_nodes(*branch) if isinstance(part, ast.Name) and part.id == name]
        placeholder = _build_placeholder(
            join_all_values(scope.frame.assigned_values[part] for part in stores if part in scope.frame.assigned_values)
        )
        values.append(str(placeholder))
        untyped += [name] if placeholder is None else []
    names = ", ".join(f"`{name}`" for name in bindings)
    message = f"{names} {'is' if len(bindings) == 1 else 'are'} bound only under this condition, which does not script"
    if scope.function.reads_any_name("NameError", "UnboundLocalError", "locals"):
        return Violation(node.test, message, reason="the function tests whether a name is bound")
    if untyped:
        return Violation(node.test, message, reason=f"the type of `{untyped[0]}` is not known")
    # A value from an earlier iteration must be preserved, and no statement can precede an `elif`.
    anchor: ast.stmt = node
    for parent, child in scope.body.iterate_ancestors(node):
        is_elif = isinstance(parent, ast.If) and child is anchor and parent.col_offset == anchor.col_offset
        if isinstance(parent, (ast.For, ast.While)) or (is_elif and isinstance(parent, ast.If)):
            anchor = parent
    code = f"{_COMMENT}\n{', '.join(bindings)} = {', '.join(values)}"
    return Violation(node.test, message, Fix(InsertBefore(anchor, code)))


RULE = Rule(
    name="branch-binding",
    priority=620,
    summary="A name bound under one `if` and read under another with the same condition does not script",
    description="""\
TorchScript does not see that two `if` statements test the same thing, so a name that the first binds is undefined in
the second.

The fix binds a placeholder of the right type first. The rule reports nothing where TorchScript decides the condition
while compiling: `self.layer is not None`, `isinstance`, a `Final` attribute. There is no fix in a function that tests
whether a name is bound, by catching `NameError` or calling `locals`.""",
    advice="bind the name to a value of the same type before the first `if`",
    effects={"script": "error"},
    nodes=(ast.If,),
    may_match=_is_candidate,
    check=_find_violation,
    errors=(r"is not defined in the (?:false|true) branch",),
)
