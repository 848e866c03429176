"""Whether code that pads, crops or resizes changes nothing at the sizes for which the original skips it."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_first_operand, get_operator_name, list_int_arguments
from trt_codemod.analysis.dataflow.reaching_definitions import get_assigned_name
from trt_codemod.analysis.dataflow.size_arithmetic import SizeArithmetic
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.core.edits import Fix


def is_no_op_when(scope: Scope, branch: ast.If, test_value: bool, block: list[ast.stmt], fix: Fix) -> bool:
    """If `branch.test` is `test_value`, running `block` with the edits of `fix` equals skipping it.

    `block` is the body of `branch`, or the statements after a `branch` that only returns.
    """
    simplifier = _Simplifier(scope, branch, test_value, fix)
    results: dict[str, str] = {}
    for statement in block:
        value = getattr(statement, "value", None)
        if isinstance(statement, ast.Return) and value is not None:
            skipped = (
                branch.body if test_value else scope.body.get_block(branch)[scope.body.get_block_index(branch) + 1 :]
            )
            expected = skipped[0].value if skipped and isinstance(skipped[0], ast.Return) else None
            result = simplifier.simplify_expression(value, results)
            return expected is not None and result == simplifier.simplify_expression(expected, {})
        if (name := get_assigned_name(statement)) is None or value is None:
            return False
        if not simplifier.has_only_pure_calls(value):
            return False
        results[name] = simplifier.simplify_expression(value, results)
    visible_later = scope.get_live_names_after(branch) | scope.body.captured_names | scope.body.outer_names
    return not test_value and all(result == name for name, result in results.items() if name in visible_later)


class _Simplifier:
    def __init__(self, scope: Scope, branch: ast.If, test_value: bool, fix: Fix) -> None:
        self._scope, self._test, self._test_value = scope, branch.test, test_value
        self._edited_nodes = {edit.node for edit in fix.extra_edits}
        complements = {node for node in self._edited_nodes if isinstance(node, ast.BinOp)}
        self._arithmetic = SizeArithmetic(scope, branch.test, test_value, complements)

    def has_only_pure_calls(self, node: ast.expr) -> bool:
        calls = (part for part in queries.walk_nodes(node) if isinstance(part, ast.Call))
        return all(self._find_unchanged_operand(call) or self._scope.is_pure(call) for call in calls)

    def simplify_expression(self, node: ast.AST, results: dict[str, str]) -> str:
        """Return a canonical text of `node`, without no-ops and with the values in `results` substituted."""
        if isinstance(node, ast.Name):
            return results.get(node.id, node.id)
        if operand := self._find_unchanged_operand(node):
            return self.simplify_expression(operand, results)
        parts = [
            f"{name}={self.simplify_expression(item, results) if isinstance(item, ast.AST) else repr(item)}"
            for name, field in ast.iter_fields(node)
            for item in (field if isinstance(field, list) else [field])
        ]
        return f"{type(node).__name__}({', '.join(parts)})"

    def _find_unchanged_operand(self, node: ast.AST) -> ast.expr | None:
        """Return the operand whose values `node` leaves unchanged for the sizes that give the tested condition."""
        if isinstance(node, ast.Subscript) and self._scope.infer_value(node.value).is_tensor:
            items = queries.get_items_by_axis(node).items()
            return node.value if all(self._is_full_slice(node.value, axis, item) for axis, item in items) else None
        if not isinstance(node, ast.Call):
            return None
        name, tensor = get_operator_name(self._scope, node), get_first_operand(self._scope, node)
        arguments = {keyword.arg: keyword.value for keyword in node.keywords}
        second = node.args[1] if len(node.args) > 1 else arguments.get("pad", arguments.get("size"))
        is_function = self._scope.get_qualified_name(node.func).startswith("torch.")
        if name == "contiguous":
            return tensor
        if name in ("pad", "constant_pad_nd") and is_function and second:
            amounts = self._arithmetic.find_items(second)
            return tensor if amounts and all(map(self._arithmetic.is_zero, amounts)) else None
        if name == "interpolate" and is_function and tensor and second:
            return tensor if self._is_tested_size(tensor, second) else None
        if name in torch_api.CONCATENATIONS - {"stack"} and isinstance(tensor, (ast.List, ast.Tuple)):
            parts = [part for part in tensor.elts if not self._is_empty_tensor(part)]
            return parts[0] if len(parts) == 1 < len(tensor.elts) else None
        return None

    def _is_empty_tensor(self, node: ast.expr) -> bool:
        """`node` creates a tensor with an axis of size zero."""
        if not isinstance(node, ast.Call) or get_operator_name(self._scope, node) not in ("zeros", "new_zeros"):
            return False
        return any(map(self._arithmetic.is_zero, list_int_arguments(ast.Call(node.func, node.args, [])) or ()))

    def _is_full_slice(self, tensor: ast.expr, axis: int, item: ast.expr) -> bool:
        if not isinstance(item, ast.Slice) or item.lower or item.step:
            return False
        if isinstance(item.upper, ast.UnaryOp):
            return item.upper in self._edited_nodes and self._arithmetic.is_zero(item.upper.operand)
        return item.upper is None or self._arithmetic.is_at_least_size(item.upper, tensor, axis)

    def _is_tested_size(self, tensor: ast.expr, size: ast.expr) -> bool:
        """The condition is `tensor.shape[2:] != size`, or the same for the last two axes."""
        test = self._test
        if self._test_value or not isinstance(test, ast.Compare) or [type(op) for op in test.ops] != [ast.NotEq]:
            return False
        sides, name = {ast.unparse(side) for side in (test.left, *test.comparators)}, ast.unparse(tensor)
        shapes = (f"{name}.{shape}[{start}:]" for shape in ("shape", "size()") for start in (2, -2))
        return any(sides == {shape, ast.unparse(size)} for shape in shapes)
