"""Adds the hook to the text of a .pre-commit-config.yaml.

The parser only finds the position. The entry is inserted as text, so that comments, quotes and indentation stay.
"""

import json
from textwrap import indent
from typing import Any, Literal

import yaml  # type: ignore[import-untyped, unused-ignore]

from trt_codemod.core.errors import CodemodError

HookCommand = Literal["check", "apply"]

_HOOK_IDS: dict[HookCommand, str] = {"check": "trt-codemod-check", "apply": "trt-codemod"}
_ENTRY_TEMPLATE = """\
- repo: local
  hooks:
    - id: {hook_id}
      name: trt-codemod {command}
      entry: trt-codemod {command} --force-exclude --require-tracked-helpers
      language: system
      types: [python]
      require_serial: true
"""
"""A local hook runs the installed program, so that the hook and the command line have the same version."""


def format_entry(command: HookCommand = "check") -> str:
    return _ENTRY_TEMPLATE.format(hook_id=_HOOK_IDS[command], command=command)


def add_hook(text: str, command: HookCommand | None = None) -> str:
    """Return `text` with the hook that runs `command`. Raises CodemodError.

    Without `command`, either hook satisfies the request, and a new hook only checks.
    """
    entry = format_entry(command or "check")
    accepted_ids = [_HOOK_IDS[command]] if command else list(_HOOK_IDS.values())
    settings = _parse_config(text)
    repos = settings.get("repos") or []
    if not isinstance(repos, list):
        raise CodemodError("`repos` is not a list")
    if any(
        hook.get("id") in accepted_ids
        for repo in _filter_mappings(repos)
        for hook in _filter_mappings(repo.get("hooks"))
    ):
        return text
    edited = _insert_entry(text if text.endswith("\n") or not text else text + "\n", entry)
    try:
        if _parse_config(edited) == {**settings, "repos": [*repos, *yaml.safe_load(entry)]}:
            return edited
    except CodemodError:
        pass
    raise CodemodError("cannot extend `repos` as it is written; add the hook by hand, or pass --no-pre-commit")


def _parse_config(text: str) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise CodemodError(f"invalid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict | None):
        raise CodemodError("expected a mapping with the key `repos`")
    return settings or {}


def _filter_mappings(items: object) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _insert_entry(text: str, entry: str) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    repos = next((value for key, value in pairs if key.value == "repos"), None)
    if repos is None:
        return f"{text}repos:\n{indent(entry, '  ')}"
    start, end = repos.start_mark.index, repos.end_mark.index
    if not isinstance(repos, yaml.SequenceNode) or not repos.value:
        comment, _, remainder = text[end:].partition("\n")
        return f"{text[:start].rstrip(' ')}{comment}\n{indent(entry, '  ')}{remainder}"
    if repos.flow_style:
        offset = repos.value[-1].end_mark.index
        return f"{text[:offset]}, {json.dumps(yaml.safe_load(entry)[0])}{text[offset:]}"
    # A block list ends where the next key starts. Comments at the margin before that key belong to the key.
    lines, remainder = text[:end].splitlines(keepends=True), text[end:]
    while remainder and (lines[-1].startswith("#") or not lines[-1].strip()):
        remainder = lines.pop() + remainder
    return "".join(lines) + indent(entry, " " * repos.start_mark.column) + remainder
