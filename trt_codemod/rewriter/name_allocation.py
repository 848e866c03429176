"""The helpers and imports that a file's edits need, under names that conflict with no name in the file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from trt_codemod.analysis.index.module_summary import Import, Module, list_import_bindings
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit import registry
from trt_codemod.codemods.emit.registry import TargetSelection
from trt_codemod.core.edits import Helper
from trt_codemod.core.positions import IndexedText
from trt_codemod.core.routes import TARGETS
from trt_codemod.rewriter.helpers.inline_definitions import HelperPlan, InlineHelper, merge_targets
from trt_codemod.rewriter.helpers.shared_module import HelperImport, contains_identifier
from trt_codemod.rewriter.import_blocks import ModuleHeader
from trt_codemod.rewriter.import_editor import NewImport
from trt_codemod.rewriter.required_globals import TOKEN_PATTERN, extract_identifiers
from trt_codemod.rewriter.result import RequiredHelper

_TYPING_NAMES = ("Any", "Callable", "Dict", "List", "Optional", "Sequence", "Tuple", "Union")


@dataclass
class HelperDefinition:
    """A helper that this edit writes into the file."""

    helper: Helper
    targets: TargetSelection
    replaces: InlineHelper | None = None


class NameAllocator:
    """Also determines which of the file's inline helpers are still used."""

    def __init__(
        self,
        module: Module,
        text: IndexedText,
        header: ModuleHeader,
        plan: HelperPlan,
        helper_import: HelperImport | None,
    ) -> None:
        """With a `helper_import`, new helpers are imported from the helper module."""
        self._module = module
        self._text = text
        self._header = header
        self._plan = plan
        self._helper_import = helper_import
        self._torch: str | None = None
        self._imported_helpers = dict(helper_import.find_imported_helpers(module)) if helper_import else {}
        """Maps a name in this file to the name in the helper module."""
        self.definitions: dict[str, HelperDefinition] = {}
        self.imports: list[NewImport] = []
        self.required_helpers: list[RequiredHelper] = []
        self.used_names: set[str] = set()
        """The global names that the new code uses, and the inline helpers that stay in use."""

    def resolve_helper_name(self, helper: Helper, targets: TargetSelection) -> str:
        """Return the name of `helper` in this file, and define or import it if necessary."""
        helper = helper.specialize_for_targets(TARGETS)
        name = (
            self._find_existing_name(helper, targets)
            or self._find_shared_name(helper, targets)
            or self._allocate_name(helper.name)
        )
        self.retain_name(name)
        if name in self._imported_helpers:
            self._require_helper(name, targets)
        elif name in self.definitions or name not in self._plan.inline_helpers:
            self.define_helper(name, helper, targets)
        return name

    def retain_name(self, name: str, is_unused: bool = False) -> None:
        """Mark `name` as used. `is_unused` means that only a pickle or another file uses it."""
        plan, is_new = self._plan, name not in self.used_names
        self.used_names.add(name)
        if not is_new or (inlined := plan.inline_helpers.get(name)) is None:
            return
        if self._helper_import and name in plan.relocations:
            self._import_helper(
                name, self._helper_import.helper_module.get_helper_name(inlined.helper), self._helper_import, is_unused
            )
            self._require_helper(name, plan.relocations[name])
        elif name in plan.upgrades:
            self.define_helper(name, inlined.helper, plan.upgrades[name])
        else:
            for called in sorted(inlined.referenced_names & plan.inline_helpers.keys()):
                self.retain_name(called)

    def define_helper(self, name: str, helper: Helper, targets: TargetSelection) -> None:
        """Define `helper` as `name`, which replaces any inline helper of that name."""
        previous = self.definitions.get(name)
        targets = merge_targets(targets, previous.targets if previous else ())
        self.definitions[name] = HelperDefinition(helper, targets, self._plan.inline_helpers.get(name))

    def _find_existing_name(self, helper: Helper, targets: TargetSelection) -> str | None:
        plan = self._plan
        for name, inlined in plan.inline_helpers.items():
            if inlined.helper.source != helper.source:
                continue
            if name in plan.relocations:
                if self._helper_import and self._helper_import.can_provide(helper, targets):
                    return name
            elif name in plan.upgrades or inlined.supports_targets(targets):
                return name
        return next(
            (name for name, definition in self.definitions.items() if definition.helper.source == helper.source), None
        )

    def _find_shared_name(self, helper: Helper, targets: TargetSelection) -> str | None:
        helper_import, known = self._helper_import, registry.find_helper(helper.name)
        if (
            helper_import is None
            or known is None
            or known.source != helper.source
            or not helper_import.can_provide(helper, targets)
        ):
            return None
        shared_name = helper_import.helper_module.get_helper_name(helper)
        name = next((name for name, other in self._imported_helpers.items() if other == shared_name), None)
        return name or self._import_helper(self._allocate_name(shared_name), shared_name, helper_import)

    def _import_helper(self, name: str, shared_name: str, helper_import: HelperImport, is_unused: bool = False) -> str:
        self._imported_helpers[name] = shared_name
        self.imports.append(
            NewImport(helper_import.import_path, shared_name, name * (name != shared_name), True, is_unused)
        )
        return name

    def _require_helper(self, name: str, targets: TargetSelection) -> None:
        if self._helper_import and self._helper_import.may_extend:
            self.required_helpers.append(
                RequiredHelper(self._helper_import.helper_module.path, self._imported_helpers[name], targets)
            )

    def render_definitions(self) -> dict[str, str]:
        """Return the text of each definition, with the file's names and indentation, callees before callers."""
        sources: dict[str, str] = {}
        rendered_targets: dict[str, TargetSelection] = {}
        calls: dict[str, list[str]] = {}
        # Resolving a helper's dependencies may add a definition, or add targets to one.
        while pending := [
            (name, entry) for name, entry in self.definitions.items() if rendered_targets.get(name) != entry.targets
        ]:
            for name, definition in pending:
                rendered_targets[name] = definition.targets
                helper = definition.helper.specialize_for_targets(definition.targets)
                dependencies = [callee for callee in helper.walk_dependencies() if callee is not helper]
                dependencies = [callee for callee in dependencies if callee.name in extract_identifiers(helper.source)]
                names = {callee.name: self._resolve_dependency(callee, definition) for callee in dependencies}
                calls[name] = list(names.values())
                sources[name] = self._render_source(helper.source, {**names, helper.name: name})
        ordered: dict[str, str] = {}

        def add_definition(name: str) -> None:
            if name in sources:
                source = sources.pop(name)
                for called in calls[name]:
                    add_definition(called)
                ordered[name] = source

        for name in list(sources):
            add_definition(name)
        return ordered

    def _resolve_dependency(self, helper: Helper, definition: HelperDefinition) -> str:
        """An upgraded helper still calls the version of `helper` that the user has edited."""
        for name in sorted(definition.replaces.referenced_names if definition.replaces else ()):
            if (
                (inlined := self._plan.inline_helpers.get(name))
                and inlined.is_edited
                and inlined.helper.name == helper.name
            ):
                self.retain_name(name)
                return name
        # A current inline helper that lacks some of the caller's targets is extended, which avoids a duplicate.
        for name, inlined in self._plan.inline_helpers.items() if definition.replaces else ():
            is_unplanned = name not in self._plan.upgrades and name not in self._plan.relocations
            if (
                is_unplanned
                and inlined.helper.name == helper.name
                and inlined.current_selections
                and not inlined.supports_targets(definition.targets)
            ):
                self.define_helper(
                    name, inlined.helper, merge_targets(inlined.current_selections[0], definition.targets)
                )
        return self.resolve_helper_name(helper, definition.targets)

    def _render_source(self, source: str, helpers: dict[str, str]) -> str:
        used = extract_identifiers(source)
        names = {name: self._resolve_typing_name(name) for name in _TYPING_NAMES if name in used} | helpers
        if "torch" in used:
            names["torch"] = self.resolve_torch_name(None)
        source = TOKEN_PATTERN.sub(lambda match: names.get(match[0], match[0]), source.lstrip("\n"))
        return re.sub(r"(?m)^(?:    )+", lambda match: self._text.indent_unit * (len(match[0]) // 4), source)

    def resolve_torch_name(self, scope: Scope | None) -> str:
        """Return a name for the `torch` package that is visible in `scope`."""
        shadowed: set[str] = set()
        function = scope.function if scope else None
        while scope and function:
            shadowed |= scope.facts.references.get_body(function).local_names
            function = function.outer
        name = next(
            (name for name in self._find_imported_names(Import(0, "torch")) if name not in shadowed), self._torch
        )
        if name is None or name in shadowed:
            is_bound = self._module.has_binding("torch") or "torch" in shadowed or self._torch
            name = self._torch = self._allocate_name("_torch") if is_bound else "torch"
            self.imports.append(NewImport("torch", alias=name * (name != "torch")))
        self.used_names.add(name)
        return name

    def _resolve_typing_name(self, name: str) -> str:
        module = self._module
        new = NewImport("typing", name)
        if name in self._find_imported_names(Import(0, f"typing.{name}")):  # TorchScript resolves these by name
            self.used_names.add(name)
            return name
        if module.has_binding(name) or (module.star_imports and contains_identifier(module.text, name)):
            aliased = (entry for entry in self.imports if entry.module == "typing" and entry.alias)
            new = next(aliased, NewImport("typing", alias=self._allocate_name("_typing")))
        if new not in self.imports:
            self.imports.append(new)
        return f"{new.alias}.{name}" if new.alias else name

    def _find_imported_names(self, target: Import) -> Iterator[str]:
        """Yield the names that the header's imports bind to `target` and that nothing rebinds."""
        module = self._module
        for statement in self._header.imports:
            for name, source in list_import_bindings(statement):
                rebound = name in module.constants or name in module.definitions or name in module.alternative_imports
                if source == target and not rebound:
                    yield name

    def _allocate_name(self, name: str) -> str:
        while contains_identifier(self._text.text, name) or name in self.definitions or name in self._imported_helpers:
            name += "_"
        return name
