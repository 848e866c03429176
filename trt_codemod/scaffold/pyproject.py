"""Sets keys of `[tool.trt-codemod]` in the text of a pyproject.toml, and keeps the rest of that text."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from trt_codemod.core.errors import CodemodError


def read_tool_table(text: str) -> dict[str, Any] | None:
    table: dict[str, Any] | None = _get_tool_tables(_parse_toml(text)).get("trt-codemod")
    return table


def set_table_keys(text: str, keys: Mapping[str, Any]) -> str:
    """Raises CodemodError if the file's layout leaves no way to do that without changing another value."""
    expected = _parse_toml(text)
    expected["tool"] = {**_get_tool_tables(expected), "trt-codemod": {**(read_tool_table(text) or {}), **keys}}
    if read_tool_table(text) is None:
        separator = "" if not text.strip() or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
        edited = text + separator + tomlkit.dumps({"tool": {"trt-codemod": dict(keys)}})
    else:
        document: Any = tomlkit.parse(text)
        for key, value in keys.items():
            document["tool"]["trt-codemod"][key] = value
        edited = tomlkit.dumps(document)
    try:
        if _parse_toml(edited) == expected:
            return edited
    except CodemodError:  # Such as after `tool = {...}`, which no later table may extend.
        pass
    entries = "; ".join(tomlkit.dumps(dict(keys)).splitlines())
    raise CodemodError(f"cannot extend the table `tool` as it is written; add to [tool.trt-codemod]: {entries}")


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise CodemodError(f"invalid TOML: {error}") from None


def _get_tool_tables(values: dict[str, Any]) -> dict[str, Any]:
    tools = values.get("tool", {})
    if not isinstance(tools, dict):
        raise CodemodError("`tool` is not a table")
    return tools
