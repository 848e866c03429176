"""Applies a saved patch to installed packages, in memory. Its paths start at the directory that holds the packages."""

import io
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path

from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.analysis.index.summary_builder import summarise_module
from trt_codemod.codemods.emit.registry import find_helper_result
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.source import decode_source, describe_os_error, normalize_newlines, read_source
from trt_codemod.files.module_lookup import find_module_spec
from trt_codemod.files.patch_parser import FilePatch, PatchSyntaxError, parse_patch
from trt_codemod.linter.report import Change
from trt_codemod.rewriter.helpers.inline_definitions import find_inline_helpers
from trt_codemod.rewriter.helpers.upgrade import upgrade_helpers

_VERSION_MISMATCH_MESSAGE = "it was made for another version of the package, so run `trt-codemod repair` again"


class SavedPatch:
    """Every method raises CodemodError, naming the patch file, unless the patch applies completely."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            sections = parse_patch(file.read_bytes())
        except OSError as error:
            raise CodemodError(f"{file}: cannot read the patch: {describe_os_error(error)}") from None
        except PatchSyntaxError as error:
            raise CodemodError(f"{file}: {error}") from None
        self.sections: dict[str, list[FilePatch]] = {}
        """By module name. Concatenated patches may edit one module several times."""
        for section in sections:
            module_name = section.name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            self.sections.setdefault(module_name, []).append(section)

    def locate_module(self, module_name: str, search_path: Sequence[str] = ()) -> Path:
        """Return the real path that `import` would load, importing nothing. `search_path` precedes `sys.path`."""
        name = self.sections[module_name][0].name
        package, spec = module_name.partition(".")[0], find_module_spec(module_name, search_path)
        if spec is None and find_module_spec(package, search_path) is None:
            raise CodemodError(f"{self.file} edits {name}, but no package named {package!r} is installed")
        if spec is None or spec.origin is None:
            raise CodemodError(
                f"{self.file} edits {name}, which the installed {package} lacks; {_VERSION_MISMATCH_MESSAGE}"
            )
        if not isinstance(spec.loader, SourceFileLoader) or Path(spec.origin).name != Path(name).name:
            raise CodemodError(f"{self.file} edits {name}, but Python imports {module_name} from {spec.origin}")
        return Path(spec.origin).resolve()

    def build_change(self, module_name: str, path: Path) -> Change:
        """Return the content of `path` with the module's hunks applied, and its helpers in their current text."""
        before = after = read_source(path).data
        for section in self.sections[module_name]:
            after = self._apply_hunks(section, after, path)
        source = decode_source(after, path)
        try:
            module = summarise_module(path, normalize_newlines(source.text), find_helper_result)
        except SyntaxError as error:
            raise CodemodError(f"{self.file} leaves a syntax error in {path}:{error.lineno}: {error.msg}") from None
        self._require_helper_calls(module, before)
        text = upgrade_helpers(path, source.text, module)
        return Change(before, source.encode_text(text), text, [], [])

    def _apply_hunks(self, section: FilePatch, data: bytes, path: Path) -> bytes:
        """Every quoted line must be at its stated position, as the patch was verified on exactly that text."""
        old_lines, new_lines, index = io.BytesIO(data).readlines(), [], 0
        newline = b"\r\n" if old_lines and old_lines[0].endswith(b"\r\n") else b"\n"
        for hunk in section.hunks:
            expected = [line[1:] for line in hunk.lines if not line.startswith(b"+")]
            actual = [line.rstrip(b"\r\n") for line in old_lines[hunk.start_index : hunk.start_index + len(expected)]]
            if actual != expected or not index <= hunk.start_index <= len(old_lines):
                raise CodemodError(
                    f"{self.file} does not fit {path} at line {hunk.start_index + 1}; {_VERSION_MISMATCH_MESSAGE}"
                )
            new_lines += old_lines[index : hunk.start_index]
            new_lines += [line[1:] + newline for line in hunk.lines if not line.startswith(b"-")]
            index = hunk.start_index + len(expected)
        return b"".join(new_lines + old_lines[index:])

    def _require_helper_calls(self, module: Module, before: bytes) -> None:
        """Detect truncation between two hunks in a patch that declares no hunk count. Helpers precede their calls."""
        inline_helpers = find_inline_helpers(module)
        for name in inline_helpers:
            is_used = module.reads_any_name(name) or any(
                name in inline_helper.referenced_names for inline_helper in inline_helpers.values()
            )
            if not is_used and name.encode() not in before:
                raise CodemodError(
                    f"{self.file}: the patch is truncated: it adds the helper `{name}` to {module.path}, "
                    "but no call of it"
                )
