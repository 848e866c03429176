"""The function calls and statements of one forward pass, as a worker reports them."""

from dataclasses import dataclass

from trt_codemod.verifier.protocol.jobs import Location


@dataclass(frozen=True)
class Invocation:
    """One call of a function during a forward pass."""

    index: int
    parent: int | None
    name: str
    location: Location
    """The location of the function's definition."""
    caller: Location | None
    is_builtin: bool
    """Whether the function is the forward method of a `torch.nn` layer."""
    path_key: str
    """Equal for calls of one function that executed the same lines."""
    signature: str
    """Equal for calls with the same `path_key`, input shapes and layer settings."""
    operators: frozenset[str]
    """The operators that the function and its callees ran."""


@dataclass(frozen=True)
class TracedStatement:
    """A statement after which a function can be truncated."""

    truncation_index: int
    line: int
    end_line: int
    operators: tuple[str, ...]


@dataclass
class CallTrace:
    invocations: list[Invocation]
    """In order of return, so callees precede their callers."""
    statements: dict[int, list[TracedStatement]]


@dataclass(frozen=True)
class PrefixEnd:
    """An operator call after which a forward pass can be truncated."""

    call_index: int
    stack: tuple[Location, ...]
    operators: tuple[str, ...]
