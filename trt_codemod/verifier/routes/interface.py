"""The interface of a route: capture a model, build it, run it and save it."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch

from trt_codemod.config.options import SettingValue
from trt_codemod.verifier.model.export_wrapper import ExportWrapper, Runner
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import DIAGNOSIS_SETTINGS, Job, Operator, Outcome
from trt_codemod.verifier.routes.settings import Setting


class Compiler(ABC):
    """The constructor captures the model. The other methods operate on the captured model."""

    packages: ClassVar[tuple[str, ...]] = ()
    """The packages that the capture requires in addition to PyTorch."""
    preserves_state: ClassVar[bool] = True
    """False if this route's engines cannot have state between calls."""
    returns_numbers: ClassVar[bool] = False
    """Whether Python numbers remain in the outputs."""
    stages: ClassVar[tuple[str, ...]] = ("lowering", "converters", "builder", "engine")
    """The stages after the capture, in order."""
    program: torch.export.ExportedProgram | None = None
    """Set by the routes that capture with `torch.export`."""

    def __init__(self, job: Job, wrapper: ExportWrapper) -> None:
        self.job, self.wrapper = job, wrapper
        self._capture_model()

    @abstractmethod
    def _capture_model(self) -> None: ...

    @staticmethod
    @abstractmethod
    def import_library() -> Any:
        """Import the compiler."""

    @classmethod
    @abstractmethod
    def get_known_settings(cls) -> dict[str, Setting]:
        """Return, by key, the settings that the installed compiler accepts."""

    @abstractmethod
    def _get_verifier_settings(self) -> dict[str, SettingValue]:
        """Return the verifier's settings, which the user's override. Keys unknown to the compiler are dropped."""

    def get_settings(self) -> dict[str, SettingValue]:
        known = self.get_known_settings()
        excluded = set(DIAGNOSIS_SETTINGS).difference(self.job.diagnosis_settings)
        verifier_settings = {key: value for key, value in self._get_verifier_settings().items() if key not in excluded}
        return {key: value for key, value in (verifier_settings | dict(self.job.settings)).items() if key in known}

    def get_arguments(self) -> dict[str, Any]:
        """Return the settings, converted to the compiler's types."""
        known = self.get_known_settings()
        return {key: known[key].convert(value) for key, value in self.get_settings().items()}

    def record_settings(self, outcome: Outcome) -> None:
        """Record the settings in `outcome`, with upstream's default for each that the verifier overrides."""
        known, user_settings = self.get_known_settings(), dict(self.job.settings)
        outcome.settings = self.get_settings()
        for key, value in outcome.settings.items():
            if key not in user_settings and (default := known[key].default) is not None and default != value:
                outcome.upstream[key] = default

    @abstractmethod
    def get_captured_runner(self) -> Runner | None:
        """Return a function that runs the captured model without TensorRT, or None if that is impossible."""

    @abstractmethod
    def run_cpu_stages(self, outcome: Outcome, context: TaskContext) -> Runner | None:
        """Run the stages that need no GPU. May return a runner in which stubs replace the engines.

        `outcome.stages_not_run` starts as `stages`, and the method removes those that it runs.
        """

    @abstractmethod
    def build_engine(self, outcome: Outcome) -> Runner:
        """Compile on the GPU, and record the engine count and the fallback operators in `outcome`."""

    def find_failing_operator(self, message: str) -> Operator | None:
        """Return the operator that caused the error `message`, which names no line."""
        return None

    @abstractmethod
    def save_engine(self, stem: Path) -> list[Path]:
        """Write the deployable files, and return their paths, the engine first."""

    @abstractmethod
    def load_engine(self, path: Path) -> Runner:
        """Return a runner for the engine that `save_engine` wrote to `path`."""

    @abstractmethod
    def save_captured_model(self, directory: Path) -> None:
        """Write the captured model into `directory`, for a reproducer."""


def append_suffix(stem: Path, suffix: str) -> Path:
    """Unlike `Path.with_suffix`, preserve the dots in `stem`."""
    return stem.with_name(stem.name + suffix)
