import pytest
import torch
from harness import assert_same, build_model_source, capture_model, instantiate_model, rewrite_source
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_tester import RuleTester

TESTER = RuleTester("size-scale")
GRID = "self.grid = nn.Parameter(torch.randn(1, 2, 6, 6))"
IMAGE = "torch.randn(1, 2, 14, 18)"
SIZES = "h, w = x.size(2), x.size(3)\n"
PATCHES = (
    "rows, columns = h // 2, w // 2\nrows, columns = rows + {0}, columns + {0}\n"
    "across, down = {1}(columns) / 6, {1}(rows) / 6\n"
)
RESIZE = "y = F.interpolate(self.grid, scale_factor=(down, across), mode='{}')\n"


def test_the_fix_takes_the_sizes_from_before_the_offset():
    before = SIZES + PATCHES.format(0.1, "float") + RESIZE.format("bicubic") + "assert int(rows) == y.size(2)\nreturn y"
    call = "_interpolate_scaled(self.grid, [h // 2, w // 2], 0.1, scale_factor=(down, across), mode='bicubic')"
    end = f"y = {call}\nassert _is_exported() or int(rows) == y.size(2)\nreturn y"
    after = SIZES + PATCHES.format(0.1, "_float_size") + end
    TESTER.assert_rewrite(before, after, "divisor is the size of its axis", init=GRID)
    TESTER.assert_equivalent(before, IMAGE, tolerance=1e-5, init=GRID)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return F.interpolate(x, scale_factor=w / 6)", "linear or bicubic"),
        ("return F.interpolate(x, scale_factor=w / 6, mode='bicubic', antialias=True)", "linear or bicubic"),
        ("return F.interpolate(x, scale_factor=(h * 0.1, w * 0.1), mode='bicubic')", "as an integer"),
        ("return F.interpolate(x, scale_factor=24 / w, mode='bilinear')", "one factor for several axes"),
        ("s = 24 / w\nreturn F.interpolate(x, scale_factor=(s, s), mode='bilinear')", "one factor for several axes"),
    ],
)
def test_a_factor_whose_size_cannot_be_inferred_has_no_fix(body, reason):
    TESTER.assert_unfixable(SIZES + body, reason)


def test_two_resizes_share_one_factor():
    resize = RESIZE.format("bicubic")
    body = SIZES + PATCHES.format(0.1, "float") + resize + resize.replace("y =", "z =") + "return y + z"
    TESTER.assert_equivalent(body, IMAGE, tolerance=1e-5, init=GRID)


def test_a_size_whose_variable_has_changed_is_replaced_by_its_definition():
    body = "n = w + 0.1\nw = w * 2\nreturn F.interpolate(x, scale_factor=((h + 0.1) / 6, n / 6), mode='bicubic')"
    assert "[h, x.size(3)]" in rewrite_source(
        build_model_source(SIZES + body, "x: Tensor"), dynamic=True, unsafe_fixes=True
    )


@pytest.mark.parametrize(
    "body",
    [
        "return F.interpolate(x, scale_factor=2.0, mode='bicubic')",
        "return F.interpolate(x, scale_factor=self.scale, mode='bicubic')",
        "return F.interpolate(x, (h * 2, w), mode='bicubic')",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(SIZES + body, init="self.scale = 0.5") == []


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(
    mode=st.sampled_from(["bilinear", "bicubic"]),
    offset=st.sampled_from([0.1, 0.5, 0.9]),
    size=st.tuples(*[st.integers(2, 60).filter(lambda side: side // 2 != 6)] * 2),
)
def test_an_export_matches_eager_for_every_image(mode, offset, size):
    body = SIZES + PATCHES.format(offset, "float") + RESIZE.format(mode) + "return y"
    before = build_model_source(body, "x: Tensor", GRID, inputs=IMAGE)
    original, inputs = instantiate_model(before)
    fixed = instantiate_model(rewrite_source(before, dynamic=True, targets=("onnx",), unsafe_fixes=True))[0]
    image = torch.randn(1, 2, *size)
    assert_same(capture_model("onnx", fixed, inputs, (2, 3))(image), original(image), 1e-4)
