"""Records of the helpers that earlier releases emitted. docs/patches.md says how to record a release.

Each JSON file here is one release. It lists groups of helpers that share their docstring. A group gives, for each
name, the digest of every text, followed after a colon by its targets if the text does not serve them all.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from trt_codemod.core.routes import TARGETS, Target

RELEASE_DIRECTORY = Path(__file__).parent
PICKLED_HELPERS = frozenset({"_batch_norm_as_product"})
"""Helpers that a model references. A pickle imports them by module and name, so they are never relocated."""


class _HelperRecord(NamedTuple):
    docstring: str
    texts: str


@cache
def _load_records() -> dict[str, list[_HelperRecord]]:
    records: dict[str, list[_HelperRecord]] = {}
    for path in sorted(RELEASE_DIRECTORY.glob("*.json")):
        for docstring, helpers in json.loads(path.read_bytes()).items():
            for name, texts in helpers.items():
                records.setdefault(name, []).append(_HelperRecord(docstring, texts))
    return records


def list_names() -> list[str]:
    return list(_load_records())


def is_released(name: str) -> bool:
    return name in _load_records()


def get_docstrings(name: str) -> set[str]:
    return {record.docstring for record in _load_records().get(name, ())}


def find_targets(name: str, digest: str) -> tuple[Target, ...] | None:
    """The targets that a release wrote this text for, or None if no release wrote it."""
    for record in _load_records().get(name, ()):
        for text in record.texts.split():
            recorded, _, targets = text.partition(":")
            if recorded == digest:
                return tuple(target for target in TARGETS if not targets or target in targets.split(","))
    return None
