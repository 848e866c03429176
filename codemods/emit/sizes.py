"""Shared code for the fixes that create a tensor from sizes."""

import ast
from collections.abc import Mapping

from trt_codemod.analysis.inference.abstract_value import TENSOR
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.torch_model.operators import infer_tensor_operator
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Helper


def load_factory_helper(name: str, factory: str) -> Helper:
    """A helper that takes the arguments of one of PyTorch's factories, and that the analysis treats like it."""
    return read_helper(name, lambda frame, call: infer_tensor_operator(frame, factory, call) or TENSOR)


def format_factory_keywords(scope: Scope, arguments: Mapping[str, ast.expr]) -> list[str]:
    return [
        f"{name}={scope.get_placeholder(value)}" for name, value in arguments.items() if name in ("dtype", "device")
    ]


def build_size_source(tensor: ast.expr, axis: int) -> str:
    """`tensor.shape[axis]`, for an edit that does not enclose `tensor` and so cannot use a placeholder."""
    return f"{ast.unparse(ast.Attribute(tensor, 'shape'))}[{axis}]"
