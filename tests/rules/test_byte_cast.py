import pytest
from rule_tester import RuleTester

TESTER = RuleTester("byte-cast")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.to(torch.uint8).float()", "return _byte(x).float()"),
        ("return ((x.byte() + 1) * 2).long()", "return _byte((_byte(x) + 1) * 2).long()"),
        ("q = x.type(torch.uint8).t()\nreturn q[0] > 7, q / 255.0", "q = _byte(x).t()\nreturn q[0] > 7, q / 255.0"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("q = x.byte()\nreturn (q + q).float()", "may rely on the dtype"),
        ("q = x.byte()\nreturn q.float(), q", "may rely on the dtype"),
        ("return x.to(x.device, torch.uint8).float()", "more than cast"),
        ("return x.byte().permute(1, 0), x", "the caller gets"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x.byte().numpy()",
        "return x.to(torch.int32) + 1",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return (7 - x.byte() * 3).float(), x.byte() > 200", "torch.arange(-300, 600, 7)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs, ("script", "trace", "export", "onnx"))
