"""Finds the attribute that prevents scripting a module. TorchScript's error message has no line for it."""

import ast
import inspect
import textwrap
import traceback
from collections.abc import Iterator

import torch

from trt_codemod.verifier.protocol.jobs import Location
from trt_codemod.verifier.protocol.messages import is_model_code, resolve_path


def find_unscriptable_attribute(error: BaseException) -> tuple[str, Location] | None:
    """Return the attribute's name, such as `Encoder.config`, and the line that declares or assigns it."""
    module, name = None, None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == "torch.jit._recursive":
            module = frame.f_locals.get("nn_module", module)
            name = frame.f_locals.get("name") if frame.f_code.co_name == "infer_type" else name
    if not isinstance(module, torch.nn.Module) or not isinstance(name, str):
        return None
    bindings = [binding for cls in type(module).__mro__ for binding in _find_bindings(cls, name)]
    # The cause is the annotation if the message mentions one, and otherwise the value.
    expects_annotation = "annotation" in str(error)
    location = next(
        (location for location, annotated in bindings if annotated == expects_annotation),
        bindings[0][0] if bindings else None,
    )
    return (f"{type(module).__name__}.{name}", location) if location else None


def _find_bindings(cls: type, name: str) -> Iterator[tuple[Location, bool]]:
    """Yield each location that binds `name`, and whether it is an annotation in the class body."""
    try:
        path, (lines, first_line) = inspect.getfile(cls), inspect.getsourcelines(cls)
        definition = ast.parse(textwrap.dedent("".join(lines))).body[0] if is_model_code(path) else None
    except (OSError, TypeError, SyntaxError):
        return
    if not isinstance(definition, ast.ClassDef):
        return
    for node in definition.body:
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == name:
            yield Location(resolve_path(path), first_line + node.lineno - 1), True
    for child in ast.walk(definition):
        if (
            isinstance(child, ast.Attribute)
            and isinstance(child.ctx, ast.Store)
            and ast.unparse(child) == f"self.{name}"
        ):
            yield Location(resolve_path(path), first_line + child.lineno - 1), False
