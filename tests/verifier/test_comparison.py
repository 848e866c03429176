"""Tolerances, and batch norm folding."""

import pytest
import torch
from timm.layers import BatchNormAct2d
from torch import nn

from trt_codemod.verifier.batchnorm import fold_batch_norm, list_batch_norms
from trt_codemod.verifier.checks.comparison import Expected, compare_outputs
from trt_codemod.verifier.checks.noise import compute_outputs, measure_noise
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job, Outcome

NAN, INF = float("nan"), float("inf")


@pytest.fixture(autouse=True)
def seed_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize(
    ("expected", "actual", "expected_mismatch"),
    [
        ([1.0, 2.0], [1.0, 2.0001], ""),
        ([1.0, 2.0], [1.0, 2.1], "is off by 0.1"),
        ([1.0, 2.0], [1.0, NAN], "NaN"),
        ([1.0, NAN, -INF], [1.0, NAN, -INF], ""),
        ([1.0, INF], [1.0, -INF], "infinite"),
        ([1.0, 2.0], [1.0, INF], "infinite"),
        ([2**60, 1], [2**60 + 1, 1], "differs in 1 of 2"),
        ([True, False], [True, True], "differs in 1 of 2"),
        ([1, 2], [1.0, 2.0], "is float32 [2] where eager gives int64 [2]"),
        ([1.0, 1.0], [1.0], "is float32 [1]"),
        ([], [], ""),
    ],
)
def test_compare_outputs_describes_the_mismatch(expected, actual, expected_mismatch):
    reference = Expected([[("output", torch.tensor(expected))]], {})
    mismatch = compare_outputs(Outcome(), Job(""), reference, 0, [torch.tensor(actual)])
    assert expected_mismatch in mismatch if expected_mismatch else not mismatch


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_tolerance_scales_with_the_noise_of_the_model(precision):
    """The same phase error is rounding in a model that amplifies it, and a defect in one that does not."""

    class Wave(nn.Module):
        def __init__(self, frequency):
            super().__init__()
            self.linear, self.frequency = nn.Linear(32, 32), frequency

        def forward(self, x):
            return (self.linear(x) * self.frequency).sin()

    def find_mismatch(model):
        calls, weight = [Call((torch.randn(8, 32),), {})], model.linear.weight.clone()
        (outputs,) = compute_outputs(model, calls)
        expected = measure_noise(model, calls, [outputs], precision)
        assert torch.equal(model.linear.weight, weight)
        shifted = (model.linear(*calls[0].args) * model.frequency + 0.03).sin()
        return compare_outputs(Outcome(), Job("", precision=precision), expected, 0, [shifted])

    assert find_mismatch(Wave(1))
    assert not find_mismatch(Wave(50))


def test_folding_batch_norm_preserves_results_and_skips_layers_that_it_cannot_match():
    class Doubling(nn.BatchNorm2d):
        def forward(self, x):
            return super().forward(x) * 2

    layers = [nn.BatchNorm2d(4), BatchNormAct2d(4), Doubling(4), nn.Flatten(2), nn.BatchNorm1d(4, affine=False)]
    model, x = nn.Sequential(*layers), torch.randn(2, 4, 3, 3)
    model(x * 3 + 1)
    before = model.eval()(x)
    assert fold_batch_norm(model, lambda: model(x)) == 3
    assert list_batch_norms(model) == [layers[2]]
    torch.testing.assert_close(model(x), before)
