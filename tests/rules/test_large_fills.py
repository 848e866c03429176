"""Numbers that an assignment turns into infinity in float16."""

import pytest
from harness import assert_same, build_model_source, check_route, record_behaviour, rewrite_source

WRITES = ["y[:, 0] = -1e9", "y[y > 0] = -1e9", "y[:, [1, 2]] = 1e5", "y[0] = -1e9\ny[1] = 7e4"]


def build_source(write, dtype):
    return build_model_source(f"y = x.sin()\n{write}\nreturn y", inputs=f"torch.randn(3, 4).to(torch.{dtype})")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("write", WRITES)
def test_the_number_is_stored_as_an_assignment_stores_it(write, dtype):
    before = build_source(write, dtype)
    after = rewrite_source(before)
    assert "_overflowing(" in after
    assert_same(record_behaviour(after), record_behaviour(before))


@pytest.mark.parametrize("route", ["script", "trace", "export"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("write", [WRITES[0], WRITES[3]])
def test_the_captured_model_stores_the_same_number(write, dtype, route):
    before = build_source(write, dtype)
    assert check_route(before, rewrite_source(before), route)
