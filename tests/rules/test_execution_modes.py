"""Models on which a naive fix breaks one execution mode, and tests that the matrix detects such regressions."""

from pathlib import Path

import pytest
from execution_modes import find_regressions
from harness import build_model_source, rewrite_source

MODELS = sorted(Path(__file__).with_name("execution_mode_cases").glob("*.py"))
TRACING = "torch.jit.is_tracing()"


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_safe_fixes_break_no_execution_mode(path):
    before = path.read_text()
    after = rewrite_source(before)
    # A model that gets no safe fix has nothing to break, and the one for numba could not even be imported.
    assert after == before or find_regressions(before, after) == {}


@pytest.mark.parametrize(
    ("mode", "body"),
    [
        ("eager", "return x[:, :6] * 2"),
        ("half", "return x.float() * 2"),
        ("autocast", "return x @ (torch.eye(8) * 2)"),
        ("gradients", "return x + x.detach()"),
        ("fx", "return x * 2 if x.dim() else x"),
        ("script", "return (lambda: x * 2)()"),
        ("trace at other sizes", "return x[: int(x.size(0))] * 2"),
        ("trace in bfloat16", f"return (x + 999 - 999 if {TRACING} else x) * 2"),
        ("compile", "print(end='')\nreturn x * 2"),
        ("dynamic export", "return x[: int(x.size(0))] * 2"),
        ("onnx opset 11", "return x.triu(-99) * 2"),
        ("onnx at other sizes", "return x[: int(x.size(0))] * 2"),
    ],
)
def test_the_matrix_detects_a_regression(mode, body):
    before, after = (
        build_model_source(statements, inputs="torch.randn(3, 6, 8)") for statements in ("return x * 2", body)
    )
    assert list(find_regressions(before, after, [mode])) == [mode]
    assert find_regressions(before, before, [mode]) == {}


def test_the_matrix_detects_a_pickle_that_references_new_code():
    before = build_model_source("return x * 2", inputs="torch.randn(3)")
    after = build_model_source(
        "return x * 2", init="self.hook = new", top="def new():\n    pass", inputs="torch.randn(3)"
    )
    assert list(find_regressions(before, after, ["pickle"])) == ["pickle"]


def test_a_result_that_became_equal_to_eager_is_no_regression():
    before, after = (build_model_source(f"return x * {n}", inputs="torch.randn(3)") for n in ("len(x)", "x.size(0)"))
    assert find_regressions(before, after, ["trace at other sizes"]) == {}
    assert list(find_regressions(after, before, ["trace at other sizes"])) == ["trace at other sizes"]
