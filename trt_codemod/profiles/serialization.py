"""Reads and writes profiles as JSON. The `_Stored` classes are the schema that msgspec validates."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import ROUTES, Route, Target
from trt_codemod.core.source import describe_os_error
from trt_codemod.files.atomic_write import write_file_atomically
from trt_codemod.profiles.derived import DerivedProfile
from trt_codemod.profiles.digest_migration import CODE_DIGESTS
from trt_codemod.profiles.model import (
    FixVariant,
    MeasuredStatus,
    Profile,
    ResultsByRoute,
    RouteResult,
    RuleMeasurement,
    Toolchain,
)

FORMAT = 1


# msgspec omits the keys of a dict from the path in its errors, so each `Any` value is converted in a call of its own.
class _StoredResult(msgspec.Struct):
    status: MeasuredStatus
    engines: int
    left: tuple[str, ...]


class _StoredFix(msgspec.Struct):
    hash: str
    after: dict[Route, Any]
    targets: list[str] = []


class _StoredRule(msgspec.Struct):
    hash: str
    before: dict[Route, Any]
    fixes: list[_StoredFix]


class _StoredToolchain(msgspec.Struct):
    torch: str
    rtx: bool
    gpu: str
    torch_tensorrt: str | None = None
    tensorrt: str | None = None


class _StoredHeader(msgspec.Struct):
    format: int


class _StoredProfile(_StoredHeader):
    stack: _StoredToolchain
    rules: dict[str, Any]


def read_profile(path: Path) -> Profile:
    """Return the profile at `path`, with the digests of earlier releases migrated. Raise CodemodError if invalid."""
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        return _parse_profile(path.read_bytes())
    except OSError as error:
        raise CodemodError(f"{path}: cannot read the profile: {describe_os_error(error)}") from None
    except (ValueError, RecursionError) as error:
        raise CodemodError(f"{path}: not a profile: {error}") from None
    except CodemodError as error:
        raise CodemodError(f"{path}: {error}") from None


def read_derived_profile(path: Path) -> DerivedProfile:
    """Read a bundled file, which `benchmarks/derive_profiles.py` wrote."""
    return _convert_value(DerivedProfile(**json.loads(path.read_bytes())), DerivedProfile, path.name)


def write_profile(profile: Profile, path: Path) -> None:
    """Write atomically, so that a failure leaves an existing profile intact."""
    try:
        write_file_atomically(path, f"{_format_json(_build_document(profile), '')}\n".encode())
    except OSError as error:
        raise CodemodError(f"{path}: cannot write the profile: {describe_os_error(error)}") from None


@lru_cache(maxsize=8)
def _parse_profile(data: bytes) -> Profile:
    document = json.loads(data)  # Unlike msgspec's decoder, this accepts UTF-16 and a byte order mark.
    version = _convert_value(document, _StoredHeader).format
    if version > FORMAT:
        raise CodemodError(
            f"the profile has format {version}, and this version reads format {FORMAT}; "
            "upgrade trt-codemod, or run `trt-codemod probe` again"
        )
    if version != FORMAT:
        raise ValueError(f"there is no format {version}")
    stored = _convert_value(document, _StoredProfile)
    rules = {name: _convert_rule(value, f"rules.{name}") for name, value in stored.rules.items()}
    return Profile(Toolchain(**msgspec.structs.asdict(stored.stack)), rules)


def _convert_value[Value](value: object, schema: type[Value], key: str = "") -> Value:
    """Validate `value`, which is at `key` in the document. Raise ValueError with the full key of an invalid part."""
    try:
        return msgspec.convert(value, schema)
    except msgspec.ValidationError as error:
        cause, _, location = str(error).partition(" - at ")
        full_key = key + location.partition("$")[2].rstrip("`")
        raise ValueError(f"{full_key.lstrip('.') or 'the document'}: {cause}") from None


def _convert_rule(value: object, key: str) -> RuleMeasurement:
    rule = _convert_value(value, _StoredRule, key)
    variants = tuple(_convert_fix(fix, f"{key}.fixes[{index}]") for index, fix in enumerate(rule.fixes))
    before = _convert_results(rule.before, f"{key}.before")
    return RuleMeasurement(CODE_DIGESTS.get(rule.hash, rule.hash), before, variants)


def _convert_fix(fix: _StoredFix, key: str) -> FixVariant:
    names = [selection.split(",") for selection in fix.targets]
    selections = _convert_value(names, tuple[tuple[Target, ...], ...], f"{key}.targets")
    return FixVariant(CODE_DIGESTS.get(fix.hash, fix.hash), selections, _convert_results(fix.after, f"{key}.after"))


def _convert_results(values: dict[Route, Any], key: str) -> ResultsByRoute:
    stored = {route: _convert_value(value, _StoredResult, f"{key}.{route}") for route, value in values.items()}
    return {route: RouteResult(result.status, result.engines, result.left) for route, result in stored.items()}


def _build_document(profile: Profile) -> dict[str, object]:
    def encode_results(results: ResultsByRoute) -> dict[str, object]:
        return {route: results[route]._asdict() for route in ROUTES if route in results}

    def encode_fix(variant: FixVariant) -> dict[str, object]:
        targets = {"targets": [",".join(selection) for selection in variant.selections]} if variant.selections else {}
        return {"hash": variant.digest, **targets, "after": encode_results(variant.after)}

    rules = {
        name: {
            "hash": rule.digest,
            "before": encode_results(rule.before),
            "fixes": [*map(encode_fix, rule.fix_variants)],
        }
        for name, rule in sorted(profile.rules.items())
    }
    return {"format": FORMAT, "stack": profile.toolchain._asdict(), "rules": rules}


def _format_json(value: object, indent: str) -> str:
    """Put each result on one line, so that a diff of two profiles is readable."""
    inner = indent + "  "
    if isinstance(value, dict) and value and "status" not in value:
        lines = [f"{inner}{json.dumps(key)}: {_format_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _format_json(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)
