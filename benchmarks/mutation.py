"""Mutates the outputs of models, and counts the faults that the tolerance catches. It needs no GPU.

A row is named MODEL/PRECISION. docs/tolerance.md defines the faults and their local noise.
"""

import argparse
import fnmatch
import importlib
import json
import math
import random
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from model_runs import HERE, Row, format_table, publish_results
from mutation_models import HEADS, MODELS, PRETRAINED
from record_release import extract_package
from torch.overrides import TorchFunctionMode

from trt_codemod.config.options import Precision
from trt_codemod.verifier.checks.elementwise import describe_mismatch
from trt_codemod.verifier.checks.noise import compute_outputs, measure_noise
from trt_codemod.verifier.model.precision import get_input_dtype
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job

BASELINE = "ad194cd"
KINDS = ("scaled", "inverted", "shifted", "swapped", "zeroed", "spiked")
_PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "bf16")
_FAULTS_PER_KIND = 10
_NOISE_RUNS = 8
_THRESHOLD = 10
_PRODUCTS = {"linear", "conv1d", "conv2d", "conv_transpose1d", "matmul", "bmm", "scaled_dot_product_attention"}
_ROUNDED_IN_HALF = {"addmm", "add", "sub", "softmax", "sigmoid", "tanh", "gelu", "silu"}
"""Without `mul` and `div`, which models also use to compute indices in float32, such as T5's position buckets."""


class RescaledRounding(TorchFunctionMode):
    """Defines local noise, and shares no code with the verifier's simulation.

    Each tensor is multiplied by a random number, rounded to the precision's mantissa, and divided again.
    """

    def __init__(self, precision: Precision, seed: int) -> None:
        super().__init__()
        self._is_half, self._generator = precision != "fp32", random.Random(seed)
        self._unit = 1 << (16 if precision == "bf16" else 13)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").strip("_")
        if name in _PRODUCTS or name == "addmm":
            factors = range(1, 3) if name == "addmm" else range(3 if "attention" in name else 2)
            args = [self._round_tensor(value) if index in factors else value for index, value in enumerate(args)]
        result = func(*args, **(kwargs or {}))
        is_rounded = name in _PRODUCTS or name in _ROUNDED_IN_HALF or name.endswith("_norm")
        return self._round_tensor(result) if self._is_half and is_rounded else result

    def _round_tensor(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype != torch.float32:
            return value
        factor = self._generator.uniform(0.5, 1)
        bits = (value * factor).view(torch.int32).add_(self._unit // 2).bitwise_and_(-self._unit)
        return bits.view(torch.float32).div_(factor)


def mutate_tensor(tensor: torch.Tensor, kind: str, generator: random.Random) -> torch.Tensor:
    """Return a copy of `tensor` with a fault at one random index of one random axis."""
    mutant = tensor.clone()
    axis = generator.choice([axis for axis, size in enumerate(tensor.shape) if size > 1])
    index, other_index = generator.sample(range(tensor.size(axis)), 2)
    values = mutant.select(axis, index)
    strength = generator.choice((-1, 1)) * 10 ** generator.uniform(-3, 0)
    match kind:
        case "scaled":
            values *= 1 + strength
        case "inverted":
            values.copy_(values.max() + values.min() - values if values.numel() > 1 else -values)
        case "shifted":
            values += strength * (float(values.std(correction=0)) or float(values.abs().max()))
        case "swapped":
            values.copy_(tensor.select(axis, other_index))
            mutant.select(axis, other_index).copy_(tensor.select(axis, index))
        case "zeroed":
            values.zero_()
        case "spiked":
            position = tuple(generator.randrange(size) for size in values.shape)
            values[position] += generator.uniform(0.1, 0.5) * float(values.max() - values.min())
    return mutant


@cache
def extract_baseline() -> tempfile.TemporaryDirectory[str]:
    """Make the revision `BASELINE` importable as the package `baseline`. The cache keeps its directory alive."""
    directory = tempfile.TemporaryDirectory()
    extract_package(HERE.parent, BASELINE, Path(directory.name))
    for path in Path(directory.name, "trt_codemod").rename(Path(directory.name, "baseline")).rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"trt_codemod", b"baseline"))
    sys.path.append(directory.name)
    return directory


def load_baseline(name: str) -> ModuleType:
    """Import the verifier's module `name` as it was at the revision `BASELINE`."""
    extract_baseline()
    return importlib.import_module(f"baseline.verifier.{name}")


def measure_row(name: str, model: torch.nn.Module, call: Call, precision: Precision) -> Row:
    job, (outputs,) = Job("", precision=precision), compute_outputs(model, [call])
    baseline_checks, baseline_jobs = load_baseline("checks.comparing"), load_baseline("protocol.jobs")
    baseline_job = baseline_jobs.Job("", precision=precision)
    baseline_call = load_baseline("model.values").Call(call.args, call.kwargs)
    baseline = load_baseline("checks.noise").with_noise(model, [baseline_call], [outputs], precision)
    expected = measure_noise(model, [call], [outputs], precision)
    if expected.overflow or baseline.overflow:
        return {"overflow": [bool(expected.overflow), bool(baseline.overflow)]}
    tensors = {label: x for label, x in outputs if torch.is_tensor(x) and x.is_floating_point() and x.numel() > 1}
    bounds = {label: expected.compute_bound(job, 0, label, tensor) for label, tensor in tensors.items()}
    noise, false_alarms = {label: torch.zeros_like(tensor) for label, tensor in tensors.items()}, 0
    for seed in range(_NOISE_RUNS):
        with RescaledRounding(precision, seed):
            rounded = dict(compute_outputs(model, [call])[0])
        cast = {label: rounded[label].to(get_input_dtype(precision)).float() for label in tensors}
        false_alarms += any(describe_mismatch(x, cast[label], bounds[label]) for label, x in tensors.items())
        for label, tensor in tensors.items():
            noise[label] = noise[label].maximum((torch.stack([rounded[label], cast[label]]) - tensor).abs().amax(0))
    generator, faults = random.Random(f"{name}/{precision}"), []
    for kind in KINDS * _FAULTS_PER_KIND:
        label, tensor = generator.choice(list(tensors.items()))
        mutant = mutate_tensor(tensor, kind, generator)
        if not (is_changed := mutant != tensor).any():
            continue
        size, local_noise = float((mutant - tensor).abs().max()), float(noise[label][is_changed].max())
        is_caught = bool(describe_mismatch(tensor, mutant, bounds[label]))
        was_caught = bool(
            baseline_checks.judge(
                baseline_jobs.Outcome(), baseline_job, [(label, tensor)], [mutant], baseline.noise, baseline.flips
            )
        )
        faults.append([kind, float(f"{min(size / (local_noise or math.ulp(0)), 1e9):.4g}"), is_caught, was_caught])
    label, tensor = next(iter(tensors.items()))
    absolute, relative = baseline_checks.tolerances(tensor, baseline.noise.get(label, 0.0), baseline_job)
    medians = [float(f"{float(bound.median()):.3g}") for bound in (bounds[label], absolute + relative * tensor.abs())]
    return {"median_bounds": medians, "false_alarms": false_alarms, "faults": faults}


def render_results(rows: dict[str, Row]) -> list[str]:
    def summarize_group(title: str, includes: Callable[[str, str, str], bool]) -> Iterable[object]:
        faults = [f for name, row in rows.items() for f in row.get("faults", ()) if includes(*name.split("/"), f[0])]
        large = [fault for fault in faults if fault[1] > _THRESHOLD]
        yield title
        for group in (large, faults):
            yield len(group)
            counts = (sum(fault[column] for fault in group) for column in (2, 3))
            yield from (f"{count} ({count / max(len(group), 1):.1%})" for count in counts)

    lines = [
        summarize_group("All", lambda model, precision, kind: True),
        *(summarize_group(name, lambda model, precision, kind, name=name: precision == name) for name in _PRECISIONS),
        summarize_group("Pretrained", lambda model, precision, kind: model in PRETRAINED),
        *(summarize_group(f"`{name}`", lambda model, precision, kind, name=name: model == name) for name in HEADS),
    ]
    header = ["Faults", f"Above {_THRESHOLD}x local noise", "Caught", BASELINE, "Of any size", "Caught", BASELINE]
    measured = {name: row for name, row in rows.items() if "faults" in row}
    missed = [fault[1] for row in measured.values() for fault in row["faults"] if not fault[2]]
    false_alarms = sum(row["false_alarms"] for row in measured.values())
    return [
        *format_table(header, lines),
        "",
        f"{len({name.split('/')[0] for name in measured})} models in {len(measured)} rows. "
        f"The largest missed fault is {max(missed, default=0):.3g} times its local noise. "
        f"The tolerance rejects {false_alarms} of the {_NOISE_RUNS * len(measured)} runs that measure local noise.",
        f"Left out, because eager PyTorch is too far from float32: {', '.join(sorted(rows.keys() - measured))}.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", metavar="GLOB", help="run only the rows that match")
    parser.add_argument("--again", action="store_true", help="run rows that already have a result")
    arguments, path = parser.parse_args(), HERE / "mutation.json"
    rows = json.loads(path.read_text()) if path.exists() else {}
    torch.set_grad_enabled(False)
    for name, build_case in MODELS.items():
        selected = [precision for precision in _PRECISIONS if fnmatch.fnmatch(f"{name}/{precision}", arguments.only)]
        if not (
            selected := [precision for precision in selected if arguments.again or f"{name}/{precision}" not in rows]
        ):
            continue
        torch.manual_seed(0)
        model, call = build_case()
        for precision in selected:
            rows[f"{name}/{precision}"] = measure_row(name, model.eval(), call, precision)
            path.write_text("{\n" + ",\n".join(f'"{key}": {json.dumps(rows[key])}' for key in sorted(rows)) + "\n}\n")
            print(f"{name}/{precision}", flush=True)
    publish_results("mutation", render_results(rows))


if __name__ == "__main__":
    main()
