"""Detects the execution mode of a helper, so that eager PyTorch keeps the original operator."""

import torch


# In torch 2.11 `is_exporting()` is true under `torch.compile` too, and only the private flag is right. Releases
# without that flag do not need it. Before 2.16 both are process-wide, so the exporting thread is identified by dynamo
# or by the `TorchFunctionMode` of a non-strict export, which `has_torch_function` detects for any argument.
def _route() -> str:
    """Who is capturing this call. `torch.compile` and `torch.fx` count as eager."""
    if not torch.jit.is_scripting():
        compiler = getattr(torch, "compiler", None)  # absent before PyTorch 2.1
        exporting = getattr(compiler, "is_exporting", getattr(compiler, "is_compiling", bool))()
        if exporting:  # before PyTorch 2.16, also true in other threads, and in 2.11 under `torch.compile`
            in_thread = torch.compiler.is_dynamo_compiling() or torch.overrides.has_torch_function((0,))
            exporting = in_thread and getattr(compiler, "_is_exporting_flag", True)
        if not exporting and not torch.jit.is_tracing():
            return "eager"
        return "onnx" if torch.onnx.is_in_onnx_export() else "dynamo" if exporting else "trace"
    return "script"


def _is_exported() -> bool:
    """Whether this call is being captured for the dynamo or the ONNX route."""
    if not torch.jit.is_scripting():
        return _route() in ("dynamo", "onnx")
    return False


# Dynamo cannot trace a class definition, so a strict export gets the original operators. A replacement runs with this
# mode disabled, so it may call the function that it replaces.
def _call_with_overrides(overrides, layer, *args, **kwargs):  # type: ignore[no-untyped-def]
    """Call `layer` with each torch function in `overrides` replaced by its value, in this thread only."""
    if getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)():
        return layer(*args, **kwargs)

    class OverrideMode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
            return overrides.get(function, function)(*args, **(kwargs or {}))

    with OverrideMode():
        return layer(*args, **kwargs)
