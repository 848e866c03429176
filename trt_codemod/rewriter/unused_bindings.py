"""Removes the variables and imports that only the replaced code used, so that they do not become lint findings.

A binding is removed if nothing can depend on it. Otherwise it stays, with a `noqa` comment.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeGuard

from trt_codemod.analysis.index.module_summary import Module, list_import_bindings, parse_source
from trt_codemod.analysis.index.source_provider import SourceProvider
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.core.edits import Replace
from trt_codemod.core.positions import IndexedText, TextEdit
from trt_codemod.rewriter.helpers.import_path import get_import_name, get_module_imports
from trt_codemod.rewriter.helpers.shared_module import contains_identifier
from trt_codemod.rewriter.import_blocks import ImportNode, ModuleHeader
from trt_codemod.rewriter.import_editor import can_remove_name
from trt_codemod.rewriter.required_globals import extract_identifiers
from trt_codemod.rewriter.splice import AppliedEdit

_NO_SIDE_EFFECTS = frozenset({"torch", "numpy", "einops", *sys.stdlib_module_names})
"""Importing these registers nothing that other code could rely on."""
_NOQA = re.compile(r"#\s*noqa(:\s*)?", re.IGNORECASE)


class UnusedBindingRemover:
    def __init__(self, module: Module, text: IndexedText, sources: SourceProvider) -> None:
        self._module = module
        self._text = text
        self._sources = sources
        self._dropped_uses: dict[tuple[int, int], str] = {}
        """By position, each use of a name that the new text lacks."""

    def drop_uses(self, nodes: Iterable[ast.AST], retained: Iterable[ast.AST] = ()) -> None:
        retained_uses = set(_find_name_uses(retained))
        self._dropped_uses.update(
            {_get_position(name): name.id for name in _find_name_uses(nodes) if name not in retained_uses}
        )

    def remove_unused_variables(self, applied: Sequence[AppliedEdit], text_edits: Sequence[TextEdit]) -> list[TextEdit]:
        """Record the uses that `applied` drops, and return the edits for the local variables that become unused."""
        by_function: dict[object, list[AppliedEdit]] = {}
        for edit in applied:
            by_function.setdefault(edit.scope.function, []).append(edit)
        result: list[TextEdit] = []
        for edits in by_function.values():
            operands = {operand for edit in edits for operand in edit.operands}
            external_uses = {name for edit in edits for name in _find_name_uses(_get_external_operands(edit))}
            for edit in edits:
                # The node itself may be the operand of another edit, in which this one is nested.
                inner = (part for root in _get_replaced_nodes(edit) for part in ast.walk(root) if part is not root)
                retained = [*edit.operands, *(part for part in inner if part in operands or part in external_uses)]
                self.drop_uses(_get_replaced_nodes(edit), retained)
            written = {name for edit in edits for name in extract_identifiers(edit.edit.code)}
            # An edit that replaces an assignment is responsible for its variable.
            replaced = (node for edit in edits for root in _get_replaced_nodes(edit) for node in ast.walk(root))
            written |= {node.id for node in replaced if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
            result += self._remove_function_variables(edits[0].scope, written, text_edits)
        return result

    def _remove_function_variables(
        self, scope: Scope, written: set[str], text_edits: Sequence[TextEdit]
    ) -> Iterator[TextEdit]:
        body, visited, resolved = scope.body, set(written), set(written)
        while name := min(
            (set(self._dropped_uses.values()) & body.local_names) - body.outer_names - visited, default=None
        ):
            uses = [use for use in _find_name_uses([body.function]) if use.id == name]
            visited.add(name)
            if (
                not uses
                or any(_get_position(use) not in self._dropped_uses for use in uses)
                or name in body.captured_names
            ):
                continue
            resolved.add(name)
            for statement in map(body.get_statement, body.find_stores(name)):
                span = self._text.get_line_span(statement.lineno, statement.end_lineno or 0)
                is_edited = any(text_edit.start < span[1] and span[0] <= text_edit.end for text_edit in text_edits)
                if not _is_single_assignment(statement, name):
                    continue
                if not is_edited and self._can_delete(scope, statement):
                    self.drop_uses([statement])
                    visited &= resolved  # What the statement read may be unused now.
                    yield self._delete_statement(statement, body.get_block(statement))
                elif not is_edited or statement.lineno == statement.end_lineno:
                    yield from self._add_noqa(statement.lineno, "F841")

    def _can_delete(self, scope: Scope, statement: ast.stmt) -> bool:
        text, block = self._text, scope.body.get_block(statement)
        start, end = text.get_line_span(statement.lineno, statement.end_lineno or 0)
        callees = (node.func for node in queries.walk_nodes(statement) if isinstance(node, ast.Call))
        has_call = any(scope.get_qualified_name(callee) != "builtins.slice" for callee in callees)
        has_effect = any(isinstance(node, ast.NamedExpr | ast.Yield | ast.Await) for node in ast.walk(statement))
        # The last statement stays, so that no block is left empty.
        if statement is block[-1] or not text.is_only_statement_on_line(statement) or "#" in text.text[start:end]:
            return False
        return not (has_call or has_effect) or scope.is_pure(statement)

    def _delete_statement(self, statement: ast.stmt, block: list[ast.stmt]) -> TextEdit:
        text, last = self._text, statement.end_lineno or statement.lineno
        while (statement is block[0] or text.is_blank(statement.lineno - 1)) and text.is_blank(last + 1):
            last += 1
        return TextEdit(*text.get_line_span(statement.lineno, last), "")

    def find_unused_imports(self, header: ModuleHeader, used: Collection[str]) -> tuple[set[str], list[TextEdit]]:
        """Return the imported names to remove, and `noqa` comments for those that stay. New code uses `used`."""
        candidates = {name for name in self._dropped_uses.values() if name in self._module.imports and name not in used}
        candidates = {name for name in candidates if not self._is_read_by_other_code(name)}
        if not candidates:
            return set(), []
        tree = parse_source(self._module.text)
        nodes = list(ast.walk(tree))
        candidates -= {
            node.id for node in nodes if _is_name_use(node) and _get_position(node) not in self._dropped_uses
        }
        removable = {node.lineno for block in header.blocks for node in block if can_remove_name(node, self._text)}
        removed, noqa_lines = set(), set()
        for node in (
            statement for statement in queries.iterate_statements(tree.body) if isinstance(statement, ImportNode)
        ):
            for alias, (name, source) in zip(node.names, list_import_bindings(node), strict=True):
                if name in candidates:
                    is_side_effect_free = source.name.partition(".")[0] in _NO_SIDE_EFFECTS or name.startswith("_")
                    if is_side_effect_free and node.lineno in removable and not self._has_indirect_use(name, nodes):
                        removed.add(name)
                    else:
                        noqa_lines.add(alias.lineno)
        return removed, [text_edit for line in sorted(noqa_lines) for text_edit in self._add_noqa(line, "F401")]

    def _is_read_by_other_code(self, name: str) -> bool:
        """Use the function summaries, which avoids parsing most files."""
        lines = {line for line, _ in self._dropped_uses}
        readers = self._module.readers.get(name, ())
        unedited = (reader for reader in readers if lines.isdisjoint(range(reader.first_line, reader.last_line + 1)))
        return any(dotted.partition(".")[0] == name for reader in unedited for dotted in reader.reads)

    def _has_indirect_use(self, name: str, nodes: Sequence[ast.AST]) -> bool:
        """TorchScript reads type comments, `eval` and `__all__` read strings, and other files may import the name."""
        comments = (line.partition("# type:")[2] for line in self._module.lines)
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strings = (str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        return (
            any(contains_identifier(text, name) for text in (*comments, *strings))
            or any(_is_name_use(node) and node.id in ("eval", "globals") for node in nodes)
            or self._module.path.stem == "__init__"
            or is_used_elsewhere(name, self._module, self._sources)
        )

    def _add_noqa(self, line: int, code: str) -> Iterator[TextEdit]:
        text = self._text
        content = text.get_line(line).rstrip("\r\n")
        if (existing := _NOQA.search(content)) is None:
            if not content.endswith("\\") and '"""' not in content and "'''" not in content:
                yield TextEdit(text.get_line_end(line), text.get_line_end(line), f"  # noqa: {code}")
        elif existing[1] and code not in content:
            offset = text.line_starts[line - 1] + existing.end()
            yield TextEdit(offset, offset, f"{code}, ")


def is_used_elsewhere(name: str, module: Module, sources: SourceProvider) -> bool:
    """Return whether another file of the project may import the top-level `name` from `module`."""
    import_name = get_import_name(module.path)
    is_starred = not name.startswith("_") and not module.has_binding("__all__")
    for other in filter(None, map(sources.get_module, sources.find_paths_with_key(name))):
        if other.path == module.path:
            continue
        imports = [
            *get_module_imports(other),
            *(source for function in other.functions for _, source in function.imports),
        ]
        aliases = {import_name, *other.aliases.get(import_name, ())}
        reads = (dotted for function in other.readers.get(name, ()) for dotted in function.reads)
        dotted = [f".{path}." for path in (*(source.name for source in imports), *reads, *other.top_level_reads)]
        if any(f".{alias}.{name}." in path for alias in aliases for path in dotted):
            return True
        if is_starred and other.star_imports and not other.has_binding(name):
            return True
    return False


def _get_replaced_nodes(applied: AppliedEdit) -> list[ast.AST]:
    edit, body = applied.edit, applied.scope.body
    if not isinstance(edit, Replace):
        return []
    if edit.last_statement is None or not isinstance(edit.node, ast.stmt):
        return [edit.node]
    return [*body.get_block(edit.node)[body.get_block_index(edit.node) : body.get_block_index(edit.last_statement) + 1]]


def _is_name_use(node: ast.AST) -> TypeGuard[ast.Name]:
    return type(node) is ast.Name and type(node.ctx) is not ast.Store


def _find_name_uses(roots: Iterable[ast.AST]) -> Iterator[ast.Name]:
    return (node for root in roots for node in ast.walk(root) if _is_name_use(node))


def _get_position(name: ast.Name) -> tuple[int, int]:
    return name.lineno, name.col_offset


def _get_external_operands(applied: AppliedEdit) -> list[ast.expr]:
    """Return the operands of `applied` that are outside the code that it replaces."""
    inside = {part for root in _get_replaced_nodes(applied) for part in ast.walk(root)}
    return [operand for operand in applied.operands if operand not in inside]


def _is_single_assignment(statement: ast.stmt, name: str) -> bool:
    targets = [statement.target] if isinstance(statement, ast.AnnAssign) else getattr(statement, "targets", [])
    return not isinstance(statement, ast.Delete) and [getattr(target, "id", None) for target in targets] == [name]
