"""Abstract values from type annotations."""

from __future__ import annotations

import ast
from collections.abc import Callable

from trt_codemod.analysis.index.module_summary import Class
from trt_codemod.analysis.inference.abstract_value import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    UNKNOWN,
    Ref,
    Value,
    join_all_values,
    join_values,
    make_sequence_value,
    make_tuple_value,
)
from trt_codemod.analysis.syntax import queries

_VALUES_BY_TYPE_NAME = {
    "int": INT,
    "SymInt": INT,
    "float": FLOAT,
    "bool": BOOL,
    "str": STR,
    "Tensor": TENSOR,
    "Parameter": TENSOR,
    "FloatTensor": Value("tensor", dtype="float"),
    "LongTensor": Value("tensor", dtype="int"),
    "IntTensor": Value("tensor", dtype="int"),
    "BoolTensor": Value("tensor", dtype="bool"),
    "ndarray": Value("array"),
    "NDArray": Value("array"),
    "Size": make_sequence_value("tuple", INT),
    **dict.fromkeys(("list", "List", "Sequence", "ModuleList", "deque"), Value("list")),
    **dict.fromkeys(("tuple", "Tuple"), Value("tuple")),
    **dict.fromkeys(("dict", "Dict", "OrderedDict", "Mapping", "ModuleDict"), Value("dict")),
}


def evaluate_annotation(
    node: ast.expr | None, resolve: Callable[[str], Ref | None], aliases: dict[str, ast.expr | None], depth: int = 0
) -> Value:
    def evaluate_child(inner: ast.expr | None) -> Value:
        return evaluate_annotation(inner, resolve, aliases, depth + 1)

    if node is None or depth > 8:
        return UNKNOWN
    if isinstance(node, ast.Constant):
        if not isinstance(node.value, str):
            return NONE if node.value is None else UNKNOWN
        try:
            return evaluate_child(ast.parse(node.value, mode="eval").body)
        except (SyntaxError, ValueError):
            return UNKNOWN
    if isinstance(node, ast.BinOp):
        return join_values(evaluate_child(node.left), evaluate_child(node.right))
    name = queries.get_dotted_name(node.value if isinstance(node, ast.Subscript) else node) or ""
    last = name.rpartition(".")[2]
    if isinstance(node, ast.Subscript):
        parts = queries.get_index_items(node)
        if last in ("Optional", "Union"):
            return join_all_values([*map(evaluate_child, parts), *([NONE] if last == "Optional" else [])])
        if last in ("Final", "Annotated", "ClassVar") and parts:
            return evaluate_child(parts[0])
        outer = _VALUES_BY_TYPE_NAME.get(last, UNKNOWN)
        if outer.kind == "tuple" and not any(queries.is_constant(part, ...) for part in parts):
            return make_tuple_value(map(evaluate_child, parts))
        return (
            make_sequence_value(outer.kind, evaluate_child(parts[0]))
            if outer.kind in ("tuple", "list") and parts
            else outer
        )
    if name in aliases:
        return evaluate_child(aliases[name])
    if last in _VALUES_BY_TYPE_NAME and not name.startswith(("tf.", "tensorflow.", "paddle.")):
        return _VALUES_BY_TYPE_NAME[last]
    ref = resolve(name) if name and last not in ("Module", "Callable", "Any") else None
    if isinstance(ref, Class):
        return Value("object", refs=frozenset({ref}), exact=False)
    return _VALUES_BY_TYPE_NAME.get(ref.rpartition(".")[2], UNKNOWN) if isinstance(ref, str) else UNKNOWN
