"""Validates the value of each setting, whether it comes from a file, the command line or a keyword."""

import os
from collections.abc import Collection, Iterable, Mapping
from keyword import iskeyword
from pathlib import Path
from typing import Any

from trt_codemod.config.options import ALL, PRECISIONS, Precision, SettingValue
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import TARGETS, Target
from trt_codemod.profiles.bundled import get_bundled_files

NO_PROFILE = "none"

NameList = str | Iterable[str] | None
"""One name, several with commas between them, or a list."""
BuildSettings = Mapping[str, Any] | str | Iterable[str] | None
"""A mapping, or texts of the form KEY=VALUE."""


def build_unknown_name_error(kind: str, name: str, known: Collection[str]) -> CodemodError:
    from difflib import get_close_matches

    close_matches = get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean '{close_matches[0]}'?" if close_matches else f"choose from {', '.join(known)}"
    return CodemodError(f"unknown {kind} {name!r}; {hint}")


def split_names(names: NameList) -> list[str]:
    items = [names] if isinstance(names, str) else names or ()
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def parse_targets(names: NameList) -> tuple[Target, ...]:
    selected = split_names(names)
    for name in selected:
        if name not in TARGETS:
            raise build_unknown_name_error("target", name, TARGETS)
    return tuple(target for target in TARGETS if target in selected)


def parse_rule_names(names: NameList) -> frozenset[str]:
    selected = split_names(names)
    if not selected:
        return frozenset()
    from trt_codemod.codemods import RULES
    from trt_codemod.codemods.migrations.outdated_helper import OUTDATED

    known = sorted([*RULES, OUTDATED.name])
    for name in selected:
        if name != ALL and name not in known:
            raise build_unknown_name_error("rule", name, known)
    return frozenset([ALL, *known] if ALL in selected else selected)


def resolve_profile_path(name: str | os.PathLike[str], directory: Path) -> Path | None:
    """A user's file in `directory` takes precedence over a bundled profile of the same name."""
    if name == NO_PROFILE:
        return None
    if os.path.isfile(directory / name) or not isinstance(name, str):
        return directory / name
    bundled = get_bundled_files()
    if name in bundled:
        return bundled[name]
    choices = f"give a file, a bundled profile ({', '.join(bundled)}), or '{NO_PROFILE}'"
    if not name:
        raise CodemodError(f"the profile's path is empty; {choices}")
    if name.removeprefix("tensorrt-").replace(".", "").isdigit():
        raise CodemodError(f"no profile of the toolchain {name} is bundled; {choices}. `trt-codemod probe` writes one")
    return directory / name


def parse_precision(name: str | None) -> Precision | None:
    if name is None:
        return None
    for known in PRECISIONS:
        if name == known:
            return known
    raise CodemodError(f"unknown precision {name!r}; choose from {', '.join(PRECISIONS)}")


def parse_helper_module(name: str | os.PathLike[str] | None) -> str | None:
    if name is None:
        return None
    specifier = os.fspath(name)
    parts = [Path(specifier).stem] if specifier.endswith(".py") else specifier.split(".")
    if not all(part.isidentifier() and not iskeyword(part) for part in parts):
        raise CodemodError(
            f"the helper module {specifier!r} cannot be imported; "
            "give a dotted name such as my_package._trt_helpers, or the path of a .py file"
        )
    return specifier


def parse_models(names: NameList) -> tuple[str, ...]:
    """Return the dotted name of each class. `package.module:Class` and `package/module.py:Class` are accepted too."""
    models = []
    for name in split_names(names):
        dotted_name = name.removeprefix("./").replace(".py:", ":").replace(":", ".").replace("/", ".")
        if not all(dotted_name.split(".")) or not dotted_name.rpartition(".")[2].isidentifier() or name.endswith(".py"):
            raise CodemodError(f"`models` lists {name!r}, which is not a class name; give it as package.module.Class")
        models.append(dotted_name)
    return tuple(sorted(set(models)))


def validate_opset(number: object) -> int | None:
    if number is None or (type(number) is int and number > 0):
        return number
    raise CodemodError(f"the opset must be an integer above 0, not {number!r}")


def parse_build_settings(settings: BuildSettings) -> dict[str, SettingValue]:
    """`verify` validates the keys, as only the installed compiler knows them."""
    if isinstance(settings, Mapping):
        return {key: _convert_setting_value(key, value) for key, value in settings.items()}
    parsed = {}
    for text in [settings] if isinstance(settings, str) else settings or ():
        key, separator, value = (part.strip() for part in str(text).partition("="))
        if not (key and separator and value):
            raise CodemodError(f"write the setting {text!r} as KEY=VALUE")
        parsed[key] = _convert_setting_value(key, _parse_literal(value))
    return parsed


def _parse_literal(text: str) -> object:
    """Parse a Python literal, or `true` or `false` in any case. Return any other `text` unchanged."""
    from ast import literal_eval

    try:
        return literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
    except (ValueError, TypeError, SyntaxError):
        return text


def _convert_setting_value(key: str, value: object) -> SettingValue:
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return tuple(_convert_setting_value(key, item) for item in items)
    raise CodemodError(f"the setting {key!r} must be a number, a string, true, false or a list, not {value!r}")
