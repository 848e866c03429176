"""The write whose state a route drops."""

import pytest
from diagnosis_support import diagnose_recipe, list_blockers, write_forward_recipe

pytestmark = pytest.mark.usefixtures("project")

BUFFER = 'self.register_buffer("total", torch.zeros(3, 8))'


@pytest.mark.parametrize(
    ("init", "write", "read"),
    [
        (BUFFER, "self.total[:, :4] += x[:, :4]", "self.total"),
        (BUFFER, "self.total.data.add_(x)", "self.total"),
        ("self.total = torch.zeros(3, 8)", "self.total = self.twice(x) + self.total", "self.total"),
        ("self.past = []", "self.past.append(x * 2)", "sum(self.past)"),
        ("self.calls = 0", "self.calls += 1", "self.calls"),
    ],
)
def test_the_write_is_reported_and_state_that_no_call_reads_is_not(cpu_batch, init, write, read):
    top = "def twice(x):\n    return x * 2"
    forward = f"self.latest = x + 1\n{write}\ny = x.sin()\nreturn y + {read}"
    recipe = write_forward_recipe(forward, init=f"{init}\nself.twice = twice", top=top)
    diagnosis = diagnose_recipe(cpu_batch, recipe, "onnx", localize=False)
    assert (diagnosis.fault, list_blockers(diagnosis)) == ("state", [("lost-state", write)])
    assert "pass it in and out" in diagnosis.advice


def test_a_route_that_keeps_buffers_reports_the_attribute_first(cpu_batch):
    forward = "self.total += x\nself.calls += 1\nreturn self.total * self.calls"
    diagnosis = diagnose_recipe(cpu_batch, write_forward_recipe(forward, init=f"{BUFFER}\nself.calls = 0"), "trace")
    assert diagnosis.code == "self.calls += 1"
