"""Errors that the recipe's calls do not trigger: violated guards, frozen values and untested findings."""

import pytest
from verifier_support import build_source, find_line_number, run_verification, write_source

from trt_codemod.cli.verify_report import format_verdict, render_report
from trt_codemod.codemods import RULES
from trt_codemod.verifier.audit.auditor import SIZE_CAPTURE_RULES, VALUE_CAPTURE_RULES, VALUE_INDEPENDENT_RULES
from trt_codemod.verifier.audit.triggers import TRIGGERS

pytestmark = pytest.mark.usefixtures("project")

SIZES = """
SIZES = {"rows": range(1, 40), "frames": range(20, 500)}
inputs_for = lambda rows, frames: (torch.randn(rows, frames),)
del inputs
"""
INDEXED = {"parameters": "x, index", "inputs": "torch.randn(4, 8), torch.randperm(4)"}


def verify_route(batch, text, route, **options):
    target = "onnx" if route.startswith("onnx") else route
    return run_verification(batch, write_source(text), targets=(target,), exporters=(route,), **options)


def get_blocker_code(report):
    return [blocker.code for blocker in report.routes[0].after.blame.blockers]


@pytest.mark.parametrize(
    ("route", "condition"),
    [
        ("dynamo", "x.size(1) % 16 == 0"),
        ("onnx-dynamo", "x.size(1) % 16 == 0"),
        ("trace", "x.size(1) % 16 == 0"),
        ("dynamo", "x.size(0) == 7 and x.size(1) == 333"),
        ("dynamo", "x.size(0) * x.size(1) == 17 * 23"),
        ("onnx", "300 < x[:, ::2].size(1) * 2 < 304"),
        ("onnx", "len(x) == 3"),
    ],
)
def test_a_declared_size_that_violates_a_guard_is_run(cpu_batch, route, condition):
    report = verify_route(cpu_batch, build_source(f"if {condition}:\n    x = x + 1\nreturn x * 2") + SIZES, route)
    assert (report.exit_code, get_blocker_code(report)) == (1, [f"if {condition}:"]), render_report(report)
    assert "generated call at" in render_report(report) and "violates that guard" in render_report(report)


def test_sizes_that_are_not_affine_in_the_declared_ones_are_searched(cpu_batch):
    text = build_source("if x.size(0) == 17 * 23:\n    x = x + 1\nreturn x * 2")
    text += SIZES.replace("rows, frames),)", "rows * frames),)").replace("500", "60")
    assert get_blocker_code(verify_route(cpu_batch, text, "dynamo")) == ["if x.size(0) == 17 * 23:"]


@pytest.mark.parametrize("route", ["dynamo", "onnx"])
def test_guards_whose_violation_changes_no_value_pass(cpu_batch, route):
    forward = """
        assert x.size(0) < 100
        if x.size(1) > 600:
            x = x + 1
        x = x.relu() if x.size(1) % 16 else x.clamp(min=0)
        return x.t()[:10].contiguous().reshape(-1) * 2
    """
    report = verify_route(cpu_batch, build_source(forward) + SIZES, route)
    assert (report.exit_code, report.untested) == (0, {}), render_report(report)
    assert report.routes[0].after.outcome.generated_calls


def test_a_guard_is_checked_after_the_calls_of_a_stateful_model(cpu_batch):
    forward = "self.total += 1\nif x.size(1) % 16 == 0:\n    x = x {}\nreturn x + self.total"
    init = 'self.register_buffer("total", torch.zeros(1))'
    exit_codes = [
        verify_route(cpu_batch, build_source(forward.format(operation), init=init) + SIZES, "trace").exit_code
        for operation in ("* 1", "* 2")
    ]
    assert exit_codes == [0, 1]


def test_a_branch_for_which_no_input_can_be_generated_is_untested(cpu_batch):
    text = build_source(
        "if x.size(0) == 5:\n    x = x + 1\nreturn x * length", parameters="x, length", inputs="sized(3)"
    )
    text += "sized = lambda n: (torch.randn(n), torch.tensor(n))\ninput_sets = lambda: [sized(8)]\n"
    report = verify_route(cpu_batch, text, "dynamo")
    (entry,) = report.to_json()["untested"]
    assert (report.exit_code, entry["location"]["line"]) == (0, find_line_number(write_source(text), "== 5"))


def test_a_violated_guard_is_untested_if_no_captured_model_runs(cpu_batch):
    """ONNX Runtime is not used in bfloat16."""
    text = build_source("if x.size(1) == 333:\n    x = x + 1\nreturn x * 2") + SIZES
    report = verify_route(cpu_batch, text, "onnx", job={"precision": "bf16"})
    assert [entry.location.line for entry in report.untested] == [find_line_number(write_source(text), "== 333")], (
        render_report(report)
    )


def test_a_frozen_size_that_is_only_checked_or_compared_with_a_constant_passes(cpu_batch):
    forward = "rows = len(x)\nassert rows < 100\nif rows == 0:\n    return x\nreturn x * int(x[:, :8].size(1) > 0)"
    report = verify_route(cpu_batch, build_source(forward) + SIZES, "onnx")
    assert (report.exit_code, report.untested) == (0, {}), render_report(report)


def test_a_frozen_size_that_propagates_to_a_branch_through_python_arithmetic_fails(cpu_batch):
    forward = "frames = int(x.size(1))\nif frames % 64 == 0:\n    x = x + 1\nreturn x * 2"
    report = verify_route(cpu_batch, build_source(forward) + SIZES, "onnx")
    assert get_blocker_code(report) == ["frames = int(x.size(1))"]


@pytest.mark.parametrize("route", ["trace", "onnx"])
def test_each_value_that_a_trace_takes_from_the_inputs_fails_with_its_line(cpu_batch, route):
    frozen_lines = [
        "if x.max() > 100:",
        "y = y + x.sigmoid().mean().floor().item()",
        "y = y + int(x.sigmoid().mean())",
        "y = y + 1 * bool((x > 100).any())",
        "y = y + 1 * (x > 100).tolist()[0][0]",
        "y = y + float((x > 100).numpy().sum())",
        "y = y + len(x[x > 100])",
        "y = y + 1 * torch.equal(x, y + 1)",
        "y = y + (1 if buffer.sum() > 100 else 0)",
        "y = y + (1 if (x > 100).nonzero().numel() else 0)",
    ]
    setup = "y = x * 2\nbuffer = torch.zeros(3, 8)\nbuffer[0].copy_(x[0])\n"
    forward = setup + "\n".join(frozen_lines).replace("100:", "100:\n    y = y / 255") + "\nreturn y"
    report = verify_route(cpu_batch, build_source(forward), route)
    assert (report.exit_code, get_blocker_code(report)) == (1, frozen_lines), render_report(report)
    assert report.to_json()["routes"][0]["after"]["outcome"]["cause"] == "frozen"


def test_a_frozen_branch_in_a_return_statement_of_a_submodule_fails(cpu_batch):
    top = "class Scale(nn.Module):\n    def forward(self, x):\n        return x / 255 if x.max() > 100 else x"
    report = verify_route(
        cpu_batch, build_source("return self.scale(x * 2)", init="self.scale = Scale()", top=top), "onnx"
    )
    assert get_blocker_code(report) == ["return x / 255 if x.max() > 100 else x"]


def test_values_from_weights_constants_and_fixed_sizes_pass_and_so_do_checks(cpu_batch):
    forward = """
        assert x.abs().max() < 100
        if x.isnan().any():
            raise ValueError(f"got {x.max().item()}")
        scale = self.linear.weight.to(x).abs().max().item() + int(x.size(1)) + len(x)
        if torch.ones_like(x).sum() > 3 and x.new_zeros(2).tolist() == [0, 0]:
            x = x * scale
        return self.linear(x)
    """
    report = verify_route(cpu_batch, build_source(forward, init="self.linear = nn.Linear(8, 8)"), "onnx")
    assert (report.exit_code, report.untested) == (0, {}), render_report(report)


def test_a_repeated_index_is_generated_for_a_finding(cpu_batch):
    forward = "return torch.zeros(4, 8).index_add(0, index, x)"
    report = verify_route(cpu_batch, build_source(forward, **INDEXED), "onnx")
    assert (report.exit_code, get_blocker_code(report)) == (1, [forward]), render_report(report)
    assert "an input with a repeated index was generated" in render_report(report)


def test_a_padded_mask_is_generated_for_a_finding(cpu_batch):
    forward = "return nn.functional.scaled_dot_product_attention(x, x, x, attn_mask=mask)"
    inputs = "torch.randn(2, 2, 6, 8), torch.ones(2, 1, 6, 6, dtype=torch.bool).tril()"
    report = verify_route(cpu_batch, build_source(forward, parameters="x, mask", inputs=inputs), "dynamo")
    assert report.routes[0].after.outcome.generated_calls > 0, render_report(report)
    if cpu_batch.environment.torch_tensorrt.startswith("2.11."):  # Later releases keep the mask when they lower it.
        assert (report.exit_code, get_blocker_code(report)) == (1, [forward]), render_report(report)
        assert "an input with a padded mask was generated" in render_report(report)
    else:
        assert report.exit_code == 0, render_report(report)


def test_a_finding_that_no_call_tests_is_named_in_the_verdict(cpu_batch):
    text = build_source(
        "if self.training:\n    x = x + index.cumsum(0)[0]\nreturn x[:, 0] + index.long() % 3", **INDEXED
    )
    report = verify_route(cpu_batch, text, "dynamo")
    line = find_line_number(write_source(text), "% 3")
    (entry,) = report.to_json()["untested"]
    assert (entry["rule"], entry["location"]["line"], entry["routes"]) == ("tensor-remainder", line, ["dynamo"])
    assert f"Untested: 1 possible wrong result (recipe.py:{line})." in format_verdict(report)


def test_the_audit_names_only_rules_that_exist():
    assert {*TRIGGERS, *VALUE_CAPTURE_RULES, *SIZE_CAPTURE_RULES, *VALUE_INDEPENDENT_RULES} <= RULES.keys()
