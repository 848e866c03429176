"""Selects the stack frame that belongs to the model's own code, using only syntax trees."""

import ast
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import read_source
from trt_codemod.verifier.protocol.jobs import Job, Location
from trt_codemod.verifier.sources.line_mapping import Definition, find_enclosing_definitions

_INSTALLED_PACKAGE = re.compile(r"/(?:site|dist)-packages/([^/]+)")


def find_user_frame(stack: Sequence[Location], get_text: Callable[[str], str]) -> Location | None:
    """Return the innermost frame that is neither a decorator's wrapper nor a utility of another library.

    A function of an installed library belongs to the model only if a module of that same library calls it. So a model
    from transformers is followed into its attention function, while a call of `einops.rearrange` stays at the call.
    """
    enclosing = [find_enclosing_definitions(get_text(frame.path), frame.line) for frame in stack]
    for index, frame in enumerate(stack):
        callers = (
            outer
            for outer, definitions in zip(stack[index:], enclosing[index:], strict=True)
            if _is_in_module(definitions)
        )
        library = _get_library_name(frame)
        if not _is_wrapper(enclosing[index]) and (not library or library == _get_library_name(next(callers, frame))):
            return frame
    return next(iter(stack), None)


def read_job_text(job: Job, path: str) -> str:
    """Return the text of `path` that `job` imports, or an empty string if the file cannot be read."""
    try:
        return job.sources.get(Path(path)) or read_source(path).text
    except SourceError:
        return ""


def get_qualified_name(text: str, line: int) -> str:
    """Return the qualified name of the definition that encloses `line`, such as `Attention.forward`."""
    return ".".join(definition.name for definition in find_enclosing_definitions(text, line))


def _get_library_name(frame: Location) -> str:
    match = _INSTALLED_PACKAGE.search(frame.path)
    return match[1] if match else ""


def _is_in_module(enclosing: list[Definition]) -> bool:
    members = [member for definition in enclosing if isinstance(definition, ast.ClassDef) for member in definition.body]
    return any(isinstance(member, ast.FunctionDef) and member.name == "forward" for member in members)


def _is_wrapper(enclosing: list[Definition]) -> bool:
    functions = [definition for definition in enclosing if isinstance(definition, ast.FunctionDef)]
    return len(functions) > 1 and bool(functions[-1].args.vararg and functions[-1].args.kwarg)
