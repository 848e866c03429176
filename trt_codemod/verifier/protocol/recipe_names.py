"""Resolves a recipe name to a file, without importing anything."""

import os
from pathlib import Path

from trt_codemod.core.errors import CodemodError
from trt_codemod.files.module_lookup import find_module_spec


def split_recipe(recipe: str) -> tuple[str, str]:
    """Return the file or module, and the name of the factory in it."""
    source, colon, factory = recipe.rpartition(":")
    if not colon or os.path.exists(recipe):
        return recipe, "Model"
    if not all(part.isidentifier() for part in factory.split(".")):
        raise CodemodError(f"{recipe}: expected FILE.py, FILE.py:factory or package.module:factory")
    return source, factory


def is_file_path(source: str) -> bool:
    return source.endswith(".py") or os.sep in source or os.path.isfile(source)


def find_recipe_file(recipe: str) -> Path:
    source, _ = split_recipe(recipe)
    if is_file_path(source) or (os.path.isdir(source) and source == recipe):
        if os.path.isdir(source):
            raise CodemodError(
                f"{source}: is a directory; the recipe comes first, a Python file with Model and inputs()"
            )
        if not os.path.exists(source):
            raise CodemodError(f"{source}: no such file")
        return Path(source)
    spec = find_module_spec(source, [os.getcwd()])
    if spec is None or not spec.has_location or spec.origin is None:
        raise CodemodError(f"{source}: no such file or module")
    return Path(spec.origin)
