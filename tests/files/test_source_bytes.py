import codecs
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trt_codemod import SourceError
from trt_codemod.core.source import MAX_BYTES, decode_source, read_source, split_lines

HEADERS = {"utf-8": b"", "utf-8-sig": codecs.BOM_UTF8, "latin-1": b"# coding: latin-1\n", "cp932": b"# coding: cp932\n"}
WORDS = {
    "utf-8": ["é".encode(), "\u2028".encode(), "語".encode()],
    "utf-8-sig": ["é".encode(), codecs.BOM_UTF8],
    "latin-1": [b"\xe9", b"\x85"],
    # Two encodings of one character, and a character whose second byte is a backslash.
    "cp932": [b"\x87\x90", b"\x81\xe0", b"\x95\x5c"],
}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_bytes_outside_an_edit_are_preserved(data):
    encoding = data.draw(st.sampled_from(list(HEADERS)))
    fragments = st.sampled_from([*WORDS[encoding], b"x = 1", b"\t", b"\f", b" ", b"\n", b"\r\n", b"\r"])
    head, tail = (b"".join(data.draw(st.lists(fragments, max_size=12))) for _ in range(2))
    head = HEADERS[encoding] + b"#" + head
    new = data.draw(st.sampled_from(["NEW", "NEW\nLINE", "NEW\r\n\r\nLINES"]))
    source = decode_source(head + b"OLD" + tail, "m.py")
    assert source.encode_text(source.text.replace("OLD", new)) == head + new.encode() + tail


@pytest.mark.parametrize(
    ("data", "ending"),
    [
        (codecs.BOM_UTF8 + b"x\r\n", "x\r\n"),
        (b"#!/bin/python\r# -*- coding: latin-1 -*-\r'\xe9'", "'é'"),
        (b"# coding: utf-8-unix\n'\xc3\xa9'", "'é'"),
        (b"x = 1\n# coding: latin-1\n'\xc3\xa9'", "'é'"),
    ],
)
def test_decodes_as_python_does(data, ending):
    text = decode_source(data, "m.py").text
    assert text.endswith(ending)
    assert not text.startswith("\ufeff")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x = 1\n'\xe9'\n", "m.py:2: byte 0xe9 is not valid UTF-8"),
        ("x = 1".encode("utf-16"), "m.py: UTF-16"),
        (b"x\n\0", "m.py:2: contains a null byte"),
        (b"# coding: klingon\n", "unknown text encoding klingon"),
        (b"# coding: hex\n", "unknown text encoding hex"),
        (codecs.BOM_UTF8 + b"# coding: latin-1\n", "byte order mark but declares"),
    ],
)
def test_error_for_undecodable_input_includes_the_cause(data, message):
    with pytest.raises(SourceError, match=message):
        decode_source(data, "m.py")


def test_an_edit_that_the_encoding_cannot_represent_is_rejected():
    with pytest.raises(SourceError, match="cannot be written in ascii"):
        decode_source(b"# coding: ascii\n", "m.py").encode_text("# coding: ascii\n'é'")


def test_size_limit(tmp_path):
    path = tmp_path / "big.py"
    path.write_bytes(b"#" * MAX_BYTES)
    assert len(read_source(path).text) == MAX_BYTES
    path.write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(SourceError, match="limit of 10 MB"):
        read_source(path)


def test_a_named_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with pytest.raises(SourceError, match="not a regular file"):
        read_source(tmp_path / "pipe.py")


def test_lines_end_where_python_ends_them():
    assert split_lines("a\fb\rc\u2028\r\nd") == ["a\fb\r", "c\u2028\r\n", "d"]
