import pytest
from rule_tester import RuleTester

TESTER = RuleTester("open-slice-write")
FRESH = "y = x.sigmoid()\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y[:, 2:] = x[:, :1]", "y[:, 2 : y.size(1)] = x[:, :1]"),
        ("y[1:, ..., ::2] *= 2", "y[1 : y.size(0), ..., : y.size(-1) : 2] *= 2"),
        ("y[None, 0, -1:].fill_(0)", "y[None, 0, -1 : y.size(1)].fill_(0)"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(f"{FRESH}{before}\nreturn y", f"{FRESH}{after}\nreturn y")


@pytest.mark.parametrize(
    "body",
    [f"{FRESH}y[:, :2] = 0", f"{FRESH}y[:] = 0", "return x[:, 2:]", "sizes = list(x.shape)\nsizes[1:] = [2]"],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize("write", ["y[:, 2:] += 1", "y[-9:, ..., 1::2] = 3", "y[None, 1, 9:].zero_()", "y[0][1:] = 2"])
def test_rewrite_is_equivalent(write):
    TESTER.assert_equivalent(f"{FRESH}{write}\nreturn y", "torch.randn(3, 6, 8)")


def test_no_fix_if_a_mask_makes_the_axis_unknown():
    TESTER.assert_unfixable(f"{FRESH}y[x.sum(2) > 0, 1:] = 0\nreturn y", "which axis")
