"""The exact comparison of the rewritten model with the original."""

import pytest
from verifier_support import build_edited_versions, build_source, find_line_number, run_verification, write_source

pytestmark = pytest.mark.usefixtures("project")

STATEFUL_MODEL = build_source(
    """
    a = self.linear(x)
    b = shifted(a, 1)
    c = b * 2
    c[:, :2] = 0
    self.total += c.sum()
    self.count += 1
    x[0] += 1
    if x.dim() > 5:
        c = c - 1
    return {"c": c + self.table, "rest": [b.long(), self.gate * a.flip(0)]}
    """,
    init="""
    self.linear = nn.Linear(8, 8)
    self.register_buffer("total", torch.zeros(()))
    self.register_buffer("table", torch.arange(8.0), persistent=False)
    self.gate = nn.Parameter(torch.zeros(3, 8))
    self.count = 0
    """,
    top="\ndef shifted(t, by):\n    rolled = t.roll(by, 1)\n    return rolled + 0\n",
)
EQUIVALENT_EDITS = [("self.linear(x)", "self.linear(x * 1)"), ("rolled + 0", "0 + rolled")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b * 2", "b * 2.000001", "call 1: output['c'] differs"),
        ("        c[:, :2] = 0\n", "", "call 1: output['c'] differs"),
        ("shifted(a, 1)", "shifted(a, 2)", "call 1: output['c'] differs"),
        ("t.roll(by, 1)", "t.roll(by, 1)[:, :5]", "raises"),
        ("b.long()", "b.int()", "is int32 [3, 8], was int64 [3, 8]"),
        ("x[0] += 1", "x = x + 1", "call 1: input[0] differs"),
        ("self.total += c.sum()", "self.total = c.sum()", "call 2: self.total differs"),
        ("self.count += 1", "self.count = 1", "call 2: self.count is 1, was 2"),
        ("torch.arange(8.0)", "torch.ones(8)", "call 1: output['c'] differs"),
        ("a.flip(0)", "a.flip(1)", "with zero parameters randomised"),
    ],
)
def test_a_wrong_edit_is_detected_and_located_among_equivalent_edits(cpu_batch, old, new, message):
    recipe = write_source(STATEFUL_MODEL)
    report = run_verification(cpu_batch, recipe, build_edited_versions(recipe, *EQUIVALENT_EDITS, (old, new)))
    assert message in report.eager_fault
    assert report.eager_location.line == find_line_number(recipe, old.strip())
    assert (report.exit_code, report.routes) == (1, [])


def test_equivalent_edits_pass_and_unexecuted_edits_are_listed(cpu_batch, project):
    recipe = write_source(STATEFUL_MODEL)
    report = run_verification(
        cpu_batch, recipe, build_edited_versions(recipe, *EQUIVALENT_EDITS, ("c - 1", "c - 7")), targets=()
    )
    assert report.eager_fault == ""
    assert [location.line for location in report.never_ran] == [find_line_number(recipe, "c - 1")]
    assert recipe.read_text() == STATEFUL_MODEL
    assert list(project.iterdir()) == [recipe]


def test_weights_and_inputs_that_ignore_the_seed_are_shared(cpu_batch):
    draw = "torch.tensor(numpy.random.default_rng().normal(size=8))"
    recipe = write_source(
        build_source("return x * self.w", init=f"self.w = nn.Parameter({draw})", top="import numpy", inputs=draw)
    )
    report = run_verification(cpu_batch, recipe, build_edited_versions(recipe, ("x * self.w", "self.w * x")))
    assert report.exit_code == 0


def test_a_rewrite_that_does_not_parse_fails_at_its_line(cpu_batch):
    recipe = write_source(build_source("return x + 1"))
    report = run_verification(cpu_batch, recipe, build_edited_versions(recipe, ("x + 1", "x +")))
    assert "SyntaxError" in report.eager_fault
    assert report.eager_location.line == find_line_number(recipe, "x + 1")


def test_editing_a_file_that_the_recipe_does_not_use_warns(cpu_batch):
    other = write_source(build_source("return x + 1"), "other.py")
    report = run_verification(
        cpu_batch,
        write_source(build_source("return x * 2")),
        build_edited_versions(other, ("x + 1", "x + 2")),
        targets=(),
    )
    assert "no rewritten line ran" in report.warnings[0]


@pytest.mark.parametrize(
    ("forward", "init", "warning"),
    [
        ("return x * 0", "pass", "is 0 throughout"),
        ("return x * 0 + torch.arange(8)", "pass", "different inputs give the same outputs"),
        ("return x + x @ self.w", "self.w = nn.Parameter(torch.zeros(8, 8))", "randomise them: w"),
        ("return x + torch.rand(8)", "pass", "random numbers"),
        ("return (self.linear(x) * 1e4).sin()", "self.linear = nn.Linear(8, 8)", "dominates output"),
    ],
)
def test_a_vacuous_comparison_warns(cpu_batch, forward, init, warning):
    (message,) = run_verification(cpu_batch, write_source(build_source(forward, init=init)), targets=()).warnings
    assert warning in message
