"""Writes the files for `--save`: the engine, the ONNX file, and a record of the build."""

import contextlib
import importlib.metadata
import json
import shutil
from pathlib import Path
from typing import Any

from trt_codemod.files.atomic_write import stage_file
from trt_codemod.verifier.protocol.environment import Environment
from trt_codemod.verifier.protocol.jobs import Outcome
from trt_codemod.verifier.protocol.messages import describe_exception
from trt_codemod.verifier.routes.interface import Compiler, append_suffix

StagedFiles = list[Path]
"""Files in the job's scratch directory, the engine first. They are copied to the user's only if the route passes."""

RECORD_VERSION = 1
_SUFFIXES = (".json", ".engine", ".onnx", ".onnx.data", ".pt2", ".ts")


def stage_artifacts(compiler: Compiler, outcome: Outcome) -> StagedFiles:
    if compiler.job.save is None:
        return []
    (directory := compiler.wrapper.scratch_directory / "saved").mkdir()
    try:
        if files := compiler.save_engine(directory / compiler.job.save.name):
            return files
        outcome.notes.append("nothing was saved: this route has a file to save only after a run on a GPU")
    except Exception as error:
        outcome.notes.append(f"the engine could not be saved: {describe_exception(error)}")
    return []


def save_artifacts(staged: StagedFiles, compiler: Compiler, outcome: Outcome, environment: Environment) -> None:
    """Replace the files of an earlier run, so that no stale engine remains next to a new record."""
    if not staged or (stem := compiler.job.save) is None:
        return
    record = append_suffix(staged[0].with_name(stem.name), ".json")
    text = json.dumps(_build_record(staged, compiler, outcome, environment), indent=2)
    record.write_text(text + "\n", encoding="utf-8")
    sources = {stem.with_name(file.name): file for file in (*staged, record)}
    earlier_files = [append_suffix(stem, suffix) for suffix in _SUFFIXES]
    try:
        for link in filter(Path.is_symlink, earlier_files):  # `stage_file` would overwrite the link's target.
            link.unlink()
        with contextlib.ExitStack() as stack:
            # A full disk raises here, while the earlier files are intact. The stack renames the record last.
            for destination, source in reversed(sources.items()):
                shutil.copyfile(source, stack.enter_context(stage_file(destination)))
            for file in earlier_files:
                file.unlink(missing_ok=True)
    except OSError as error:
        outcome.notes.append(f"nothing was saved: {describe_exception(error)}")
        return
    outcome.files = list(map(str, sources))
    outcome.saved = outcome.files[0]


def _build_record(
    staged: StagedFiles, compiler: Compiler, outcome: Outcome, environment: Environment
) -> dict[str, Any]:
    wrapper = compiler.wrapper
    inputs = [
        {
            "name": name,
            "dtype": str(tensor.dtype).removeprefix("torch."),
            **dict(zip(("min", "opt", "max"), wrapper.get_shape_range(index), strict=True)),
        }
        for index, (name, tensor) in enumerate(zip(wrapper.input_names, wrapper.get_example_tensors(), strict=True))
    ]
    return {
        "version": RECORD_VERSION,
        "recipe": compiler.job.recipe,
        "route": compiler.job.route,
        "precision": wrapper.precision,
        "ran_on_tensorrt": outcome.status == "right",
        "files": [file.name for file in staged],
        "versions": {
            "trt_codemod": _get_package_version(),
            "python": environment.python,
            "torch": environment.torch,
            "torch_tensorrt": environment.torch_tensorrt,
            "tensorrt_rtx" if environment.rtx else "tensorrt": environment.tensorrt,
        },
        "gpu": environment.gpu,
        "settings": outcome.settings,
        "inputs": inputs,
        "outputs": wrapper.output_names,
        "shapes_tried": list(dict.fromkeys(call.get_shapes() for call in wrapper.calls)),
        "largest_error": outcome.error,
    }


def _get_package_version() -> str | None:
    """Return None for a source tree that is not installed."""
    return next((distribution.version for distribution in importlib.metadata.distributions(name="trt-codemod")), None)
