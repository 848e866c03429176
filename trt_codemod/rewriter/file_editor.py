"""Turns the selected fixes and helper upgrades into the text edits of one file."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from trt_codemod.analysis.index.module_summary import Module, parse_source
from trt_codemod.analysis.index.source_provider import SourceProvider
from trt_codemod.codemods.migrations import released_helpers
from trt_codemod.core.available_fix import AvailableFix
from trt_codemod.core.positions import IndexedText, TextEdit, sort_edits
from trt_codemod.rewriter.assumption_comments import build_assumption_comments
from trt_codemod.rewriter.formatting.config import Style
from trt_codemod.rewriter.formatting.formatter import format_edits
from trt_codemod.rewriter.formatting.line_wrapping import wrap_documentation
from trt_codemod.rewriter.helpers.inline_definitions import HelperPlan, InlineHelper
from trt_codemod.rewriter.helpers.shared_module import HelperImport
from trt_codemod.rewriter.import_blocks import ModuleHeader, get_first_line
from trt_codemod.rewriter.import_editor import ImportEditor, Sorter
from trt_codemod.rewriter.name_allocation import NameAllocator
from trt_codemod.rewriter.required_globals import extract_identifiers
from trt_codemod.rewriter.splice import AppliedEdit, Splicer
from trt_codemod.rewriter.unused_bindings import UnusedBindingRemover, is_used_elsewhere


class FileEditor:
    """Rewrites one file once. Without a `style` it does not run ruff, and leaves each replacement on one line."""

    def __init__(
        self,
        module: Module,
        text: IndexedText,
        header: ModuleHeader,
        plan: HelperPlan,
        helper_import: HelperImport | None,
        style: Style | None,
    ) -> None:
        self._module = module
        self._text = text
        self._header = header
        self._plan = plan
        self._helper_import = helper_import
        self._style = style
        self.names = NameAllocator(module, text, header, plan, helper_import)

    def retain_used_helpers(self, sources: SourceProvider) -> None:
        """Retain the inline helpers that other code uses. The rest stay only if a helper still calls them."""
        plan, inline_helpers = self._plan, self._plan.inline_helpers
        other_statements = [
            node for node in parse_source(self._module.text).body if getattr(node, "name", None) not in inline_helpers
        ]
        used_names = {
            node.id for statement in other_statements for node in ast.walk(statement) if isinstance(node, ast.Name)
        }
        called = {name for caller, inlined in inline_helpers.items() for name in inlined.referenced_names - {caller}}
        for name, inlined in inline_helpers.items():
            is_removable = name in plan.relocations or (
                name in called and (name in plan.upgrades or inlined.current_selections)
            )
            if name in used_names or not is_removable:
                self.names.retain_name(name)
        self.names.render_definitions()  # Marks the callees of the retained helpers as used.
        for name, inlined in inline_helpers.items():
            if inlined.helper.name in released_helpers.PICKLED_HELPERS or is_used_elsewhere(
                name, self._module, sources
            ):
                self.names.retain_name(name, is_unused=True)

    def build_text_edits(
        self, fixes: Sequence[AvailableFix], sources: SourceProvider, at_end: bool = False
    ) -> list[TextEdit]:
        """Return sorted edits. With `at_end`, new helpers follow the user's code."""
        text, names = self._text, self.names
        splicer, remover = Splicer(text, names), UnusedBindingRemover(self._module, text, sources)
        edits = splicer.build_text_edits(fixes)
        edits = sort_edits(edits, remover.remove_unused_variables(splicer.applied, edits))
        edits = sort_edits(build_assumption_comments(text, fixes, splicer.applied, edits), edits)
        definitions = names.render_definitions()
        if self._style is not None:
            ruff, width = self._style.create_runner(self._module.path), self._style.width
            wrapped = [wrap_documentation(source, width) for source in definitions.values()]
            edits, wrapped = format_edits(text, edits, _get_edited_statements(splicer.applied), wrapped, ruff, width)
            definitions = dict(zip(definitions, wrapped, strict=True))

        inline_helpers = self._plan.inline_helpers
        upgraded = {name: definitions.pop(name) for name in inline_helpers if name in definitions}
        has_helper_changes = bool(self._plan.upgrades or self._plan.relocations)
        obsolete = [
            inlined
            for name, inlined in inline_helpers.items()
            if has_helper_changes and (name in self._plan.relocations or name not in names.used_names)
        ]
        edits += [self._replace_definition(inline_helpers[name], source) for name, source in upgraded.items()]
        edits += self._remove_definitions(obsolete, is_replaced=bool(definitions) and not at_end)
        remover.drop_uses(inlined.function.node for inlined in (*obsolete, *map(inline_helpers.__getitem__, upgraded)))

        written = {name for applied in splicer.applied for name in extract_identifiers(applied.edit.code)} - {"torch"}
        removed, comments = remover.find_unused_imports(self._header, names.used_names | written)
        editor = ImportEditor(text, self._header, self._style.width if self._style else 120, self._create_sorter())
        import_edits, block = editor.edit_imports(names.imports, removed, comments)
        insert = self._header.append_to_file if at_end else self._header.insert_after_header
        return sort_edits(edits, import_edits, insert(block, list(definitions.values())))

    def _create_sorter(self) -> Sorter:
        style, helper_import = self._style, self._helper_import
        if style is None:
            return lambda text: None
        # ruff classifies a module as first-party only if it finds the file, which may not be written yet.
        first_party = (
            style.get_first_party_modules(helper_import.import_path, helper_import.root)
            if helper_import and helper_import.root
            else None
        )
        return partial(style.create_runner(self._module.path).sort_imports, first_party=first_party)

    def _replace_definition(self, inlined: InlineHelper, source: str) -> TextEdit:
        first, text = inlined.function.first_line, self._text
        code = source.rstrip("\n").replace("\n", text.get_newline(first))
        return TextEdit(text.line_starts[first - 1], text.get_line_end(inlined.function.last_line), code)

    def _remove_definitions(self, inline_helpers: Sequence[InlineHelper], is_replaced: bool) -> Iterator[TextEdit]:
        """Delete each run of consecutive definitions, with the blank lines on one side of it."""
        text = self._text
        runs: list[list[int]] = []
        for inlined in sorted(inline_helpers, key=lambda helper: helper.function.first_line):
            first, last = get_first_line(inlined.function.node, text), inlined.function.last_line
            while text.is_blank(last + 1):
                last += 1
            if runs and runs[-1][1] + 1 == first:
                runs[-1][1] = last
            else:
                runs.append([first, last])
        after_imports = self._header.imports[-1:] == self._header.statements[-1:] and not is_replaced
        for first, last in runs:
            next_line = text.get_line(last + 1) if last < len(text.line_starts) else ""
            if not next_line and not is_replaced:
                while text.is_blank(first - 1):
                    first -= 1
            elif after_imports and first == self._module.first_definition_line:
                # isort requires two blank lines above a definition, and one above anything else.
                is_definition = next_line.startswith(("def ", "class ", "async ", "@", "#"))
                first -= not is_definition and text.is_blank(first - 1) and text.is_blank(first - 2)
            yield TextEdit(*text.get_line_span(first, last), "")


def _get_edited_statements(applied: Iterable[AppliedEdit]) -> Iterator[tuple[ast.stmt, ast.stmt]]:
    for edit, scope, _ in applied:
        statement = scope.body.get_statement(edit.node)
        yield statement, getattr(edit, "last_statement", None) or statement
