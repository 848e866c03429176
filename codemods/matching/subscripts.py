"""Parses a subscript into one component for each indexed axis."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Literal, NamedTuple

from trt_codemod.analysis.inference.abstract_value import PRESUMED, infer_element
from trt_codemod.analysis.syntax import queries

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

ItemKind = Literal["all", "slice", "int", "positions", "mask", "tensor", "none", "ellipsis", "unknown"]
""""positions" is a tensor or a list of ints; "tensor" is either that or a mask."""
ADVANCED_KINDS = ("positions", "mask", "tensor")


class IndexComponent(NamedTuple):
    kind: ItemKind
    dim: int
    """Counted from the end after an ellipsis. A mask counts as one axis."""
    node: ast.expr

    @property
    def bounds(self) -> tuple[ast.expr | None, ast.expr | None, ast.expr | None]:
        assert isinstance(self.node, ast.Slice)
        lower, upper, step = self.node.lower, self.node.upper, self.node.step
        return lower, upper, None if queries.get_int_literal(step) == 1 or queries.is_constant(step, None) else step


def classify_index_item(scope: Scope, item: ast.expr) -> ItemKind:
    if isinstance(item, ast.Slice):
        return "all" if queries.is_full_slice(item) else "slice"
    if isinstance(item, ast.Constant) and item.value in (None, ...):
        return "none" if item.value is None else "ellipsis"
    value = scope.infer_value(item)
    if isinstance(item, ast.Starred) or (value.optional and value.kind == "int"):
        return "unknown"
    if value.kind == "int":
        return "int"
    if value.dtype in ("bool", "uint8") and value.kind in ("tensor", "unknown"):
        return "mask"
    if value.is_tensor:
        return "positions" if value.dtype and value.confidence > PRESUMED else "tensor"
    return "positions" if isinstance(item, ast.List) and infer_element(value).kind == "int" else "unknown"


def parse_index_components(scope: Scope, node: ast.Subscript) -> list[IndexComponent]:
    """Return one component for each item, in order. `None` and `...` consume no axis."""
    items = queries.get_index_items(node)
    kinds = [classify_index_item(scope, item) for item in items]
    consumes_axis = [kind not in ("none", "ellipsis") for kind in kinds]
    split = kinds.index("ellipsis") if "ellipsis" in kinds else len(kinds)
    return [
        IndexComponent(kind, sum(consumes_axis[:n]) if n < split else -sum(consumes_axis[n:]), item)
        for n, (kind, item) in enumerate(zip(kinds, items, strict=True))
    ]


def render_slice_arguments(scope: Scope, component: IndexComponent) -> str:
    """Return the arguments of `_slice` after the axis."""
    lower, upper, stride = component.bounds
    return ", ".join(map(scope.get_placeholder, (lower, upper, stride) if stride else (lower, upper)))


def render_index_item(scope: Scope, component: IndexComponent) -> str:
    if isinstance(component.node, ast.Slice):
        lower, upper, stride = ("" if bound is None else scope.get_placeholder(bound) for bound in component.bounds)
        return f"{lower}:{upper}:{stride}" if stride else f"{lower}:{upper}"
    return scope.get_placeholder(component.node)


def render_subscript(base: str, items: dict[int, str]) -> str:
    """Return the source of `base` indexed by `items`, which maps axes to source text."""
    if not items:
        return base
    front = [items.get(dim, ":") for dim in range(max(max(items) + 1, 0))]
    back = [items.get(dim, ":") for dim in range(min(min(items), 0), 0)]
    return f"{base}[{', '.join([*front, *(['...', *back] if back else [])])}]"


def render_view(scope: Scope, base: str, components: list[IndexComponent]) -> str:
    """Return the source of `base` with slice and int components applied, in a form that every route supports."""
    items = {}
    for component in components:
        if component.kind == "slice" and component.dim < 0:
            base = f"_slice({base}, {component.dim}, {render_slice_arguments(scope, component)})"
        else:
            items[component.dim] = render_index_item(scope, component)
    return render_subscript(base, items)


def compute_dim_after(component: IndexComponent, applied: list[IndexComponent]) -> int:
    """Return the axis of `component` after the components in `applied`: each int removes one axis."""
    dropped = [other.dim for other in applied if other.kind == "int" and (other.dim < 0) == (component.dim < 0)]
    if component.dim >= 0:
        return component.dim - sum(dim < component.dim for dim in dropped)
    return component.dim + sum(dim > component.dim for dim in dropped)


def are_adjacent_dims(dims: tuple[int, ...]) -> bool:
    return dims == tuple(range(dims[0], dims[0] + len(dims))) and (dims[0] < 0) == (dims[-1] < 0)


def render_index_tensor(scope: Scope, component: IndexComponent) -> str:
    """Return the source of a list or tensor index, as a tensor."""
    index = scope.get_placeholder(component.node)
    return f"torch.tensor({index})" if isinstance(component.node, ast.List) else index


def is_write_target(scope: Scope, node: ast.Subscript) -> bool:
    """Return whether `node` is, or is the base of, the target of an assignment or an in-place method."""
    current: ast.AST = node
    while isinstance(current, ast.Subscript):
        if not isinstance(current.ctx, ast.Load):
            return True
        parent = scope.body.parents[current]
        if getattr(parent, "value", None) is not current:
            return False
        current = parent
    return isinstance(current, ast.Attribute) and current.attr.endswith("_") and not current.attr.startswith("_")
