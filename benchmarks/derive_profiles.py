"""Writes the profiles of standard TensorRT from upstream's list of ONNX operators and its converter registry.

python benchmarks/derive_profiles.py --onnx-tensorrt CLONE --torch-tensorrt WHEEL --torch-tensorrt WHEEL

A failure that was measured with TensorRT-RTX is disabled only if its cause is a gap that standard TensorRT is
documented not to have. The samples are exported to ONNX here, and no engine is built. docs/profiles.md has the method.
"""

import functools
import io
import json
import re
import runpy
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import onnx
import torch
import torchvision  # noqa: F401  # Its first import fails if it happens during a trace.
from census import upstream
from census.cases import CaseModel
from census.sampling import SampledOperator
from take_census import ROOT, load_operators

from trt_codemod.codemods import RULES
from trt_codemod.codemods.operator_support.table import FAILING_ENTRIES, OperatorFailure
from trt_codemod.core.routes import EXPORT_TARGETS, ROUTES, Route, Target, get_target_routes
from trt_codemod.profiles.bundled import PROFILE_DIRECTORY, load_bundled_profiles
from trt_codemod.profiles.derived import DerivedProfile
from trt_codemod.profiles.model import RouteResult
from trt_codemod.profiles.samples import get_sample_path

MAJOR_VERSIONS = (10, 11)
RTX_GAPS = {
    *("NonZero", "NonMaxSuppression", "DeformConv", "RoiAlign", "DFT"),
    "ScatterElements.reduction",
}
"""The ONNX operators, or attributes of one, that TensorRT-RTX 1.4 and 1.6 reject."""


def list_graph_features(graph: onnx.GraphProto) -> Iterator[str]:
    """Yield the operator of each node, subgraphs included, and `OPERATOR.ATTRIBUTE` for each attribute that is set."""
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from list_graph_features(attribute.g)
            elif not _is_default(node, attribute) and not _is_symmetric_padding(attribute):
                yield f"{node.op_type}.{attribute.name}"


def _is_symmetric_padding(attribute: onnx.AttributeProto) -> bool:
    """The only documented restriction on `pads`, that of `DeformConv`, allows these values."""
    axis_count = len(attribute.ints) // 2
    return bool(attribute.name == "pads" and attribute.ints[:axis_count] == attribute.ints[axis_count:])


def _is_default(node: onnx.NodeProto, attribute: onnx.AttributeProto) -> bool:
    declared = (
        onnx.defs.get_schema(node.op_type).attributes.get(attribute.name) if onnx.defs.has(node.op_type) else None
    )
    if declared is None or not declared.default_value.name:
        return False
    return bool(onnx.helper.get_attribute_value(declared.default_value) == onnx.helper.get_attribute_value(attribute))


def is_onnx_rtx_limitation(features: Collection[str], operator_lists: Iterable[Mapping[str, str]]) -> bool:
    """Return whether `features` has one of `RTX_GAPS`, and every list supports all of them without a restriction."""
    parts = [feature.partition(".")[::2] for feature in features]
    return not RTX_GAPS.isdisjoint(features) and all(
        operator in supported and not (attribute and f"`{attribute}`" in supported[operator])
        for supported in operator_lists
        for operator, attribute in parts
    )


def export_features(model: torch.nn.Module, inputs: Sequence[Any], route: Route) -> frozenset[str]:
    """Return the features of the ONNX graph of `model`, or none if it does not export on `route`."""
    file = io.BytesIO()
    try:
        with torch.no_grad():
            if route == "onnx":
                torch.onnx.export(model.eval(), tuple(inputs), file, opset_version=17, dynamo=False)  # type: ignore[arg-type]
                return frozenset(list_graph_features(onnx.load_from_string(file.getvalue()).graph))
            program: Any = torch.onnx.export(model.eval(), tuple(inputs), verbose=False)
    except Exception:  # The exporters raise errors of every type.
        return frozenset()
    return frozenset(list_graph_features(program.model_proto.graph))


@functools.cache
def export_rule_sample(rule_name: str, route: Route) -> frozenset[str]:
    recipe = runpy.run_path(str(get_sample_path(RULES[rule_name])))
    torch.manual_seed(0)
    return export_features(recipe["Model"](), recipe["inputs"](), route)


@functools.cache
def read_failure_record(toolchain: str) -> dict[str, dict[str, dict[str, str]]]:
    return dict(json.loads((ROOT / f"benchmarks/census-{toolchain}.json").read_bytes())["operators"])


@dataclass
class GapClassifier:
    operator_lists: Collection[Mapping[str, str]]
    converters: Mapping[str, set[str]]
    """By toolchain, the ATen operators whose converters depend on TensorRT-RTX."""
    export_operator: Callable[[str, Route], list[frozenset[str]]]

    def find_rule_targets(self, rule_name: str) -> list[Target]:
        """Return the targets on which every failure of the rule's sample, on every toolchain, is a gap."""
        measured = {name: p.rules[rule_name] for name, p in load_bundled_profiles().items() if rule_name in p.rules}
        targets = []
        for target in (target for target in EXPORT_TARGETS if target in RULES[rule_name].effects):
            failures = [
                (toolchain, route, results.before[route])
                for route in get_target_routes([target])
                for toolchain, results in measured.items()
                if route in results.list_failing_routes([target])
            ]
            if failures and all(self._is_sample_limitation(rule_name, *failure) for failure in failures):
                targets.append(target)
        return targets

    def _is_sample_limitation(self, rule_name: str, toolchain: str, route: Route, result: RouteResult) -> bool:
        if route == "dynamo":
            operators = {name.removeprefix("aten::") for name in result.fallback_operators}
            return result.label == "fallback" and operators <= self.converters[toolchain]
        return result.status == "error" and is_onnx_rtx_limitation(
            export_rule_sample(rule_name, route), self.operator_lists
        )

    def is_operator_limitation(self, failure: OperatorFailure) -> bool:
        samples = read_failure_record(failure.toolchain).get(failure.entry_name, {}).values()
        messages = [failures.get(f"{failure.route}, fixed", "") for failures in samples]
        if not messages:
            return False
        if failure.route == "dynamo":
            return all(self._is_converter_limitation(message, failure.toolchain) for message in messages)
        if not all(map(_may_be_onnx_limitation, messages)):
            return False
        graphs = self.export_operator(failure.entry_name, failure.route)
        return bool(graphs) and all(is_onnx_rtx_limitation(features, self.operator_lists) for features in graphs)

    def _is_converter_limitation(self, message: str, toolchain: str) -> bool:
        if message.startswith("fallback: "):
            names = message.removeprefix("fallback: ").split(", ")
            return {name.removeprefix("aten.").partition(".")[0] for name in names} <= self.converters[toolchain]
        refused = re.search(r"only available in non TensorRT-RTX.*torch\.ops\.aten\.(\w+)", message)
        return refused is not None and refused[1] in self.converters[toolchain]


def _may_be_onnx_limitation(message: str) -> bool:
    """Return whether `message` is from a build that failed, and names no operator outside `RTX_GAPS`."""
    refused = re.search(r"the parser refuses (\w+)", message)
    gap_operators = {gap.partition(".")[0] for gap in RTX_GAPS}
    return message.startswith("build error") and (refused is None or refused[1] in gap_operators)


def derive_profile(releases: Sequence[str], classifier: GapClassifier) -> DerivedProfile:
    rules = {name: targets for name in sorted(RULES) if (targets := classifier.find_rule_targets(name))}
    operators: dict[str, list[Route]] = {}
    for name, entry in sorted(FAILING_ENTRIES.items()):
        for route in ROUTES:
            failures = [failure for failure in entry.static_failures if failure.route == route]
            if failures and all(map(classifier.is_operator_limitation, failures)):
                operators.setdefault(name, []).append(route)
    return DerivedProfile(releases, list(classifier.converters), rules, operators)


def format_profile(profile: DerivedProfile) -> str:
    """Return JSON with one rule or operator on each line."""
    fields = []
    for field, value in profile._asdict().items():
        text = json.dumps(value)
        if isinstance(value, dict) and value:
            text = "{\n" + ",\n".join(f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in value.items()) + "\n  }"
        fields.append(f'  "{field}": {text}')
    return "{\n" + ",\n".join(fields) + "\n}\n"


@click.command(help=__doc__)
@click.option("--onnx-tensorrt", "repository", required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--torch-tensorrt", "packages", required=True, multiple=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--output-directory", default=PROFILE_DIRECTORY, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--work", default=ROOT / "build/census", type=click.Path(path_type=Path), help="Caches the samples.")
def main(repository: Path, packages: tuple[Path, ...], output_directory: Path, work: Path) -> None:
    try:
        sources = dict(map(upstream.read_converter_source, packages))
        operator_lists = {major: upstream.read_operator_lists(repository, major) for major in MAJOR_VERSIONS}
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    if missing := [toolchain for toolchain in load_bundled_profiles() if toolchain not in sources]:
        raise click.ClickException(f"--torch-tensorrt needs a wheel of release {' and '.join(missing)}")
    converters = {name: upstream.find_rtx_dependent_converters(sources[name]) for name in load_bundled_profiles()}
    warnings.simplefilter("ignore")
    (sample_directory := work / torch.__version__).mkdir(parents=True, exist_ok=True)
    operators: dict[str, SampledOperator] = {operator.name: operator for operator in load_operators(sample_directory)}

    @functools.cache
    def export_operator(name: str, route: Route) -> list[frozenset[str]]:
        cases = operators[name].cases if name in operators else []
        return [export_features(CaseModel([case]), case.list_inputs(), route) for case in cases]

    for major, lists in operator_lists.items():
        profile = derive_profile(list(lists), GapClassifier(lists.values(), converters, export_operator))
        (path := output_directory / f"tensorrt-{major}.json").write_text(format_profile(profile), encoding="utf-8")
        click.echo(f"Wrote {path}: {len(profile.rules)} rules and {len(profile.operators)} operators.")


if __name__ == "__main__":
    main()
