"""A power of ints is a float in TorchScript, so no fix may pass one to a helper that takes an int."""

import pytest
from harness import assert_same, build_model_source, check_route, collect_findings, record_behaviour, rewrite_source

INPUTS = "torch.randn(2, 6), torch.randint(2**40, (2, 6))"


def build_source(body):
    return build_model_source(body, "x, ids", inputs=INPUTS)


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("return ids.long() % 2**19", "safe"),
        ("size = 2**19\nlast = max(size - 1, 1)\nreturn ids.long().fmod(last)", "safe"),
        ("low, high = -(2**7), 2**7 - 1\nreturn ids.long().clamp(low, high)", "safe"),
        ("return x * (x.size(1) % int(2**2))", "safe"),
        ("return x * (x.size(1) % 2**2)", "unsafe"),
        ("k = 2**x.dim()\nreturn x * (x.size(1) % k)", None),
    ],
)
def test_the_model_still_scripts(body, fix):
    before = build_source(body)
    (finding,) = collect_findings(before)
    assert finding.fix == fix
    assert fix or "`**` gives a float" in finding.reason
    after = rewrite_source(before, unsafe_fixes=True)
    assert_same(record_behaviour(after), record_behaviour(before))
    assert check_route(before, after, "script")


def test_a_power_of_a_size_is_not_converted():
    (finding,) = collect_findings(build_source("return ids.long() % x.size(1) ** 2"))
    assert finding.fix is None


def test_a_power_times_a_float_needs_no_fix():
    assert collect_findings(build_source("return x * (2 ** x.dim() * 0.5)")) == []
