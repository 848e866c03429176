"""The abstract value of an expression, and its lattice operations."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, Union

if TYPE_CHECKING:
    from trt_codemod.analysis.index.module_summary import Class, Function, Module

Kind = Literal[
    "never",  # bottom: the identity of `join_values`
    "unknown",
    "none",
    "bool",
    "int",
    "float",
    "number",  # an int on one path and a float on another
    "str",
    "tensor",
    "array",  # NumPy
    "tuple",
    "list",
    "dict",
    "object",  # an instance of one of `refs`
    "name",  # the module, class or function in `refs`
]
SCALARS = frozenset({"bool", "int", "float", "number"})
SEQUENCES = frozenset({"tuple", "list"})

DType = Literal["", "bool", "uint8", "int", "float", "complex", "numeric"]
"""Empty if unknown; "numeric" if it is only known not to be bool."""
Ref = Union["Module", "Class", "Function", str]
"""A definition in the project, or the dotted name of one outside it."""

# Confidence that a value of kind "tensor" is a tensor.
PRESUMED = 0  # an unannotated input of `forward` or a layer's output, as TorchScript presumes
ARRAY_LIKE = 1  # used in a way that lists do not allow
PROVEN = 2


class Root(NamedTuple):
    """A block of memory that tensors may share."""

    origin: Literal["fresh", "earlier", "parameter", "state", "opaque"]
    """An allocation site's most recent tensor is "fresh"; its previous ones are "earlier"."""
    label: str
    line: int = 0


class Value(NamedTuple):
    kind: Kind = "unknown"
    roots: frozenset[Root] = frozenset()
    """The memory that this value may be, view or contain."""
    input_dependent: bool = False
    """Depends on the model's inputs, so freezing the module does not make it a constant."""
    optional: bool = False
    confidence: int = PROVEN
    dtype: DType = ""
    shape: tuple[int | None, ...] | None = None
    permuted: bool = False
    overlapping: bool = False
    """Several elements may share one address, as after `expand`."""
    items: tuple[Value, ...] | None = None
    element: Value | None = None
    refs: frozenset[Ref] = frozenset()
    exact: bool = True
    """An instance of `refs` themselves and not of a subclass."""
    dynamic_dims: tuple[int, ...] | None = None
    """The dimensions that differed between a recipe's input sets; `(0,)` for such a scalar. None if unobserved."""
    observed_value: int | None = None
    """The value of this int, if it was constant in a recipe's run."""
    always_none: bool = False
    """The value was always None in the run of the model to which findings are restricted."""

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def is_tensor(self) -> bool:
        return self.kind == "tensor"

    @property
    def is_scalar(self) -> bool:
        return self.kind in SCALARS

    @property
    def is_local(self) -> bool:
        """Whether all of its memory, if it has any, was allocated in this function."""
        return all(root.origin in ("fresh", "earlier") for root in self.roots)

    def replace_roots(self, roots: frozenset[Root]) -> Value:
        """Return a copy in which `roots` replaces the roots of the value and of its elements."""
        if self.kind in ROOTLESS_KINDS:
            return self
        return self._replace(
            roots=roots,
            items=None if self.items is None else tuple(item.replace_roots(roots) for item in self.items),
            element=None if self.element is None else self.element.replace_roots(roots),
        )

    def map_roots(self, mapping: dict[Root, frozenset[Root]]) -> Value:
        if self.roots.isdisjoint(mapping):
            return self
        return self._replace(
            roots=frozenset().union(*(mapping.get(root, (root,)) for root in self.roots)),
            items=None if self.items is None else tuple(item.map_roots(mapping) for item in self.items),
            element=None if self.element is None else self.element.map_roots(mapping),
        )


ROOTLESS_KINDS = SCALARS | {"never", "none", "str", "name"}
"""Kinds that hold no tensor memory."""

_NO_ROOTS: frozenset[Root] = frozenset()
NEVER = Value("never")
UNKNOWN = Value()
NONE = Value("none")
BOOL = Value("bool")
INT = Value("int")
FLOAT = Value("float")
STR = Value("str")
TENSOR = Value("tensor")


def make_name_value(ref: Ref) -> Value:
    return Value("name", refs=frozenset({ref}))


def make_opaque_roots(label: str, line: int = 0) -> frozenset[Root]:
    return frozenset({Root("opaque", label, line)})


def collect_roots(values: Iterable[Value]) -> frozenset[Root]:
    roots = _NO_ROOTS
    for value in values:
        if value.roots:
            roots = roots | value.roots if roots else value.roots
    return roots


def has_input_dependence(values: Iterable[Value]) -> bool:
    return True in [value.input_dependent for value in values]


def make_unknown_shape(rank: int | None) -> tuple[int | None, ...] | None:
    return None if rank is None or rank < 0 else (None,) * rank


def make_tuple_value(items: Iterable[Value]) -> Value:
    parts = tuple(items)
    return Value("tuple", collect_roots(parts), has_input_dependence(parts), items=parts)


def make_sequence_value(kind: Kind, element: Value) -> Value:
    return Value(kind, element.roots, element.input_dependent, element=element)


def infer_element(value: Value, line: int = 0) -> Value:
    """Return the result of iterating over `value`, or of indexing it with an unknown int."""
    if value.kind == "str":
        return STR
    if value.kind == "array" or (value.is_tensor and value.confidence > PRESUMED):
        return value._replace(shape=value.shape[1:] if value.shape else None)
    inner = join_all_values(value.items) if value.items is not None else value.element
    if inner is None or inner.kind == "never":
        inner = Value(roots=value.roots, input_dependent=value.input_dependent)
    elif value.kind == "tuple":
        return inner
    # Another reference to the container may have stored any value in it.
    return inner.replace_roots(inner.roots | value.roots | make_opaque_roots("an item of a container", line))


def join_values(a: Value, b: Value) -> Value:
    """Return the least upper bound of `a` and `b`."""
    if a is b or b.kind == "never" or a == b:
        return a
    if a.kind == "never":
        return b
    input_dependent = a.input_dependent or b.input_dependent
    if "none" in (a.kind, b.kind):
        return (b if a.kind == "none" else a)._replace(optional=True, input_dependent=input_dependent)
    roots, optional = a.roots | b.roots, a.optional or b.optional
    overlapping = a.overlapping or b.overlapping
    kind = a.kind
    if kind != b.kind:
        if a.is_scalar and b.is_scalar:
            return Value("number", input_dependent=input_dependent, optional=optional)
        if not (kind in SEQUENCES and b.kind in SEQUENCES):
            return Value("unknown", roots, input_dependent, optional, overlapping=overlapping)
        kind = "list"
    items, element = _join_parts(a, b)
    return Value(
        kind,
        roots,
        input_dependent,
        optional,
        min(a.confidence, b.confidence),
        a.dtype if a.dtype == b.dtype else "",
        a.shape if a.shape == b.shape else make_unknown_shape(a.rank) if a.rank == b.rank else None,
        a.permuted or b.permuted,
        overlapping,
        items,
        element,
        a.refs | b.refs,
        a.exact and b.exact,
    )


def _join_parts(a: Value, b: Value) -> tuple[tuple[Value, ...] | None, Value | None]:
    if a.items is not None and b.items is not None and len(a.items) == len(b.items):
        return tuple(map(join_values, a.items, b.items)), None
    first, second = (value.element if value.items is None else join_all_values(value.items) for value in (a, b))
    if first is None or second is None or a.kind == "object":
        return None, None
    return None, join_values(first, second)


def join_all_values(values: Iterable[Value]) -> Value:
    result = NEVER
    for value in values:
        result = join_values(result, value)
    return result


def mark_input_dependent(value: Value, input_dependent: bool) -> Value:
    """Return `value`, with it and its elements marked as input-dependent if `input_dependent` is set."""
    if not input_dependent or (value.input_dependent and not (value.items or value.element)):
        return value
    return value._replace(
        input_dependent=True,
        items=value.items and tuple(mark_input_dependent(item, True) for item in value.items),
        element=value.element and mark_input_dependent(value.element, True),
    )
