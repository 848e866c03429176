"""Decodes Python source, and encodes an edited text with the bytes outside the edits preserved."""

import codecs
import io
import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from trt_codemod.core.errors import SourceError

MAX_BYTES = 10_000_000
"""A syntax tree takes around a hundred times the size of its source."""

_FIRST_LINES = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n)?([^\r\n]*)")
_COOKIE = re.compile(rb"[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_BLANK = re.compile(rb"[ \t\f]*(?:#|$)")
_UTF16_AND_UTF32_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True)
class Source:
    path: Path
    text: str = field(repr=False)
    """Line endings as in the file, and no byte order mark."""
    data: bytes = field(repr=False)
    encoding: str

    def encode_text(self, new_text: str) -> bytes:
        """Encode `new_text`. Characters outside the edits keep their original bytes."""
        if new_text == self.text:
            return self.data
        try:
            if self.text.encode(self.encoding) == self.data:
                return new_text.encode(self.encoding)
            data = self._encode_preserving_bytes(new_text)
            if data.decode(self.encoding) == new_text:
                return data
        except UnicodeError:
            pass
        raise SourceError(str(self.path), f"the edit cannot be written in {self.encoding}; convert the file to UTF-8")

    def _encode_preserving_bytes(self, new_text: str) -> bytes:
        """Encodings such as cp932 have several byte sequences for one character."""
        from difflib import SequenceMatcher

        old, new = split_lines(self.text), split_lines(new_text)
        raw = self.data.splitlines(keepends=True)
        fragments: list[bytes] = []
        for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            before = b"".join(raw[start:end])
            if tag == "equal":
                fragments.append(before)
                continue
            sequences = _collect_byte_sequences(before, self.encoding)
            for character in "".join(new[new_start:new_end]):
                remaining = sequences.get(character)
                fragments.append(remaining.pop(0) if remaining else character.encode(self.encoding))
        return b"".join(fragments)


def _collect_byte_sequences(data: bytes, encoding: str) -> dict[str, list[bytes]]:
    """Return the byte sequence of each occurrence of each non-ASCII character, in order."""
    decoder = codecs.getincrementaldecoder(encoding)()
    sequences: dict[str, list[bytes]] = {}
    start = 0
    for end in range(1, len(data) + 1):
        if character := decoder.decode(data[end - 1 : end]):
            if not character.isascii():
                sequences.setdefault(character, []).append(data[start:end])
            start = end
    return sequences


def split_lines(text: str) -> list[str]:
    """Return the lines with their endings, as the tokenizer splits them: `str.splitlines` also splits at form feeds."""
    return io.StringIO(text, newline="").readlines()


def normalize_newlines(text: str) -> str:
    """Convert every line ending to LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_source(path: str | os.PathLike[str]) -> Source:
    try:
        # Opening a named pipe would block indefinitely.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise SourceError(str(path), "not a regular file")
        with open(path, "rb") as file:
            data = file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise SourceError(str(path), f"cannot read: {describe_os_error(error)}") from None
    return decode_source(data, path)


def decode_source(data: bytes, path: str | os.PathLike[str]) -> Source:
    """Decode as Python does: by byte order mark or coding declaration, else as UTF-8."""
    name = str(path)
    if len(data) > MAX_BYTES:
        raise SourceError(name, f"larger than the limit of {MAX_BYTES // 1_000_000} MB")
    if data.startswith(_UTF16_AND_UTF32_BOMS):
        raise SourceError(name, "UTF-16 or UTF-32 text, which Python cannot run; save it as UTF-8")
    if (null := data.find(b"\0")) >= 0:
        raise SourceError(
            name, "contains a null byte, so it is binary or UTF-16, not Python", _get_line_number(data, null)
        )
    declared = _find_declared_encoding(data.removeprefix(codecs.BOM_UTF8))
    try:
        encoding = codecs.lookup(declared or "utf-8").name
        if data.startswith(codecs.BOM_UTF8):
            if encoding != "utf-8":
                raise SourceError(name, f"has a UTF-8 byte order mark but declares the encoding {declared}")
            encoding = "utf-8-sig"
        return Source(Path(path), data.decode(encoding), data, encoding)
    except LookupError:
        raise SourceError(name, f"declares the unknown text encoding {declared}") from None
    except UnicodeDecodeError as error:
        advice = "" if declared else "; save it as UTF-8 or declare its encoding"
        message = f"byte 0x{error.object[error.start]:02x} is not valid {declared or 'UTF-8'}{advice}"
        raise SourceError(name, message, _get_line_number(error.object, error.start)) from None
    except UnicodeError:
        raise SourceError(name, f"cannot be decoded as {declared}") from None


def describe_os_error(error: OSError) -> str:
    """Return the operating system's message, without the error number and the path."""
    reason = error.strerror or str(error)
    return reason[:1].lower() + reason[1:]


def _find_declared_encoding(data: bytes) -> str | None:
    lines = _FIRST_LINES.match(data)
    for line in lines.groups() if lines else ():
        if cookie := _COOKIE.match(line):
            name = cookie[1].decode("ascii")
            # Python allows suffixes on these, as in Emacs's utf-8-unix.
            common = re.match(r"(utf-8|latin-1|iso-8859-1)(-|$)", name.lower().replace("_", "-"))
            return common[1] if common else name
        if not _BLANK.match(line):
            break
    return None


def _get_line_number(data: bytes, offset: int) -> int:
    return len(data[: offset + 1].splitlines())
