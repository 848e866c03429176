"""Digests of code that ignore its formatting, so that neither a formatter nor the Python version changes them."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.local_names import normalise_local_names

_IGNORED_FIELDS = ("ctx", "kind", "type_comment", "type_ignores")
_DOCSTRING_OWNERS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_BUILTIN_GENERICS = {"List": "list", "Tuple": "tuple", "Dict": "dict"}


def compute_text_digest(text: str) -> str:
    """Return a digest of the exact text, unlike `compute_code_digest`."""
    from hashlib import sha256

    return sha256(text.encode()).hexdigest()[:16]


def compute_code_digest(source: str) -> str:
    """Ignores comments, docstrings, the names of locals, unused top-level imports and the order of the others."""
    tree = parse_source(source)
    normalise_local_names(tree)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"*"}
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    bindings = {
        (getattr(node, "level", 0), getattr(node, "module", None) or "", alias.name, alias.asname or "")
        for node in imports
        for alias in node.names
        if (alias.asname or alias.name.partition(".")[0]) in used or getattr(node, "module", None) == "__future__"
    }
    tree.body = [node for node in tree.body if node not in imports]
    return compute_text_digest(f"{sorted(bindings)} {_TreeSerialiser().serialise_node(tree)}")


def compute_helper_digest(function: ast.stmt, torch_names: Collection[str] = ()) -> str:
    """Return a digest that is independent of the file that contains the helper, and of pyupgrade's annotation changes.

    `torch_names` are the file's aliases of the `torch` package.
    """
    return compute_text_digest(_HelperSerialiser(torch_names).serialise_node(function))


class _TreeSerialiser:
    """Like `ast.dump`, whose output differs between versions of Python in the fields that are empty."""

    def serialise_node(self, node: object) -> str:
        if isinstance(node, list):
            return f"[{','.join(map(self.serialise_node, node))}]"
        if isinstance(node, ast.AST):
            fields = ",".join(
                f"{name}={self.serialise_field(name, value)}" for name, value in _iterate_significant_fields(node)
            )
            return f"{type(node).__name__}({fields})"
        return ascii(node)

    def serialise_field(self, name: str, value: object) -> str:
        return self.serialise_node(value)


def _iterate_significant_fields(node: ast.AST) -> Iterator[tuple[str, object]]:
    for name, value in sorted(ast.iter_fields(node)):
        if name == "body" and isinstance(node, _DOCSTRING_OWNERS) and ast.get_docstring(node, clean=False) is not None:
            value = value[1:]
        elif isinstance(node, ast.JoinedStr):  # Some versions of the parser emit empty constants.
            value = [part for part in value if getattr(part, "value", None) != ""]
        if name == "is_lazy" and not value:  # Python 3.15 adds this field to every import.
            continue
        if name not in _IGNORED_FIELDS and value is not None and value != []:
            yield name, value


class _HelperSerialiser(_TreeSerialiser):
    def __init__(self, torch_names: Collection[str]) -> None:
        self._torch_names = torch_names

    def serialise_field(self, name: str, value: object) -> str:
        if name in ("annotation", "returns") and isinstance(value, ast.expr):
            return self._serialise_annotation(value)
        if name in ("id", "name") and isinstance(value, str):
            # A helper's name gets trailing underscores in a file that already uses it.
            return "torch" if value in self._torch_names else value.rstrip("_") if value[0] == "_" else value
        return self.serialise_node(value)

    def _serialise_annotation(self, node: ast.expr) -> str:
        if isinstance(node, ast.BinOp):
            return f"{self._serialise_annotation(node.left)}|{self._serialise_annotation(node.right)}"
        if isinstance(node, ast.Subscript):
            generic = self._serialise_annotation(node.value)
            parts = list(map(self._serialise_annotation, queries.get_index_items(node)))
            if generic in ("Optional", "Union"):
                return "|".join(parts + ["None"] * (generic == "Optional"))
            return f"{generic}[{','.join(parts)}]"
        if isinstance(node, ast.Attribute):
            owner = self._serialise_annotation(node.value)
            return (
                _BUILTIN_GENERICS.get(node.attr, node.attr) if owner.strip("_") == "typing" else f"{owner}.{node.attr}"
            )
        if isinstance(node, ast.Name):
            return _BUILTIN_GENERICS.get(node.id) or self.serialise_field("id", node.id)
        return "None" if isinstance(node, ast.Constant) and node.value is None else self.serialise_node(node)
