"""The formatting style of a user's project, from its ruff or Black configuration or else inferred from its code."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from trt_codemod.rewriter.formatting.ruff import RuffRunner

Table = Mapping[str, Any]

_RUFF_FILES = (".ruff.toml", "ruff.toml")
_PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git", *_RUFF_FILES)
_COMMON_WIDTHS = (88, 100, 120)
_SAMPLE_FILE_COUNT = 30
_LOWER_BOUND = re.compile(r"(?:>=?|~=|==|\^)\s*3\.(\d+)")
_MIN_MINOR_VERSION, _MAX_MINOR_VERSION = 7, 13
"""Minor versions of Python that every supported ruff can format for."""


@dataclass(frozen=True)
class Style:
    width: int
    root: Path
    """The directory from which the project runs ruff."""
    is_ruff_project: bool = False
    """Whether the project has a ruff configuration, which ruff then reads itself."""
    quotes: str = "preserve"
    python: str = f"py3{_MIN_MINOR_VERSION}"
    ruff: Table = field(default_factory=dict)

    @property
    def indent(self) -> str:
        """One level of indentation, for a file that has none yet."""
        width = str(self.ruff.get("indent-width"))
        is_tab = _get_table(self.ruff, "format").get("indent-style") == "tab"
        return "\t" if is_tab else " " * (int(width) if width.isdecimal() else 4)

    def create_runner(self, path: Path) -> RuffRunner:
        """Return a runner that is configured for the file at `path`."""
        explicit_options = ["--isolated", "--line-length", str(self.width), "--target-version", self.python]
        explicit_options += ["--config", f'format.quote-style="{self.quotes}"']
        # A configuration for another version of ruff may be rejected.
        return RuffRunner(path, self.root, [[], explicit_options] if self.is_ruff_project else [explicit_options])

    def get_first_party_modules(self, module: str, import_root: Path) -> list[str] | None:
        """Return the `known-first-party` that sorts `module` as if its file existed, or None for no override."""
        isort = {**_get_table(self.ruff, "isort"), **_get_table(self.ruff, "lint", "isort")}
        lists = [names for key, names in isort.items() if key.startswith("known-")] + [
            *_get_table(isort, "sections").values()
        ]
        if any(module.partition(".")[0] in _filter_strings(names) for names in lists):
            return None
        sources = _filter_strings(self.ruff.get("src", [".", "src"]))
        is_source = any(import_root.match(os.path.normpath(self.root / pattern)) for pattern in sources)
        return [*_filter_strings(isort.get("known-first-party")), module] if is_source else None


class StyleCache:
    """Caches the style of each directory for one run."""

    def __init__(self) -> None:
        self._by_directory: dict[Path, tuple[Style, bool]] = {}

    def get_style(self, path: Path, text: str) -> Style:
        """`path` is absolute, and need not exist."""
        directory = path.parent
        if directory not in self._by_directory:
            style, has_width = _load_configured_style(directory)
            if not has_width and os.path.isfile(directory / "__init__.py"):
                style, has_width = _infer_width(list(_read_sample_sources(directory)), style, path), True
            self._by_directory[directory] = style, has_width
        style, has_width = self._by_directory[directory]
        return style if has_width else _infer_width([text], style, path)


def find_project_root(directory: Path) -> Path | None:
    ancestors = (directory, *directory.parents)
    return next(
        (ancestor for ancestor in ancestors if any(os.path.exists(ancestor / marker) for marker in _PROJECT_MARKERS)),
        None,
    )


def _load_configured_style(directory: Path) -> tuple[Style, bool]:
    """Return the style, and whether a configuration sets its width. As in ruff, the nearest one applies."""
    ancestors = [(ancestor, _read_toml(ancestor / "pyproject.toml")) for ancestor in (directory, *directory.parents)]
    required = (_get_required_python(project) for _, project in ancestors)
    packages = [ancestor for ancestor in (directory, *directory.parents) if os.path.isfile(ancestor / "__init__.py")]
    root = find_project_root(directory) or (packages[-1].parent if packages else directory)
    default_style = Style(_COMMON_WIDTHS[0], root, python=next(filter(None, required), Style.python))
    for ancestor, project in ancestors:
        ruff_file = next((ancestor / name for name in _RUFF_FILES if os.path.isfile(ancestor / name)), None)
        if ruff_file is None and "ruff" not in _get_table(project, "tool"):
            continue
        ruff = _load_ruff_table(ruff_file or ancestor / "pyproject.toml")
        black = _get_table(project, "tool", "black")
        style = replace(default_style, root=ancestor, ruff=ruff)
        if "line-length" not in ruff and "format" not in ruff and black:  # ruff lints, and Black formats.
            return _apply_black_settings(style, black), True
        quotes = _get_table(ruff, "format").get("quote-style", "double")
        return replace(style, is_ruff_project=True, width=_get_line_length(ruff), quotes=quotes), True
    nearest = next(filter(None, (_get_table(project, "tool", "black") for _, project in ancestors)), None)
    return (default_style, False) if nearest is None else (_apply_black_settings(default_style, nearest), True)


def _apply_black_settings(style: Style, table: Table) -> Style:
    black = {key.replace("_", "-"): value for key, value in table.items()}
    return replace(
        style, width=_get_line_length(black), quotes="preserve" if black.get("skip-string-normalization") else "double"
    )


def _get_line_length(table: Table) -> int:
    width = str(table.get("line-length"))
    return int(width) if width.isdecimal() else _COMMON_WIDTHS[0]


def _get_required_python(project: Table) -> str | None:
    poetry = _get_table(project, "tool", "poetry", "dependencies").get("python")
    bound = _LOWER_BOUND.search(str(_get_table(project, "project").get("requires-python", poetry)))
    return bound and f"py3{min(max(int(bound[1]), _MIN_MINOR_VERSION), _MAX_MINOR_VERSION)}"


def _load_ruff_table(path: Path, visited: tuple[Path, ...] = ()) -> Table:
    table = _get_table(_read_toml(path), "tool", "ruff") if path.name == "pyproject.toml" else _read_toml(path)
    if not isinstance(base := table.get("extend"), str) or path in visited:
        return table
    extended = Path(os.path.realpath(path.parent / os.path.expanduser(os.path.expandvars(base))))
    return {**_load_ruff_table(extended, (*visited, path)), **table}


def _read_toml(path: Path) -> Table:
    """Return an empty table if `path` is missing or invalid. The tool that owns the file reports its errors."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file():
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return {}


def _get_table(document: Table, *keys: str) -> Table:
    for key in keys:
        inner = document.get(key)
        document = inner if isinstance(inner, dict) else {}
    return document


def _filter_strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _read_sample_sources(directory: Path) -> Iterator[str]:
    for path in islice(sorted(directory.glob("*.py")), _SAMPLE_FILE_COUNT):
        with suppress(OSError):
            if path.is_file():
                yield path.read_text(encoding="utf-8", errors="replace")


def _infer_width(texts: list[str], style: Style, path: Path) -> Style:
    """Return `style` with the smallest common width that fits `texts`, apart from long comments and strings."""
    lengths = [list(map(len, text.splitlines())) for text in texts]
    for width in _COMMON_WIDTHS[:-1]:
        candidate = replace(style, width=width)
        long_line_counts = [sum(length > width for length in line_lengths) for line_lengths in lengths]
        if not any(long_line_counts):
            return candidate
        if sum(long_line_counts) <= max(
            10, sum(map(len, lengths)) // 50
        ):  # With more long lines, ruff need not be run.
            sample = "".join(f"{line}\n" for line in texts[long_line_counts.index(max(long_line_counts))].splitlines())
            if candidate.create_runner(path).format_source(sample) == sample:
                return candidate
    return replace(style, width=_COMMON_WIDTHS[-1])
