import pytest
from rule_tester import RuleTester

TESTER = RuleTester("volume-sample", "x: Tensor, grid: Tensor")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), align_corners=True)",
            "return _sample_volume(x, grid.view(2, 3, 4, 2, 3), align_corners=True)",
        ),
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), 'bilinear', 'border', None)",
            "return _sample_volume(x, grid.view(2, 3, 4, 2, 3), padding_mode='border')",
        ),
    ],
)
def test_fix(before, after):
    TESTER.assert_rewrite(before, after, "half precision")


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), align_corners=self.align)",
            "return _sample_volume(x, grid.view(2, 3, 4, 2, 3), align_corners=self.align)",
            "never None",
        ),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), mode='nearest')", "its mode"),
        ("return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), padding_mode='reflection')", "padding mode"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return F.grid_sample(x, grid)",
        "return F.grid_sample(x, grid.view(2, 3, 4, 2))",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), padding_mode='zeros', align_corners=True)",
            "torch.randn(2, 2, 1, 5, 6), torch.randn(144) * 1.5",
        ),
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), padding_mode='zeros', align_corners=False)",
            "torch.randn(2, 2, 1, 5, 6), torch.randn(144) * 1.5",
        ),
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), padding_mode='border', align_corners=True)",
            "torch.randn(2, 2, 1, 5, 6), torch.randn(144) * 1.5",
        ),
        (
            "return F.grid_sample(x, grid.view(2, 3, 4, 2, 3), padding_mode='border', align_corners=False)",
            "torch.randn(2, 2, 1, 5, 6), torch.randn(144) * 1.5",
        ),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, ("script", "trace"), 1e-5)
