"""Parses a call, a method or an operator symbol as the use of an operator, and matches it with table entries."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal
from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.inference.abstract_value import PRESUMED
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.operator_support.table import OperatorEntry

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

SYMBOLS: dict[type[ast.AST], str] = {
    ast.BitAnd: "operator.and_",
    ast.BitOr: "operator.or_",
    ast.BitXor: "operator.xor",
    ast.Invert: "operator.invert",
    ast.LShift: "operator.lshift",
    ast.RShift: "operator.rshift",
    ast.FloorDiv: "operator.floordiv",
    ast.Mod: "operator.mod",
    ast.Pow: "operator.pow",
    ast.MatMult: "operator.matmul",
}

_MAX_POOL = "input kernel_size stride padding dilation ceil_mode return_indices"
PARAMETERS = {
    **dict.fromkeys(("amax", "amin", "argmax", "argmin", "max", "min"), "input dim keepdim"),
    **dict.fromkeys(("max_pool1d", "max_pool2d", "max_pool3d"), _MAX_POOL),
    **dict.fromkeys(
        ("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"), "input output_size return_indices"
    ),
    "avg_pool2d": "input kernel_size stride padding ceil_mode count_include_pad divisor_override",
    "bincount": "input weights minlength",
    "embedding": "input weight padding_idx max_norm",
    "grid_sample": "input grid mode padding_mode align_corners",
    "interpolate": "input size scale_factor mode align_corners recompute_scale_factor antialias",
    "one_hot": "tensor num_classes",
    "pad": "input pad mode value",
    "roll": "input shifts dims",
}
"""By the last component of the operator's name, where a condition or replacement needs a positional argument."""
_DEFAULTS = {("interpolate", "mode"): "nearest", ("pad", "mode"): "constant", ("grid_sample", "mode"): "bilinear"}
_AMBIGUOUS_METHODS = frozenset({"mode", "put", "trace", "det", "unique", "normal", "bernoulli", "multinomial"})
"""Methods that classes such as distributions and queues also have. A layer's output is only presumed a tensor."""


class OperatorUse(NamedTuple):
    node: ast.expr | ast.AugAssign
    import_path: str
    """In the format of `OperatorEntry.import_paths`."""
    call: ast.Call
    """With a method's receiver, or a symbol's operands, as its first arguments."""
    in_place: bool = False

    @property
    def operands(self) -> list[ast.expr]:
        return queries.list_arguments(self.call)

    def get_argument(self, operator: str, name: str) -> ast.expr | None:
        names = PARAMETERS.get(operator.rpartition(".")[2], "").split()
        arguments = dict(zip(names, self.call.args, strict=False)) | {k.arg: k.value for k in self.call.keywords}
        return arguments.get(name)

    @property
    def is_unpacked(self) -> bool:
        return any(isinstance(a, ast.Starred) for a in self.call.args) or any(not k.arg for k in self.call.keywords)


def match_operator_use(scope: Scope, node: ast.Call | ast.BinOp | ast.UnaryOp | ast.AugAssign) -> OperatorUse | None:
    if not isinstance(node, ast.Call):
        operands = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        if isinstance(node, ast.AugAssign):
            operands = [node.value]  # its target is stored, so the analysis has no value for it
        if not any(scope.infer_value(operand).is_tensor for operand in operands):
            return None
        call = ast.Call(ast.Name(""), operands, [])
        return OperatorUse(node, SYMBOLS[type(node.op)], call, isinstance(node, ast.AugAssign))
    import_path, call = scope.get_qualified_name(node.func), node
    if not import_path and isinstance(node.func, ast.Attribute):
        receiver = scope.infer_value(node.func.value)
        if not receiver.is_tensor or (receiver.confidence == PRESUMED and _is_ambiguous_method(node)):
            return None
        import_path, call = f".{node.func.attr}", ast.Call(node.func, [node.func.value, *node.args], node.keywords)
    elif not import_path.startswith(("torch.", "torchvision.")):
        return None
    import_path = import_path.removeprefix("torch.Tensor")
    return OperatorUse(node, import_path.removesuffix("_"), call, import_path.endswith("_"))


def _is_ambiguous_method(call: ast.Call) -> bool:
    return queries.get_called_name(call) in _AMBIGUOUS_METHODS and not queries.list_arguments(call)


class EntryIndex:
    """Some entries of the operator table, indexed by import path."""

    def __init__(self, entries: Iterable[OperatorEntry]) -> None:
        self.by_import_path: dict[str, list[OperatorEntry]] = {}
        for entry in entries:
            for import_path in entry.import_paths:
                self.by_import_path.setdefault(import_path, []).append(entry)
        function_paths = (import_path for import_path in self.by_import_path if not import_path.startswith("operator."))
        self.callees = tuple(dict.fromkeys(import_path.rpartition(".")[2] for import_path in function_paths))
        self._symbols = {kind for kind, import_path in SYMBOLS.items() if import_path in self.by_import_path}

    def may_match_node(self, scope: Scope, node: Any) -> bool:
        return type(node) is ast.Call or type(node.op) in self._symbols

    def find_matching_entries(self, scope: Scope, use: OperatorUse) -> list[OperatorEntry]:
        entries = self.by_import_path.get(use.import_path, ())
        resolve_constant = partial(resolve_default_literal, scope)
        return [entry for entry in entries if satisfies_conditions(scope, use, entry, resolve_constant)]


def satisfies_conditions(
    scope: Scope, use: OperatorUse, entry: OperatorEntry, resolve_constant: Callable[[ast.expr], ast.Constant | None]
) -> bool:
    """Return whether `use` satisfies the conditions of the samples of `entry`. An unknown value does not."""
    for name, expected in entry.conditions.items():
        argument = use.get_argument(entry.operator, name)
        constant = None if argument is None else resolve_constant(argument)
        if name == "dtype":
            is_satisfied = any(_has_dtype(scope, operand, expected) for operand in use.operands[:2])
        elif name == "indices":
            dim = use.get_argument(entry.operator, "dim")
            has_dim = dim is not None and scope.infer_value(dim).kind == "int"
            is_satisfied = has_dim and _is_second_item_used(scope, use.node)
        elif expected == "given":
            is_satisfied = argument is not None and not (
                constant.value is None if constant else scope.infer_value(argument).optional
            )
            is_satisfied = is_satisfied and (constant is not None or scope.infer_value(argument or use.node).is_scalar)
        elif argument is None:
            default = _DEFAULTS.get((entry.operator.rpartition(".")[2], name))
            is_satisfied = not use.is_unpacked and expected in ("absent", default)
        else:
            is_satisfied = constant is not None and constant.value == expected
        if not is_satisfied:
            return False
    return True


def _has_dtype(scope: Scope, node: ast.expr, expected: str) -> bool:
    value = scope.infer_value(node)
    return value.is_tensor and {"uint8": "int"}.get(value.dtype, value.dtype) == expected


def _is_second_item_used(scope: Scope, node: ast.AST) -> bool:
    """Return whether the second item of the pair `node` is used."""
    for use in find_uses(scope, node) if isinstance(node, ast.expr) else ():
        parent = scope.body.parents[use]
        if isinstance(parent, ast.Assign) and isinstance(pair := parent.targets[0], (ast.Tuple, ast.List)):
            last = pair.elts[-1]
            if not isinstance(last, ast.Name) or any(type(n.ctx) is ast.Load for n in scope.body.find_names(last.id)):
                return True
        elif getattr(parent, "attr", "") == "indices" or (
            isinstance(parent, ast.Subscript) and queries.get_int_literal(parent.slice) in (1, -1)
        ):
            return True
    return False
