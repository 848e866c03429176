"""Renders cases as the source of a model and rewrites it, so that the emitted code is what is tested."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from census.cases import Case
from trt_codemod.codemods.operator_support.replacements import REPLACEMENTS
from trt_codemod.codemods.rules.operators.fourier_transform import FOURIER_REPLACEMENTS
from trt_codemod.config.options import Options
from trt_codemod.linter.linter import Linter

RULES = frozenset({"unsupported-operator", "fourier-transform", "atan2-zero", "large-topk", "grid-sample"})
REPLACED_ENTRIES = (
    *REPLACEMENTS,
    *FOURIER_REPLACEMENTS,
    "torch.atan2 values=zero",
    "torch.topk k=>3840",
    "torch.nn.functional.grid_sample mode=bilinear",
)
"""The entries of the operator table that have a replacement."""

_CASTS = {torch.bool: ".to(torch.bool)", torch.float32: ".float()"}


def rewrite_cases(cases: Sequence[Case]) -> list[Case]:
    """Return the cases that get a fix, each with the rewritten source."""
    methods = (_render_method(f"forward_{index}", case) for index, case in enumerate(cases))
    before = "import torch\n\n\nclass Model(torch.nn.Module):\n" + "\n".join(methods)
    options = Options(select=RULES, unsafe_fixes=True, targets=("dynamo", "onnx"))
    after = Linter(options).analyse_source(Path("/nonexistent/model.py"), before).apply_fixes().text
    old, new = ([ast.dump(method) for method in _parse_methods(text)] for text in (before, after))
    return [replace(case, source=(after, f"forward_{n}")) for n, case in enumerate(cases) if old[n] != new[n]]


def _parse_methods(text: str) -> list[ast.stmt]:
    return next(node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)).body


def _render_method(name: str, case: Case) -> str:
    parameters: list[str] = []

    def render_value(value: Any) -> str:
        if isinstance(value, torch.Tensor):
            parameters.append(x := f"x{len(parameters)}")
            return f"torch.complex({x}[..., 0], {x}[..., 1])" if value.is_complex() else x + _CASTS.get(value.dtype, "")
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(render_value, value))}]"
        return f'float("{value}")' if str(value) in ("inf", "-inf", "nan") else repr(value)

    arguments = [*map(render_value, case.args), *(f"{key}={render_value(value)}" for key, value in case.kwargs.items())]
    call, result = f"{case.callee}({', '.join(arguments)})", case.call_operator(case.list_tensors())
    if isinstance(result, tuple) and len(result) == 2:
        body = f"first, second = {call}\n        return first, second"
    elif isinstance(result, torch.Tensor) and result.is_complex():
        body = f"z = {call}\n        return torch.stack([torch.real(z), torch.imag(z)], -1)"
    else:
        body = f"return {call}"
    return f"    def {name}(self, {', '.join(f'{x}: torch.Tensor' for x in parameters)}):\n        {body}\n"
