"""Compares each replacement, as the rules emit it, with the operator on PyTorch's OpInfo samples."""

import functools
from collections import defaultdict
from dataclasses import replace

import pytest
import torch
from census.cases import instantiate_model
from census.extra_cases import create_extra_cases
from census.rewriting import REPLACED_ENTRIES, rewrite_cases
from census.sampling import SampledOperator, iterate_samples
from model_loading import load_module, unload_module

from trt_codemod.codemods.operator_support.table import FAILING_ENTRIES

pytestmark = pytest.mark.filterwarnings("ignore")
UNORDERED_TIES = ("torch.median", "torch.kthvalue")
"""PyTorch does not specify which of several equal values they select."""


@functools.cache
def index_extra_cases():
    torch.manual_seed(0)
    cases = defaultdict(list)
    for conditions, case in create_extra_cases():
        cases[SampledOperator(case.callee, conditions).name].append(case)
    return cases


def is_usable(case):
    """Return whether `case` can be rendered as source, has non-empty tensors, and runs in eager PyTorch."""
    if (
        not case.list_tensors()
        or not all(x.numel() for x in case.list_tensors())
        or any(map(torch.is_complex, case.list_weights()))
    ):
        return False
    try:
        return all(x.numel() for x in case.run_eager(case.list_inputs()))
    except (RuntimeError, TypeError, ValueError):
        return False


@functools.cache
def load_rewritten_samples(name):
    from torch.testing._internal.common_methods_invocations import op_db

    operator, conditions = (
        name.partition(" ")[0],
        dict(FAILING_ENTRIES[name].conditions) if name in FAILING_ENTRIES else {},
    )
    infos = [info for info in op_db if f"torch.{info.name}" == operator and info.variant_test_name != "grad"]
    samples = [pair for info in infos for pair in iterate_samples(info, operator)]
    matching = [
        case
        for actual, case in samples
        if all(actual[key] == conditions[key] for key in actual.keys() & conditions.keys())
    ]
    matching = (
        matching
        if "antialias" not in conditions
        else [replace(c, kwargs=c.kwargs | {"antialias": True}) for c in matching]
    )
    valid = list(filter(is_usable, matching))
    return rewrite_cases([*index_extra_cases()[name], *valid[:: len(valid) // 60 + 1]])


def run_rewritten_and_original(case):
    return case.run_eager(case.list_inputs()), replace(case, source=None).run_eager(case.list_inputs())


@pytest.mark.parametrize("name", REPLACED_ENTRIES)
def test_eager_results_are_bit_identical(name):
    assert load_rewritten_samples(name)
    for case in load_rewritten_samples(name):
        torch.testing.assert_close(
            *run_rewritten_and_original(case),
            rtol=0,
            atol=0,
            equal_nan=True,
            msg=lambda m, c=case: f"{c.format_arguments()}: {m}",
        )


@pytest.mark.parametrize("name", REPLACED_ENTRIES)
@pytest.mark.parametrize("route", ["dynamo", "onnx", "onnx-dynamo"])
def test_the_export_path_equals_the_operator(name, route, monkeypatch):
    cases = load_rewritten_samples(name)
    names = instantiate_model(cases[0].source[0]).forward_0.__globals__
    monkeypatch.setitem(names, "_route", lambda: route.partition("-")[0])
    for case in cases:
        if name == "torch.bincount" and case.args[0].max() >= case.kwargs["minlength"]:
            continue  # the assumption of its fix is false
        method = getattr(instantiate_model(case.source[0]), case.source[1])
        with monkeypatch.context() as patch:
            patch.setattr(torch.jit, "is_tracing", lambda: route == "onnx")
            actual = method(*(x.clone() for x in (*case.list_inputs(), *case.list_weights())))
        expected = replace(case, source=None).call_operator(case.list_tensors())
        expected = tuple(expected) if isinstance(expected, tuple) else expected
        if name in UNORDERED_TIES:
            actual, expected = actual[0], expected[0]
        elif torch.is_tensor(expected) and expected.is_complex():
            expected = torch.view_as_real(expected.resolve_conj())
        tolerances = {"rtol": 2e-4, "atol": 2e-4, "equal_nan": True}
        torch.testing.assert_close(actual, expected, **tolerances, msg=lambda m, c=case: f"{c.format_arguments()}: {m}")


@pytest.mark.parametrize("name", REPLACED_ENTRIES)
def test_the_helpers_compile_with_torchscript(name):
    case = load_rewritten_samples(name)[0]
    module = load_module(case.source[0])
    try:
        module.Model.forward = getattr(module.Model, case.source[1])

        scripted = torch.jit.script(module.Model())
    finally:
        unload_module(module)
    tensors = [*case.list_inputs(), *case.list_weights()]
    torch.testing.assert_close(scripted(*tensors), module.Model()(*tensors), equal_nan=True)
