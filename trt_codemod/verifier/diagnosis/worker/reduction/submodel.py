"""Lists the function calls of a forward pass, and extracts any one of them as a submodel."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from trt_codemod.verifier.batchnorm import fold_batch_norm
from trt_codemod.verifier.checks.eager import ReferenceRecord
from trt_codemod.verifier.checks.noise import compute_outputs
from trt_codemod.verifier.diagnosis.call_trace import CallTrace, Invocation, TracedStatement
from trt_codemod.verifier.diagnosis.worker.reduction.function_truncation import (
    build_function_source,
    collect_names,
    find_function,
    generate_truncations,
)
from trt_codemod.verifier.diagnosis.worker.reduction.prefix_model import PrefixModel
from trt_codemod.verifier.model.coverage import Tracer, install_tracer
from trt_codemod.verifier.model.export_wrapper import build_adapter, execute_source
from trt_codemod.verifier.model.pytree import Call, walk_leaves
from trt_codemod.verifier.model.recipes import load_recipe
from trt_codemod.verifier.model.state import Snapshot
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import Job, Location, Reference
from trt_codemod.verifier.protocol.messages import is_model_code, resolve_path
from trt_codemod.verifier.protocol.submodels import Submodel

_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_IGNORED_OPERATORS = ("detach", "alias", "lift_fresh", "empty", "_local_scalar_dense")


@dataclass
class _FrameRecord:
    index: int
    code: CodeType
    parent: "_FrameRecord | None"
    caller: Location | None
    owner: torch.nn.Module | None
    shapes: str
    line: int = 0
    executed_lines: set[int] = field(default_factory=set)
    operators: dict[int, list[str]] = field(default_factory=dict)
    """The operators of each line, including those of its callees."""
    arguments: dict[str, Any] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)

    @property
    def is_builtin(self) -> bool:
        return not is_model_code(self.code.co_filename)


class _CallTracer(TorchDispatchMode):
    """Indexes the calls that take a tensor. The same model and inputs give the same indices in every process."""

    def __init__(self, captured_index: int | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.returned: list[_FrameRecord] = []
        self._stack: list[_FrameRecord] = []
        self._count, self._captured_index, self._copying = 0, captured_index, False

    def trace_model(self, model: torch.nn.Module, call: Call) -> list[_FrameRecord]:
        with Snapshot(model), self, install_tracer(self._trace_call):
            compute_outputs(model, [call])
        return self.returned

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := func.overloadpacket.__name__) not in _IGNORED_OPERATORS and not self._copying:
            for record in self._stack:
                record.operators.setdefault(record.line, []).append(f"aten::{name}")
        return func(*args, **(kwargs or {}))

    def _trace_call(self, frame: FrameType, _event: str, _: Any) -> Tracer | None:
        code = frame.f_code
        if not _is_extractable(frame) or (
            self._stack and self._stack[-1].is_builtin and not is_model_code(code.co_filename)
        ):
            return None
        count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & _VARIADIC).count("1")
        arguments = {name: frame.f_locals[name] for name in code.co_varnames[:count]}
        owner = arguments.pop("self") if isinstance(arguments.get("self"), torch.nn.Module) else None
        shapes = [list(tensor.shape) for tensor in Call((), arguments).get_tensors()]
        if not shapes:
            return None
        parent = self._stack[-1] if self._stack else None
        caller = Location(resolve_path(parent.code.co_filename), parent.line) if parent else None
        record = _FrameRecord(self._count, code, parent, caller, owner, str(shapes))
        if self._count == self._captured_index:
            self._copying = True
            record.arguments = Call((), arguments).copy().kwargs
            record.scope = frame.f_globals | {name: frame.f_locals.get(name) for name in code.co_freevars}
            self._copying = False
        self._count += 1
        self._stack.append(record)
        return self._trace_line

    def _trace_line(self, frame: FrameType, event: str, _: Any) -> Tracer:
        if event == "line":
            self._stack[-1].line = frame.f_lineno
            self._stack[-1].executed_lines.add(frame.f_lineno)
        elif event == "return":
            self.returned.append(self._stack.pop())
        return self._trace_line


def _is_extractable(frame: FrameType) -> bool:
    code = frame.f_code
    if not is_model_code(code.co_filename):
        in_layer = code.co_name == "forward" and frame.f_globals.get("__name__", "").startswith("torch.nn.modules")
        return bool(in_layer and not isinstance(frame.f_locals.get("self"), torch.nn.Sequential))
    is_decorator = code.co_flags & inspect.CO_VARARGS and code.co_freevars and code.co_name != "forward"
    return not (is_decorator or code.co_name.startswith(("<", "__")) or code.co_flags & inspect.CO_GENERATOR)


def trace_calls(context: TaskContext, job: Job, reference: Reference, input_set: int) -> CallTrace:
    with load_recipe(job, job.sources) as recipe:
        eager_record = ReferenceRecord.load_file(reference)
        model, calls = (
            eager_record.build_model(recipe, reference.device),
            [call.copy(reference.device) for call in eager_record.calls],
        )
        if job.fold_batch_norm:
            fold_batch_norm(model, lambda: compute_outputs(model, calls[:1]))
        records = [record for record in _CallTracer().trace_model(model, calls[input_set]) if record.operators]
        return CallTrace(
            [_build_invocation(record) for record in records],
            {record.index: _list_statements(record) for record in records},
        )


def _build_invocation(record: _FrameRecord) -> Invocation:
    code, owner = record.code, record.owner
    name = code.co_name if owner is None else f"{type(owner).__name__}.{code.co_name}"
    path_key = f"{name} {code.co_filename} {sorted(record.executed_lines)}"
    signature = f"{path_key} {record.shapes} {owner.extra_repr() if owner is not None else ''}"
    location = Location(resolve_path(code.co_filename), code.co_firstlineno)
    parent = record.parent.index if record.parent else None
    operators = frozenset(operator for line in record.operators.values() for operator in line)
    return Invocation(
        record.index, parent, name, location, record.caller, record.is_builtin, path_key, signature, operators
    )


def _list_statements(record: _FrameRecord) -> list[TracedStatement]:
    function = None if record.is_builtin else find_function(record.code.co_filename, record.code.co_firstlineno)
    statements = []
    for index, truncation in enumerate(generate_truncations(function.body, record.executed_lines) if function else ()):
        operators = [
            name for line in range(truncation.line, truncation.end_line + 1) for name in record.operators.get(line, ())
        ]
        if operators:
            statements.append(
                TracedStatement(index, truncation.line, truncation.end_line, tuple(dict.fromkeys(operators)))
            )
    return statements


def extract_submodel(
    model: torch.nn.Module, calls: list[Call], submodel: Submodel
) -> tuple[torch.nn.Module, list[Call]]:
    """Return the submodel as a module, and its calls: one for each input shape, so that sizes stay dynamic."""
    if submodel.last_operator_index is not None:
        return PrefixModel(model, calls[submodel.input_index], submodel.last_operator_index), calls
    by_shapes = {call.get_shapes(): call for call in calls} | {
        calls[submodel.input_index].get_shapes(): calls[submodel.input_index]
    }
    records = {
        shapes: next(
            (
                record
                for record in _CallTracer(submodel.call_index).trace_model(model, call)
                if record.index == submodel.call_index
            ),
            None,
        )
        for shapes, call in by_shapes.items()
    }
    if (failing := records[calls[submodel.input_index].get_shapes()]) is None:
        raise RuntimeError("the model no longer makes this call")
    structure = Call((), failing.arguments).describe_structure()
    matching = [
        other
        for other in records.values()
        if other and other.code is failing.code and Call((), other.arguments).describe_structure() == structure
    ]
    module, build_call = _build_submodel(model, failing, submodel)
    return module, [build_call(record.arguments) for record in matching]


def _build_submodel(
    model: torch.nn.Module, record: _FrameRecord, submodel: Submodel
) -> tuple[torch.nn.Module, Callable[[dict[str, Any]], Call]]:
    """Return the submodel as a module, and a function that converts the traced arguments into a call of it."""
    code, owner = record.code, record.owner
    if submodel.truncation_index is None and owner is not None and _is_forward(owner, code):
        return owner, lambda arguments: Call(tuple(arguments.values()), {})
    function = find_function(code.co_filename, code.co_firstlineno)
    if function is None:
        raise RuntimeError(f"no source for {code.co_name}")
    truncation = (
        None
        if submodel.truncation_index is None
        else list(generate_truncations(function.body, record.executed_lines))[submodel.truncation_index]
    )
    body = function.body if truncation is None else truncation.body
    # Compilers reject an unused input.
    used = collect_names(body)

    def build_call(arguments: dict[str, Any]) -> Call:
        return Call(tuple(value for name, value in arguments.items() if name in used), {})

    example_call = build_call(record.arguments)
    parameters = ["self"] * (owner is not None) + [name for name in record.arguments if name in used]

    def compile_function(result: str) -> Callable[..., Any]:
        source = build_function_source(function, body, parameters, result)
        # The annotations may name what only a type checker imports.
        compiled_function: Callable[..., Any] = execute_source(source, dict(record.scope), lazy_annotations=True)[
            "submodel"
        ]
        return compiled_function

    result = "None"
    if truncation is not None and not isinstance(body[-1], ast.Return):
        with Snapshot(model):
            values = compile_function("locals()")(*[owner] * (owner is not None), *example_call.copy().args)
        result = ", ".join(
            name
            for name in truncation.list_written_names()
            if isinstance(values, dict) and _has_only_tensors(values.get(name))
        )
        if not result:
            raise RuntimeError("the statement leaves no tensor")
    if owner is None:
        wrapper = build_adapter(None, example_call, "submodel", submodel=compile_function(result))
        return wrapper, lambda arguments: Call(tuple(build_call(arguments).get_tensors()), {})
    # As `forward` of a subclass it keeps the methods, constants and annotations that TorchScript needs.
    method = compile_function(result)
    method.__name__ = "forward"
    owner.__class__ = type(type(owner).__name__, (type(owner),), {"forward": method, "__module__": __name__})
    return owner, build_call


def _is_forward(owner: torch.nn.Module, code: CodeType) -> bool:
    is_positional = not code.co_flags & _VARIADIC and not code.co_kwonlyargcount
    return is_positional and getattr(inspect.unwrap(type(owner).forward), "__code__", None) is code


def _has_only_tensors(value: Any) -> bool:
    return not isinstance(value, torch.nn.Module) and all(
        isinstance(x, torch.Tensor) for _, x in walk_leaves(value, "")
    )
