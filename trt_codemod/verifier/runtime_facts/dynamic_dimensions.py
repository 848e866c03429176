"""Records which numbers, and which dimensions of which tensors, differ between the input sets of a recipe."""

import torch

_Sizes = tuple[float, ...]


class SizeLog:
    def __init__(self) -> None:
        self._calls: list[dict[int, list[_Sizes]]] = []
        """For each call of the model and each expression, the sizes that it had, in order."""

    def start_call(self) -> None:
        self._calls.append({})

    def record_value(self, expression_index: int, value: object) -> None:
        if self._calls and (sizes := _get_sizes(value)) is not None:
            self._calls[-1].setdefault(expression_index, []).append(sizes)

    def find_dynamic_dims(self, expression_index: int) -> tuple[int, ...] | None:
        """Return None if the calls cannot be compared, as when only some of them evaluated the expression."""
        runs = [call.get(expression_index, []) for call in self._calls]
        if len(runs) < 2 or not runs[0] or len({tuple(map(len, run)) for run in runs}) > 1:
            return None
        by_axis = (enumerate(zip(*evaluations, strict=True)) for evaluations in zip(*runs, strict=True))
        return tuple(sorted({axis for axes in by_axis for axis, sizes in axes if len(set(sizes)) > 1}))

    def find_constant(self, expression_index: int) -> int | None:
        """Return the value of an int expression, if it was the same in every evaluation."""
        values = {value for call in self._calls for sizes in call.get(expression_index, []) for value in sizes}
        single_value = values.pop() if len(values) == 1 else None
        return single_value if isinstance(single_value, int) else None


def _get_sizes(value: object) -> _Sizes | None:
    if isinstance(value, torch.Tensor):
        return None if torch.nn.parameter.is_lazy(value) or value.is_nested else tuple(value.shape)
    if type(value) in (int, float) and isinstance(value, (int, float)):
        return (value,)
    if type(value) in (tuple, list, torch.Size) and isinstance(value, (tuple, list)) and len(value) <= 8:
        return tuple(value) if all(type(item) is int for item in value) else None
    return None
