"""A key-value store in the user's cache directory. On any failure, a read is a miss and a write is dropped."""

from __future__ import annotations

import os
import pickle
import sqlite3
import sys
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from trt_codemod import codemods, samples

MAX_BYTES = 256_000_000
"""Above this, the older half of the entries is dropped."""

_LOCK_TIMEOUT_SECONDS = 1.0
_CREATE_TABLE = "CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, checksum INTEGER, value BLOB)"
_DROP_OLDER_HALF = (
    "DELETE FROM entries WHERE rowid IN "
    "(SELECT rowid FROM entries ORDER BY rowid LIMIT (SELECT (COUNT(*) + 1) / 2 FROM entries))"
)
_EXCLUDED_FROM_FINGERPRINT = {"__pycache__", "cli", "codemods", "repairer", "samples", "verifier"}
"""Subdirectories that no finding depends on, or that are walked as packages of their own."""


def compute_fingerprint(*parts: str | bytes) -> bytes:
    data = (os.fsencode(part) for part in parts)
    return sha256(b"".join(b"%d:%b" % (len(part), part) for part in data)).digest()[:16]


@cache
def compute_tool_fingerprint() -> bytes:
    """Return a digest of the Python version, and of the tool's code and data that a finding can depend on."""
    parts: list[str | bytes] = [sys.version]
    for root in (Path(__file__).parents[1], codemods.__path__[0], samples.__path__[0]):
        for directory, subdirectories, names in os.walk(root):
            subdirectories[:] = sorted(name for name in subdirectories if name not in _EXCLUDED_FROM_FINGERPRINT)
            for name in sorted(names):
                with open(os.path.join(directory, name), "rb", buffering=0) as file:
                    parts += [name, file.read()]
    return compute_fingerprint(*parts)


class Cache:
    """Every key includes the tool's fingerprint, so no release reads what another wrote."""

    def __init__(self) -> None:
        self._file = user_cache_path("trt-codemod", appauthor=False) / "cache.sqlite"
        self._pending: dict[bytes, bytes] = {}
        self._readers: dict[int, sqlite3.Connection] = {}
        """By process, as a connection must not be used across a fork."""

    def get_value(self, *key: str | bytes) -> Any:
        """Return None for a miss."""
        name = compute_fingerprint(compute_tool_fingerprint(), *key)
        data = self._pending.get(name) or self._read_entry(name)
        return data and pickle.loads(data)

    def put_value(self, value: object, *key: str | bytes) -> None:
        """Nothing is written before `save`."""
        with suppress(RecursionError):
            self.put_pickled_value(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), *key)

    def put_pickled_value(self, data: bytes, *key: str | bytes) -> None:
        self._pending[compute_fingerprint(compute_tool_fingerprint(), *key)] = data

    def save_entries(self) -> None:
        if reader := self._readers.pop(os.getpid(), None):
            reader.close()
        rows = [(name, zlib.crc32(data, zlib.crc32(name)), data) for name, data in self._pending.items()]
        if not rows:
            return
        with self._suppress_failures():
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(self._open_database()) as database, database:
                database.execute(_CREATE_TABLE)
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
                while _count_used_bytes(database) > MAX_BYTES and database.execute(_DROP_OLDER_HALF).rowcount:
                    pass
            self._pending.clear()

    def _read_entry(self, name: bytes) -> bytes | None:
        with self._suppress_failures():
            if os.getpid() not in self._readers:
                self._readers[os.getpid()] = self._open_database()
            query = "SELECT checksum, CAST(value AS BLOB) FROM entries WHERE key = ?"
            for checksum, data in self._readers[os.getpid()].execute(query, (name,)).fetchall():
                if data and checksum == zlib.crc32(data, zlib.crc32(name)):
                    return bytes(data)
        return None

    def _open_database(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._file, timeout=_LOCK_TIMEOUT_SECONDS, check_same_thread=False)
        database.execute("PRAGMA synchronous = OFF")  # a corrupt entry fails its checksum
        return database

    @contextmanager
    def _suppress_failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError):  # missing, locked, read-only or full
            pass
        except (sqlite3.Error, UnicodeDecodeError):  # corrupt, so the next run recreates it
            with suppress(OSError):
                self._file.unlink()


def _count_used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
