"""No safe rewrite changes what a generated program computes. docs/safety.md has the long run."""

import os
import warnings
from collections import Counter

import pytest
import torch
from execution_modes import EXECUTION_MODES, FAST_MODES, find_regressions
from harness import (
    analyse_source,
    assert_same,
    build_model_source,
    collect_findings,
    flatten_values,
    load_module,
    unload_module,
)
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st
from programs import generate_program

PROGRAM_COUNT = int(os.environ.get("PROGRAMS", "250"))
SEEDS = (0, 1)
"""The programs are split between them, so that two processes can share a long run."""
FAST_MODES_FRACTION, ALL_MODES_FRACTION = (0, 0) if os.environ.get("EAGER_ONLY") else (0.15, 0.02)
"""The fractions of the programs that also run in the execution modes, which take much longer."""


class EmptySubscriptDetector(torch.overrides.TorchFunctionMode):
    """Detects a subscript that selects nothing. The ONNX exporter may crash on one, rewritten or not."""

    has_empty_subscript = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("__getitem__", "__setitem__"):
            self.has_empty_subscript |= args[0][args[1]].numel() == 0
        return function(*args, **(kwargs or {}))


def run_model_twice(source):
    """Outputs with their layout, inputs and state over two calls."""
    module = load_module(source)
    try:
        torch.manual_seed(0)
        model, inputs = module.Model().eval(), module.inputs()
        results = []
        for _ in range(2):
            with torch.no_grad():
                outputs = model(*inputs)
            contiguous = [t.is_contiguous() for t in outputs if isinstance(t, torch.Tensor)]
            results.append(
                (flatten_values([outputs, inputs, model.state_dict(), getattr(model, "last", None)]), contiguous)
            )
        return results
    finally:
        unload_module(module)


def compute_gradients(source):
    module = load_module(source)
    try:
        torch.manual_seed(0)
        model, (x, i) = module.Model(), module.inputs()
        *outputs, retained_tensors = model(x.requires_grad_().clone(), i)
        loss = sum(
            (t.double() * torch.randn(t.shape, dtype=torch.float64)).sum() for t in (*outputs, *retained_tensors)
        )
        gradients = torch.autograd.grad(loss, [x, *model.parameters()], materialize_grads=True)
        return list(gradients)
    finally:
        unload_module(module)


def try_call_function(function, *arguments):
    try:
        return function(*arguments)
    except Exception:
        return None


@pytest.mark.parametrize("start", SEEDS)
def test_safe_rewrites_change_nothing(start):
    counts = Counter()

    @seed(start)
    @settings(
        max_examples=PROGRAM_COUNT // len(SEEDS),
        deadline=None,
        database=None,
        phases=[Phase.generate],  # a program comes from one random seed, which does not shrink
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(use_true_random=True))
    def check_program(random):
        before = generate_program(random)
        analysis = analyse_source(before)
        after = analysis.apply_fixes().text
        note(before)
        note(after[after.index("class Model") :])
        counts["programs"] += 1
        expected = try_call_function(run_model_twice, before)
        if after == before or expected is None:
            return
        counts["rewritten"] += 1
        assert [finding for finding in collect_findings(after) if finding.fix == "safe"] == []
        assert_same(run_model_twice(after), expected)
        if 'return "eager"' in after:  # the branch that an exporter runs
            assert_same(run_model_twice(after.replace('return "eager"', 'return "dynamo"')), expected)
        for_export = analyse_source(before, targets=("dynamo", "onnx")).apply_fixes().text
        assert_same(run_model_twice(for_export), expected)
        if any(finding.fix == "unsafe" for finding in analysis.findings):  # many of their assumptions are false here
            counts["with unsafe fixes"] += 1
            with_unsafe = analyse_source(before, unsafe_fixes=True).apply_fixes().text
            note(with_unsafe[with_unsafe.index("class Model") :])
            assert_same(run_model_twice(with_unsafe), expected)
        selected_findings = [
            finding for finding in analysis.findings if finding.fix == "safe" and random.random() < 0.5
        ]
        assert_same(run_model_twice(analysis.apply_fixes(selected_findings).text), expected)
        expected_gradients = try_call_function(compute_gradients, before)
        if expected_gradients is not None and all(gradient.isfinite().all() for gradient in expected_gradients):
            counts["with gradients"] += 1
            # Sums come in another order, and some pass through half precision.
            for text in (after, for_export):
                assert_same(compute_gradients(text), expected_gradients, 1e-1 if "half" in before else 1e-4)
        if (roll := random.random()) < FAST_MODES_FRACTION:
            modes = list(EXECUTION_MODES if roll < ALL_MODES_FRACTION else FAST_MODES)
            with EmptySubscriptDetector() as detector:
                run_model_twice(before)
            if detector.has_empty_subscript:
                modes = [mode for mode in modes if not mode.startswith("onnx")]
            counts["in all modes" if roll < ALL_MODES_FRACTION else "in the fast modes"] += 1
            assert find_regressions(before, random.choice([after, after, for_export]), modes) == {}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_program()
    print(dict(counts))
    assert counts["rewritten"] > counts["programs"] / 2
    assert counts["with gradients"] > counts["rewritten"] / 3


def test_a_write_through_a_0d_index_preserves_the_strides_of_a_slice():
    body = "b = (x * 2)[..., 1:]\nb[i[0]] = x[0, :, 1:]\nreturn (b,)"
    before = build_model_source(body, "x, i", inputs="torch.randn(3, 4, 6), torch.tensor([2, 0])")
    after = analyse_source(before).apply_fixes().text
    assert "_write_by(" in after
    assert_same(run_model_twice(after), run_model_twice(before))


@pytest.mark.parametrize(
    "statement", ["c = x[i, :, i]", "c = x[i.long(), i.long()]", "c = x * 2\n    c[i, i] = x[0, 0]"]
)
def test_a_tensor_created_under_no_grad_can_require_gradients_later(statement):
    body = f"with torch.no_grad():\n    {statement}\nc *= x.sum()\nreturn c, []"
    before = build_model_source(body, "x, i", inputs="torch.randn(3, 4, 6), torch.tensor([2, 0])")
    after = analyse_source(before).apply_fixes().text
    assert after != before
    assert_same(compute_gradients(after), compute_gradients(before))


@pytest.mark.parametrize("index", ["i.long(), i.long()", "i", "i[0]"])
def test_an_update_by_a_higher_precision_dtype_is_cast_back(index):
    body = f"b = x.float()\nb = b * 2\nb[{index}] -= x[0, 0]\nreturn (b,)"
    before = build_model_source(body, "x, i", inputs="torch.randn(3, 4, 6).double(), torch.tensor([True, False, True])")
    after = analyse_source(before).apply_fixes().text
    assert after != before
    assert_same(run_model_twice(after), run_model_twice(before))


@pytest.mark.parametrize("target", ["y[:, :2]", "y[x > 0]"])
def test_an_update_by_a_python_bool_is_not_fixed_safely_as_a_trace_would_fail(target):
    source = build_model_source(f"y = x * 2\n{target} *= True\nreturn y")
    assert [finding.fix for finding in collect_findings(source)] == ["unsafe"]
    assert [finding.fix for finding in collect_findings(source.replace("True", "3"))] == ["safe"]


@pytest.mark.parametrize("target", ["c[:, 0, -1]", "c[0, 0, -1]"])
def test_an_update_of_the_last_index_by_a_higher_precision_sum_rounds_as_before(target):
    body = f"c = x.half()\nc = c * 2\n{target} += x.sum()\nreturn (c,)"
    before = build_model_source(body, "x", inputs="torch.randn(300, 4, 6).double()")
    after = analyse_source(before, targets=("dynamo", "onnx")).apply_fixes().text
    assert after != before
    assert_same(run_model_twice(after), run_model_twice(before))


def test_the_last_index_can_be_updated_by_itself():
    before = build_model_source(
        "b = x * 2\nb[-1, -1, ...] *= b[-1, -1, ...]\nreturn (b,)", "x", inputs="torch.randn(3, 4, 6)"
    )
    after = analyse_source(before, targets=("dynamo", "onnx")).apply_fixes().text
    assert after != before
    assert_same(run_model_twice(after), run_model_twice(before))
