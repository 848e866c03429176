"""In TorchScript a power of ints, such as `2**8`, is a float. A helper that takes an int would refuse it."""

import ast
import copy

from trt_codemod.analysis.dataflow.constant_propagation import resolve_number
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries

NO_FIX_REASON = "`**` gives a float in TorchScript; write the power with `<<` or `*`"

LARGEST_EXACT_INT = 2**53
"""A float holds every int up to this one."""

_PROPAGATING_NODES = (ast.BinOp, ast.UnaryOp, ast.IfExp, ast.Tuple, ast.Assign, ast.AnnAssign, ast.AugAssign)


def is_float_in_torchscript(scope: Scope, node: ast.expr) -> bool:
    """Return whether the number `node` is computed from a power in this function."""
    pending: list[ast.AST] = [node]
    followed: set[str] = set()
    for part in pending:
        if isinstance(part, (ast.BinOp, ast.AugAssign)) and isinstance(part.op, ast.Pow):
            return True
        if isinstance(part, ast.Name) and part.id not in followed:
            followed.add(part.id)
            pending += [scope.body.get_statement(store) for store in scope.body.find_stores(part.id)]
        elif isinstance(part, _PROPAGATING_NODES) or queries.get_called_name(part) in ("min", "max", "abs"):
            pending += queries.list_children(part)
    return False


def build_int_argument(scope: Scope, node: ast.expr | None) -> str | None:
    """Return code for `node` that is an int in TorchScript. None if a power is input-dependent or too large."""
    code = scope.get_placeholder(node)
    if node is None or not is_float_in_torchscript(scope, node):
        return code
    number = resolve_number(scope, node)
    is_literal = not any(isinstance(part, ast.Name | ast.Attribute) for part in queries.walk_nodes(node))
    if number is not None and abs(number) > LARGEST_EXACT_INT:
        return _convert_powers_to_shifts(node) if is_literal else None
    if scope.infer_value(node).input_dependent or not scope.is_pure(node):
        return None
    # In eager PyTorch a negative exponent or a float base gives a fraction, which `int` would truncate.
    is_int = is_literal and isinstance(number, int)
    return f"int({code})" if is_int else f"(int({code}) if torch.jit.is_scripting() else {code})"


def _convert_powers_to_shifts(node: ast.expr) -> str | None:
    """Return literal arithmetic with each `2**n` as `1 << n`, which is exact in TorchScript. None for another base."""
    copied = copy.deepcopy(node)
    for part in ast.walk(copied):
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Pow):
            if queries.get_int_literal(part.left) != 2 or not 0 < (queries.get_int_literal(part.right) or 0) < 63:
                return None
            part.left, part.op = ast.Constant(1), ast.LShift()
    return ast.unparse(copied)
