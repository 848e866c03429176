"""The tables that `benchmarks/take_census.py` writes, one for each toolchain: each operator's status on each route."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from trt_codemod.core.findings import EFFECTS, Effect
from trt_codemod.core.routes import ROUTE_TARGETS, ROUTES, Route, Target

_FILES = sorted(Path(__file__).parents[1].glob("census-*.json"), key=lambda f: [n.zfill(9) for n in f.stem.split(".")])
_TABLES = {file.stem.removeprefix("census-"): json.loads(file.read_bytes()) for file in _FILES}
TOOLCHAINS = tuple(_TABLES)
"""The names of the bundled profiles that have a table, oldest first."""
_PASSING_STATUSES = (None, "ok", "mixed")
"""With `mixed`, some samples were correct, so the operator itself is not the cause."""
_EFFECTS: dict[str, Effect] = {"wrong": "wrong", "fallback": "fallback"}
_STATUS_DESCRIPTIONS = {
    "wrong": "gives wrong values",
    "fallback": "stays in PyTorch",
    "export error": "does not export",
    "build error": "does not build",
    "run error": "fails to run",
    "crash": "crashes the compiler",
}
_ROUTE_NAMES = {
    "dynamo": "on dynamo",
    "onnx": "with the older ONNX exporter",
    "onnx-dynamo": "with the newer ONNX exporter",
}


class OperatorFailure(NamedTuple):
    """One route's failure with one entry, on one toolchain."""

    entry_name: str
    toolchain: str
    route: Route
    status: str
    """A key of `_STATUS_DESCRIPTIONS`."""


OperatorFailures = tuple[OperatorFailure, ...]


class OperatorEntry(NamedTuple):
    name: str
    """The operator's full name, and its conditions."""
    import_paths: list[str]
    """Full names, and `.name` for a method."""
    conditions: Mapping[str, Any]
    """The arguments that a call must have for the measurement to apply to it."""
    static_failures: OperatorFailures
    dynamic_failures: OperatorFailures
    """Routes that are correct at static sizes, and fail with a dynamic batch or image size."""

    @property
    def operator(self) -> str:
        return self.name.partition(" ")[0]


def _read_statuses(table: Mapping[str, Any], row: Mapping[str, Any]) -> dict[Route, tuple[str, str | None]]:
    """Map each measured route of `row` to its status at static sizes, and its failure at dynamic sizes."""
    fixed, image, batch = (
        dict(zip(table["routes"], row.get(sizes, ()), strict=False)) for sizes in ("fixed", "image", "batch")
    )
    dynamic = {route: status for route, status in (*image.items(), *batch.items()) if status not in _PASSING_STATUSES}
    return {route: (status, dynamic.get(route)) for route, status in fixed.items() if status}


def build_entry(name: str, tables: Mapping[str, Mapping[str, Any]]) -> OperatorEntry:
    """Combine the rows for `name` in `tables`, which are by toolchain and oldest first.

    What a toolchain did not measure is taken from the newest one that did, so it never counts as a success. That
    includes a failure that shows only when the engine runs, for a row whose engines were built and not run.
    """
    rows = {toolchain: table["operators"].get(name, {}) for toolchain, table in tables.items()}
    measured = {toolchain: _read_statuses(tables[toolchain], row) for toolchain, row in rows.items()}
    defaults = {route: pair for statuses in measured.values() for route, pair in statuses.items()}
    on_gpu = {route: measured[key][route][0] for key, row in rows.items() for route in row.get("gpu_failures", ())}
    static, dynamic = [], []
    for toolchain, row in rows.items():
        for route, (status, dynamic_status) in (defaults | measured[toolchain]).items():
            if status in _PASSING_STATUSES and not row.get("gpu"):
                status = on_gpu.get(route, status)
            if status not in _PASSING_STATUSES:
                static.append(OperatorFailure(name, toolchain, route, status))
            elif dynamic_status:
                dynamic.append(OperatorFailure(name, toolchain, route, dynamic_status))
    import_paths = dict.fromkeys(path for row in rows.values() for path in row.get("spellings", ()))
    conditions = next(row["when"] for row in rows.values() if row)
    return OperatorEntry(name, list(import_paths), conditions, tuple(static), tuple(dynamic))


def _has_failure(row: Mapping[str, Any]) -> bool:
    return any(status in _STATUS_DESCRIPTIONS for sizes in ("fixed", "image", "batch") for status in row.get(sizes, ()))


_NAMES = dict.fromkeys(name for t in _TABLES.values() for name, row in t["operators"].items() if _has_failure(row))
FAILING_ENTRIES = {name: build_entry(name, _TABLES) for name in _NAMES}
"""The entries that fail on some toolchain."""


def _rank_effect(status: str) -> int:
    return EFFECTS.index(_EFFECTS.get(status, "error"))


def _select_worst_statuses(failures: OperatorFailures) -> dict[Route, str]:
    """Map each broken route to its worst status. Of two with the same effect, the newer toolchain's is used."""
    statuses = {route: [failure.status for failure in reversed(failures) if failure.route == route] for route in ROUTES}
    return {route: min(candidates, key=_rank_effect) for route, candidates in statuses.items() if candidates}


def compute_effects(failures: OperatorFailures) -> dict[Target, Effect]:
    effects: dict[Target, Effect] = {}
    for route, status in _select_worst_statuses(failures).items():
        target, effect = ROUTE_TARGETS[route], _EFFECTS.get(status, "error")
        effects[target] = min(effect, effects.get(target, effect), key=EFFECTS.index)
    return effects


def describe_failures(failures: OperatorFailures, targets: Iterable[Target]) -> str:
    """Return a phrase such as "stays in PyTorch on dynamo, and does not export on ONNX"."""
    routes: dict[str, list[str]] = {}
    for route, status in _select_worst_statuses(failures).items():
        if ROUTE_TARGETS[route] in targets:
            routes.setdefault(status, []).append(route)
    parts = []
    for status, names in routes.items():
        both = {"onnx", "onnx-dynamo"} <= set(names)
        route_texts = ("on ONNX" if both and name != "dynamo" else _ROUTE_NAMES[name] for name in names)
        parts.append(f"{_STATUS_DESCRIPTIONS[status]} {' and '.join(dict.fromkeys(route_texts))}")
    return ", and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
