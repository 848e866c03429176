"""Maps a graph node that a compiler rejects to the source line that created it."""

import contextlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import torch

from trt_codemod.verifier.diagnosis.classification import classify_outcome, is_unsupported
from trt_codemod.verifier.diagnosis.records import Blocker, BlockerCause
from trt_codemod.verifier.diagnosis.worker.instrumentation.dry_run_capture import copy_wrapper
from trt_codemod.verifier.diagnosis.worker.instrumentation.stack_capture import CallStack
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.protocol.jobs import Job, Location, Outcome
from trt_codemod.verifier.protocol.messages import (
    is_model_code,
    parse_model_frames,
    resolve_path,
    summarise_message,
    walk_exception_chain,
)
from trt_codemod.verifier.routes.onnx import find_parser_errors
from trt_codemod.verifier.routes.registry import capture_model

_TRACED_FRAME = re.compile(r"^(.+\.py)\((\d+)\): ", re.MULTILINE)
_TORCHSCRIPT_EXPORTERS = ("torch.onnx._internal.torchscript_exporter.utils", "torch.onnx.utils")


def find_failing_node(error: BaseException) -> tuple[str, CallStack] | None:
    """Return the operator and stack of the node that an exporter, a lowering pass or a converter was processing."""
    result = None
    for cause in walk_exception_chain(error):
        for frame, _ in traceback.walk_tb(cause.__traceback__):
            for node in map(frame.f_locals.get, ("node", "n")):
                if isinstance(node, torch.fx.Node) and node.op == "call_function":
                    result = _locate_fx_node(node)
    return result


def _locate_fx_node(node: torch.fx.Node) -> tuple[str, CallStack]:
    name = node.target.name().partition(".")[0] if isinstance(node.target, torch._ops.OpOverload) else ""
    return name, _parse_traceback(node.meta.get("stack_trace") or "")


def _parse_traceback(text: str) -> CallStack:
    return tuple(parse_model_frames(f"Traceback:\n{text}"))


def _parse_trace_stack(text: str) -> CallStack:
    """A traced node lists its stack innermost first, in a format of its own."""
    matches = _TRACED_FRAME.findall(text)
    return tuple(Location(resolve_path(path), int(line)) for path, line in matches if is_model_code(path))


def find_unsupported_nodes(job: Job, wrapper: ExportWrapper, failure: Outcome) -> list[Blocker]:
    """Export to ONNX with source locations, and return the nodes that the exporter, parser or builder rejects."""
    blockers: list[Blocker] = []
    wrapper = copy_wrapper(wrapper)
    try:
        with _skip_untranslatable_nodes(blockers) if job.route == "onnx" else _collect_missing_translations(blockers):
            compiler = capture_model(replace(job, node_sources=True), wrapper)
    except Exception:  # The failure under diagnosis, or one that results from skipping it.
        return blockers
    if blockers:
        return blockers
    compiler.save_captured_model(directory := copy_wrapper(wrapper).scratch_directory)
    file = directory / "model.onnx"
    graph = importlib.import_module("onnx").load(file, load_external_data=False).graph
    nodes = {node.name: node for node in _walk_onnx_nodes(graph)}
    for name, op_type, text in find_parser_errors(file) if failure.step in ("check", "compile") else ():
        cause: BlockerCause = "unsupported-operator" if is_unsupported(text) else "build-error"
        stack = _locate_onnx_node(nodes[name], nodes) if name in nodes else ()
        blockers.append(Blocker(cause, stack, op_type, f"the parser refuses {op_type}: {summarise_message(text)}"))
    if not blockers and (node := _find_named_node(f"{failure.message}\n{failure.detail}", nodes)):
        blockers.append(Blocker(classify_outcome(failure), _locate_onnx_node(node, nodes), node.op_type))
    return blockers


def _find_named_node(text: str, nodes: dict[str, Any]) -> Any:
    """TensorRT names a layer after its node, at times with a number appended."""
    # A fused region is named after its first and last node, which does not identify the failing one.
    words = re.findall(r"[\w/.]*\w", re.sub(r"\{ForeignNode\[.*?\]\}", "", text))
    names = (name for word in words for name in (word, re.sub(r"_\d+$", "", word)))
    return next((nodes[name] for name in names if name and name in nodes), None)


def _walk_onnx_nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _walk_onnx_nodes(attribute.g)


def _locate_onnx_node(node: Any, nodes: dict[str, Any]) -> CallStack:
    """The optimiser creates nodes without a source. For those, use the first node that reads the result."""
    for candidate in (node, *(other for other in nodes.values() if set(other.input) & set(node.output) - {""})):
        stack_trace = "\n".join(entry.value for entry in candidate.metadata_props if entry.key.endswith("stack_trace"))
        if stack := _parse_trace_stack(candidate.doc_string) or _parse_traceback(stack_trace):
            return stack
    return ()


@contextlib.contextmanager
def _skip_untranslatable_nodes(blockers: list[Blocker]) -> Iterator[None]:
    """Make the TorchScript exporter skip each node that it cannot translate, and append it to `blockers`."""
    name = "_run_symbolic_function"
    utils: Any = next(m for m in map(sys.modules.get, _TORCHSCRIPT_EXPORTERS) if m is not None and name in vars(m))
    original = getattr(utils, name)

    def translate_node(graph: Any, block: Any, node: Any, *rest: Any, **options: Any) -> Any:
        try:
            return original(graph, block, node, *rest, **options)
        except Exception as error:
            # After a skipped node, later ones lack shapes, so only an unsupported operator is reliable.
            unsupported = isinstance(error, torch.onnx.errors.UnsupportedOperatorError)
            if unsupported or not blockers:
                message = summarise_message(str(error).partition("[Caused by")[0].partition(" Please feel free")[0])
                cause: BlockerCause = "unsupported-operator" if unsupported else "capture-error"
                blockers.append(Blocker(cause, _parse_trace_stack(node.sourceRange()), node.kind(), message))
            return None

    with mock.patch.object(utils, name, translate_node):
        yield


@contextlib.contextmanager
def _collect_missing_translations(blockers: list[Blocker]) -> Iterator[None]:
    """When the dynamo exporter has no translation for one node, append every such node to `blockers`."""
    dispatching: Any = importlib.import_module("torch.onnx._internal.exporter._dispatching")
    original = dispatching.dispatch

    def dispatch_node(node: torch.fx.Node, registry: Any) -> Any:
        translation = original(node, registry)
        for other in node.graph.nodes if translation[0] is None else ():
            if isinstance(other.target, torch._ops.OpOverload) and original(other, registry)[0] is None:
                operator, stack = _locate_fx_node(other)
                message = f"the exporter has no translation for {other.target}"
                blockers.append(Blocker("unsupported-operator", stack, operator, message))
        return translation

    with mock.patch.object(dispatching, "dispatch", dispatch_node):
        yield
