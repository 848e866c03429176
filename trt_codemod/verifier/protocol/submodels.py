"""The part of a model that a job compiles instead of the whole model. This module does not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Submodel:
    """One function call of a forward pass, or a prefix of that pass."""

    call_index: int = 0
    """The index of the function call."""
    truncation_index: int | None = None
    """The index of the statement after which the function is truncated."""
    input_index: int = 0
    """The index of the forward pass in which function calls and operator calls are counted."""
    last_operator_index: int | None = None
    """If set, the submodel is the prefix that ends with this operator call, and the first two fields do not apply."""
