"""Runs the export path of a helper in eager PyTorch, which is far cheaper than an export."""

import types

import torch

SIMULATED_ROUTES = ("eager", "dynamo", "onnx", "onnx-dynamo", "trace", "script")


class _ModuleProxy(types.ModuleType):
    def __init__(self, module, **overrides):
        super().__init__(module.__name__)
        vars(self).update(overrides, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


def build_torch_proxy(route):
    """A stand-in for the `torch` global of a rewritten module, whose capture predicates answer as on `route`."""
    is_exporting = route in ("dynamo", "onnx-dynamo")
    return _ModuleProxy(
        torch,
        jit=_ModuleProxy(
            torch.jit, is_scripting=lambda: route == "script", is_tracing=lambda: route in ("trace", "onnx")
        ),
        overrides=_ModuleProxy(
            torch.overrides,
            has_torch_function=lambda values: is_exporting or torch.overrides.has_torch_function(values),
        ),
        onnx=_ModuleProxy(torch.onnx, is_in_onnx_export=lambda: route.startswith("onnx")),
        compiler=_ModuleProxy(
            torch.compiler,
            is_compiling=lambda: is_exporting,
            is_exporting=lambda: is_exporting,
            _is_exporting_flag=is_exporting,
        ),
    )
