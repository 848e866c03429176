"""Finds the spec of a module without importing its parent packages, as `importlib.util.find_spec` would."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


def find_module_spec(name: str, search_path: Sequence[str] = ()) -> ModuleSpec | None:
    """Return the spec of the dotted `name`, or None. The directories of `search_path` precede `sys.path`."""
    parts, spec = name.split("."), None
    if not all(part.isidentifier() for part in parts):
        return None
    directories = [*search_path, *sys.path]
    for depth, part in enumerate(parts, 1):
        # The path finder needs only the last part. That of an editable install needs the whole name.
        specs = (
            finder.find_spec(part if finder is PathFinder else ".".join(parts[:depth]), directories)
            for finder in sys.meta_path
        )
        if (spec := next(filter(None, specs), None)) is None:
            return None
        directories = list(spec.submodule_search_locations or ())
    return spec
