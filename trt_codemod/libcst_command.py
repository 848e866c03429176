"""Runs the rules from LibCST's command line:

python -m libcst.tool codemod -x trt_codemod.libcst_command.TensorRTCommand --no-format PATH...
"""

import argparse
from typing import TYPE_CHECKING, Unpack

import libcst as cst
from libcst.codemod import CodemodCommand, CodemodContext

from trt_codemod.api.lint import diff

if TYPE_CHECKING:
    from trt_codemod.config.loader import Choices

_VALUE_OPTIONS = {
    "--target": "comma-separated targets: script, trace, dynamo, onnx",
    "--select": "run only these comma-separated rules",
    "--extend-select": "also run these rules",
    "--ignore": "do not run these rules",
    "--precision": "the precision that the model is deployed in",
    "--profile": "the path of a profile, or the name of a bundled one",
    "--config": "read the configuration from this file, not from the nearest pyproject.toml",
}
_FLAG_OPTIONS = {
    "--unsafe-fixes": "also apply the fixes that make an assumption",
    "--dynamic": "the model is deployed with dynamic input sizes",
}


class TensorRTCommand(CodemodCommand):
    """LibCST writes only the file that it passes in, so helpers that the helper module lacks are defined inline."""

    DESCRIPTION = "Rewrites PyTorch source so that it compiles with TensorRT, and warns of the findings that remain."

    def __init__(self, context: CodemodContext, **options: "Unpack[Choices]") -> None:
        """`options` are the keywords of `trt_codemod.diff`. They override `[tool.trt-codemod]`."""
        super().__init__(context)
        self._options = options

    @staticmethod
    def add_args(arg_parser: argparse.ArgumentParser) -> None:
        for option, description in _VALUE_OPTIONS.items():
            arg_parser.add_argument(option, help=description)
        for option, description in _FLAG_OPTIONS.items():
            arg_parser.add_argument(option, action=argparse.BooleanOptionalAction, help=description)

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        report = diff(self.context.filename or "<stdin>", content=tree.bytes, force_exclude=True, **self._options)
        if report.errors:
            raise report.errors[0]
        for warning in report.warnings:
            self.warn(warning)
        for finding in report.left:
            self.warn(f"{finding.line}:{finding.column}: {finding.rule}: {finding.message}")
        return next((cst.parse_module(file.change.after) for file in report.files if file.change), tree)
