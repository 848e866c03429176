import pytest
import torch
from harness import assert_same, build_model_source, capture_model, collect_findings, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

SIZES = "b, c, h, w = x.shape\n"
IMAGE = "torch.randn(2, 4, 12, 18)"
NUMERIC = "import math\nimport numpy as np"
PADDED = "x = F.pad(x, (0, -w % 4))\n"


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("len-size", "return x.reshape(len(x), -1)", "return x.reshape(x.shape[0], -1)"),
        ("int-size", "return x.reshape(int(b), -1)", "return x.reshape(b, -1)"),
        ("int-size", "return x[..., : int(w * 0.75)]", "return x[..., : w * 3 // 4]"),
        ("int-size", "return x[..., : math.ceil(w / 7)]", "return x[..., : (w + 6) // 7]"),
        ("int-size", "return x[..., : int(np.floor(w / 4))]", "return x[..., : w // 4]"),
        ("size-range", "return x + torch.arange(0.5, w)", "return x + _offset_range(0.5, w)"),
        ("size-range", "return x + torch.linspace(-1, 1, w)", "return x + _linspace(-1.0, 1.0, w)"),
        ("size-tensor", "return x.sum() * torch.tensor([h, w])", "return x.sum() * _size_tensor([h, w])"),
        ("size-tensor", "return x + torch.full((w,), h)", "return x + torch.full((w,), 1) * h"),
        ("size-split", "return x.split([1, w - 1], 3)", "return _split_sizes(x, [1, w - 1], 3)"),
        ("size-split", "p, q = x.split(b // 2)\nreturn p + q", "p, q = _split_into(2, x, b // 2)\nreturn p + q"),
        ("size-tail", "return x[:, -1:, :] * 2", "return x[:, _from_end(x.shape[1], 1) :, :] * 2"),
        ("size-unflatten", "return x.unflatten(1, (2, -1))", "return _unflatten(x, 1, (2, -1))"),
        ("size-resize", "return F.interpolate(x, (h * 2, w))", "return _interpolate_batch(x, (h * 2, w))"),
        ("adaptive-pool", "return F.adaptive_avg_pool2d(x, (2, 3))", "return _adaptive_avg_pool2d(x, (2, 3))"),
        (
            "batch-groups",
            "return F.conv2d(x.reshape(1, -1, h, w), x[..., :3, :3], groups=b)",
            "return _conv2d_by_groups(x.reshape(1, -1, h, w), x[..., :3, :3], groups=b)",
        ),
    ],
)
def test_safe_fix_is_equivalent(rule, before, after):
    RuleTester(rule).assert_rewrite(SIZES + before, SIZES + after, top=NUMERIC)
    RuleTester(rule).assert_equivalent(SIZES + before, IMAGE, ("trace", "export"), 1e-5, top=NUMERIC)


@pytest.mark.parametrize(
    ("rule", "before", "after", "assumes"),
    [
        (
            "int-size",
            "return x[..., : int((w - 20) / 2)]",
            "return x[..., : (w - 20) // 2 if _is_exported() else int((w - 20) / 2)]"
            "  # export assumes: no size is negative",
            "is not negative",
        ),
        ("int-size", "return x[..., : int(w * 0.3)]", "return x[..., : _scaled_size(w, 0.3)]", "by rounding alone"),
        (
            "size-branch",
            "if w % 4:\n    x = F.pad(x, (0, -w % 4))\nreturn x",
            "if _is_exported() or w % 4:\n    x = F.pad(x, (0, -w % 4))\nreturn x",
            "changes nothing",
        ),
        (
            "size-crop",
            PADDED + "return x[..., :w] * 2",
            PADDED + "return _cropped(x, [-1], [w]) * 2  # export assumes: ends inside each axis",
            "inside its axis",
        ),
        (
            "int-size",
            "return x[: int(b / (h / 6 / 2))]",
            "return x[: b * 6 * 2 // h if _is_exported() else int(b / (h / 6 / 2))]"
            "  # export assumes: no size is rounded down",
            "positive ints",
        ),
        (
            "size-branch",
            "if w % 4:\n    return F.pad(x, (0, -w % 4))\nreturn x",
            "if _is_exported() or w % 4:\n    return F.pad(x, (0, -w % 4))\nreturn x",
            "changes nothing",
        ),
        (
            "size-tensor",
            "return torch.tensor([[h, w], [b, 2]])",
            "return torch.stack([_size_tensor(list(row)) for row in [[h, w], [b, 2]]])"
            " if _is_exported() else torch.tensor([[h, w], [b, 2]])",
            "is not empty",
        ),
        ("size-tail", "return x[:, -3:-1, :]", "return x[:, _from_end(x.shape[1], 3) : -1, :]", "shorter than `3`"),
        (
            "size-repeat",
            "return x.repeat_interleave(3, dim=0, output_size=b * 3)",
            "return x.repeat_interleave(3, dim=0, output_size=None if _is_exported() else b * 3)",
            "the size of the result",
        ),
        ("inferred-axis", "return x.reshape(b, -1, w)", "return _fixed_axis(x.reshape(b, -1, w), 1)", "the same size"),
    ],
)
def test_an_unsafe_fix_states_its_assumption(rule, before, after, assumes):
    RuleTester(rule).assert_rewrite(SIZES + before, SIZES + after, assumes)
    RuleTester(rule).assert_equivalent(SIZES + before, IMAGE, ("export",), 1e-5)


@pytest.mark.parametrize(
    ("rule", "body", "reason"),
    [
        ("int-size", "return x.new_zeros(int(math.sqrt(h * w)))", "no equivalent in integer arithmetic"),
        ("size-range", "return torch.arange(0.5, w, 2)", "these arguments"),
        ("size-split", "return x.split(h, 3)", "how many pieces"),
        ("size-tensor", "return torch.tensor([h, w / 2])", "only a list of ints"),
    ],
)
def test_a_violation_without_a_fix_has_a_reason(rule, body, reason):
    RuleTester(rule).assert_unfixable(SIZES + body, reason, top=NUMERIC)


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("len-size", "return x.flatten(len(x.shape) - 2)"),
        ("len-size", "parts = [x, x]\nreturn x / len(parts)"),
        ("int-size", "return x[:, : int(8 * 0.5)]"),
        ("size-range", "return torch.arange(w) + torch.linspace(0, 1, 18)"),
        ("size-tensor", "return torch.tensor([1, 2]), torch.full((w,), 3)"),
        ("size-split", "return x.split(2, 1)"),
        ("size-branch", "if x.dim() == 3:\n    x = F.pad(x, (0, 1))\nreturn x"),
        ("size-branch", "if w % 4:\n    raise ValueError('the width')\nreturn x"),
        ("size-branch", "if w % 4:\n    return F.pad(x, (0, 1))\nreturn x * 2"),
        ("size-tail", "return x[:, :-1, :]"),
        ("size-tail", "return x[..., -1:]"),
        ("size-tail", "return x[None, -1:, :]"),
        ("size-repeat", "return x.repeat_interleave(3, dim=0, output_size=6)"),
        ("size-repeat", "return x.repeat_interleave(x[:, 0, 0, 0].long(), dim=0, output_size=b * 3)"),
        ("size-unflatten", "return x + torch.ones(18).unflatten(0, (1, 18))"),
        ("size-crop", PADDED + "return x[..., :4]"),
        ("size-resize", "return F.interpolate(x, scale_factor=2.0)"),
        ("adaptive-pool", "return F.adaptive_avg_pool2d(x, (1, 1))"),
        ("batch-groups", "return F.conv2d(x, self.weight, groups=4)"),
        ("inferred-axis", "return x.reshape(-1, w)"),
    ],
)
def test_no_findings(rule, body):
    assert RuleTester(rule).check_body(SIZES + body) == []


@pytest.mark.parametrize(("dynamic", "rules"), [(True, ["len-size"]), (False, [])])
def test_the_rules_run_only_for_dynamic_shapes(dynamic, rules):
    findings = collect_findings(
        build_model_source("return x.reshape(len(x), -1)"), dynamic=dynamic, targets=("dynamo", "onnx")
    )
    assert [finding.rule for finding in findings] == rules


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    rounding=st.sampled_from(["int({})", "math.ceil({})", "math.floor({})", "int(np.ceil({}))"]),
    scaling=st.sampled_from([*(f"w / {n}" for n in range(1, 15)), *(f"w * {n / 8}" for n in range(1, 20))]),
    widths=st.lists(st.integers(1, 5000), min_size=5, max_size=5),
)
def test_a_trace_of_a_rounded_size_matches_eager_for_every_width(rounding, scaling, widths):
    body = f"w = x.size(0)\nreturn x.new_zeros({rounding.format(scaling)})"
    before = build_model_source(body, "x: Tensor", top=NUMERIC, inputs="torch.zeros(37)")
    (original, inputs), fixed = (
        instantiate_model(before),
        instantiate_model(rewrite_source(before, dynamic=True, targets=("dynamo", "onnx")))[0],
    )
    traced = capture_model("trace", fixed, inputs)
    for x in map(torch.zeros, widths):
        assert traced(x).shape == fixed(x).shape == original(x).shape


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(count=st.integers(1, 4), stop=st.sampled_from(["", "-1", "c"]), channels=st.integers(4, 9))
def test_an_exported_tail_slice_matches_eager_for_every_length(count, stop, channels):
    before = build_model_source(
        SIZES + f"return x[:, -{count + len(stop) // 2}:{stop}, :] * 2", inputs=IMAGE.replace("4", "7")
    )
    original, inputs = instantiate_model(before)
    fixed = instantiate_model(rewrite_source(before, dynamic=True, targets=("dynamo",), unsafe_fixes=True))[0]
    exported = torch.export.export(fixed, inputs, dynamic_shapes=[dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)])
    image = torch.randn(3, channels + 3, 12, 18)
    assert_same(exported.module()(image), original(image))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(bins=st.tuples(st.integers(2, 7), st.integers(1, 7)), size=st.tuples(st.integers(2, 40), st.integers(2, 40)))
def test_exported_pooling_matches_eager_for_every_image(bins, size):
    before = build_model_source(f"return F.adaptive_avg_pool2d(x, {bins})", "x: Tensor", inputs=IMAGE)
    original, inputs = instantiate_model(before)
    exported = capture_model(
        "onnx", instantiate_model(rewrite_source(before, dynamic=True, targets=("onnx",)))[0], inputs, (2, 3)
    )
    image = torch.randn(2, 4, *size)
    assert_same(exported(image), original(image), 1e-5)
