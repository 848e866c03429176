"""The files of a project and a fingerprint of each one's content, without reading those that have not changed."""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress
from typing import NamedTuple

from trt_codemod.core.source import MAX_BYTES
from trt_codemod.project.boundaries import DirectoryListing, ProjectBounds, list_directory
from trt_codemod.project.cache import Cache, compute_fingerprint

_TIMESTAMP_RESOLUTION_NS = 2_000_000_000
"""Timestamps are coarse, so a file modified within this interval could change again with equal timestamps."""

_StatSignature = tuple[int, int, int, int] | None


class _ProjectSnapshot(NamedTuple):
    directories: dict[str, tuple[_StatSignature, DirectoryListing]]
    files: dict[str, tuple[_StatSignature, bytes]]


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return b"" for an unreadable file. The error is reported if the file itself is checked."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1)
    return b""


def list_project_files(bounds: ProjectBounds, cache: Cache | None) -> dict[str, bytes]:
    """Return the fingerprint of each file by path, sorted by path."""
    key = ("files", str(bounds.directory), bounds.extent)
    old: _ProjectSnapshot = (cache and cache.get_value(*key)) or _ProjectSnapshot({}, {})
    new, now, root_prefix = _ProjectSnapshot({}, {}), time.time_ns(), os.path.join(bounds.root, "")

    def get_listing(directory: str) -> DirectoryListing:
        signature = _get_stat_signature(_stat_path(directory), now)
        cached_signature, listing = old.directories.get(directory, (None, DirectoryListing()))
        if not signature or signature != cached_signature:
            listing = list_directory(directory)
        new.directories[directory] = signature, listing
        return listing

    for path in sorted(bounds.iterate_files(get_listing)):
        status = _stat_path(path, follow_symlinks=False)
        if status and stat.S_ISLNK(status.st_mode):
            # A link to another of the project's files would define each of its classes a second time.
            status = None if os.path.realpath(path).startswith(root_prefix) else _stat_path(path)
        if status and stat.S_ISREG(status.st_mode):
            signature = _get_stat_signature(status, now)
            cached_signature, digest = old.files.get(path, (None, b""))
            if not signature or signature != cached_signature:
                digest = compute_fingerprint(read_bytes(path))
            new.files[path] = signature, digest
    if cache and new != old:
        cache.put_value(new, *key)
    return {path: digest for path, (_, digest) in new.files.items()}


def _stat_path(path: str, follow_symlinks: bool = True) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)
    except OSError:
        return None


def _get_stat_signature(status: os.stat_result | None, now: int) -> _StatSignature:
    """Return a value that changes whenever the content does. Unlike mtime, ctime cannot be set."""
    if status is None or max(status.st_mtime_ns, status.st_ctime_ns) > now - _TIMESTAMP_RESOLUTION_NS:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
