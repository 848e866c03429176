"""Generates inputs that meet the condition under which a rule's wrong result occurs, such as a repeated index."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from trt_codemod.codemods import find_rule_names
from trt_codemod.core.findings import Finding
from trt_codemod.core.rule import FaultTrigger
from trt_codemod.verifier.audit.dependence import Dependence, DependenceTracker, find_tensors
from trt_codemod.verifier.model.coverage import get_model_frames
from trt_codemod.verifier.model.pytree import Call, set_seed

_MASKED_LOGIT = -1e4


@dataclass(frozen=True)
class Trigger:
    description: str
    get_operands: Callable[[str, tuple[Any, ...], dict[str, Any]], list[torch.Tensor]]
    """Selects the indices or masks from the name and the arguments of a torch call."""
    is_met: Callable[[str, tuple[Any, ...], list[torch.Tensor]], bool]
    """Gets the name, the positional arguments and the selected operands."""
    mutate: Callable[[torch.Tensor], torch.Tensor | None]
    """Returns a variant of one input of the model, or None if that input cannot be the index or the mask."""

    def generate_calls(self, call: Call) -> Iterator[Call]:
        """Yield `call` with one input mutated at a time."""
        leaves, tree_spec = pytree.tree_flatten((call.args, call.kwargs))
        for index, leaf in enumerate(leaves):
            is_mutable = isinstance(leaf, torch.Tensor) and leaf.dim() > 0 and leaf.numel() > 1
            if is_mutable and (variant := self.mutate(leaf)) is not None:
                yield Call(*pytree.tree_unflatten([*leaves[:index], variant, *leaves[index + 1 :]], tree_spec))


def _is_integer(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64)


def _get_write_indices(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    if name.startswith("index_put"):
        return list(filter(_is_integer, find_tensors(kwargs.get("indices", args[1:2]))))
    if name.startswith(("index_add", "scatter")):
        return list(filter(_is_integer, find_tensors(kwargs.get("index", args[1:]))))[:1]
    return []


def _has_repeated_index(name: str, args: tuple[Any, ...], indices: list[torch.Tensor]) -> bool:
    if name.startswith("scatter") and indices[0].dim() > 1:
        # Each slice along the axis has its own destinations. An axis that is passed by keyword is not known here.
        axes = [args[1]] if len(args) > 1 and isinstance(args[1], int) else range(indices[0].dim())
        return all(bool((indices[0].sort(axis)[0].diff(dim=axis) == 0).any()) for axis in axes)
    destinations = torch.stack([index.flatten() for index in torch.broadcast_tensors(*indices)], 1)
    return len(destinations.unique(dim=0)) < len(destinations)


def _repeat_first_index(tensor: torch.Tensor) -> torch.Tensor | None:
    """Copy the first slice along each axis to the second, which keeps every value in its valid range."""
    if not _is_integer(tensor):
        return None
    variant = tensor.clone()
    longest_axis = max(range(tensor.dim()), key=tensor.size)
    variant.select(longest_axis, 1).copy_(tensor.select(longest_axis, 0))
    return variant


def _get_read_indices(name: str, args: tuple[Any, ...], _: dict[str, Any]) -> list[torch.Tensor]:
    return list(filter(_is_integer, find_tensors(args[1:]))) if name == "__getitem__" else []


def _has_negative_index(_name: str, _args: tuple[Any, ...], indices: list[torch.Tensor]) -> bool:
    return any(bool((index < 0).any()) for index in indices)


def _negate_indices(tensor: torch.Tensor) -> torch.Tensor | None:
    return -1 - tensor if _is_integer(tensor) else None


def _get_attention_masks(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """Return each mask as a boolean tensor or a bias, with the convention of `scaled_dot_product_attention`."""
    if name == "scaled_dot_product_attention":
        return find_tensors(kwargs.get("attn_mask", args[3:4]))
    if name == "multi_head_attention_forward":
        return find_tensors([kwargs.get("key_padding_mask"), kwargs.get("attn_mask")])
    return []


def _has_padding(name: str, _: tuple[Any, ...], masks: list[torch.Tensor]) -> bool:
    """Return whether a mask hides a key from the last query, which neither a causal mask nor a missing one does."""
    hides = name == "multi_head_attention_forward"
    hidden = [mask <= _MASKED_LOGIT / 2 if mask.is_floating_point() else mask == hides for mask in masks]
    return any(bool((mask if hides or mask.dim() < 2 else mask[..., -1, :]).any()) for mask in hidden)


def _pad_mask(tensor: torch.Tensor) -> torch.Tensor | None:
    """Mask the last third of the last axis, or shorten a vector of lengths by a third."""
    variant, start = tensor.clone(), tensor.shape[-1] * 2 // 3
    if not bool(((tensor == 0) | (tensor == 1)).all()):
        return (tensor * 2 // 3).clamp(min=1) if _is_integer(tensor) and tensor.dim() == 1 else None
    if tensor.shape[-1] < 2:
        return None
    is_zero_visible = not bool(tensor[..., 0].any())
    variant[..., start:] = 0 if not is_zero_visible else _MASKED_LOGIT if tensor.is_floating_point() else 1
    return variant


_TRIGGERS_BY_KIND: dict[FaultTrigger, Trigger] = {
    "repeated-index": Trigger("a repeated index", _get_write_indices, _has_repeated_index, _repeat_first_index),
    "negative-index": Trigger("a negative index", _get_read_indices, _has_negative_index, _negate_indices),
    "padded-mask": Trigger("a padded mask", _get_attention_masks, _has_padding, _pad_mask),
}
TRIGGERS = {name: trigger for kind, trigger in _TRIGGERS_BY_KIND.items() for name in find_rule_names(kind)}
"""By rule name."""


class _TriggerMonitor(DependenceTracker):
    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__()
        self._findings = findings
        self.triggered: set[Finding] = set()
        self.input_dependent: set[Finding] = set()
        self.observed: set[Finding] = set()

    def visit_call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        frames = get_model_frames(sys._getframe())
        for finding in self._findings:
            if not any(
                frame.path == finding.path and finding.line <= frame.line <= finding.end_line for frame in frames
            ):
                continue
            self.observed.add(finding)
            trigger = TRIGGERS.get(finding.rule)
            operands = trigger.get_operands(name, args, kwargs) if trigger else find_tensors((args, kwargs))
            if Dependence.VALUES in self.get_dependence(operands):
                self.input_dependent.add(finding)
            if trigger and operands and trigger.is_met(name, args, operands):
                self.triggered.add(finding)


def find_exercised_findings(model: torch.nn.Module, call: Call, findings: Sequence[Finding]) -> set[Finding]:
    """Return the findings whose trigger `call` meets, or whose operands no other input values can change."""
    monitor, arguments = _TriggerMonitor(findings), call.copy()
    monitor.mark_inputs(arguments.get_tensors())
    set_seed(0)
    with monitor:
        model(*arguments.args, **arguments.kwargs)
    return monitor.triggered | (monitor.observed - monitor.input_dependent)
