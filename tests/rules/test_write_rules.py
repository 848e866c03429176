"""slice-write, mask-write, index-write and index-add."""

import pytest
import torch
from harness import (
    assert_same,
    build_model_source,
    capture_model,
    collect_findings,
    instantiate_model,
    record_behaviour,
    rewrite_body,
    rewrite_source,
)
from torch.utils._python_dispatch import TorchDispatchMode

ARGUMENTS = "x, i"
INPUTS = "torch.randn(4, 5, 6), torch.tensor([2, -1, 0])"
EXPORT = ("dynamo", "onnx")
NAMES = ("valid_mask", "chosen_ids")


class AllocationCounter(TorchDispatchMode):
    """Counts the operators that return a new tensor of one shape."""

    def __init__(self, shape):
        super().__init__()
        self.shape, self.count = shape, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.count += getattr(result, "shape", None) == self.shape and func._schema.returns[0].alias_info is None
        return result


def build_source(statements, **parts):
    return build_model_source(f"y = x.exp()\n{statements}\nreturn y", ARGUMENTS, inputs=INPUTS, **parts)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y[:, 1:3] = x[:, :2]", "y = _write_slice(y, 1, 1, 3, x[:, :2])"),
        ("y[0] += x[1]", "y = _write_index(y, 0, 0, y[0] + x[1])"),
        ("y[0] *= x[1] + 1", "y = _write_index(y, 0, 0, y[0].clone() * (x[1] + 1))"),
        ("y[0] *= 2", "y = _write_index(y, 0, 0, y[0] * 2)"),
        ("y[..., 2:] = 0", "y = _write_slice(y, -1, 2, None, torch.full_like(_slice(y, -1, 2, None), 0))"),
        ("y[:, ::2] = x[:, ::2]", "y = _write_steps(y, 1, None, None, 2, x[:, ::2])"),
        ("y[1, :2] = x[0, :2]", "y = _write_index(y, 0, 1, _write_slice(y[1], 0, None, 2, x[0, :2]))"),
        ("y[1][:2] = x[0, :2]", "y = _write_index(y, 0, 1, _write_slice(y[1], 0, None, 2, x[0, :2]))"),
        ("y[:2].clamp_(min=1)", "y = _write_slice(y, 0, None, 2, y[:2].clone().clamp(min=1))"),
        ("y[:2] = y[2:]", "y = _write_slice(y, 0, None, 2, y[2:])"),
        (
            "y[:, 0] = x[:, 1]\ny[:, 1] = 2.0\ny[:, 2] += 1",
            "at_0 = _fit(x[:, 1], y[:, 0])\nat_1 = torch.full_like(y[:, 1], 2.0)\n"
            "at_2 = _fit(y[:, 2] + 1, y[:, 2])\ny = _write_run(y, 1, 0, 3, [at_0, at_1, at_2], stack=True)",
        ),
        (
            "y[:, 0] = x[:, 1]\ny[:, 1] = y[:, 0] * 2",
            "y = _write_index(y, 1, 0, x[:, 1])\ny = _write_index(y, 1, 1, y[:, 0] * 2)",
        ),
        ("y[x > 0] = 0.0", "y = y.masked_fill_(x > 0, 0.0)"),
        ("y[y > 1] -= 2", "y = torch.where(y > 1, y - 2, y)"),
        ("y[x.sum(2) > 0] = 0.0", "y = _write_masked(y, x.sum(2) > 0, torch.full_like(y, 0.0))"),
        ("y[y > 1] = y[y > 1].clamp(max=2)", "y = _write_masked(y, y > 1, y.clone().clamp(max=2))"),
        ("y[i] = y[i] * 2", "y = _write_picked(y, i, y * 2)"),
        ("y[x > 0] -= x[x > 0] * 2", "y = _write_masked(y, x > 0, y - (x * 2))"),
        ("y[:, i.long()] = x[:, :3]", "y = _write_at(y, 1, [i.long()], x[:, :3])"),
        ("y[:, i] = x[:, :3]", "y = _write_by(y, 1, i, x[:, :3])"),
        ("y.index_put_((i,), x[:3])", "y = _write_by(y, 0, i, x[:3])"),
        ("y.index_add_(0, i.abs(), x[:3], alpha=2)", "y = _index_add(y, 0, i.abs(), x[:3], alpha=2, inplace=True)"),
        ("y = y.index_put([i], x[:3], accumulate=True)", "y = _put_add(y, [i], x[:3])"),
    ],
)
def test_rewrites(before, after):
    assert rewrite_body(f"y = x.exp()\n{before}\nreturn y", ARGUMENTS) == f"y = x.exp()\n{after}\nreturn y"
    assert_same(record_behaviour(rewrite_source(build_source(before))), record_behaviour(build_source(before)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y[:, 1:3] = 0", "y[:, 1:3].fill_(0)"),
        ("y[..., -1] *= 2", "y[..., -1:] *= 2"),
        ("y[0][:, -1] = True", "y[0][:, -1:].fill_(1)"),
        ("y[-1] = x[0]", "y[-1:] = x[0].unsqueeze(0)"),
        ("y[..., -1] += x[:, :, 0]", "y[..., -1:] += x[:, :, 0].unsqueeze(-1)"),
        ("y[:, :2] = x.mean()", "y[:, :2] = x.mean().expand_as(y[:, :2])"),
        ("y[:2] = x[:2].long()", "y[:2] = x[:2].long().type_as(y)"),
        ("z = y[1:]\ny[:, 0] = 1\ny = z + 1", "z = y[1:]\ny[:, 0].fill_(1)\ny = z + 1"),
        ("y[x > 0] = 0.0", "y.masked_fill_(x > 0, 0.0)"),
    ],
)
def test_a_write_stays_in_place_for_dynamo_and_onnx(before, after):
    rewritten = rewrite_source(build_source(before), targets=EXPORT)
    assert rewritten == build_source(after)
    assert_same(record_behaviour(rewritten), record_behaviour(build_source(before)))
    assert collect_findings(rewritten, targets=EXPORT) == []


@pytest.mark.parametrize(
    "statements",
    [
        "y[:, 1:3] = x[:, :2]",
        "y[:, 1] += 1",
        "y[:, :2].zero_()",
        "y[i] = x[:3]",
        "y[i.abs(), i.abs()] += 1",
        "y = y.index_put((i,), x[:3])",
        "table = torch.zeros(5, 6)\ntable[:2] = 1\ny = y * table",
    ],
)
def test_a_write_that_dynamo_and_onnx_compile_is_not_reported(statements):
    assert collect_findings(build_source(statements), targets=EXPORT) == []
    assert collect_findings(build_source(statements)) != []


@pytest.mark.parametrize("write", ["y[{0}] += x[{0}] * 2", "y[{0}] = z[{0}]", "y[{0}] = 0"])
def test_the_name_of_an_index_changes_nothing(write):
    inputs = "torch.randn(4, 5), torch.randn(7, 5), torch.tensor([3, 0])"
    texts = [
        build_model_source(f"y = x.exp()\n{write.format(n)}\nreturn y", f"x, z, {n}", inputs=inputs) for n in NAMES
    ]
    assert rewrite_source(texts[0]).replace(NAMES[0], NAMES[1]) == rewrite_source(texts[1]) != texts[1]
    assert_same(record_behaviour(rewrite_source(texts[0])), record_behaviour(texts[0]))


@pytest.mark.parametrize(
    "write",
    [
        *("y[:, t] = x[:, 0]", "y[t % 4, 1:3] += 1", "y[i] = 0", "y[i, i] += 1", "y.index_add_(0, i.abs(), x[:3])"),
        *("y[x.sum(2) > t] = 0", "y[x.sum(2) > t] += 1", "y[x.sum(2) > t] -= x.sum()"),
        "y[x.sum(2) > t] *= 0.5",
    ],
)
def test_a_loop_of_writes_makes_no_copy_of_the_tensor_in_eager(write):
    before = build_source(f"for t in range(5):\n    {write}")
    assert rewrite_source(before) != before
    (original, inputs), (rewritten, _) = instantiate_model(before), instantiate_model(rewrite_source(before))
    with AllocationCounter(inputs[0].shape) as counter:
        result = rewritten(*inputs)
    assert counter.count == 1
    assert_same(result, original(*inputs))


@pytest.mark.parametrize(
    "statements",
    [
        "parts = [x, y]\nparts[0] = y\nparts[:1] = [x]",
        "table = {}\ntable[0] = y\ntable[0, 1] = y",
        "shape = list(x.shape)\nshape[1] = 2",
        "a = x.numpy().copy()\na[:, 0] = 1",
        "import numpy as np\na = np.zeros((2, 2)) + 1\na[0, :] = 1\na[a > 0] = 2",
        "self.cache['y'] = y",
        "y.mul_(2)",
        "a, b = y.chunk(2)\na.mul_(2)\ny = a + b",
    ],
)
def test_no_findings(statements):
    assert [finding for finding in collect_findings(build_source(statements)) if finding.rule != "chunk"] == []


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("x[0] = 1\nx[:, 0] = 1", "the caller sees the write to `x`"),
        ("self.memory[:, 0] = 1", "`self.memory` is not a local variable"),
        ("z = y[1:]\ny[0] = 1\ny = y[1:] + z", "`z` shares memory with `y`"),
        ("z = y[:, :2]\nz.mul_(2)", "`y` shares memory with `z`"),
        ("self.last = y\ny[0] = 1", "it is stored in `self.last`"),
        ("read = lambda: y\ny[0] = 1", "closure"),
        ("y[x > 0] = x.flatten()[:3]", "one row for each selected element"),
        ("y[0], y[1] = y[1], y[0]", "several targets"),
        ("y.narrow(1, 0, 2).zero_()", "cut by a method"),
        ("y[:, slice(0, 2)] = 0", "not known to be an int"),
        ("y[i, :, i] = 0", "not next to each other"),
    ],
)
def test_reported_without_a_fix(statements, reason):
    finding = collect_findings(build_source(statements))[-1]
    assert finding.fix is None
    assert reason in finding.reason
    assert finding.advice


@pytest.mark.parametrize(
    ("statements", "assumption"),
    [
        ("y = self.layer(y)\ny[:, 0] = 1", "the result of `self.layer` is a new tensor"),
        ("log(y)\ny[0] = 1", "`log`, called on line"),
        ("y[:, 1:] = y[:, :-1]", "does not overlap"),
        ("with torch.no_grad():\n    y[0] = 1", "may switch gradients off"),
        ("try:\n    y[9] = 1\nexcept IndexError:\n    pass", "`try`"),
        ("y[0] = 1\ny = y.transpose(0, 1).view(-1)", "needs its strides"),
        ("y[x > 0] /= x.sum()", "needs the gradient of `x.sum()`"),
        ("y = y.long()\ny[x > 0] //= x.size(0) - 4", "is not zero"),
    ],
)
def test_unsafe_fix_names_its_assumption(statements, assumption):
    (finding,) = collect_findings(build_source(statements))
    assert finding.fix == "unsafe"
    assert assumption in finding.reason
    assert (
        rewrite_source(build_source(statements))
        == build_source(statements)
        != rewrite_source(build_source(statements), unsafe_fixes=True)
    )


@pytest.mark.parametrize("write", ["y[:, 1] = 0", "y[x > 0] = 0", "y[:, i] = 0", "y.index_add_(0, i.abs(), x[:3])"])
def test_the_strides_are_preserved(write):
    before = build_model_source(f"x = x.permute(0, 2, 1)\ny = x * 2\n{write}\nreturn y", ARGUMENTS, inputs=INPUTS)
    (original, inputs), (rewritten, _) = instantiate_model(before), instantiate_model(rewrite_source(before))
    assert rewrite_source(before) != before
    assert rewritten(*inputs).stride() == original(*inputs).stride()


@pytest.mark.parametrize("write", ["= self.token", "*= self.token", "= self.row.weight", "= y[m] + self.row.weight"])
def test_a_stored_vector_may_contain_one_value_for_each_selected_element(write):
    init = "self.token = nn.Parameter(torch.randn(6))\nself.row = nn.Embedding(1, 6)"
    before = build_source(f"m = torch.arange(120).view(4, 5, 6) % 20 == 0\ny[m] {write}", init=init)
    assert "_as_row(" in rewrite_source(before)
    assert_same(record_behaviour(rewrite_source(before)), record_behaviour(before))


def test_an_unselected_element_gives_no_nan_gradient():
    before = build_source("y, m = x * 2, x > 0\ny[m] = torch.log(x[m])")
    gradients = []
    for text in (before, rewrite_source(before)):
        model, (x, i) = instantiate_model(text)
        x[0, 0, 0] = 0
        gradients.append(torch.autograd.grad(model(x.requires_grad_(), i).sum(), x))
    assert_same(gradients[1], gradients[0])


@pytest.mark.parametrize("index", ["torch.tensor([3, -4])", "torch.tensor([True, False, False, True])"])
@pytest.mark.parametrize("write", ["y[i] = 0.5", "y[i] = x[:2]", "y[i] += 1"])
def test_an_index_of_unknown_dtype_may_be_a_mask(write, index):
    before = build_model_source(f"y = x.exp()\n{write}\nreturn y", ARGUMENTS, inputs=f"torch.randn(4, 5), {index}")
    (original, inputs), (rewritten, _) = instantiate_model(before), instantiate_model(rewrite_source(before))
    assert rewrite_source(before) != before
    assert_same(rewritten(*inputs), original(*inputs))
    assert_same(capture_model("script", rewritten, inputs)(*inputs), original(*inputs))


@pytest.mark.parametrize(
    ("targets", "present", "absent"),
    [(("dynamo",), ".scatter_add(", "_add_by_mask"), (("onnx",), "_add_by_mask", 'in ("dynamo"')],
)
def test_index_add_emits_the_branch_that_its_target_compiles(targets, present, absent):
    after = rewrite_source(build_source("y.index_add_(0, i.abs(), x[:3])"), targets=targets)
    assert present in after
    assert absent not in after


def test_the_onnx_sum_does_not_propagate_a_nan():
    inputs = "torch.tensor([[1.0], [float('nan')], [2.0]]), torch.tensor([0, 1, 0])"
    before = build_model_source("return x.new_zeros(3, 1).index_add(0, i, x)", ARGUMENTS, inputs=inputs)
    model, values = instantiate_model(rewrite_source(before))
    assert_same(capture_model("onnx", model, values)(*values), torch.tensor([[3.0], [float("nan")], [0.0]]))
