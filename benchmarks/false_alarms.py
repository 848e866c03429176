"""Checks that the tolerance accepts real engines that are known to be right. It needs a GPU.

Rows named MODEL/PRECISION/ROUTE are the pairs that repaired_deployed.json records as right, with the recorded edits
applied again and no search. Rows named samples/RULE/ROUTE are the rules' samples after their fixes.
"""

import json
from dataclasses import replace
from functools import partial
from itertools import product

from model_runs import HERE, PRELOAD, BenchmarkResults, Row, create_parser, exit_on_error, relativize_paths

from trt_codemod.api.verify import plan_verification
from trt_codemod.codemods import RULES
from trt_codemod.core.errors import CodemodError
from trt_codemod.core.routes import ROUTE_TARGETS
from trt_codemod.linter.rule_samples import rewrite_sample
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.repairer.fix_catalog import FixCatalog
from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch
from trt_codemod.verifier.protocol.jobs import Job, Outcome
from trt_codemod.verifier.verification import Verification

_TIMEOUT = 150
_SAMPLE_ROUTES = ("onnx", "dynamo", "script")


def load_passing_pairs() -> dict[str, Row]:
    rows = json.loads((HERE / "repaired_deployed.json").read_text())["rows"]
    return {name: row for name, row in rows.items() if row["after"] == "right"}


def compile_pair(batch: Batch, name: str, edits: list[str]) -> Outcome:
    model, precision, route = name.split("/")
    request, files = plan_verification(
        f"{HERE / 'deployed_models.py'}:{model}",
        [],
        precision=precision,
        unsafe_fixes=True,
        timeout=_TIMEOUT,
        target=ROUTE_TARGETS[route],
        exporter="dynamo" if route == "onnx-dynamo" else "torchscript",
    )
    verification = Verification(batch, replace(request, job=replace(request.job, latency=False)))
    fixes = FixCatalog(verification, files)
    selected = [
        fix for fix in (fixes.fixes if edits else ()) if f"{fix.rule} {relativize_paths(fix.path)}:{fix.line}" in edits
    ]
    if len(selected) < len(set(edits)):
        raise CodemodError(f"only {len(selected)} of the {len(edits)} recorded edits apply to the installed library")
    return verification.compile_route(route, fixes.build_versions(selected))


def compile_sample(batch: Batch, name: str) -> Outcome:
    _, rule_name, route = name.split("/")
    path, source = (
        get_sample_path(RULES[rule_name]),
        rewrite_sample(RULES[rule_name], (ROUTE_TARGETS[route],), layout=False)[1],
    )
    return batch.compile_job(Job(str(path), route, {path.resolve(): source}, latency=False, timeout=_TIMEOUT))


def measure_row(pairs: dict[str, Row], batch: Batch, name: str) -> Row:
    outcome = compile_pair(batch, name, pairs[name].get("edits", [])) if name in pairs else compile_sample(batch, name)
    return {"status": outcome.status, "message": relativize_paths(outcome.message)[:200]}


def list_rows(pairs: dict[str, Row]) -> list[str]:
    """The rows that compile fastest come first."""
    samples = [f"samples/{rule}/{route}" for route, rule in product(_SAMPLE_ROUTES, RULES)]
    return sorted([*pairs, *samples], key=lambda name: not name.endswith("/onnx"))


def main() -> None:
    results, pairs = BenchmarkResults(create_parser(__doc__, "false_alarms.json").parse_args()), load_passing_pairs()
    measure, preload = partial(measure_row, pairs), (*ONNX_IMPORTS, *PRELOAD)
    results.measure_rows(list_rows(pairs), measure, json.dumps, preload, lambda batch: batch.workers + 4)


if __name__ == "__main__":
    with exit_on_error():
        main()
