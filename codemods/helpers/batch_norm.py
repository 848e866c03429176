"""Batch norm with running statistics, for which TensorRT-RTX's own layer gives NaN on the script and trace routes."""

from typing import Optional, Tuple

import torch

from trt_codemod.codemods.helpers.capture import _call_with_overrides, _route


# In half precision, the product and the shift would suffer cancellation where the mean is large. The factor of
# one promotes `variance` to float32 or wider without a branch, which the TorchScript frontend could not partition.
def _normalised(
    x: torch.Tensor,
    mean: torch.Tensor,
    variance: torch.Tensor,
    weight: Optional[torch.Tensor],
    bias: Optional[torch.Tensor],
    eps: float,
) -> torch.Tensor:
    """Batch norm as one product and one sum, in float32 or wider."""
    scale = torch.rsqrt(variance * torch.ones_like(variance.float()) + eps)
    scale = scale if weight is None else scale * weight
    shift = -mean * scale if bias is None else bias - mean * scale
    shape = [1, -1, 1, 1, 1, 1, 1, 1][: x.dim()]
    result = (x * scale.reshape(shape) + shift.reshape(shape)).type_as(x)
    if not torch.jit.is_scripting():
        if x.dim() < 4 or not x.movedim(1, -1).is_contiguous():  # PyTorch preserves only the channels-last layout
            result = result.contiguous()
    return result


def _batch_norm(
    input: torch.Tensor,
    running_mean: Optional[torch.Tensor],
    running_var: Optional[torch.Tensor],
    weight: Optional[torch.Tensor] = None,
    bias: Optional[torch.Tensor] = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> torch.Tensor:
    """`F.batch_norm`, as a product and a sum in TorchScript, where TensorRT's own layer gives NaN."""
    if _route() in ("script", "trace") and not training and running_mean is not None and running_var is not None:
        return _normalised(input, running_mean, running_var, weight, bias, eps)
    return torch.nn.functional.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


# Pickles of whole models refer to this function by its name.
def _batch_norm_as_product(
    layer: torch.nn.BatchNorm2d, inputs: Tuple[torch.Tensor], output: torch.Tensor
) -> torch.Tensor:
    """A hook that redoes batch norm as a product and a sum in TorchScript, where TensorRT's own layer gives NaN."""
    if not torch.jit.is_scripting():
        if hasattr(layer, "activation_post_process"):  # once quantised, a layer with a hook cannot be traced
            for key, hook in list(layer._forward_hooks.items()):
                if hook is _batch_norm_as_product:
                    layer._forward_hooks.pop(key, None)
        if _route() != "trace" or not inputs:
            return output
        is_plain = getattr(layer.forward, "__module__", "") == "torch.nn.modules.batchnorm"
        if not is_plain or list(layer._forward_hooks.values())[:1] != [_batch_norm_as_product]:
            return output
    # Fusing and quantising move hooks to other kinds of layer.
    if hasattr(layer, "running_var") and not hasattr(layer, "zero_point"):
        mean, variance = layer.running_mean, layer.running_var
        if mean is not None and variance is not None and not layer.training:
            return _normalised(inputs[0], mean, variance, layer.weight, layer.bias, layer.eps)
    return output


def _hook_batch_norms(model: torch.nn.Module) -> torch.nn.Module:
    """Gives that hook to each plain batch norm in `model`. Eager PyTorch, training and export are unaffected."""
    if isinstance(model, torch.nn.Module) and hasattr(model, "_modules"):
        for layer in torch.nn.Module.modules(model):
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) and not layer._forward_hooks:
                if getattr(layer.forward, "__module__", "") == "torch.nn.modules.batchnorm":
                    layer.register_forward_hook(_batch_norm_as_product)
    return model


def _call_with_2d_norms(layer, x):  # type: ignore[no-untyped-def]
    """Call a layer. Its 1-D batch norms get a fourth axis, which Torch-TensorRT cannot add if two sizes vary."""
    if _route() != "dynamo":
        return layer(x)
    operator = torch.nn.functional.batch_norm

    def apply_norm(input, *args, **kwargs):  # type: ignore[no-untyped-def]
        if input.dim() != 3:
            return operator(input, *args, **kwargs)
        return operator(input.contiguous().unsqueeze(3), *args, **kwargs).squeeze(3)

    return _call_with_overrides({operator: apply_norm}, layer, x)
