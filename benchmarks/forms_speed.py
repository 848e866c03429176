"""Times each variant, each sample and each execution mode case in eager PyTorch, before and after its rewrite.

The two versions take turns, and each keeps its best CPU time. It exits with 1 if a rewrite takes more than twice as
long, beyond the 50 microseconds that calling a few helpers may cost a model which does almost nothing.

python benchmarks/forms_speed.py
"""

import importlib
import inspect
import statistics
import sys
import time
from pathlib import Path

import click
import torch

TESTS = Path(__file__).resolve().parents[1] / "tests" / "rules"
RUNS = 15
SIZE = 128
"""The size for the models whose `inputs` takes one."""
CALL_COST = 50e-6


def measure_best_times(*sources: str) -> list[float]:
    model_loading = importlib.import_module("model_loading")
    modules = [model_loading.load_module(source) for source in sources]
    create_inputs = modules[0].inputs
    inputs = create_inputs(SIZE) if inspect.signature(create_inputs).parameters else create_inputs()
    models, best = [module.Model().eval() for module in modules], [float("inf")] * len(modules)
    for _ in range(RUNS):
        for side, model in enumerate(models):
            arguments, start = model_loading.clone_inputs(inputs), time.process_time()
            model(*arguments)
            best[side] = min(best[side], time.process_time() - start)
    return best


@click.command(help=__doc__)
def main() -> None:
    sys.path.insert(0, str(TESTS))
    torch.set_num_threads(1)
    cases = importlib.import_module("all_variants").collect_cases(lambda name: True)
    times = {name: measure_best_times(before, after) for name, (before, after, _) in cases.items()}
    ranked = sorted(times, key=lambda name: times[name][1] / times[name][0], reverse=True)
    slow = [name for name in ranked if times[name][1] > 2 * times[name][0] + CALL_COST]
    for name in dict.fromkeys([*slow, *ranked[:10]]):
        before, after = times[name]
        click.echo(f"{name:32} {before * 1e6:8.0f} us {after * 1e6:8.0f} us {after / before:5.1f} times")
    median = statistics.median(after / before for before, after in times.values())
    click.echo(f"{len(times)} models, median {median:.2f} times, {len(slow)} too slow")
    sys.exit(bool(slow))


if __name__ == "__main__":
    main()
