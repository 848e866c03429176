"""ellipsis-slice and advanced-index."""

import pytest
from execution_modes import find_regressions
from harness import (
    assert_same,
    build_model_source,
    capture_model,
    collect_findings,
    instantiate_model,
    rewrite_body,
    rewrite_source,
)

ARGUMENTS = "x, i, j"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a = x[..., 1:3]", "a = _slice(x, -1, 1, 3)"),
        ("a = (x + 1)[..., ::2, :]", "a = _slice(x + 1, -2, None, None, 2)"),
        ("a = x[0, ..., :2]", "a = _slice(x, -1, None, 2)[0]"),
        ("a = x[..., :2, None]", "a = _slice(x, -1, None, 2)[..., :, None]"),
        ("a = x[i, :, j]", "a = x[_from_start(i, x, 0), :, _from_start(j, x, 2 + _extra_axes(i))]"),
        ("a = x[torch.arange(2), j]", "a = x[torch.arange(2), _from_start(j, x, 1)]"),
        ("a = self.f(x).exp()[0, i, j]", "a = _take_at(self.f(x).exp()[0], 0, [i, j])"),
        ("a = x[..., i, j]", "a = _take_at(x, -2, [i, j])"),
        ("a = x.view(2, 3, -1)[..., None, 1:]", "a = x.view(2, 3, -1)[:, :, None, 1:]"),
        ("a = x[[1], :, [0]]", "a = _take_at(x.transpose(1, 2), 0, [torch.tensor([1]), torch.tensor([0])])"),
        ("a = x[torch.arange(2), i.argmax(1)]", "a = _take(x, torch.arange(2), i.argmax(1))"),
    ],
)
def test_rewrites(before, after):
    assert rewrite_body(f"{before}\nreturn a", ARGUMENTS) == f"{after}\nreturn a"


@pytest.mark.parametrize(
    "expression",
    [
        *("x[..., 0]", "x[..., None]", "x[..., :, None]", "x[:, 1:3]"),
        *("x[1:, ...]", "x.numpy()[..., 1:]", "x[:, i]", "x[0, 1]", "x[len(i), j]", "{(i, j): 1}[i, j]"),
    ],
)
def test_no_findings(expression):
    assert collect_findings(build_model_source(f"return {expression}", ARGUMENTS)) == []


@pytest.mark.parametrize(
    ("statements", "is_reported"),
    [
        ("k = i.argmax(1)", False),
        ("_, k = i.topk(2)", False),
        ("k = i.topk(2).indices[:, 0].long() * 2 + 1", False),
        ("k = i.long().clamp(min=0)", False),
        ("k, _ = torch.where(i > 0)", False),
        ("k, _ = i.long().topk(2)", True),
        ("k = i.argmax(1) - 1", True),
        ("k = torch.arange(-2, 0)", True),
        ("k = torch.arange(1, -2, -1)", True),
        ("k = i.long().clamp(max=1)", True),
        ("k = i.argmax(1)\nk.sub_(1)", True),
        ("k = i.argmax(1)\nk[0] = j[0]", True),
    ],
)
def test_dynamo_and_onnx_break_only_where_an_index_may_be_negative(statements, is_reported):
    findings = collect_findings(
        build_model_source(f"{statements}\nreturn x[[0, 1], k]", ARGUMENTS), targets=("dynamo", "onnx")
    )
    assert any(finding.rule == "advanced-index" for finding in findings) == is_reported


@pytest.mark.parametrize("index", ["i, j", ":, i, j"])
def test_a_multidimensional_mask_shifts_the_axis_of_a_later_index(index):
    inputs = f"torch.randn({'2, ' * index.count(':')}2, 3, 5), torch.eye(2, 3) > 0, torch.tensor([-1, -4])"
    before = build_model_source(f"return x[{index}]", ARGUMENTS, inputs=inputs)
    assert "_extra_axes(i)" in rewrite_source(before)
    assert find_regressions(before, rewrite_source(before), ["eager", "script", "trace"]) == {}


@pytest.mark.parametrize(
    "index",
    [
        "i, :, j",
        ":, i, j",
        "..., i, j",
        ":, i, :, j",
        "1, :, i, j",
        "i, None, j",
        "i, j, i",
        "i[:, None], 1:, j",
        "i, ..., j",
    ],
)
@pytest.mark.parametrize(
    "inputs",
    [
        "torch.tensor([1, -2]), torch.tensor([-1, 0])",
        "torch.tensor([[1], [0]]).int(), torch.tensor([2, -1, 0]).int()",
        "torch.tensor([True, False, True]), torch.tensor([2, -1])",
        "torch.tensor([-1, 1]), torch.tensor(1)",
    ],
)
def test_any_kind_of_index_reads_the_same(index, inputs):
    before = build_model_source(f"return x[{index}]", ARGUMENTS, inputs=f"torch.randn(3, 3, 3, 3), {inputs}")
    (original, values), (rewritten, _) = (
        instantiate_model(before),
        instantiate_model(rewrite_source(before, unsafe_fixes=True)),
    )
    try:
        expected = original(*values)
    except IndexError:
        with pytest.raises((IndexError, RuntimeError)):
            rewritten(*values)
        return
    assert_same(rewritten(*values), expected)
    assert_same(capture_model("trace", rewritten, values)(*values), expected)
    if "..." not in index:  # TorchScript takes no tensor index after an ellipsis
        assert_same(
            capture_model("script", rewritten, values)(*values), capture_model("script", original, values)(*values)
        )
