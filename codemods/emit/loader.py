"""Reads the functions under `codemods/helpers/` as text. Importing them would import torch."""

import re
from functools import cache
from pathlib import Path

from trt_codemod.analysis.inference.interprocedural import HelperResult
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.target_specialization import ROUTE_FUNCTION_NAME, add_specializer
from trt_codemod.core.edits import Helper

_HELPER_DIRECTORY = Path(__file__).parent.with_name("helpers")
_LINTER_DIRECTIVE = re.compile(r"  # (?:type: ignore|noqa).*")
_LEADING_COMMENT = re.compile(r"\A(?:#.*\n)+")


def read_helper(name: str, result: HelperResult, *dependencies: Helper) -> Helper:
    """`name` is `module.function`. `dependencies` are the helpers that it calls, apart from `_route`."""
    module, _, function = name.rpartition(".")
    source = _read_function_sources(module)[function]
    if function == ROUTE_FUNCTION_NAME or ROUTE_FUNCTION_NAME not in source:
        return Helper(f"\n{source}\n", result, dependencies)
    return add_specializer(Helper(f"\n{source}\n", result, (ROUTE, *dependencies)))


@cache
def _read_function_sources(module: str) -> dict[str, str]:
    text = (_HELPER_DIRECTORY / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    # The formatter puts two blank lines between functions, and nowhere inside one.
    blocks = _LINTER_DIRECTIVE.sub("", text).strip("\n").split("\n\n\n")
    # A comment above a function is for this project's developers, and is not emitted.
    blocks = [_LEADING_COMMENT.sub("", block) for block in blocks]
    return {block[4 : block.index("(")]: block for block in blocks if block.startswith("def ")}


ROUTE = read_helper(f"capture.{ROUTE_FUNCTION_NAME}", result_models.make_scalar_model("str"))
