"""Formats findings for other programs: JSON, GitHub annotations and SARIF."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

import trt_codemod
from trt_codemod.cli.text_output import format_fix_status, format_impact
from trt_codemod.codemods import RULES
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED, Notice
from trt_codemod.core.findings import Finding
from trt_codemod.core.rule import Rule
from trt_codemod.linter.report import FileReport, Report
from trt_codemod.profiles.bundled import get_derived_files

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def format_json(report: Report) -> Iterator[str]:
    document = {
        "version": 1,
        "findings": [asdict(finding) for finding in report.findings],
        "profiles": report.profiles,
        "derived_profiles": [name for name in report.profiles if name in get_derived_files()],
        "errors": [{"path": error.path, "line": error.line, "message": error.message} for error in report.errors],
    }
    yield json.dumps(document, indent=2)


def format_github(report: Report) -> Iterator[str]:
    """GitHub Actions workflow commands, which show as annotations."""
    for finding in report.findings:
        position = {"line": finding.line, "endLine": finding.end_line}
        if finding.line == finding.end_line:  # GitHub takes columns on a single line only.
            position |= {"col": finding.column, "endColumn": finding.end_column}
        message = f"{finding.path}:{finding.line}:{finding.column}: {_format_message(finding)}"
        yield _format_annotation(_get_level(finding), f"trt-codemod ({finding.rule})", finding.path, position, message)
    for error in report.errors:
        yield _format_annotation(
            "error", "trt-codemod", error.path, {"line": error.line} if error.line else {}, str(error)
        )


def format_sarif(report: Report) -> Iterator[str]:
    """SARIF 2.1.0."""
    all_rules: list[Rule | Notice] = [*RULES.values(), OUTDATED]
    names = [rule.name for rule in all_rules]
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},
            "help": {"text": rule.description, "markdown": rule.description},
        }
        for rule in all_rules
    ]
    notifications = [
        {
            "level": "error",
            "message": {"text": error.message},
            "locations": [_build_location(error.path, {"startLine": error.line} if error.line else {})],
        }
        for error in report.errors
    ]
    run = {
        "tool": {"driver": {"name": "trt-codemod", "version": trt_codemod.__version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": not notifications, "toolExecutionNotifications": notifications}],
        "results": [
            _build_result(finding, names.index(finding.rule), fingerprint)
            for file in report.files
            for finding, fingerprint in _compute_fingerprints(file)
        ],
    }
    yield json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


FORMATTERS: dict[str, Callable[[Report], Iterator[str]]] = {
    "json": format_json,
    "github": format_github,
    "sarif": format_sarif,
}


def _get_level(finding: Finding) -> str:
    return "warning" if finding.effect == "fallback" else "error"


def _format_message(finding: Finding) -> str:
    return "\n".join(
        filter(None, (finding.message, format_impact(finding), format_fix_status(finding), finding.advice))
    )


def _make_portable_path(path: str) -> Path:
    """Code hosts match names from the root of the checkout, where the command usually runs."""
    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute


def _format_annotation(level: str, title: str, path: str, position: dict[str, int], message: str) -> str:
    properties = {"title": title, "file": _make_portable_path(path).as_posix(), **position}
    pairs = (f"{key}={_escape_text(str(value), ':,')}" for key, value in properties.items())
    return f"::{level} {','.join(pairs)}::{_escape_text(message)}"


def _escape_text(text: str, extra_characters: str = "") -> str:
    return text.translate({ord(character): f"%{ord(character):02X}" for character in "%\r\n" + extra_characters})


def _build_location(path: str, region: dict[str, int]) -> dict[str, Any]:
    name = _make_portable_path(path)
    uri = name.as_uri() if name.is_absolute() else quote(os.fsencode(name.as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **({"region": region} if region else {})}}


def _compute_fingerprints(file: FileReport) -> Iterator[tuple[Finding, str]]:
    """Code hosts follow a finding from commit to commit by its fingerprint.

    So it is made of the rule, the file and the reported code, without spacing or line numbers. A counter distinguishes
    equal code in one file.
    """
    counts: Counter[str] = Counter()
    for finding in file.findings:
        lines = [file.lines[number] for number in range(finding.line, finding.end_line + 1)]
        lines[-1] = lines[-1][: finding.end_column - 1]
        lines[0] = lines[0][finding.column - 1 :]
        identity = "\0".join(
            [finding.rule, _make_portable_path(finding.path).as_posix(), "".join("".join(lines).split())]
        )
        counts[identity] += 1
        yield finding, f"{sha256(identity.encode(errors='surrogatepass')).hexdigest()[:32]}:{counts[identity]}"


def _build_result(finding: Finding, rule_index: int, fingerprint: str) -> dict[str, Any]:
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _get_level(finding),
        "message": {"text": _format_message(finding)},
        "locations": [_build_location(finding.path, region)],
        # The only key that GitHub reads.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": {
            "targets": finding.targets,
            "effect": finding.effect,
            "fix": finding.fix,
            "dependsOnValues": finding.depends_on_values,
        },
    }
