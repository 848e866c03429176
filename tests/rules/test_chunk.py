import pytest
import torch
from harness import assert_same, build_model_source, collect_findings, load_module, rewrite_body, rewrite_source
from hypothesis import given, seed, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a, b = x.chunk(2, dim=-1)", "a, b = _chunk(x, 2, dim=-1, pieces=2)"),
        ("a, b, c = torch.chunk(x + 1, 4, 1)", "a, b, c = _chunk(x + 1, 4, 1, pieces=3)"),
        ("a = x.chunk(3)[1]", "a = _chunk_piece(1, x, 3)"),
        ("a = x.chunk(len(x))", "a = _chunk(x, len(x))"),
        ("a, *b = x.chunk(3)", "a, *b = _chunk(x, 3)"),
    ],
)
def test_rewrites(before, after):
    assert rewrite_body(f"{before}\nreturn a") == f"{after}\nreturn a"


def test_the_trace_target_omits_the_pieces_argument():
    assert rewrite_body("a, b = x.chunk(2)\nreturn a", targets=("trace",)) == "a, b = _chunk(x, 2)\nreturn a"


@pytest.mark.parametrize("expression", ["self.reader.chunk(2)", "self.other.chunk(size=2)", "x.split(2)"])
def test_no_findings(expression):
    top = "class Reader:\n    def chunk(self, n):\n        return n"
    assert collect_findings(build_model_source(f"return {expression}", init="self.reader = Reader()", top=top)) == []


@pytest.fixture(scope="module")
def scripted():
    module = load_module(rewrite_source(build_model_source("return x.chunk(3), x.chunk(3)[0]")))
    return torch.jit.script(module._chunk), torch.jit.script(module._chunk_piece)


@seed(0)
@settings(deadline=None, database=None, max_examples=200)
@given(st.integers(0, 30), st.integers(1, 14), st.sampled_from([1, -2]))
def test_scripted_helpers_match_chunk(scripted, size, chunks, dim):
    chunk, piece = scripted
    x = torch.randn(1, size, 2)
    expected = x.chunk(chunks, dim)
    assert_same(chunk(x, chunks, dim), expected)
    assert_same(chunk(x, chunks, dim, len(expected)), expected)
    assert_same([piece(n, x, chunks, dim) for n in range(len(expected))], expected)
