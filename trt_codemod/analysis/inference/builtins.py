"""The results of builtins, of the standard library, and of methods of containers."""

from __future__ import annotations

import ast

from trt_codemod.analysis.inference.abstract_value import (
    BOOL,
    INT,
    NONE,
    SEQUENCES,
    STR,
    UNKNOWN,
    Kind,
    Value,
    collect_roots,
    has_input_dependence,
    infer_element,
    join_all_values,
    join_values,
    make_opaque_roots,
    make_sequence_value,
    make_tuple_value,
)
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model.operators import Arguments

_RETURN_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("builtins.int", "builtins.len", "builtins.ord"), "int"),
    **dict.fromkeys(("math.floor", "math.ceil", "math.trunc", "math.gcd", "math.lcm", "math.isqrt"), "int"),
    **dict.fromkeys(("builtins.str", "builtins.repr", "builtins.format"), "str"),
    **dict.fromkeys(("builtins.bool", "builtins.any", "builtins.all", "math.isnan", "math.isinf"), "bool"),
    "builtins.float": "float",
    "builtins.print": "none",
}
_NTUPLES = frozenset({*(f"to_{n}tuple" for n in range(1, 5)), "_single", "_pair", "_triple", "_quadruple"})


def is_ntuple(name: str) -> bool:
    """Whether `name` is one of the functions that PyTorch and timm use to accept an int or a tuple of ints."""
    return name in _NTUPLES


def infer_ntuple_call(call: Arguments) -> Value:
    first = call.all[0] if call.all else UNKNOWN
    item = first if first.is_scalar else infer_element(first) if first.kind in SEQUENCES else INT
    return make_sequence_value("tuple", item._replace(optional=False))


def infer_python_call(frame: Frame, dotted: str, call: Arguments) -> Value | None:
    input_dependent, line = has_input_dependence(call.all), call.node.lineno
    first = call.positional[0] if call.positional else UNKNOWN
    library, _, name = dotted.partition(".")
    if dotted in _RETURN_KINDS:
        return Value(
            _RETURN_KINDS[dotted], input_dependent=input_dependent and not (name == "len" and first.items is not None)
        )
    if library == "math":
        return infer_element(first) if name == "prod" else Value("float", input_dependent=input_dependent)
    if library == "numpy":
        return Value("array", collect_roots(call.all), input_dependent)
    if dotted == "copy.deepcopy":
        return first.replace_roots(frame.allocate_roots(call.node))
    if dotted in ("typing.cast", "torch.jit.annotate") and len(call.positional) == 2:
        return call.positional[1]
    if dotted in ("builtins.dict", "collections.OrderedDict", "collections.defaultdict"):
        return Value("dict", collect_roots(call.all), input_dependent)
    if library != "builtins":
        return None
    if name in ("isinstance", "hasattr", "callable", "issubclass"):
        return BOOL
    if name == "range":
        return make_sequence_value("tuple", INT._replace(input_dependent=True))._replace(
            input_dependent=input_dependent
        )
    if name == "slice":
        return Value("object", input_dependent=input_dependent, refs=frozenset({dotted}))
    if name == "round":
        return Value("int" if len(call.all) == 1 else "number", input_dependent=input_dependent)
    if name == "abs":
        return first.replace_roots(frame.allocate_roots(call.node))
    if name in ("min", "max", "sum"):
        choices = call.positional if len(call.positional) > 1 and name != "sum" else [infer_element(first, line)]
        result = join_all_values([*choices, *call.keywords.values(), *(call.positional[1:] if name == "sum" else ())])
        if name != "sum" and result.kind == "number" and all(choice.kind != "number" for choice in choices):
            return result._replace(kind="float")  # TorchScript's `max(int, float)`
        return result._replace(kind="int") if name == "sum" and result.kind == "bool" else result
    if name == "divmod" and all(value.kind == "int" for value in call.all):
        return make_tuple_value([INT._replace(input_dependent=input_dependent)] * 2)
    if name in ("tuple", "list", "reversed", "sorted"):
        kind: Kind = "list" if name in ("list", "sorted") else "tuple"
        if first.items is not None and first.kind == "tuple" and name == "tuple":
            return first
        return make_sequence_value(kind, infer_element(first, line)) if call.positional else Value(kind, items=())
    if name == "enumerate":
        return make_sequence_value(
            "tuple", make_tuple_value([INT._replace(input_dependent=input_dependent), infer_element(first, line)])
        )
    if name == "zip" and not call.unpacked:
        return make_sequence_value("tuple", make_tuple_value(infer_element(value, line) for value in call.positional))
    return None


def infer_container_method(frame: Frame, name: str, receiver: Value, call: Arguments) -> Value:
    line = call.node.lineno
    if receiver.kind == "str":
        return STR if name in ("format", "join", "lower", "upper", "strip", "replace") else UNKNOWN
    if name in ("index", "count", "numel"):
        return INT._replace(input_dependent=receiver.input_dependent)
    if receiver.kind == "array":
        return Value("array", receiver.roots | collect_roots(call.all), receiver.input_dependent)
    for value in call.all:
        frame.record_escape(value, f"it is stored in a container on line {line}", certain=True)
    func = call.node.func
    if name in ("append", "insert", "extend") and call.positional and isinstance(func, ast.Attribute):
        added = call.positional[-1]
        record_stored_item(frame, func.value, infer_element(added, line) if name == "extend" else added)
        return NONE
    if name == "pop" and receiver.kind == "list":
        return infer_element(receiver, line)
    if name == "copy":
        return receiver
    return Value(
        roots=receiver.roots | make_opaque_roots("an item of a container", line),
        input_dependent=receiver.input_dependent,
    )


def record_stored_item(frame: Frame, container: ast.expr, item: Value) -> None:
    """Join `item` into the element type of a local list, or of a list attribute inside `__init__`."""
    name = queries.get_dotted_name(container) or ""
    current = frame.state.names.get(name)
    if current is not None and current.kind == "list":
        before = join_all_values(current.items) if current.items is not None else current.element or UNKNOWN
        joined = frame.state.names[name] = make_sequence_value("list", join_values(before, item))
        if name.startswith("self."):
            frame.attributes[name[5:]] = join_values(frame.attributes.get(name[5:], joined), joined)
