"""Imports a model from source and compares results. It needs only torch, so that old releases can run it too."""

import inspect
import io
import itertools
import linecache
import sys
import types

import torch

_module_counter = itertools.count()


def load_module(source):
    """Imports `source` so that TorchScript can read it."""
    name = f"generated_model_{next(_module_counter)}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = f"{name}.py"
    linecache.cache[module.__file__] = (len(source), None, source.splitlines(keepends=True), module.__file__)
    exec(compile(source, module.__file__, "exec"), vars(module))
    return module


def unload_module(module):
    del sys.modules[module.__name__], linecache.cache[module.__file__]


def flatten_values(value):
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flatten_values(item)]
    return [value.detach().clone() if isinstance(value, torch.Tensor) else value]


def clone_inputs(inputs):
    return tuple(value.clone() if isinstance(value, torch.Tensor) else value for value in inputs)


def assert_same(actual, expected, tolerance=0.0):
    actual, expected = flatten_values(actual), flatten_values(expected)
    assert len(actual) == len(expected)
    for actual_leaf, expected_leaf in zip(actual, expected, strict=True):
        if isinstance(expected_leaf, torch.Tensor):
            torch.testing.assert_close(actual_leaf, expected_leaf, rtol=tolerance, atol=tolerance, equal_nan=True)
        else:
            assert type(actual_leaf) is type(expected_leaf) and repr(actual_leaf) == repr(expected_leaf)


def create_onnx_runner(model, inputs, axes=(), opset=None):
    """Return a callable that runs `model` in ONNX Runtime. `axes` has the dynamic axes of each input."""
    import onnxruntime

    names, file = [f"input{n}" for n in range(len(inputs))], io.BytesIO()
    options = {"input_names": names, "dynamic_axes": dict(zip(names, map(list, axes), strict=False))}
    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        options["dynamo"] = False
    torch.onnx.export(model, clone_inputs(inputs), file, opset_version=opset, **options)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(file.getvalue(), settings)

    def run_session(*values):
        feed = {
            session_input.name: values[names.index(session_input.name)].numpy()
            for session_input in session.get_inputs()
        }
        return [torch.as_tensor(output) for output in session.run(None, feed)]

    return run_session
