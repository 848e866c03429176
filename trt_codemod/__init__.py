"""Gets a PyTorch model through TensorRT by fixing its source.

Names load on first use, so that a command imports only what it needs.
"""

# This file imports nothing as it loads, as Ctrl-C would end such an import with a traceback.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from trt_codemod.api.import_patching import patched
    from trt_codemod.api.lint import add_suppressions, apply, check, diff, rewrite, write
    from trt_codemod.api.repair import RepairEdit, RepairReport, repair
    from trt_codemod.api.review import Proposal, review
    from trt_codemod.api.verify import VerifyReport, verify
    from trt_codemod.core.errors import CodemodError, SourceError
    from trt_codemod.core.findings import Finding
    from trt_codemod.linter.report import Change, FileReport, Report

__all__ = [
    "Change",
    "CodemodError",
    "FileReport",
    "Finding",
    "Proposal",
    "RepairEdit",
    "RepairReport",
    "Report",
    "SourceError",
    "VerifyReport",
    "add_suppressions",
    "apply",
    "check",
    "diff",
    "patched",
    "repair",
    "review",
    "rewrite",
    "verify",
    "write",
]

_EXPORTS_BY_MODULE = {
    "api.lint": ("add_suppressions", "apply", "check", "diff", "rewrite", "write"),
    "core.errors": ("CodemodError", "SourceError"),
    "core.findings": ("Finding",),
    "linter.report": ("Change", "FileReport", "Report"),
    "api.import_patching": ("patched",),
    "api.repair": ("RepairEdit", "RepairReport", "repair"),
    "api.review": ("Proposal", "review"),
    "api.verify": ("VerifyReport", "verify"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "__version__":
            return import_module("importlib.metadata").version("trt-codemod")
        for module, names in _EXPORTS_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__: str
