"""Runs a recipe's `compare(expected, actual)`, which replaces the tolerance."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.checks.elementwise import has_same_kind
from trt_codemod.verifier.model.pytree import Call, Leaves, walk_leaves
from trt_codemod.verifier.model.recipes import Recipe
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.messages import describe_exception

_CONTRACT = "it must return True or False, or raise AssertionError to reject"


@dataclass
class AcceptanceTest:
    recipe_name: str
    function: Callable[[Any, Any], Any]
    template: Any
    """One result of the model. An engine returns a flat list, which is put back into this structure."""

    def describe_rejection(self, expected: Sequence[Any], actual: Sequence[Any]) -> str:
        """Return an empty string if `compare` accepts the leaves `actual`. Otherwise return the reason."""
        return self._call_function(expected, actual)[0]

    def validate_function(self, outputs: list[Leaves]) -> list[str]:
        """Return warnings. Raises CodemodError if `compare` rejects the original's `outputs`, or never asserts."""
        calls = [[leaf for _, leaf in call if isinstance(leaf, torch.Tensor)] for call in outputs]
        for tensors in calls:
            if rejection := self.describe_rejection(tensors, tensors):
                raise CodemodError(f"{self.recipe_name}: given the original's output as both arguments, {rejection}")
        results = [self._call_function(tensors, list(map(_corrupt_tensor, tensors))) for tensors in calls]
        if any(rejection for rejection, _ in results):
            return []
        if all(result is None for _, result in results):
            raise CodemodError(f"{self.recipe_name}: `compare` returns None for a wrong output too; {_CONTRACT}")
        return ["the recipe's `compare` accepts outputs in which every value is wrong, so it proves little"]

    def _call_function(self, expected: Sequence[Any], actual: Sequence[Any]) -> tuple[str, Any]:
        """Return the reason for a rejection, if any, and the return value of `compare`."""
        expected, actual = ([x for x in side if isinstance(x, torch.Tensor)] for side in (expected, actual))
        tensor_count = len(_list_tensors(self.template))
        if not len(expected) == len(actual) == tensor_count:
            return f"`compare` needs the {tensor_count} tensors of the first call, but there are {len(actual)}", None
        actual = [
            new.to(old.dtype) if has_same_kind(old, new) else new for old, new in zip(expected, actual, strict=True)
        ]
        arguments = self._build_output(expected), self._build_output(actual)
        try:
            result = self.function(*arguments)
        except AssertionError as error:
            reason = " ".join(str(error).split()) or "AssertionError"
            return f"the recipe's `compare` rejects the output: {reason}", None
        except Exception as error:
            return f"the recipe's `compare` raises {describe_exception(error)}", None
        if result is not None and not _is_boolean(result):
            kind = f"a {result.dtype} tensor of shape {list(result.shape)}" if torch.is_tensor(result) else repr(result)
            return f"the recipe's `compare` returns {kind[:80]}; {_CONTRACT}", result
        return "" if result is None or result else "the recipe's `compare` returns False", result

    def _build_output(self, tensors: Sequence[torch.Tensor]) -> Any:
        """Return a copy of the template that holds CPU copies of `tensors`."""
        replacements = (tensor.detach().to("cpu", copy=True) for tensor in tensors)

        def replace_tensors(node: Any) -> Any:
            return copy.deepcopy(node, {id(tensor): next(replacements) for tensor in _list_tensors(node)})

        return pytree.tree_map(replace_tensors, self.template)


def load_acceptance_test(recipe: Recipe, job: Job, model: torch.nn.Module, call: Call) -> AcceptanceTest | None:
    """Return None if the recipe defines no `compare`, or if `job.atol` or `job.rtol` overrides it."""
    if job.atol is not None or job.rtol is not None or (function := recipe.get_compare_function()) is None:
        return None
    try:
        inspect.signature(function).bind(None, None)
    except TypeError as error:
        raise CodemodError(f"{job.recipe}: `compare` must take the arguments (expected, actual): {error}") from None
    except ValueError:  # Built-in functions such as `torch.allclose` have no signature.
        pass
    arguments = call.copy()
    with Snapshot(model):
        return AcceptanceTest(job.recipe, function, model(*arguments.args, **arguments.kwargs))


def _list_tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in walk_leaves(value, "") if isinstance(leaf, torch.Tensor)]


def _is_boolean(value: Any) -> bool:
    """True for a bool, and for a NumPy or torch boolean with one element."""
    is_boolean_array = str(getattr(value, "dtype", "")).endswith("bool") and all(size == 1 for size in value.shape)
    return isinstance(value, bool) or is_boolean_array


def _corrupt_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """Change the sign, magnitude and order of the values, so that any useful acceptance test rejects them."""
    return ~tensor if tensor.dtype == torch.bool else -3 * tensor.to_dense() - 100
