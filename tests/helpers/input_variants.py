"""Generates variants of a model's inputs: other dtypes, other strides, and special values."""

import torch

DTYPES = {"float64": torch.float64, "float16": torch.float16, "bfloat16": torch.bfloat16}
SPECIAL_VALUES = {"inf": float("inf"), "-inf": float("-inf"), "nan": float("nan")}
INPUT_VARIANTS = ("original", *DTYPES, "noncontiguous", *SPECIAL_VALUES)


def _is_float_tensor(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def cast_inputs(inputs, dtype):
    return tuple(value.to(dtype) if _is_float_tensor(value) else value for value in inputs)


def _reverse_strides(value):
    if not isinstance(value, torch.Tensor):
        return value
    axes = list(reversed(range(value.dim())))
    return torch.stack([value.permute(axes)] * 2, -1)[..., 0].permute(axes)


def copy_inputs(inputs):
    """Copies with the same strides, which `clone` does not keep for a tensor with gaps."""
    return tuple(
        torch.empty_strided(value.shape, value.stride(), dtype=value.dtype).copy_(value)
        if isinstance(value, torch.Tensor)
        else value
        for value in inputs
    )


def _set_element(tensor, index, value):
    result = tensor.clone(memory_format=torch.contiguous_format)
    result.view(-1)[index] = value
    return result


def generate_input_variants(inputs, seed):
    """Yields the name and the inputs of each variant. A special value goes into one float input, then into all."""
    inputs = tuple(value.detach().contiguous() if isinstance(value, torch.Tensor) else value for value in inputs)
    yield "original", inputs
    yield "noncontiguous", tuple(map(_reverse_strides, inputs))
    positions = [position for position, value in enumerate(inputs) if _is_float_tensor(value) and value.numel()]
    for name, dtype in DTYPES.items() if positions else ():
        yield name, cast_inputs(inputs, dtype)
    selections = [[position] for position in positions] + [positions] * (len(positions) > 1)
    for offset, (name, special) in enumerate(SPECIAL_VALUES.items()):
        for selected in selections:
            yield (
                name,
                tuple(
                    _set_element(value, (seed + offset * 7) % value.numel(), special) if position in selected else value
                    for position, value in enumerate(inputs)
                ),
            )
