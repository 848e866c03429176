"""Parses a write through a subscript, and decides whether a rebinding of the tensor's name can replace it."""

import ast
from dataclasses import dataclass

from trt_codemod.analysis.inference.abstract_value import PRESUMED, PROVEN, Value
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.matching.subscripts import ADVANCED_KINDS, IndexComponent, parse_index_components
from trt_codemod.core.findings import Effect
from trt_codemod.core.routes import Target

WRITE_NODES = (ast.Assign, ast.AugAssign, ast.AnnAssign)
_OUT_OF_PLACE_EQUIVALENTS = frozenset(
    {"abs", "add", "addcdiv", "addcmul", "ceil", "clamp", "clamp_max", "clamp_min", "clip", "cos", "div", "exp"}
    | {"floor", "fmod", "lerp", "log", "masked_fill", "mul", "neg", "pow", "reciprocal", "relu", "remainder", "round"}
    | {"rsqrt", "sigmoid", "sign", "sin", "sqrt", "square", "sub", "tanh", "tril", "triu", "trunc"}
)
"""In-place methods that equal the out-of-place method without the underscore, cast to the original dtype."""
INDEXED_METHODS = ("index_add", "index_put")
"""Their own rules rewrite these, the write to the slice included."""
LOST_WRITE: dict[Target, Effect] = {"script": "wrong", "trace": "wrong"}
"""The effects of a write that the TorchScript frontend drops."""
_NUMPY_IDENTIFIERS = frozenset({"numpy", "np", "from_numpy", "astype", "as_tensor"})


@dataclass(frozen=True)
class Write:
    node: ast.stmt | ast.Call
    target: ast.Subscript
    base: ast.expr
    """The expression that the subscripts, of which there may be a chain, are applied to."""
    outer: list[list[IndexComponent]]
    """The index components of each subscript of the chain but the last."""
    components: list[IndexComponent]
    """The index components of the last subscript, without full slices and ellipses."""
    value: ast.expr | None
    untyped_indices: list[ast.expr]
    """Indices of unknown type, which `components` treats as ints."""

    @property
    def advanced(self) -> list[IndexComponent]:
        return [component for component in self.components if component.kind in ADVANCED_KINDS]

    @property
    def basic(self) -> list[IndexComponent]:
        return [component for component in self.components if component.kind not in ADVANCED_KINDS]

    @property
    def method(self) -> str:
        """The in-place method without its underscore; empty for an assignment."""
        return queries.get_called_name(self.node).removesuffix("_")

    @property
    def is_update(self) -> bool:
        return isinstance(self.node, ast.AugAssign) or self.method not in ("", "copy", "fill", "zero")

    @property
    def outer_components(self) -> list[IndexComponent]:
        return [component for components in self.outer for component in components]

    def has_basic_index_after(self, mask: IndexComponent) -> bool:
        """Whether the axis of a slice or an int depends on the number of axes that `mask` covers."""
        return any(other.dim > mask.dim >= 0 or other.dim < mask.dim < 0 for other in self.basic)

    def may_alias(self, scope: Scope, node: ast.expr) -> bool:
        """Whether `node` may share memory with the written tensor."""
        return not scope.infer_value(node).roots.isdisjoint(scope.infer_value(self.base).roots)


def get_write_target(node: ast.AST) -> ast.Subscript | None:
    """Return the subscript that `node` writes through."""
    if isinstance(node, ast.Call):
        name = queries.get_called_name(node)
        in_place = name.endswith("_") and not name.startswith("_") and name != "requires_grad_"
        targets = [node.func.value] if in_place and isinstance(node.func, ast.Attribute) else []
    elif isinstance(node, ast.Assign):
        targets = [part for target in node.targets for part in getattr(target, "elts", [target])]
    else:
        targets = [node.target] if isinstance(node, (ast.AugAssign, ast.AnnAssign)) and node.value else []
    return next((target for target in targets if isinstance(target, ast.Subscript)), None)


def may_be_write(scope: Scope, node: ast.AST) -> bool:
    """`node` writes through a subscript, and not with a string for a key."""
    target = get_write_target(node)
    if target is None or isinstance(target.slice, ast.JoinedStr):
        return False
    return not isinstance(getattr(target.slice, "value", None), str)


def parse_write(scope: Scope, node: ast.stmt | ast.Call) -> Write | None:
    """Return None unless `node` writes through a subscript of a value that is known or likely to be a tensor."""
    target = get_write_target(node)
    if target is None:
        return None
    components, written = parse_index_components(scope, target), scope.infer_value(target.value)
    has_array_index = isinstance(target.slice, ast.Tuple) and any(
        isinstance(component.node, ast.Slice) or component.kind == "ellipsis" for component in components
    )
    has_array_index |= any(component.kind in ("mask", "positions") for component in components)
    if written.is_tensor and written.confidence == PRESUMED and not has_array_index:
        if not _is_scaled_input(scope, target, written) and not any(
            component.kind == "tensor" for component in components
        ):
            return None
    elif not (written.is_tensor or (written.kind == "unknown" and has_array_index)):
        return None
    is_uncertain = written.kind == "unknown" or written.confidence < PROVEN
    if is_uncertain and scope.function.reads_any_name(*_NUMPY_IDENTIFIERS):
        return None
    base = target.value
    outer: list[list[IndexComponent]] = []
    while isinstance(base, ast.Subscript) and (inner := scope.infer_value(base.value)).is_tensor and inner.confidence:
        outer.insert(0, _drop_full_slices(parse_index_components(scope, base)))
        base = base.value
    value = next(iter(node.args), None) if isinstance(node, ast.Call) else getattr(node, "value", None)
    untyped_indices = [
        component.node
        for component in components
        if component.kind == "unknown" and scope.infer_value(component.node).kind == "unknown"
    ]
    components = [
        component._replace(kind="int") if component.node in untyped_indices else component for component in components
    ]
    return Write(node, target, base, outer, _drop_full_slices(components), value, untyped_indices)


def _drop_full_slices(components: list[IndexComponent]) -> list[IndexComponent]:
    return [component for component in components if component.kind not in ("all", "ellipsis")]


def _is_scaled_input(scope: Scope, target: ast.Subscript, written: Value) -> bool:
    """`y = x * 2` for an input of `forward`, with nothing to suggest that it repeats a list."""
    if not isinstance(target.value, ast.Name) or not written.is_local:
        return False
    uses = (scope.body.parents[use] for use in scope.body.find_names(target.value.id) if isinstance(use.ctx, ast.Load))
    return not any(queries.get_called_name(use) in ("cat", "stack", "sum", "tuple", "list", "len") for use in uses)


def find_unfixable_reason(scope: Scope, write: Write, in_place: bool = False) -> str:
    """Return why no rewrite can replace `write`, or an empty string. An `in_place` rewrite keeps local views valid."""
    node = write.node
    if isinstance(node, ast.Assign) and (len(node.targets) > 1 or node.targets[0] is not write.target):
        return "the statement has several targets"
    if isinstance(node, ast.Call):
        if not isinstance(scope.body.parents[node], ast.Expr):
            return f"the result of `{write.method}_`, a view of the tensor, is used"
        is_copy_or_fill = {"copy": 1, "fill": 1, "zero": 0}.get(write.method) == len(node.args) and not node.keywords
        if not is_copy_or_fill and write.method not in (*_OUT_OF_PLACE_EQUIVALENTS, *INDEXED_METHODS):
            return f"`{write.method}_` has no counterpart that returns a copy"
    if not isinstance(write.base, ast.Name):
        return f"`{scope.format_source(write.base)}` is not a local variable, so other code sees the write"
    aliasing = scope.check_write_aliasing(node if isinstance(node, ast.Call) else write.target, write.base.id)
    if aliasing.level == "shared" and not (in_place and scope.infer_value(write.base).is_local):
        return aliasing.reason
    for component in (*write.components, *write.outer_components):
        if component.kind == "none":
            return "the index adds an axis with `None`"
        if component.kind == "unknown" or (component not in write.components and component.kind in ADVANCED_KINDS):
            return f"the index `{scope.format_source(component.node)}` is not known to be an int, a mask or positions"
    if any(isinstance(part, ast.NamedExpr) for part in queries.walk_nodes(node)):
        return "the statement also binds a name with `:=`"
    return ""


def collect_assumptions(scope: Scope, write: Write) -> list[str]:
    assert isinstance(write.base, ast.Name)
    node = write.node if isinstance(write.node, ast.Call) else write.target
    aliasing = scope.check_write_aliasing(node, write.base.id)
    return [*([aliasing.reason] if aliasing.level == "assumed" else []), *collect_operand_assumptions(scope, write)]


def collect_operand_assumptions(scope: Scope, write: Write) -> list[str]:
    """Return the assumptions about the types and the overlap of the operands of `write`."""
    assumptions = collect_type_assumptions(scope, write)
    operands = write.node.args if isinstance(write.node, ast.Call) else [write.value]
    if write.is_update and write.value is not None and scope.infer_value(write.value).kind == "bool":
        assumptions.append("the model is not traced: a trace takes a Python bool only in arithmetic that is in place")
    if any(operand is not None and _may_overlap(scope, write, operand) for operand in operands):
        assumptions.append("the value does not overlap the elements written, where PyTorch's own result is undefined")
    return assumptions


def collect_type_assumptions(scope: Scope, write: Write) -> list[str]:
    assumptions = [f"`{scope.format_source(index)}` is an int" for index in write.untyped_indices]
    if not scope.infer_value(write.base).is_tensor:
        assumptions.append(f"`{scope.format_source(write.base)}` is a tensor")
    return assumptions


def _may_overlap(scope: Scope, write: Write, value: ast.expr) -> bool:
    if not write.may_alias(scope, value):
        return False
    if all(root.origin != "fresh" for root in scope.infer_value(value).roots & scope.infer_value(write.base).roots):
        return not any(root.origin == "opaque" for root in scope.infer_value(value).roots)
    if not (isinstance(value, ast.Subscript) and queries.is_same_code(value.value, write.target.value)):
        return not (isinstance(value, ast.Call) and scope.infer_value(value).confidence == PRESUMED)
    source = _drop_full_slices(parse_index_components(scope, value))
    if any(are_disjoint(read, written) for read in source for written in write.components):
        return False
    has_same_components = [(a.kind, a.dim) for a in source] == [(b.kind, b.dim) for b in write.components]
    pairs = zip(source, write.components, strict=False)
    return not (has_same_components and all(a.kind == "int" or queries.is_same_code(a.node, b.node) for a, b in pairs))


def get_literal_range(component: IndexComponent) -> tuple[int, int | None] | None:
    """Return the start and stop of `component` if they are non-negative literals. A stop of None is the axis size."""
    if component.kind == "int":
        index = queries.get_int_literal(component.node)
        return (index, index + 1) if index is not None and index >= 0 else None
    if component.kind != "slice":
        return None
    lower, upper, _ = component.bounds
    start, stop = 0 if lower is None else queries.get_int_literal(lower), queries.get_int_literal(upper)
    if start is None or start < 0 or (upper is not None and (stop is None or stop <= start)):
        return None
    return start, stop


def are_disjoint(a: IndexComponent, b: IndexComponent) -> bool:
    if a.dim != b.dim:
        return False
    if a.kind == b.kind == "slice" and any(
        x.bounds[1] is not None and queries.is_same_code(x.bounds[1], y.bounds[0]) for x, y in ((a, b), (b, a))
    ):
        return True
    first, second = get_literal_range(a), get_literal_range(b)
    if first is None or second is None:
        return False
    (_, stop), (start, _) = sorted([first, second], key=lambda pair: pair[0])
    return stop is not None and stop <= start
