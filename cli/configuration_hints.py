"""Notes about a run's settings: the active profile, and that naming a target makes the patch smaller."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trt_codemod.linter.report import Report
from trt_codemod.profiles.bundled import DEFAULT_PROFILE, get_active_files, get_derived_files, is_bundled

if TYPE_CHECKING:
    from trt_codemod.profiles.model import Profile


def generate_notes(report: Report) -> Iterator[str]:
    """A clean run with the default settings gets no note, and notes never distract from an error."""
    has_findings = bool(report.findings)
    if report.errors:
        return
    for choice in dict.fromkeys(options.profile for options in report.options):
        if has_findings or choice != DEFAULT_PROFILE:
            yield format_profile_note(choice)
    if has_findings and not any(options.named_targets for options in report.options):
        yield (
            "No target is named, so this run covers all four. Most models need only dynamo or onnx, and naming "
            "one makes the patch smaller: use --target, or run `trt-codemod init`."
        )


def format_profile_note(choice: Path | None) -> str:
    files = get_active_files(choice)
    if not files:
        return "No profile is in use, so each rule acts as it is declared."
    if len(files) > 1:
        note = f"Profiles in use: {' and '.join(files)}. A rule fires if any of them needs it; --profile pins one."
        if derived_names := " or ".join(get_derived_files()):
            note += (
                f" They were measured with TensorRT-RTX. For standard TensorRT pin {derived_names}, "
                "which are derived from documentation."
            )
        return note
    from trt_codemod.profiles.serialization import read_derived_profile, read_profile

    ((name, file),) = files.items()
    if file in get_derived_files().values():
        return (
            f"Profile in use: {name} ({read_derived_profile(file).describe_sources()}). It only switches off findings "
            "that come from a gap in TensorRT-RTX. `trt-codemod probe` measures your own toolchain."
        )
    profile = read_profile(file)
    return f"Profile in use: {name} ({profile.toolchain.format_versions()})." + (
        "" if is_bundled(choice) else _describe_stale_rules(profile)
    )


def _describe_stale_rules(profile: "Profile") -> str:
    """A profile from an earlier release has no current result for the rules that are new or have another sample."""
    from trt_codemod.codemods import RULES
    from trt_codemod.profiles.samples import is_sample_current

    current_rules = [
        name for name, rule in RULES.items() if name in profile.rules and is_sample_current(rule, profile.rules[name])
    ]
    if len(current_rules) == len(RULES):
        return ""
    return (
        f" It has a current measurement for {len(current_rules)} of {len(RULES)} rules, and the others act as they are "
        "declared. `trt-codemod probe` measures them."
    )
