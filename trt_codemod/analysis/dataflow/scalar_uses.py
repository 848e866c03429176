"""Traces the uses of a Python number in model code: tensor shapes, loops, or code that the analysis cannot follow."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from trt_codemod.analysis.dataflow.reaching_definitions import find_reached_uses
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model import torch_api

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

_PROPAGATING_NODES = (
    ast.BinOp,
    ast.UnaryOp,
    ast.Tuple,
    ast.List,
    ast.Starred,
    ast.keyword,
    ast.ListComp,
    ast.GeneratorExp,
)
_PROPAGATING_CALLS = tuple(f"builtins.{name}" for name in ("min", "max", "int", "tuple", "list", "zip", "enumerate"))


class ScalarUses:
    def __init__(self, scope: Scope, node: ast.expr) -> None:
        self._scope = scope
        self._visited: set[ast.AST] = set()
        self.operator_uses: list[ast.expr] = []
        """The PyTorch calls and the slices that receive the number."""
        self.loop_uses: list[ast.expr] = []
        self.unknown_use: ast.AST | None = None
        """Code that receives the number, and that might not accept a traced or symbolic size instead."""
        self._visit_use(node)

    @property
    def assumption(self) -> str:
        if self.unknown_use is None:
            return ""
        line = getattr(self.unknown_use, "lineno", 0)
        return f"line {line} can take a size that is a tensor or a symbol during an export"

    def _visit_use(self, node: ast.AST) -> None:
        if node in self._visited:
            return
        self._visited.add(node)
        scope, parent = self._scope, self._scope.body.parents[node]
        if isinstance(parent, ast.BinOp) and scope.infer_value(parent).is_tensor:
            self.operator_uses.append(parent)
        elif isinstance(parent, _PROPAGATING_NODES) or (isinstance(parent, ast.IfExp) and node is not parent.test):
            self._visit_use(parent)
        elif isinstance(parent, ast.Slice):
            self.operator_uses.append(parent)
        elif isinstance(parent, ast.Subscript) and node is parent.value:
            self._visit_use(parent)
        elif isinstance(parent, ast.Call):
            self._visit_call(parent)
        elif isinstance(parent, (ast.Assign, ast.AnnAssign, ast.For)):
            self._visit_binding(parent)
        elif not (isinstance(parent, ast.Subscript) or self._is_condition_only(node)):
            self.unknown_use = self.unknown_use or parent

    def _visit_call(self, call: ast.Call) -> None:
        callee, receiver = self._scope.get_qualified_name(call.func), getattr(call.func, "value", None)
        is_method = not callee and receiver is not None and queries.get_dotted_name(receiver) != "self"
        if callee.startswith("torch.") or (is_method and queries.get_called_name(call) in torch_api.METHODS):
            self.operator_uses.append(call)
        elif callee in _PROPAGATING_CALLS:
            self._visit_use(call)
        elif callee == "builtins.range":
            self.loop_uses.append(call)
        elif not self._scope.body.is_validation_only(call):
            self.unknown_use = self.unknown_use or call

    def _visit_binding(self, statement: ast.Assign | ast.AnnAssign | ast.For) -> None:
        body = self._scope.body
        targets = queries.list_targets(statement)
        names = queries.find_stored_names(*targets)
        is_local = all(isinstance(part, (ast.Name, ast.Tuple, ast.List)) for part in queries.walk_nodes(*targets))
        if not is_local or names & (body.captured_names | body.outer_names):
            self.unknown_use = self.unknown_use or statement
        for name in sorted(names):
            for use in find_reached_uses(self._scope, name, statement):
                self._visit_use(use)

    def _is_condition_only(self, node: ast.AST) -> bool:
        for parent, child in self._scope.body.iterate_ancestors(node):
            if not isinstance(parent, (ast.Compare, ast.BoolOp, ast.UnaryOp)):
                return child is getattr(parent, "test", None) or self._scope.body.is_validation_only(node)
        return False
