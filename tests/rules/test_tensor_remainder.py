import pytest
from harness import analyse_source, build_model_source, collect_findings
from rule_tester import RuleTester

TESTER = RuleTester("tensor-remainder", "ids: torch.LongTensor, x: Tensor")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return ids % 7", "return _modulo(ids, 7)"),
        ("return ids.fmod(7)", "return _fmod(ids, 7)"),
        ("return torch.remainder(ids, x)", "return _modulo_tensor(ids, x)"),
        ("h = ids * 31\nh %= 7\nreturn h", "h = ids * 31\nh = _modulo(h, 7)\nreturn h"),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        ("return ids % self.buckets", "return _modulo(ids, self.buckets)", "`self.buckets` is an int"),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("ids[0] %= 7\nreturn ids", "a part of a tensor"),
    ],
)
def test_reported_without_a_fix(body, reason):
    TESTER.assert_unfixable(body, reason)


@pytest.mark.parametrize(
    "body",
    [
        "return x % 7",
        "return x.argmax(1) % 7",
        "_, best = x.topk(2)\nreturn best % 7",
        "return torch.arange(x.size(0)) % 7",
        "return x.float().long() % 7",
        "return x.size(0) % 7",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (
            "return ids % 100003, ids % -9, ids.remainder(x), ids.fmod(x), ids.fmod(-9)",
            "torch.tensor([2**62 + 5, -(2**61) - 3, 0, -7]), torch.tensor([100003, 97, -5, -7])",
        ),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)


@pytest.mark.parametrize("target", ["h[0]", "h[x > 0]"])
def test_an_update_of_a_slice_is_fixed_in_one_run(target):
    source = build_model_source(f"h = ids * 31\n{target} %= 7\nreturn h", "ids: torch.LongTensor, x: Tensor")
    result = analyse_source(source).apply_fixes()
    assert "_modulo(" in result.text
    assert result.remaining == []
    assert collect_findings(result.text) == []
