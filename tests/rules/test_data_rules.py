import pytest
import torch
from harness import assert_same, build_model_source, capture_model, collect_findings, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester
from variants_data import VARIANTS

import trt_codemod

ARGUMENTS = "x: Tensor, lengths: torch.LongTensor"
TWO_ASSIGNMENTS = ":\n    x = x * 2\n    lengths = lengths + 1\nreturn x, lengths"
PILLARS = "out = torch.zeros_like(x)\nmask = lengths > 0\n"
PICKED = "out = torch.zeros_like(x)\nmask = x > 0\n"


def create_tester(rule):
    return RuleTester(rule, ARGUMENTS)


@pytest.mark.parametrize(
    ("rule", "before", "after", "assumes"),
    [
        ("value-check", "assert (x > 0).all()", "assert _is_exported() or (x > 0).all()", "pass this check"),
        (
            "value-check",
            "if x.min() < 0:\n    raise ValueError",
            "if not _is_exported() and x.min() < 0:\n    raise ValueError",
            "pass this check",
        ),
        (
            "value-branch",
            "if x.isnan().any():\n    x = x.nan_to_num()\nreturn x",
            "if _is_exported():\n    x = _select_branch(x.isnan().any(), x.nan_to_num(), x)\n"
            "elif x.isnan().any():\n    x = x.nan_to_num()\nreturn x",
            "both sides",
        ),
        (
            "value-branch",
            "m = x > 3\nif m.any():\n    x = x.masked_fill(m, 0.0)\nreturn x",
            "m = x > 3\nif _is_exported() or m.any():\n    x = x.masked_fill(m, 0.0)\nreturn x",
            "changes nothing",
        ),
        (
            "value-branch",
            "if x.max() > 1:\n    x = x / 255\nreturn x",
            "if _is_exported():\n    x = _select_branch(x.max() > 1, x / 255, x)\n"
            "elif x.max() > 1:\n    x = x / 255\nreturn x",
            "both sides",
        ),
        (
            "taken-branch",
            "if x.max() > 1" + TWO_ASSIGNMENTS,
            "if _is_exported() or x.max() > 1"
            + TWO_ASSIGNMENTS.replace(":", ":  # export assumes: this is always true"),
            "is true",
        ),
        (
            "skipped-branch",
            "if x.max() > 1" + TWO_ASSIGNMENTS,
            "if not _is_exported() and x.max() > 1"
            + TWO_ASSIGNMENTS.replace(":", ":  # export assumes: this is always false"),
            "is false",
        ),
        (
            "value-size",
            "return x * (torch.arange(int(lengths.max())) < lengths[:, None])",
            "return x * (torch.arange(x.size(1) if _is_exported() else int(lengths.max())) < lengths[:, None])"
            "  # export assumes: padded to the longest item",
            "padded to its longest item",
        ),
        (
            "value-slice",
            "x[:, lengths[0] :] = 0.0\nreturn x",
            "if _is_exported():\n"
            "    x.masked_fill_(_between(x, 1, lengths[0], x.size(1)), 0.0)\n"
            "else:\n    x[:, lengths[0] :] = 0.0\nreturn x",
            "takes the bounds as tensors",
        ),
        (
            "nonzero-loop",
            "for i in lengths.nonzero():\n    x = x + i\nreturn x",
            "for i in range(lengths.size(0)) if _is_exported() else lengths.nonzero():"
            "  # export assumes: a no-op where this is zero\n    x = x + i\nreturn x",
            "a position that is zero",
        ),
        (
            "selected-rows",
            PICKED + "rows, _ = torch.where(mask)\nout[rows] += x[rows].sin()\nreturn out",
            PICKED
            + "rows, _ = _set_positions(mask)\n"
            + "out = _add_selected(out, rows, x[rows].sin(), mask, 0, accumulate=False)\nreturn out",
            "each row is computed by itself",
        ),
        (
            "masked-rows",
            PILLARS + "out[lengths[mask]] = x[mask] * 2\nreturn out",
            PILLARS
            + "out = _place_rows(out, 0, _masked_rows(lengths, mask), _masked_rows(x, mask) * 2, mask)\nreturn out",
            "each row is computed by itself",
        ),
        (
            "fixed-count",
            "return x.new_zeros(lengths.max().item() + 1)",
            "return x.new_zeros((0 if _is_exported() else lengths.max().item()) + 1)"
            "  # export assumes: this is always 0",
            "is 0 for every input",
        ),
        (
            "unique-inverse",
            "keys, at = lengths.unique(return_inverse=True)\nreturn keys[at]",
            "keys, at = _unique(lengths)[:2]\nreturn keys[at]",
            "",
        ),
        (
            "unique-inverse",
            "keys, at = lengths.unique(return_inverse=True)\nreturn keys, at",
            "keys, at = _unique(lengths)[:2]  # export assumes: padded results are acceptable\nreturn keys, at",
            "`keys` may end in unused rows",
        ),
    ],
)
def test_fix(rule, before, after, assumes):
    create_tester(rule).assert_rewrite(before, after, assumes)


@pytest.mark.parametrize(
    ("rule", "body", "reason"),
    [
        ("value-branch", "if x.max() > 1" + TWO_ASSIGNMENTS, "not one tensor each"),
        ("value-size", "return x.new_zeros(lengths.sum().item())", "no size that this number must equal"),
        ("fixed-count", "return x.new_zeros(lengths.sum().item())", "no run of a recipe"),
        ("value-slice", "x[: lengths[0]] = x.flip(0)[0]\nreturn x", "only a number"),
        (
            "selected-rows",
            PICKED + "rows, _ = torch.where(mask)\nmask = ~mask\nout[rows] += x[rows]\nreturn out",
            "the mask changes",
        ),
    ],
)
def test_a_violation_without_a_fix_has_a_reason(rule, body, reason):
    create_tester(rule).assert_unfixable(body, reason)


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("value-check", "assert x.size(0) == lengths.size(0)"),
        ("value-check", "if x.dtype != torch.float32:\n    raise TypeError"),
        ("value-check", "if (x is None) ^ (lengths is not None):\n    raise ValueError"),
        ("value-branch", "return x if lengths is None else x * 2"),
        ("value-branch", "if x.dim() == 2:\n    x = x[None]\nreturn x"),
        ("taken-branch", "if x.numel() > 4" + TWO_ASSIGNMENTS),
        ("skipped-branch", "if self.training" + TWO_ASSIGNMENTS),
        ("value-size", "return x.new_zeros(int(x.size(0)))"),
        ("value-size", "return x * lengths.max()"),
        ("value-slice", "x[: x.size(0) // 2] = 0.0\nreturn x"),
        ("nonzero-loop", "return lengths.nonzero()"),
        ("selected-rows", "return torch.where(x > 0, x, 0.0)"),
        ("unique-inverse", "return lengths.unique()"),
        ("masked-rows", PILLARS + "rows = x[mask]\nout[lengths[mask]] = rows\nreturn out, rows"),
        ("masked-rows", PILLARS + "rows = x[mask]\nmask = ~mask\nout[lengths[mask]] = rows\nreturn out"),
        ("masked-rows", PILLARS + "out[lengths] = x[mask]\nreturn out"),
        ("fixed-count", "return x.new_zeros(int(x.size(0)))"),
    ],
)
def test_no_findings(rule, body):
    assert create_tester(rule).check_body(body) == []


@pytest.mark.parametrize("rule", ["taken-branch", "skipped-branch"])
def test_no_branch_is_frozen_unless_its_rule_is_named(rule):
    source = build_model_source("if x.max() > 1" + TWO_ASSIGNMENTS, ARGUMENTS)
    assert "_is_exported" not in trt_codemod.rewrite(source, select="ALL", unsafe_fixes=True)
    assert "_is_exported" in trt_codemod.rewrite(source, extend_select=rule, unsafe_fixes=True)


def test_a_branch_with_an_exact_fix_is_not_frozen():
    source = build_model_source("return x / 255 if x.max() > 1 else x", ARGUMENTS)
    findings = collect_findings(source, extend_select=frozenset({"taken-branch", "skipped-branch"}))
    assert [finding.rule for finding in findings] == ["value-branch"]


@pytest.mark.parametrize(
    "variant", [variant for variant in VARIANTS if variant.arguments == "x"], ids=lambda variant: variant.name
)
def test_export_matches_eager_for_unseen_values(variant):
    original, inputs = instantiate_model(variant.source)
    exported = capture_model("export", instantiate_model(rewrite_source(variant.source, **variant.options))[0], inputs)

    @settings(max_examples=20, deadline=None, derandomize=True, database=None)
    @given(seed=st.integers(0, 2**31), scale=st.sampled_from([0.0, 0.1, 1.0, 5.0]), shift=st.integers(-3, 3))
    def compare_outputs(seed, scale, shift):
        x = torch.randn(inputs[0].shape, generator=torch.Generator().manual_seed(seed)) * scale + shift
        assert_same(exported(x), original(x), 1e-5)

    compare_outputs()
