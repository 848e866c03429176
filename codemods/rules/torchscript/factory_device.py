"""Tensors that `forward` makes without `device=`, and then combines with a size."""

import ast
from dataclasses import dataclass, field

from trt_codemod.analysis.dataflow.operator_calls import find_consuming_call, get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.inference.abstract_value import Value
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

TRACED_DEVICE = read_helper(
    "scalars._traced_device", lambda frame, call: Value("name", refs=frozenset({"torch.device"}))
)

# Random factories are left out: another device draws other numbers.
_FACTORIES = ("arange", "linspace", "logspace", "zeros", "ones", "eye", "tensor")
_QUERIES = ("shape", "ndim", "dtype", "size", "dim", "numel", "item", "tolist")


@dataclass
class _CpuFlow:
    """The expressions in a function that are computed on the CPU from one new tensor."""

    nodes: set[ast.expr] = field(default_factory=set)
    other_operands: list[ast.expr] = field(default_factory=list)
    """The other operands."""
    escapes: list[ast.expr] = field(default_factory=list)
    """The uses by code that may rely on the tensor's device."""


def _is_factory(scope: Scope, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or any(keyword.arg in ("device", "out", None) for keyword in node.keywords):
        return False
    name = get_operator_name(scope, node)
    if name == "tensor" and not (node.args and isinstance(node.args[0], (ast.List, ast.Tuple))):
        return False  # PyTorch takes a CPU tensor without axes next to any other
    return name in _FACTORIES and scope.get_qualified_name(node.func) == f"torch.{name}"


def _is_device_transfer(scope: Scope, call: ast.Call) -> bool:
    name = queries.get_called_name(call)
    if name != "to":
        return name in ("cuda", "type_as")
    target = next(iter([*call.args, *(k.value for k in call.keywords if k.arg == "device")]), None)
    return target is not None and not any(
        ref in torch_api.DTYPES or ref == "torch.dtype" for ref in scope.infer_value(target).refs
    )


def _visit_use(scope: Scope, node: ast.expr, flow: _CpuFlow) -> list[ast.expr]:
    parent, call = scope.body.parents[node], find_consuming_call(scope, node)
    consumer = scope.body.parents.get(parent) if isinstance(parent, (ast.Tuple, ast.List)) else parent
    if isinstance(consumer, ast.Subscript):
        if consumer.value is not node:
            flow.other_operands += [consumer.value] if _is_factory(scope, consumer.value) else []
            return []  # an index may be on either device
        return [consumer] if isinstance(consumer.ctx, ast.Load) else []
    if isinstance(parent, (ast.BinOp, ast.Compare, ast.UnaryOp, ast.AugAssign)):
        flow.other_operands += [
            part for part in queries.list_children(parent) if isinstance(part, ast.expr) and part is not node
        ]
        return [] if isinstance(parent, ast.AugAssign) else [parent]
    if isinstance(parent, ast.Attribute) and (parent.attr in _QUERIES or (call and _is_device_transfer(scope, call))):
        return []
    if call is None and isinstance(consumer, ast.Call) and scope.get_qualified_name(consumer.func).startswith("torch."):
        call = consumer
    if call is not None and (scope.infer_value(call).is_tensor or get_operator_name(scope, call) in torch_api.SPLITS):
        operands = [item for argument in call.args for item in getattr(argument, "elts", [argument])]
        arithmetic = get_operator_name(scope, call) in torch_api.ARITHMETIC | torch_api.PREDICATES
        flow.other_operands += [
            item for item in operands if item is not node and (arithmetic or scope.infer_value(item).is_tensor)
        ]
        return [call]
    uses = find_uses(scope, node)
    flow.escapes += [node] if uses == [node] else []
    return uses


def _trace_flow(scope: Scope, factory: ast.expr) -> _CpuFlow:
    flow, pending = _CpuFlow(), [factory]
    for node in pending:
        if node not in flow.nodes:
            flow.nodes.add(node)
            pending += _visit_use(scope, node, flow)
    return flow


def _merge_connected_flows(scope: Scope, factory: ast.Call) -> _CpuFlow:
    """Return the union of the flows that intersect that of `factory`, which must all use the same device."""
    calls = [call for call in scope.body.by_type[ast.Call] if isinstance(call, ast.Call) and call is not factory]
    group, others = (
        _trace_flow(scope, factory),
        [_trace_flow(scope, call) for call in calls if _is_factory(scope, call)],
    )
    while other := next((flow for flow in others if flow.nodes & group.nodes), None):
        others.remove(other)
        group = _CpuFlow(
            group.nodes | other.nodes, group.other_operands + other.other_operands, group.escapes + other.escapes
        )
    return group


def _find_tensor_parameter(scope: Scope) -> ast.Name | None:
    for parameter in queries.list_parameters(scope.function.node.args):
        mentions = scope.body.find_names(parameter.arg)
        values = [scope.infer_value(use) for use in mentions if isinstance(use.ctx, ast.Load)]
        deleted = any(isinstance(use.ctx, ast.Del) for use in mentions)
        if values and not deleted and all(value.is_tensor and not value.optional for value in values):
            return mentions[0]
    return None


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    group = _merge_connected_flows(scope, node)
    operands = [operand for operand in group.other_operands if operand not in group.nodes]
    if not any(
        scope.infer_value(operand).is_scalar and scope.infer_value(operand).input_dependent for operand in operands
    ):
        return None
    message = "this tensor is made on the CPU, and meets a size that the trace route moves to the GPU"
    device_source = _find_tensor_parameter(scope)
    if device_source is None:
        return Violation(node, message, reason="the function has no tensor parameter to take the device from")
    unproven = [*group.escapes, *(operand for operand in operands if not scope.infer_value(operand).is_scalar)]
    assumption = f"`{scope.format_source(unproven[0])}` need not be on the CPU" if unproven else ""
    arguments = [
        f"*{scope.get_placeholder(a.value)}" if isinstance(a, ast.Starred) else scope.get_placeholder(a)
        for a in node.args
    ]
    arguments += [f"{keyword.arg}={scope.get_placeholder(keyword.value)}" for keyword in node.keywords]
    callee, device = scope.get_placeholder(node.func), f"_traced_device({scope.get_placeholder(device_source)})"
    code = f"{callee}({', '.join(arguments)}, device={device})"
    return Violation(node, message, Fix(Replace(node, code), (TRACED_DEVICE,), assumption))


RULE = Rule(
    name="factory-device",
    priority=480,
    summary="A tensor made without `device=` and combined with a size stops the trace route",
    description="""\
In a trace, a size is a tensor without axes, and Torch-TensorRT moves every such tensor to the GPU. Arithmetic between
one and a tensor that `torch.arange` or another factory created on the CPU then fails with "Expected all tensors to be
on the same device", although the model runs in PyTorch. It shows as soon as any operator of the model stays in PyTorch,
which makes the compiler run the trace.

The fix gives the tensor, and every other new tensor that it is combined with, the device of a parameter of the
function, but only while tracing: a plain `device=x.device` would split the engine on the script route, which cannot
read a device. New tensors that are never combined with a size, or that move to a device first, are not reported.""",
    unsafe="""\
The fix is unsafe where the new tensor reaches code that may need it on the CPU.""",
    advice="pass `device=x.device`, where `x` is an input of the model",
    effects={"trace": "error"},
    callees=_FACTORIES,
    may_match=_is_factory,
    check=_find_violation,
    helpers=(TRACED_DEVICE,),
    errors=(r"Expected all tensors to be on the same device",),
)
