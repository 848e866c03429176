"""Finds the edit at which a rewritten model first diverges from the original.

Both versions run with their local variables recorded at every line. They are compared at the lines that neither version
changed, and the result is an edit that ran since the last line at which they were equal.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trt_codemod.core.source import split_lines
from trt_codemod.verifier.process.executor import Batch
from trt_codemod.verifier.protocol.jobs import Job, Location
from trt_codemod.verifier.sources.line_mapping import get_first_line, list_statement_spans, try_parse_module

if TYPE_CHECKING:  # These import the registry of helpers, which loads the rules.
    from trt_codemod.verifier.sources.source_change import SourceChange
    from trt_codemod.verifier.sources.versions import Versions

RETURN_VALUE_KEY = "<result>"


@dataclass(frozen=True)
class LocalsSnapshot:
    """The local variables of a function at its call, before one of its lines, or at its return."""

    path: str
    line: int
    event: str
    values: dict[str, str]


@dataclass(frozen=True)
class _Checkpoint:
    key: tuple[str, int | str]
    """The file, and the line in the original or the event."""
    snapshot: LocalsSnapshot
    edited_snapshots: list[LocalsSnapshot]
    """The snapshots at the edited lines that this function call ran since its previous checkpoint."""
    caller: _Checkpoint | None = None
    """For a call event: the checkpoint of the calling line."""

    def find_differences(self, other: _Checkpoint) -> list[str]:
        return [name for name, value in self.snapshot.values.items() if other.snapshot.values.get(name, value) != value]


class _FileVersion:
    """One version of one file."""

    def __init__(self, change: SourceChange, *, rewritten: bool) -> None:
        text = change.new if rewritten else change.old
        self.to_old = change.unchanged_lines if rewritten else {old: old for old in change.unchanged_lines.values()}
        self.edited = set(range(1, len(split_lines(text)) + 1)) - self.to_old.keys()
        self.span = {line: span for span in list_statement_spans(text) for line in span}
        # A statement that changed in either version is no checkpoint on any of its lines.
        old, new = (set(range(1, len(split_lines(source)) + 1)) for source in (change.old, change.new))
        old_edits = _expand_to_statements(old - set(change.unchanged_lines.values()), change.old)
        new_edits = _expand_to_statements(new - change.unchanged_lines.keys(), change.new)
        unstable = old_edits | {change.unchanged_lines[line] for line in new_edits & change.unchanged_lines.keys()}
        self.to_old = {line: old_line for line, old_line in self.to_old.items() if old_line not in unstable}
        self.functions = _index_functions(text)


def _expand_to_statements(lines: set[int], text: str) -> set[int]:
    return {line for span in list_statement_spans(text) if not lines.isdisjoint(span) for line in span}


def _index_functions(text: str) -> dict[str, ast.FunctionDef]:
    def walk_functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.FunctionDef]]:
        for child in ast.iter_child_nodes(node):
            name = f"{prefix}.{child.name}" if isinstance(child, (ast.FunctionDef, ast.ClassDef)) else prefix
            if isinstance(child, ast.FunctionDef):
                yield name, child
            yield from walk_functions(child, name)

    return dict(walk_functions(try_parse_module(text), ""))


def find_divergence(batch: Batch, job: Job, versions: Versions) -> Location | None:
    """Return the location of the first edit that changes a value, numbered as on disk."""
    reference = batch.get_reference(job)
    file_versions = [
        {path: _FileVersion(change, rewritten=new) for path, change in versions.changes.items()}
        for new in (False, True)
    ]
    traced_functions: list[dict[str, set[tuple[str, int]]]] = [{}, {}]
    for path in versions.changes:
        old, new = (file_version[path].functions for file_version in file_versions)
        for name in old.keys() & new.keys():
            if ast.dump(old[name]) != ast.dump(new[name]):
                for lines, node in zip(traced_functions, (old[name], new[name]), strict=True):
                    lines.setdefault(path, set()).add((node.name, get_first_line(node)))

    def record_checkpoints(index: int) -> list[_Checkpoint]:
        sources = job.sources if index else job.original
        reply = batch.run_task(
            "diagnosis.worker.instrumentation.locals_trace.record_locals",
            replace(job, sources=sources),
            reference,
            traced_functions[index],
        )
        return _build_checkpoints(reply.value or [], file_versions[index])

    checkpoints = dict(batch.map_in_threads(record_checkpoints, (0, 1)))
    suspect: tuple[LocalsSnapshot, bool] | None = None
    for before, after in zip(checkpoints[0], checkpoints[1], strict=False):
        has_diverged = bool(after.find_differences(before)) or before.key != after.key
        if has_diverged and before.caller and after.caller:  # The arguments differ.
            before, after = before.caller, after.caller
        suspect = _find_suspect_edit(before, after) or suspect
        if suspect is not None and has_diverged:
            snapshot, rewritten = suspect
            file_version = file_versions[rewritten][snapshot.path]
            # For a multi-line statement, report a line that the edit changed.
            line = next(
                (line for line in file_version.span.get(snapshot.line, ()) if line in file_version.edited),
                snapshot.line,
            )
            return versions.map_location_to_disk(Location(snapshot.path, line), rewritten=rewritten)
    return None


def _build_checkpoints(snapshots: list[LocalsSnapshot], file_versions: dict[str, _FileVersion]) -> list[_Checkpoint]:
    checkpoints: list[_Checkpoint] = []
    stack: list[_Checkpoint] = []
    for snapshot in snapshots:
        if snapshot.event == "call":
            checkpoints.append(_Checkpoint((snapshot.path, snapshot.event), snapshot, [], stack[-1] if stack else None))
            stack.append(checkpoints[-1])
            continue
        edited = stack.pop().edited_snapshots
        line = snapshot.event if snapshot.event == "return" else file_versions[snapshot.path].to_old.get(snapshot.line)
        if line is not None:
            checkpoints.append(_Checkpoint((snapshot.path, line), snapshot, edited))
        if snapshot.event != "return":
            stack.append(
                _Checkpoint((snapshot.path, snapshot.line), snapshot, [*edited, snapshot] if line is None else [])
            )
    return checkpoints


def _find_suspect_edit(before: _Checkpoint, after: _Checkpoint) -> tuple[LocalsSnapshot, bool] | None:
    """Return the first edit that gave a differing variable a value that it never has in the other version.

    The second element is whether the snapshot is from the rewritten version.
    """
    differing = after.find_differences(before)
    for current, other, rewritten in ((after, before, True), (before, after, False)):
        for snapshot, next_snapshot in zip(
            current.edited_snapshots, [*current.edited_snapshots[1:], current.snapshot], strict=False
        ):
            for name in differing:
                value = next_snapshot.values.get(name)
                other_values = [entry.values.get(name) for entry in (*other.edited_snapshots, other.snapshot)]
                if value != snapshot.values.get(name) and value not in other_values:
                    return snapshot, rewritten
    if after.edited_snapshots or before.edited_snapshots:
        return (after.edited_snapshots[-1], True) if after.edited_snapshots else (before.edited_snapshots[-1], False)
    return None
