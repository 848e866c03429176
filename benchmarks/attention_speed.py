"""Times engines for attention in half, as it is written and after its fix. A row is named MASK/ROUTE.

Each call has a batch of 8, with 12 heads of 1,024 tokens and 64 channels.
"""

import tempfile
from functools import partial
from pathlib import Path

from model_runs import BenchmarkResults, Row, create_parser, exit_on_error, format_table, publish_results
from repairs import ROUTES

import trt_codemod
from trt_codemod.core.routes import ROUTE_TARGETS
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job

_ARGUMENTS = {
    "none": "",
    "padding": ", keep[:, None, None]",
    "causal": ", is_causal=True",
    "causal and padding": ", keep[:, None, None] & torch.ones(1024, 1024, dtype=torch.bool, device=q.device).tril()",
}
_MODEL = """\
import torch

PRECISION = "fp16"


class Model(torch.nn.Module):
    def forward(self, q, k, v, keep):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v{}) * keep[:, None, :, None].to(v.dtype)


def inputs():
    return (*torch.randn(3, 8, 12, 1024, 64), torch.arange(1024) < torch.randint(512, 1024, [8, 1]))
"""


def measure_latency(directory: Path, batch: Batch, name: str) -> Row:
    mask, _, route = name.partition("/")
    path, text = directory / f"{mask}.py", _MODEL.format(_ARGUMENTS[mask])
    path.write_text(text)
    options = {"target": ROUTE_TARGETS[route], "precision": "fp16", "extend_select": "fused-attention"}
    texts = {"before": text, "after": trt_codemod.rewrite(text, **options)}
    outcomes = {
        side: batch.compile_job(Job(str(path), route, {path: value}, timeout=60)) for side, value in texts.items()
    }
    return {
        side: f"{value.latency_ms:.2f} ms" if value.latency_ms else value.status for side, value in outcomes.items()
    }


def main() -> None:
    arguments = create_parser(__doc__, "attention_speed.json").parse_args()
    results = BenchmarkResults(arguments)
    if arguments.render:
        cells = [[m, *(" → ".join(results.rows[f"{m}/{r}"].values()) for r in ROUTES)] for m in _ARGUMENTS]
        lines = [results.describe_environment(libraries=False), "", *format_table(["Mask", *ROUTES], cells)]
        publish_results("attention_speed", lines)
        return
    with tempfile.TemporaryDirectory() as directory:
        names = [f"{mask}/{route}" for mask in _ARGUMENTS for route in ROUTES]
        results.measure_rows(names, partial(measure_latency, Path(directory)), str, ONNX_IMPORTS, lambda _: 1)


if __name__ == "__main__":
    with exit_on_error():
        main()
