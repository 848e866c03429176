"""The report of `verify`, as text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import starmap

import click

from trt_codemod.cli.terminal import format_count, replace_control_characters
from trt_codemod.config.options import SettingValue
from trt_codemod.verifier.diagnosis.records import Blocker, Diagnosis
from trt_codemod.verifier.process.pool import INSTALL_HINT
from trt_codemod.verifier.protocol.jobs import Operator, Outcome, Untested
from trt_codemod.verifier.protocol.messages import format_location
from trt_codemod.verifier.protocol.metrics import describe_metrics
from trt_codemod.verifier.report import RouteAttempt, RouteReport, VerifyReport

_MAX_LISTED = 8
_CAPTURES = {"script": "scripting", "trace": "tracing"}


def render_report(report: VerifyReport) -> str:
    return "\n".join([*format_details(report), "", format_verdict(report)])


def format_details(report: VerifyReport) -> list[str]:
    lines = [
        f"{report.recipe}, {report.precision}: {report.environment.describe_toolchain()}",
        "",
        *_format_eager_result(report),
    ]
    for route in report.routes:
        lines += _format_route(route)
    if report.never_ran:
        lines += ["", f"{format_count(len(report.never_ran), 'rewritten line')} never ran, and so went unchecked:"]
        lines += _truncate_lines([f"  {format_location(location)}" for location in report.never_ran])
    if untested := report.untested:
        lines += ["", f"{click.style('Untested', fg='yellow')}, and possibly wrong for other inputs:"]
        lines += _truncate_lines([_format_untested_entry(entry, routes) for entry, routes in untested.items()])
    if report.warnings:
        lines += ["", *(f"{click.style('warning', fg='yellow')}: {warning}" for warning in report.warnings)]
    return lines


def _format_untested_entry(entry: Untested, routes: Sequence[str]) -> str:
    prefix = (f"{format_location(entry.location)}: " if entry.location else "") + (
        f"{entry.rule}: " if entry.rule else ""
    )
    return replace_control_characters(f"  {prefix}{entry.message} (on {_join_names(routes)}; {entry.reason})")


def _format_eager_result(report: VerifyReport) -> Iterator[str]:
    head = f"{'eager':<13}"
    if not report.files:
        yield f"{head}nothing is rewritten, so there is one version to check"
    elif report.eager_fault:
        yield f"{head}{click.style('DIFFERENT', fg='red')}  {report.eager_fault}"
        if report.eager_location:
            yield f"{'':<13}at {format_location(report.eager_location)}"
    else:
        compared = f"outputs, inputs and state over {report.calls} calls"
        scope = f"{format_count(report.edits, 'edit')} in {format_count(report.files, 'file')}"
        yield f"{head}{click.style('identical', fg='green')}  {compared}; {scope}"


def _format_route(route: RouteReport) -> Iterator[str]:
    versions = [("before  ", route.before), ("after   ", route.after)] if route.before else [("", route.after)]
    for index, (label, attempt) in enumerate(versions):
        head = f"{'' if index else route.route:<13}{label}"
        first, *rest = _format_attempt(route, attempt)
        yield head + first
        yield from (" " * (len(head) + 2) + line for line in rest)
    if route.reproducer:
        yield f"{'':<13}reproducer: {route.reproducer}"


def _format_attempt(route: RouteReport, attempt: RouteAttempt) -> Iterator[str]:
    outcome = attempt.outcome
    colour = "yellow" if route.skipped or route.missing else "red" if outcome.failed else "green"
    status = click.style(f"{'WRONG' if outcome.status == 'wrong' else outcome.status:<9}", fg=colour)
    text = replace_control_characters(_format_failure(route, outcome)) if outcome.failed else _format_success(outcome)
    yield f"{status}  {text}"
    if outcome.status == "wrong" and outcome.cause != "frozen" and (metrics := describe_metrics(outcome)):
        yield metrics
    if attempt.blame is not None:
        yield from _format_diagnosis(attempt.blame)
    if not outcome.failed:
        yield from _truncate_lines(list(starmap(_format_fallback, Counter(outcome.left).items())))
    yield from outcome.notes
    if outcome.saved:
        yield f"saved as {', '.join(outcome.files)}"


def _format_fallback(operator: Operator, occurrence_count: int) -> str:
    location = f" at {format_location(operator.location)}" if operator.location else ""
    rule = f"; rule {operator.rule}" if operator.rule else ""
    return f"in PyTorch: {operator.name}{f' ({occurrence_count} times)' * (occurrence_count > 1)}{location}{rule}"


def _format_failure(route: RouteReport, outcome: Outcome) -> str:
    capturing = _CAPTURES.get(route.route, "exporting")
    if outcome.status == "wrong":
        stages = {
            "load": "in eager PyTorch",
            "capture": f"after {capturing}, before TensorRT",
            "check": "after lowering, before TensorRT",
        }
        return f"{stages.get(outcome.step) or format_count(outcome.engines, 'engine')}: {outcome.message}"
    if outcome.status in ("no-engine", "missing"):
        return outcome.message
    activity = {"load": "loading", "capture": capturing, "run": "running"}.get(outcome.step, "compiling")
    return f"{activity}: {outcome.message}"


def _format_success(outcome: Outcome) -> str:
    parts = ["not run on TensorRT" if outcome.status == "checked" else format_count(outcome.engines, "engine")]
    if outcome.left:
        parts.append(f"{format_count(len(outcome.left), 'operator')} left in PyTorch")
    if metrics := describe_metrics(outcome):
        parts.append(metrics)
    if outcome.latency_ms and outcome.eager_ms:
        speed = outcome.eager_ms / outcome.latency_ms
        parts.append(f"{outcome.latency_ms:.3g} ms against {outcome.eager_ms:.3g} ms eager ({speed:.1f}x)")
    return ", ".join(parts)


def _format_diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.location is not None:
        function = f", in {diagnosis.within}" if diagnosis.within else ""
        yield f"at {format_location(diagnosis.location)}{function}: {replace_control_characters(diagnosis.code)}"
    facts = [
        "a defect of the toolchain, not of the model" if diagnosis.fault == "stack" else "",
        diagnosis.operator and f"operator {diagnosis.operator}",
        diagnosis.rule and f"rule {diagnosis.rule}",
    ]
    if any(facts):
        yield "; ".join(filter(None, facts))
    if diagnosis.blockers and diagnosis.blockers[0].message:
        yield replace_control_characters(diagnosis.blockers[0].message)
    if diagnosis.advice:
        yield diagnosis.advice
    yield from _truncate_lines([_format_blocker(blocker) for blocker in diagnosis.blockers[1:]])


def _format_blocker(blocker: Blocker) -> str:
    location = (
        f" at {format_location(blocker.location)}: {replace_control_characters(blocker.code)}"
        if blocker.location
        else ""
    )
    facts = [replace_control_characters(blocker.message), blocker.rule and f"rule {blocker.rule}"]
    return "; ".join(filter(None, [f"also{location}", *facts]))


def format_verdict(report: VerifyReport) -> str:
    skipped = [route.route for route in report.routes if route.skipped and not route.missing]
    counted = [route for route in report.routes if not route.skipped and not route.missing]
    failed = [route.route for route in counted if route.after.outcome.failed]
    verified = [route.route for route in counted if route.after.outcome.status == "right"]
    checked = [route.route for route in counted if route.after.outcome.status == "checked"]
    if report.eager_fault:
        text = "Failed: the rewrite changes behaviour in PyTorch, so nothing was compiled."
    elif not counted:
        text = "Failed: PyTorch cannot script, trace or export this model." if skipped else "Not verified."
    elif failed:
        text = f"Failed on {_join_names(failed)}." + (f" Verified on {_join_names(verified)}." if verified else "")
    elif not checked:
        text = f"Verified on TensorRT: {_join_names(verified)}."
    elif report.cpu:
        text = f"Passed the checks on the CPU: {_join_names(checked)}. Only a run on a GPU can show a wrong engine."
    else:
        missing = _describe_missing_dependency(report)
        text = f"Not verified: {_join_names(checked)} passed the checks on the CPU, but {missing}."
    if skipped and counted:
        text += f" Skipped {_join_names(skipped)}, for which PyTorch cannot capture this model."
    reasons: dict[str, list[str]] = {}
    for route in (route for route in report.routes if route.missing):
        reasons.setdefault(route.after.outcome.message, []).append(route.route)
    text += "".join(f" Not available: {_join_names(routes)}, as {reason}." for reason, routes in reasons.items())
    return click.style(" ".join([text, *_describe_conditions(report)]), bold=True)


def _describe_conditions(report: VerifyReport) -> Iterator[str]:
    """Yield a sentence for each limit of the verdict on the routes that passed."""
    for stages, routes in _group_routes(
        (route, _join_names(stages)) for route, stages in report.stages_not_run.items()
    ):
        yield f"Stages not run on {routes}: {stages}."
    required = ((route, format_settings(settings)) for route, settings in report.required_settings.items())
    for options, routes in _group_routes(required):
        yield f"On {routes} your build needs {options}."
    if untested := report.untested:
        locations = list(dict.fromkeys(format_location(entry.location) for entry in untested if entry.location))
        examples = f" ({_join_names(locations[:3])}{', ...' * (len(locations) > 3)})" if locations else ""
        yield f"Untested: {format_count(len(untested), 'possible wrong result')}{examples}."


def _group_routes(texts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return each distinct text of the (route, text) pairs with the names of its routes."""
    routes: dict[str, list[str]] = {}
    for route, text in texts:
        routes.setdefault(text, []).append(route)
    return [(text, _join_names(names)) for text, names in routes.items()]


def format_settings(settings: Mapping[str, SettingValue]) -> str:
    return _join_names([f"{key}={value}" for key, value in settings.items()])


def _describe_missing_dependency(report: VerifyReport) -> str:
    environment = report.environment
    if environment.problem:
        return environment.problem
    if environment.tensorrt and environment.torch_tensorrt:
        return "there is no GPU"
    return f"{'Torch-TensorRT' if environment.tensorrt else 'TensorRT'} is missing; {INSTALL_HINT}"


def _join_names(names: Sequence[str]) -> str:
    return ", ".join(names)


def _truncate_lines(lines: list[str]) -> list[str]:
    extra = len(lines) - _MAX_LISTED
    return [*lines[:_MAX_LISTED], f"  and {extra} more; --format json lists them all"] if extra > 1 else lines
