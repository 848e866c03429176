"""Every execution mode that worked on a model before a safe fix must work after it.

`find_regressions(before, after)` takes two sources that define `Model` and `inputs()`. Each mode runs the rewrite first
and compares it with the original in eager. Only if the two differ does it run the original in that mode too, as the
original may fail there or have the same error. This module needs only torch, so that old releases can run it.
"""

import contextlib
import pickle
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from input_sizes import find_dynamic_axes, find_input_sets
from model_loading import assert_same, clone_inputs, create_onnx_runner, flatten_values, load_module, unload_module


@dataclass(frozen=True)
class ExecutionMode:
    prepare: Callable
    """Takes the model and the sets of inputs, and returns a callable that takes one set."""
    tolerance: float = 2e-4
    resized: bool = False
    """It is called with inputs of other sizes too."""
    dtype: torch.dtype | None = None
    """Of the inputs, and of the model too unless it runs under autocast."""
    autocast: bool = False


def _prepare_eager(model, input_sets):
    return model


def _wrap_with_state(model, input_sets):
    """Also shows what the call does to its inputs and the model's state, and which outputs are contiguous."""

    def run_forward(*inputs):
        outputs = model(*inputs)
        flat = outputs if isinstance(outputs, (tuple, list)) else [outputs]
        return outputs, inputs, model.state_dict(), [t.is_contiguous() for t in flat if torch.is_tensor(t)]

    return run_forward


def _wrap_with_gradients(model, input_sets):
    def run_backward(*inputs):
        sources = [x.requires_grad_() for x in inputs if torch.is_tensor(x) and x.is_floating_point()]
        outputs = model.train()(*clone_inputs(inputs))
        flat = [t for t in torch.utils._pytree.tree_flatten(outputs)[0] if getattr(t, "requires_grad", False)]
        torch.manual_seed(1)
        if flat:
            sum((t * torch.randn(t.shape)).sum() for t in flat).backward()
        gradients = [torch.zeros_like(t) if t.grad is None else t.grad for t in (*sources, *model.parameters())]
        return outputs, len(flat), gradients

    return run_backward


def _trace_model(model, input_sets):
    return torch.jit.trace(model, clone_inputs(input_sets[0]), check_trace=False, strict=False)


def _compile_model(model, input_sets):
    from torch import _dynamo

    _dynamo.reset()
    return torch.compile(model, fullgraph=True, backend="eager")


def _export_model(model, input_sets, strict=False):
    shapes = tuple(
        dict.fromkeys(axes, torch.export.Dim.DYNAMIC) if axes else None for axes in find_dynamic_axes(input_sets)
    )
    return torch.export.export(model, clone_inputs(input_sets[0]), dynamic_shapes=shapes, strict=strict).module()


def _make_onnx_preparer(opset, prepare=_prepare_eager):
    return lambda model, input_sets: create_onnx_runner(
        prepare(model, input_sets), input_sets[0], find_dynamic_axes(input_sets), opset
    )


def _script_model(model, input_sets):
    return torch.jit.script(model)


_LOW_PRECISION_TOLERANCE = 4e-2
EXECUTION_MODES = {
    "eager": ExecutionMode(_wrap_with_state, 0, resized=True),
    "half": ExecutionMode(_prepare_eager, 0, dtype=torch.half),
    "bfloat16": ExecutionMode(_prepare_eager, 0, dtype=torch.bfloat16),
    "autocast": ExecutionMode(_prepare_eager, 0, autocast=True),
    "autocast of half": ExecutionMode(_prepare_eager, 0, dtype=torch.half, autocast=True),
    "gradients": ExecutionMode(_wrap_with_gradients),
    "fx": ExecutionMode(lambda model, sets: torch.fx.symbolic_trace(model)),
    "script": ExecutionMode(_script_model, resized=True),
    "script in half": ExecutionMode(_script_model, _LOW_PRECISION_TOLERANCE, dtype=torch.half),
    "trace": ExecutionMode(_trace_model),
    "trace at other sizes": ExecutionMode(_trace_model, resized=True),
    "trace in half": ExecutionMode(_trace_model, _LOW_PRECISION_TOLERANCE, dtype=torch.half),
    "trace in bfloat16": ExecutionMode(_trace_model, _LOW_PRECISION_TOLERANCE, dtype=torch.bfloat16),
    "compile": ExecutionMode(_compile_model, resized=True),
    "compile under autocast": ExecutionMode(_compile_model, _LOW_PRECISION_TOLERANCE, autocast=True),
    "strict export": ExecutionMode(lambda model, sets: _export_model(model, sets, strict=True)),
    "dynamic export": ExecutionMode(_export_model, resized=True),
    "export in half": ExecutionMode(_export_model, _LOW_PRECISION_TOLERANCE, dtype=torch.half),
    "onnx opset 11": ExecutionMode(_make_onnx_preparer(11)),
    "onnx at other sizes": ExecutionMode(_make_onnx_preparer(17), resized=True),
    "onnx of a script": ExecutionMode(_make_onnx_preparer(17, _script_model)),
    "pickle": ExecutionMode(_prepare_eager, 0),
}
"""The last is the rewritten model, pickled whole and loaded with the original source."""
FAST_MODES = tuple(
    name for name in EXECUTION_MODES if not name.startswith(("compile", "onnx")) and "export" not in name
)
"""The modes that take milliseconds, for tests that try hundreds of programs."""
BASIC_MODES = ("script", "trace", "strict export", "dynamic export", "onnx at other sizes")
"""The modes that even an unsafe fix must pass, on a model for which its assumption holds."""


def _run_model(module, mode, prepare, input_sets, reload=None):
    """Return the outputs for each of `input_sets`, or the exception that stopped them."""
    try:
        torch.manual_seed(0)
        model = module.Model().eval()
        model = _reload_pickled_model(model, module, reload) if reload else model
        if mode.dtype:
            model = model if mode.autocast else model.to(mode.dtype)
            input_sets = _cast_input_sets(input_sets, mode.dtype)
        with torch.autocast("cpu", torch.bfloat16) if mode.autocast else contextlib.nullcontext():
            run = prepare(model, input_sets)
            torch.manual_seed(0)
            return [flatten_values(run(*clone_inputs(inputs))) for inputs in input_sets]
    except Exception as error:
        return error
    finally:
        torch.set_grad_enabled(True)


def _reload_pickled_model(model, saving_module, loading_module):
    stored = pickle.dumps(model)
    sys.modules[saving_module.__name__] = loading_module
    try:
        return pickle.loads(stored)
    finally:
        sys.modules[saving_module.__name__] = saving_module


def _describe_mismatch(actual, expected, tolerance):
    """Return how `actual` differs from `expected`, or an empty string if they are equal within `tolerance`."""
    try:
        if isinstance(actual, Exception):
            raise actual
        if tolerance:  # a capture turns numbers into tensors, and ONNX drops None
            actual, expected = (
                [_convert_number_to_tensor(x) for x in flatten_values(side) if x is not None]
                for side in (actual, expected)
            )
        assert_same(actual, expected, tolerance)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return ""


def _convert_number_to_tensor(value):
    return torch.as_tensor(value) if isinstance(value, (int, float)) else value


def _is_resolved_overflow(original, mode, input_sets, after):
    """Captured in half precision, the rewrite gives what the original gives in float32."""
    if not mode.dtype or not mode.tolerance or mode.autocast:
        return False
    float32_outputs = _run_model(
        original,
        ExecutionMode(_prepare_eager),
        _prepare_eager,
        _cast_input_sets(_cast_input_sets(input_sets, mode.dtype), torch.float32),
    )
    return not isinstance(float32_outputs, Exception) and not _describe_mismatch(
        after, _cast_input_sets(float32_outputs, mode.dtype), mode.tolerance
    )


def _cast_input_sets(input_sets, dtype):
    return [
        [x.to(dtype) if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs] for inputs in input_sets
    ]


def _find_regression(name, original, rewritten, choices):
    """Try ever fewer dynamic axes, until the original or the rewrite works. None if neither ever does."""
    mode, reload = EXECUTION_MODES[name], original if name == "pickle" else None
    prepare_eager = mode.prepare if mode.prepare in (_wrap_with_state, _wrap_with_gradients) else _prepare_eager
    for input_sets in choices if mode.resized else choices[-1:]:
        expected = _run_model(original, mode, prepare_eager, input_sets)
        if isinstance(expected, Exception):
            continue
        after = _run_model(rewritten, mode, mode.prepare, input_sets, reload)
        mismatch = _describe_mismatch(after, expected, mode.tolerance)
        if not mismatch or _is_resolved_overflow(original, mode, input_sets, after):
            return ""
        before = _run_model(original, mode, mode.prepare, input_sets, reload)
        if isinstance(before, Exception):
            if not isinstance(after, Exception):
                return f"an error became a wrong result: {mismatch}"
        elif _describe_mismatch(after, before, mode.tolerance):
            return mismatch
    return None


def run_execution_modes(before, after, modes=EXECUTION_MODES, other_inputs=()):
    """Map each of `modes` to the rewrite's error: empty if it works, or None if the original does not work either.

    `other_inputs` are sets of inputs to try besides those that `find_input_sets` returns.
    """
    original, rewritten = load_module(before), load_module(after)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            choices = find_input_sets(original, other_inputs)
            return {name: _find_regression(name, original, rewritten, choices) for name in modes}
    finally:
        unload_module(original)
        unload_module(rewritten)


def find_regressions(before, after, modes=EXECUTION_MODES, other_inputs=()):
    """Return the error of each execution mode that the rewrite broke, by the name of the mode."""
    outcomes = run_execution_modes(before, after, modes, other_inputs)
    assert any(mismatch is not None for mismatch in outcomes.values()), (
        "the model runs in none of these execution modes"
    )
    return {name: mismatch for name, mismatch in outcomes.items() if mismatch}
