"""Runs ruff on text from standard input, so that it cannot modify a user's file."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple


class RuffRunner(NamedTuple):
    path: Path
    """The file that the text belongs to, which determines the configuration and the first-party imports."""
    directory: Path
    option_sets: Sequence[Sequence[str]]
    """Options to try in turn, until ruff accepts them."""

    def format_source(self, text: str, indent: str = "    ") -> str | None:
        """Return None if ruff cannot parse `text`. `indent` is one level of indentation."""
        settings = ['format.line-ending="lf"', f'format.indent-style="{"tab" if indent == chr(9) else "space"}"']
        return self._run_command(["format"], settings + [f"indent-width={len(indent)}"] * (indent != "\t"), text)

    def sort_imports(self, text: str, first_party: list[str] | None = None) -> str | None:
        settings = [f"lint.isort.known-first-party={json.dumps(first_party)}"] if first_party else []
        return self._run_command(["check", "--select", "I001", "--fixable", "I001", "--fix-only"], settings, text)

    def _run_command(self, command: list[str], settings: list[str], text: str) -> str | None:
        if (executable := _find_executable()) is None:
            return None
        command = [executable, *command, "--quiet", "--no-cache", "--no-force-exclude", f"--stdin-filename={self.path}"]
        command += [f"--config={setting}" for setting in settings]
        # A variable such as RUFF_OUTPUT_FILE would redirect the output.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RUFF_")}
        for options in self.option_sets:
            result = subprocess.run(
                [*command, *options],
                input=text.encode(errors="surrogateescape"),
                capture_output=True,
                cwd=self.directory if os.path.isdir(self.directory) else None,
                env=environment,
                check=False,
            )
            if result.returncode == 0:
                return result.stdout.decode()
        return None


@cache
def _find_executable() -> str | None:
    """Return None if ruff is not installed. The fixes are then correct, but not formatted."""
    try:
        from ruff.__main__ import find_ruff_bin

        return os.fsdecode(find_ruff_bin())
    except (ImportError, FileNotFoundError):
        return None
