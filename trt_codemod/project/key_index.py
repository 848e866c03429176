"""Finds the files that have a key. The inverted index is built lazily, as a run on one file makes few queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from trt_codemod.analysis.index.source_provider import IndexKey

FileKeys = tuple[str, str]
"""A file's unprefixed keys and its far fewer prefixed keys. Each key is surrounded by spaces."""

_KEY_PREFIXES = tuple(kind.value for kind in IndexKey if kind.value)
_MAX_LINEAR_SEARCHES = 100


def has_key_prefix(key: str) -> bool:
    return key.startswith(_KEY_PREFIXES)


def pack_keys(keys: Collection[str]) -> FileKeys:
    prefixed = {key for key in keys if key.startswith(_KEY_PREFIXES)}
    return f" {' '.join(key for key in keys if key not in prefixed)} ", f" {' '.join(prefixed)} "


class KeyIndex:
    def __init__(self, keys_by_path: Mapping[str, str]) -> None:
        self._keys = keys_by_path
        self._search_count = 0

    def has_key(self, path: str, key: str) -> bool:
        return f" {key} " in self._keys.get(path, "")

    def find_paths(self, key: str) -> list[str]:
        self._search_count += 1
        # There are so few prefixed keys that inverting them costs less than a few searches.
        if has_key_prefix(key) or self._search_count > _MAX_LINEAR_SEARCHES:
            return self._table.get(key, [])
        delimited_key = f" {key} "
        return [path for path, keys in self._keys.items() if delimited_key in keys]

    @cached_property
    def _table(self) -> dict[str, list[str]]:
        paths_by_key = defaultdict(list)
        for path, keys in self._keys.items():
            for key in keys.split():
                paths_by_key[key].append(path)
        return paths_by_key
