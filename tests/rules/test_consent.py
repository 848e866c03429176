"""A fix that needs no consent gives an export that is right for every input that the original accepts."""

import math

import pytest
import torch
from harness import assert_same, build_model_source, capture_model, collect_findings, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st

LAYERS = """\
self.linear, self.norm, self.dropout = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()
self.relu, self.relu_in_place, self.table = nn.ReLU(), nn.ReLU(inplace=True), nn.Embedding(3, 4)
self.experts = nn.ModuleList(nn.Linear(4, 4) for _ in range(4))
self.attention = nn.MultiheadAttention(4, 1, batch_first=True)
self.exact_factor = 0.4
self.inexact_factor = 0.7"""
TOP = "import math\n\ndef unknown(x: Tensor) -> Tensor:\n    return x.mul_(2)"
ROUTED = "share, choice = x.topk(2)\nout = torch.zeros_like(x)\n"
MASK = "mask = torch.arange(int(lengths.max())) >= lengths.unsqueeze(1)\n"
SIZES = "h, w = x.shape\n"


def build_source(body, arguments="x: Tensor"):
    return build_model_source(body, arguments, LAYERS, TOP, inputs="torch.randn(6, 4)")


def build_options(rule):
    return {"select": frozenset({rule}), "profile": None, "unsafe_fixes": True, "dynamic": True}


def find_violation(rule, body, arguments="x: Tensor"):
    (finding,) = collect_findings(build_source(body, arguments), **build_options(rule))
    return finding


def export_rewrite(rule, body):
    """The original model, the rewritten model and its export."""
    source = build_source(body)
    (original, inputs), rewritten = (
        instantiate_model(source),
        instantiate_model(rewrite_source(source, **build_options(rule)))[0],
    )
    return original, rewritten, capture_model("export", rewritten, inputs)


@pytest.mark.parametrize(
    "side",
    [
        "x.div_(255)",
        "torch.div(x, 255, out=x)",
        "F.relu(x, inplace=True)",
        "F.relu(x, True)",
        "self.relu_in_place(x)",
        "self.norm(x)",
        "F.batch_norm(x, self.norm.running_mean, self.norm.running_var, training=True)",
        "self.dropout(x)",
        "F.dropout(x)",
        "x + torch.randn_like(x)",
        "unknown(x)",
        "x + self.table(x[:, 0].long())",
        "x[x[:, 0].long()]",
        "x.gather(0, x.long())",
        "(x.long() // x.long()).float()",
        "x @ torch.linalg.inv(x[:4])",
    ],
)
def test_branch_with_a_side_effect_is_not_converted(side):
    finding = find_violation("value-branch", f"if x.max() > 1:\n    x = {side}\nreturn x")
    assert finding.fix is None


@pytest.mark.parametrize(
    "body",
    [
        "y = x\nif x.max() > 1:\n    x = x / 255\nx += 1\nreturn x, y",
        "y = x\nif x.max() > 1:\n    x = x / 255\nreturn self.relu_in_place(x), y",
        "y = x\nm = x > 1\nif m.any():\n    x = x.masked_fill(m, 0.0)\nx[0] = 1\nreturn x, y",
        "y = x\nif x.max() > 1:\n    y = x * 2\n    x = x + y\nreturn x, y",
        "return x if x.max() > 1 or unknown(x).min() > 0 else -x",
        "m = x > 1\nif m.any():\n    x.mul_(m)\nreturn x",
        "if x.isinf().any():\n    x.clamp_(-1, 1)\nreturn x",
    ],
)
def test_inexact_branch_has_no_fix_without_consent(body):
    finding = find_violation("value-branch", body)
    assert finding.fix is None or finding.restricts_inputs


@pytest.mark.parametrize("other_side", ["x[:1] * 2", "x.double()"])
def test_export_raises_for_branches_of_different_shape_or_dtype(other_side):
    with pytest.raises(ValueError, match="same shape and dtype"):
        export_rewrite("value-branch", f"return x if x.max() > 1 else {other_side}")


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("value-branch", "m = x > 0.5\nif m.sum() >= 3:\n    x = x * m\nreturn x"),
        ("value-branch", "m = x > 0.5\nif m.any():\n    x = x * m\nreturn x"),
        ("value-branch", "m = x > 0.5\nif m.sum() > 0:\n    x[m] = 0.0\nreturn x"),
        ("value-branch", "if x.isnan().any():\n    x = x.nan_to_num()\nreturn x"),
        ("value-branch", "if x.min() > 0:\n    x = x.log() / x.min()\nreturn x"),
        ("value-branch", "return self.relu(self.linear(x)) if not (x.max() > 1 or x.min() < -1) else -x"),
        ("value-branch", "return x[0] if x[:1, :1] > 0 else x[1]"),
        (
            "value-branch",
            "if x.dtype == torch.float32 and (x.isinf().any() or x.isnan().any()):\n"
            "    limit = torch.finfo(torch.float16).eps\n    x = torch.clamp(x, -limit, limit)\nreturn x",
        ),
        ("value-branch", "if x.dim() == 3:\n    x = x[0]\nelif x.max() > 1:\n    x = x / 255\nreturn x"),
        ("value-slice", "start, end = x[0, :2].nan_to_num(0, 9, -9).long().tolist()\nx[start:end] = 0.0\nreturn x"),
        ("value-slice", "end = int(x[0, 0].nan_to_num(0, 9, -9))\nrow = -1\nx[row, :end] = 0.0\nreturn x"),
        (
            "selected-rows",
            "out = torch.zeros_like(x)\nrows, columns = torch.where(x > 0)\n"
            "out[rows] += x[rows] * columns[:, None]\nreturn out",
        ),
    ],
)
def test_export_without_consent_equals_original(rule, body):
    finding = find_violation(rule, body)
    assert finding.fix and not finding.restricts_inputs, finding.reason
    original, rewritten, exported = export_rewrite(rule, body)

    @settings(max_examples=30, deadline=None, derandomize=True, database=None)
    @given(
        seed=st.integers(0, 2**31),
        scale=st.sampled_from([0.0, 0.1, 1.0, 5.0]),
        shift=st.integers(-3, 3),
        special_value=st.sampled_from([0.0, 1.0, math.inf, math.nan]),
    )
    def compare_outputs(seed, scale, shift, special_value):
        x = torch.randn(6, 4, generator=torch.Generator().manual_seed(seed)) * scale + shift
        x[2, 2] = special_value
        expected = original(x.clone())
        assert_same(rewritten(x.clone()), expected)
        assert_same(exported(x.clone()), expected, 1e-5)

    compare_outputs()


@pytest.mark.parametrize(
    ("rule", "body", "needs_consent"),
    [
        ("value-check", "if x.min() < 0:\n    raise ValueError\nreturn x", False),
        ("value-check", "try:\n    assert x.min() > 0\nexcept AssertionError:\n    x = x.abs()\nreturn x", True),
        ("value-check", "if x.min() < 0:\n    if self.training:\n        return -x\n    raise ValueError", True),
        ("value-size", "return x[:, : lengths.max().item()]", True),
        ("value-size", MASK + "return x.masked_fill(mask, 0.0)", True),
        ("value-size", MASK + "return self.attention(x, x, x, key_padding_mask=mask), mask", True),
        ("value-size", MASK + "return self.attention(x, x, x, key_padding_mask=mask)", False),
        ("unique-inverse", "keys, at = x.unique(return_inverse=True)\nreturn keys[at]", True),
        ("unique-inverse", "keys, at = x.long().unique(return_inverse=True)\nreturn keys", True),
        ("nonzero-loop", "for e in x[0].relu().nonzero():\n    x = x + 1\nreturn x", True),
        (
            "nonzero-loop",
            ROUTED + "with torch.no_grad():\n    mask = F.one_hot(choice, 4)\n    mask = mask.permute(2, 1, 0)\n"
            "    used = torch.greater(mask.sum(dim=(-1, -2)), 0).nonzero()\n"
            "for e in used:\n    e = e[0]\n    slots, rows = torch.where(mask[e])\n"
            "    out.index_add_(0, rows, self.experts[e](x[rows]))\nreturn out",
            False,
        ),
        (
            "selected-rows",
            ROUTED + "rows, _ = torch.where(choice == 0)\ny = x[rows]\nout[rows] += y - y.mean(0)\nreturn out",
            True,
        ),
        (
            "selected-rows",
            ROUTED + "rows, _ = torch.where(choice == 0)\nout[rows] += x[rows].softmax(-1)\nreturn out",
            False,
        ),
        ("masked-rows", "m = lengths > 0\nout = x * 0\nout[lengths[m]] = x[m] / x[m].max()\nreturn out", True),
        ("int-size", SIZES + "return x[: int(h * 0.7)]", True),
        ("int-size", SIZES + "return x[: int(h * self.inexact_factor)]", True),
        ("int-size", SIZES + "return x[: int(h * self.exact_factor)]", False),
        ("int-size", SIZES + "return x[: math.ceil(h / self.stride)]", False),
        ("size-branch", SIZES + "if w % 4:\n    x = F.pad(x, (0, 1))\nreturn x", True),
        ("size-branch", SIZES + "if w % 4:\n    x = F.pad(x, (0, -w % 4)) * 2\nreturn x", True),
        ("size-branch", SIZES + "if w < 512:\n    x = F.pad(x, (0, 512 - w))\nreturn x", True),
        ("size-branch", SIZES + "if w != 512:\n    x = F.pad(x, (0, 512 - w))\nreturn x", False),
        ("size-branch", SIZES + "if w > 512:\n    x = x[:, :w - 1]\nreturn x", True),
        ("size-branch", SIZES + "if w > h:\n    x = x[:, :h]\nreturn x", False),
        (
            "size-branch",
            SIZES + "a, b = (self.k - h % self.k) % self.k, (self.k - w % self.k) % self.k\n"
            "if a > 0 or b > 0:\n    x = F.pad(x, (0, b, a // 2, a - a // 2))\nreturn x",
            False,
        ),
        (
            "size-branch",
            "size = lengths.shape[-2:]\nif x.shape[-2:] != size:\n    x = F.interpolate(x, size=size)\nreturn x",
            False,
        ),
    ],
)
def test_consent_is_required_only_for_an_assumption_about_inputs(rule, body, needs_consent):
    arguments = "x: Tensor, lengths: torch.LongTensor"
    finding = find_violation(rule, body, arguments)
    assert (finding.fix, finding.restricts_inputs) == ("unsafe", needs_consent)
    assert (
        "# export assumes: " in rewrite_source(build_source(body, arguments), **build_options(rule))
    ) == needs_consent


@pytest.mark.parametrize(
    ("rule", "body", "error"),
    [
        ("value-check", "assert x.max() > 100\nreturn x", AssertionError),
        ("size-repeat", "return x.repeat_interleave(3, dim=0, output_size=x.size(0))", RuntimeError),
    ],
)
def test_skipped_check_still_raises_in_eager(rule, body, error):
    rewritten, inputs = instantiate_model(rewrite_source(build_source(body), **build_options(rule)))
    with pytest.raises(error):
        rewritten(*inputs)


@pytest.mark.parametrize(("width", "is_accepted"), [(1, False), (5, False), (6, True), (7, False)])
def test_attention_rejects_a_padding_mask_of_another_width(width, is_accepted):
    """value-size relies on this check to skip consent."""
    attention, x = torch.nn.MultiheadAttention(4, 2, batch_first=True).eval(), torch.randn(2, 6, 4)
    for uses_fast_path in (False, True):
        try:
            with torch.set_grad_enabled(not uses_fast_path):
                attention(x, x, x, key_padding_mask=torch.zeros(2, width, dtype=torch.bool))
        except (AssertionError, RuntimeError):
            assert not is_accepted
        else:
            assert is_accepted


def test_tail_slice_longer_than_a_declared_size_fails_the_export():
    """size-tail needs no consent, as `torch.export` guards the size below which its start would be negative."""
    source = build_model_source("return x[:, -3:, :] * 2", inputs="torch.randn(2, 6, 4)")
    rewritten, inputs = instantiate_model(rewrite_source(source, **build_options("size-tail")))
    with pytest.raises(Exception, match=r"Constraints violated|Guard failed"):
        exported = torch.export.export(rewritten, inputs, dynamic_shapes=[{1: torch.export.Dim("length", min=2)}])
        exported.module()(torch.randn(2, 2, 4))


@pytest.mark.parametrize("strict", [False, True])
def test_selection_keeps_sizes_dynamic(strict):
    source = build_source("if x.max() > 1:\n    x = self.linear(x)\nreturn x")
    (original, inputs), rewritten = (
        instantiate_model(source),
        instantiate_model(rewrite_source(source, **build_options("value-branch")))[0],
    )
    exported = torch.export.export(rewritten, inputs, dynamic_shapes=[{0: torch.export.Dim("batch")}], strict=strict)
    for x in (torch.rand(3, 4), torch.rand(9, 4) + 1):
        assert_same(exported.module()(x), original(x), 1e-6)
