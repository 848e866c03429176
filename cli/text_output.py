"""Formats findings and changes for a terminal."""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache

import click

from trt_codemod.cli.terminal import escape_line_breaks, format_count, replace_control_characters
from trt_codemod.codemods import RULES
from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.core.findings import Effect, Finding
from trt_codemod.core.source import split_lines
from trt_codemod.linter.report import Report

EFFECT_DESCRIPTIONS: dict[Effect, str] = {
    "wrong": "silently wrong result",
    "error": "compile error",
    "fallback": "fallback to PyTorch",
}
_FRAME_LINES = 4
_FRAME_WIDTH = 160

style = lru_cache(maxsize=256)(click.style)
"""A long report styles the same gutters and names thousands of times."""


def format_impact(finding: Finding) -> str:
    """The effect is the worst of those on the targets. Empty for an outdated helper, whose effect is not known."""
    if finding.rule == OUTDATED.name:
        return ""
    worst = "at worst a " if len(finding.targets) > 1 and _has_differing_effects(finding) else ""
    condition = ", depending on the values" if finding.depends_on_values else ""
    return f"{', '.join(finding.targets)}: {worst}{EFFECT_DESCRIPTIONS[finding.effect]}{condition}"


def _has_differing_effects(finding: Finding) -> bool:
    effects = RULES[finding.rule].effects
    return any(effects.get(target, finding.effect) != finding.effect for target in finding.targets)


def format_fix_status(finding: Finding) -> str:
    label = f"{finding.fix} fix" if finding.fix else "no fix"
    return f"{label}: {finding.reason}" if finding.reason else label


def format_check_report(report: Report, *, frames: bool) -> Iterator[str]:
    for file in report.files:
        if file.findings:
            yield "\n".join(
                _format_full_finding(finding, file.lines) if frames else _format_concise_finding(finding)
                for finding in file.findings
            )
    findings = report.findings
    checked = format_count(sum(file.error is None for file in report.files), "file")
    if findings:
        kinds = {
            "safe": "with a safe fix (`trt-codemod apply`)",
            "unsafe": "with an unsafe fix (`--unsafe-fixes`)",
            None: "to fix by hand",
        }
        totals = {description: sum(finding.fix == kind for finding in findings) for kind, description in kinds.items()}
        parts = ", ".join(f"{total} {description}" for description, total in totals.items() if total)
        yield f"{format_count(len(findings), 'finding')} in {checked}: {parts}."
    elif report.files and not report.errors:
        yield f"No findings in {checked}."


def _format_full_finding(finding: Finding, lines: Mapping[int, str]) -> str:
    return "\n".join([_format_heading(finding), *_format_code_frame(finding, lines), *_format_notes(finding), ""])


def _format_concise_finding(finding: Finding) -> str:
    notes = filter(None, (format_impact(finding), f"{finding.fix or 'no'} fix"))
    return f"{_format_heading(finding)} [{'; '.join(notes)}]"


def format_apply_report(report: Report) -> Iterator[str]:
    for finding in report.fixed:
        assumption = replace_control_characters(f" ({format_fix_status(finding)})" if finding.fix == "unsafe" else "")
        yield f"{_format_location(finding)}: {style('fixed', fg='green')} {_format_rule_message(finding)}{assumption}"
    for finding in report.left:
        status = replace_control_characters(format_fix_status(finding))
        yield f"{_format_location(finding)}: {style('left', fg='yellow')} {_format_rule_message(finding)} ({status})"
        if finding.advice:
            yield f"    help: {replace_control_characters(finding.advice)}"
    yield from format_helper_module_changes(report)
    if report.fixed or report.left or not report.errors:
        yield format_change_summary(report, "Fixed")


def format_helper_module_changes(report: Report) -> Iterator[str]:
    modules = {str(helper.module) for file in report.files if file.change for helper in file.change.required_helpers}
    for file in report.files:
        name = style(escape_line_breaks(str(file.path)), bold=True)
        if file.change and file.change.created:
            yield f"{name}: {style('created', fg='green')} the helper module; commit it with the files that import it"
        elif file.change and not file.change.fixed and os.path.realpath(file.path) in modules:
            yield f"{name}: {style('extended', fg='green')} the helper module"


def format_change_summary(report: Report, verb: str) -> str:
    fixed, remaining = report.fixed, report.left
    if not fixed and not remaining:
        return "Nothing to fix."
    files = len({finding.path for finding in fixed})
    summary = f"{verb} {format_count(len(fixed), 'finding')}" + (f" in {format_count(files, 'file')}" if files else "")
    if remaining:
        summary += f"; {len(remaining)} left"
    if unsafe := sum(finding.fix == "unsafe" for finding in remaining):
        summary += f", {unsafe} with an unsafe fix (`--unsafe-fixes`)"
    return summary + "."


def format_suppression_summary(report: Report) -> str:
    file_count = len({finding.path for finding in report.fixed})
    return f"Suppressed {format_count(len(report.fixed), 'finding')} in {format_count(file_count, 'file')}."


def format_proposal(finding: Finding, before: str, after: str) -> Iterator[str]:
    from trt_codemod.files.unified_diff import generate_hunks

    yield _format_heading(finding)
    yield from _format_notes(finding)
    old, new = ([line.encode() for line in split_lines(text)] for text in (before, after))
    yield from map(format_diff_line, generate_hunks(old, new))


def format_diff_line(raw: bytes) -> str:
    line = replace_control_characters(raw.decode(errors="backslashreplace").rstrip("\r\n").replace("\r", "\n"))
    if line.startswith(("--- a/", "+++ b/", '--- "a/', '+++ "b/')):
        return style(line, bold=True)
    colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
    return style(line, fg=colour) if colour else line


def _format_location(finding: Finding) -> str:
    return f"{style(escape_line_breaks(finding.path), bold=True)}:{finding.line}"


def _format_rule_message(finding: Finding) -> str:
    message = replace_control_characters(" ".join(finding.message.splitlines()))
    return f"{style(finding.rule, fg='red', bold=True)}: {message}"


def _format_heading(finding: Finding) -> str:
    return f"{_format_location(finding)}:{finding.column}: {_format_rule_message(finding)}"


def _format_notes(finding: Finding) -> Iterator[str]:
    margin = " " * len(str(finding.end_line))
    for note in (format_impact(finding), format_fix_status(finding), finding.advice and f"help: {finding.advice}"):
        if note:
            yield f"{margin} {style('=', fg='blue')} {replace_control_characters(note)}"


def _format_code_frame(finding: Finding, lines: Mapping[int, str]) -> Iterator[str]:
    digits = len(str(finding.end_line))
    gutter = style(f"{'':{digits}} |", fg="blue")
    yield gutter
    last = min(finding.end_line, finding.line + _FRAME_LINES - 1)
    for number in range(finding.line, last + 1):
        line = lines[number]
        start = finding.column - 1 if number == finding.line else len(line) - len(line.lstrip())
        end = finding.end_column - 1 if number == finding.end_line else len(line)
        line, start, end = _truncate_line(line, start, end)
        yield f"{style(f'{number:{digits}} |', fg='blue')} {_sanitize_code(line)}".rstrip()
        if end > start:
            carets = style("^" * _measure_width(line[start:end]), fg="red", bold=True)
            yield f"{gutter} {' ' * _measure_width(line[:start])}{carets}"
    if last < finding.end_line:
        yield f"{gutter} ..."


def _truncate_line(line: str, start: int, end: int) -> tuple[str, int, int]:
    """The part of an overlong line that is around the finding."""
    if len(line) <= _FRAME_WIDTH:
        return line, start, end
    first = max(0, start - _FRAME_WIDTH // 4)
    last = first + _FRAME_WIDTH
    prefix = "..." if first else ""
    shift = len(prefix) - first
    return prefix + line[first:last] + ("..." if last < len(line) else ""), start + shift, min(end, last) + shift


def _sanitize_code(code: str) -> str:
    return replace_control_characters(code.replace("\t", "    "))


def _measure_width(code: str) -> int:
    """Return the width of `code` in terminal cells."""
    if code.isascii():
        return len(_sanitize_code(code))
    return sum(
        0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in _sanitize_code(code)
    )
