"""The parameters of a verification, and the creation of its worker pool."""

from dataclasses import dataclass, field

from trt_codemod.config.options import Options
from trt_codemod.core.cpu_count import get_cpu_count
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import ROUTE_TARGETS, Route, get_target_routes
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.input_specs import parse_input
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.protocol.recipe_names import find_recipe_file
from trt_codemod.verifier.sources.versions import Versions

_MAX_WORKERS = 8
"""Each worker holds a copy of the model and a compiler's workspace on one GPU."""


@dataclass(frozen=True)
class Request:
    job: Job
    """The settings that every compile shares. Its `save` and `reproducer` are directories."""
    versions: Versions = field(default_factory=Versions)
    options: Options = field(default_factory=Options)
    exporters: tuple[Route, ...] = ("onnx", "onnx-dynamo")
    named_targets: bool = False
    """The user chose the targets, so none may be skipped."""
    cpu: bool = False
    narrow: bool = True
    workers: int | None = None

    @property
    def routes(self) -> list[Route]:
        selected = get_target_routes(self.options.targets)
        return [route for route in selected if ROUTE_TARGETS[route] != "onnx" or route in self.exporters]

    def open_batch(self, *, reuse: bool = False) -> Batch:
        """Start the pool, for a `with` block. Raises CodemodError first if the recipe path or an option is invalid."""
        find_recipe_file(self.job.recipe)
        for text in self.job.inputs:
            parse_input(text)
        for directory in filter(None, (self.job.save, self.job.reproducer)):
            if directory.exists() and not directory.is_dir():
                raise CodemodError(f"{directory}: not a directory")
        if self.cpu and self.job.save and "onnx" not in self.options.targets:
            raise CodemodError("with --cpu no engine runs, and --save can write only an ONNX file; add --target onnx")
        preload = ONNX_IMPORTS if "onnx-dynamo" in self.routes else ()
        return Batch(self.workers or min(get_cpu_count(), _MAX_WORKERS), cpu=self.cpu, reuse=reuse, preload=preload)
