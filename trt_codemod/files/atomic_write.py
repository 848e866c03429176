"""Atomic writes: a file gets its complete new content, or stays unchanged."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import describe_os_error


@contextmanager
def stage_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path for the block to create. It replaces `path`, or its link target, unless the block raises."""
    real_path = Path(os.path.realpath(path))
    temporary_path = real_path.parent / f".trt-codemod-{os.urandom(8).hex()}"
    try:
        yield temporary_path
        os.replace(temporary_path, real_path)
    except BaseException:
        with suppress(OSError):
            temporary_path.unlink()
        raise


def write_file_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Create or replace `path`, with the default mode. Raises OSError."""
    with stage_file(path) as temporary_path:
        temporary_path.write_bytes(data)


def replace_content(path: str | os.PathLike[str], expected: bytes | None, data: bytes) -> list[str]:
    """Write `data` to a user's file if it still contains `expected`, or is absent for None. Return any warnings.

    A symbolic link is followed. Mode, owner and extended attributes are preserved as far as the user may set them.
    """
    try:
        return _create_file(Path(path), data) if expected is None else _replace_file(str(path), expected, data)
    except OSError as error:
        raise SourceError(str(path), f"not written: {describe_os_error(error)}") from None


def _create_file(path: Path, data: bytes) -> list[str]:
    # This fails if another process has created the file meanwhile, and gives it the default mode.
    path.touch(exist_ok=False)
    try:
        return _replace_file(str(path), b"", data)
    except BaseException:
        with suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
        raise


def _replace_file(path: str, expected: bytes, data: bytes) -> list[str]:
    status = os.stat(path)
    # Root may write anything, and a rename needs no permission on the file, so the mode is checked too.
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise SourceError(path, "not written: the file is read-only")
    with stage_file(path) as temporary_path:
        temporary_path.touch(0o600, exist_ok=False)
        with open(temporary_path, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _copy_metadata(path, status, temporary_path)
        with open(path, "rb") as current:
            if current.read(len(expected) + 1) != expected:
                raise SourceError(path, "not written: the file changed after it was read")
    # Writing through a hard link would not be atomic, and would change an installer's shared cache.
    return [f"{path}: its other hard links keep the old content"] if status.st_nlink > 1 else []


def _copy_metadata(source: str, status: os.stat_result, destination: Path) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, owner, group)
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for attribute in os.listxattr(source):
                os.setxattr(destination, attribute, os.getxattr(source, attribute))
    os.chmod(destination, stat.S_IMODE(status.st_mode))
