"""Compiles each rule's sample before and after its fix, and makes a profile of the results."""

import importlib.util
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trt_codemod.core.cpu_count import get_cpu_count
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import ROUTES, TARGETS, Route, Target, get_target_routes
from trt_codemod.core.rule import Rule
from trt_codemod.profiles.model import Profile, RuleMeasurement, Toolchain
from trt_codemod.profiles.serialization import read_profile, write_profile
from trt_codemod.verifier.probe.samples import Sample, compile_samples, find_failing_controls
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.process.pool import INSTALL_HINT
from trt_codemod.verifier.protocol.environment import Environment

_MAX_WORKERS = 16
"""Each holds a CUDA context and a builder on the one GPU."""


class NoTensorRT(CodemodError):
    """This machine cannot run an engine."""


@dataclass
class ProbeResult:
    profile: Profile
    """The selected rules, with the results that this run measured or reused."""
    failures: list[str]
    """The compiler's message for each fix that failed."""
    warnings: list[str]


def run_probe(
    rules: Sequence[Rule],
    output: Path,
    targets: Iterable[Target] = TARGETS,
    *,
    partial: bool = False,
    only_unmeasured: bool = False,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> ProbeResult:
    """Writes the profile to `output`. A `partial` run adds to the profile that is there.

    With `only_unmeasured`, code that has a current result in that profile is not compiled again.
    """
    existing = _read_existing_profile(output)
    if importlib.util.find_spec("torch") is None:
        raise NoTensorRT(f"probing needs PyTorch and TensorRT: {INSTALL_HINT}")
    requested_routes = [route for route in ROUTES if route in get_target_routes(targets)]
    preload = ONNX_IMPORTS if "onnx-dynamo" in requested_routes else ()
    with Batch(workers or min(get_cpu_count(), _MAX_WORKERS), reuse=True, preload=preload) as batch:
        samples = [Sample.from_rule(rule) for rule in rules]  # while the batch imports PyTorch
        if only_unmeasured and existing:
            for sample in samples:
                sample.reuse_results(existing.rules.get(sample.rule.name))
        environment = batch.environment
        routes = [route for route in requested_routes if environment.can_run(route)]
        if environment.gpu is None or not routes:
            raise NoTensorRT(_explain_unavailable_route(environment, requested_routes[0]))
        toolchain = Toolchain(
            environment.torch, environment.torch_tensorrt, environment.tensorrt, environment.rtx, environment.gpu
        )
        if (partial or only_unmeasured) and existing and existing.toolchain != toolchain:
            raise CodemodError(
                f"{output}: measured on another stack ({existing.toolchain.format_versions()}); "
                "probe without --select, --target and --only-unmeasured to replace it, or choose another --output"
            )
        broken_routes = measure_samples(batch, samples, routes, progress)
    profile = Profile(toolchain, {sample.rule.name: sample.build_measurement() for sample in samples})
    # Keep earlier results from this toolchain wherever this run has none.
    retained = (
        existing.rules
        if existing and existing.toolchain == toolchain and (partial or only_unmeasured or broken_routes)
        else {}
    )
    write_profile(Profile(toolchain, merge_results(retained, profile.rules)), output)
    skipped_routes = {
        route: _explain_unavailable_route(environment, route) for route in requested_routes if route not in routes
    } | broken_routes
    warnings = [f"{route} was not measured: {reason}" for route, reason in skipped_routes.items()]
    warnings += [warning for sample in samples for warning in sample.list_warnings()]
    return ProbeResult(profile, [failure for sample in samples for failure in sample.describe_failures()], warnings)


def measure_samples(
    batch: Batch, samples: Sequence[Sample], routes: Sequence[Route], progress: Callable[[int, int], None] | None = None
) -> dict[Route, str]:
    """Compiles the samples between two compiles of a trivial model, and drops each route on which one of those fails.

    Where every build fails, as on a GPU whose memory is full, the samples would record every fix as ineffective.
    Returns the dropped routes with their reasons. Raises NoTensorRT if no route is left.
    """
    broken_routes = {
        route: f"a trivial model fails on it: {reason}"
        for route, reason in find_failing_controls(batch, routes).items()
    }
    working_routes = [route for route in routes if route not in broken_routes]
    compile_samples(batch, samples, working_routes, progress)
    for route, reason in find_failing_controls(batch, working_routes).items():
        broken_routes[route] = f"a trivial model passed before the samples and failed after them: {reason}"
        for sample in samples:
            sample.discard_route(route)
    if len(broken_routes) == len(routes):
        reasons = "; ".join(f"{route}: {broken_routes[route]}" for route in routes)
        raise NoTensorRT(f"no route works on this machine, so no profile was written. {reasons}")
    return broken_routes


def merge_results(
    existing: Mapping[str, RuleMeasurement], measured: Mapping[str, RuleMeasurement]
) -> dict[str, RuleMeasurement]:
    """Keep an `existing` result where the same source was not compiled again on that route."""
    merged = {name: new.merge_routes(existing[name], ROUTES) for name, new in measured.items() if name in existing}
    return {**existing, **measured, **merged}


def _read_existing_profile(output: Path) -> Profile | None:
    """Validate `output` before the compiles, so that a profile never overwrites another kind of file."""
    directory = Path(os.path.realpath(output)).parent
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise CodemodError(
            f"{output}: cannot write the profile: {'permission denied' if directory.is_dir() else 'no such directory'}"
        )
    if not output.exists() or (output.is_file() and not output.stat().st_size):
        return None
    try:
        return read_profile(output)
    except CodemodError as error:
        raise CodemodError(f"{error} (to replace it, delete it first)") from None


def _explain_unavailable_route(environment: Environment, route: Route) -> str:
    if environment.gpu is None:
        return f"probing runs engines, which needs an NVIDIA GPU: {environment.problem or 'PyTorch finds none'}"
    missing_message = f"{'Torch-TensorRT' if environment.tensorrt else 'TensorRT'} is missing: {INSTALL_HINT}"
    return environment.explain_unavailable_route(route) or environment.problem or missing_message
