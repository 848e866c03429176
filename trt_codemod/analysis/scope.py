"""The queries that a rule can make about one function."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any

from trt_codemod.analysis.dataflow.aliasing import AliasAnalysis, AliasResult
from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.index.mutations import is_compiler_call
from trt_codemod.analysis.inference.abstract_value import UNKNOWN, Value
from trt_codemod.analysis.inference.attributes import find_setters
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.inference.interprocedural import Facts
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.analysis.torch_model import torch_api
from trt_codemod.core.routes import Target

_SIZE_CALLS = ("size", "dim", "numel")
_PURE_BUILTINS = ("len", "int", "float", "min", "max", "abs")
_PURE_OPERATORS = (torch_api.METHODS | torch_api.LIKE_FACTORIES | {"arange", "tensor", "where", "cat", "stack"}) - {
    *("multinomial", "rand_like", "randint_like", "randn_like", "empty_like", "new_empty"),
}


class Scope:
    def __init__(self, function: Function, facts: Facts, aliasing: AliasAnalysis, targets: tuple[Target, ...]) -> None:
        self.function = function
        self.facts = facts
        self.targets = targets
        self._aliasing = aliasing
        self.operands: dict[str, ast.expr] = {}
        self.rule_cache: dict[object, Any] = {}
        """For results that a rule reuses across violations."""
        self._hoisted: dict[ast.expr, str] = {}
        self._temporaries: set[str] = set()
        self._hint_counts: dict[str, int] = {}

    @cached_property
    def body(self) -> Body:
        return self.facts.references.get_body(self.function)

    def get_function_scope(self, function: Function) -> Scope:
        return Scope(function, self.facts, self._aliasing, self.targets)

    # Values

    @cached_property
    def frame(self) -> Frame:
        return self.facts.infer_contextual_frame(self.function)

    def infer_value(self, node: ast.AST) -> Value:
        return self.frame.values.get(node, UNKNOWN)

    def get_callee_name(self, call: ast.Call) -> str:
        """Return the name of the method or function that `call` calls, with import aliases resolved."""
        if isinstance(call.func, ast.Name):
            return self.get_qualified_name(call.func).rpartition(".")[2] or call.func.id
        return queries.get_called_name(call)

    def get_qualified_name(self, node: ast.expr) -> str:
        """Return the qualified name of a third-party function, with import aliases resolved; otherwise ""."""
        name = queries.get_dotted_name(node)
        if name is None:
            return ""
        first = name.partition(".")[0]
        if first in self.body.local_names and (
            self.body.find_stores(first) or first not in dict(self.function.imports)
        ):
            return ""
        ref = self.facts.project.resolve_name(self.function.module, name, self.function)
        return ref if isinstance(ref, str) else ""

    def is_builtin_shadowed(self, name: str) -> bool:
        """Whether the module's top level may shadow the builtin `name`."""
        return self.facts.project.is_builtin_shadowed(self.function.module, name)

    def is_compiled_elsewhere(self, node: ast.AST) -> bool:
        """Whether Numba, or an operator such as `torch.cond`, may compile the function or lambda containing `node`."""
        for parent, _ in self.body.iterate_ancestors(node):
            if isinstance(parent, ast.Lambda) and any(map(is_compiler_call, self.body.calls)):
                return True
        return self.facts.references.is_externally_compiled(self.function)

    def check_write_aliasing(self, write: ast.AST, name: str) -> AliasResult:
        return self._aliasing.check_write(self.function, write, name)

    def find_live_alias(self, write: ast.AST, name: str) -> str | None:
        """Return a local alias of the tensor `name` that is live after `write`."""
        names = self.frame.states[write].names if write in self.frame.states else {}
        if name not in names or not names[name].is_tensor:
            return None
        roots = {root for root in names[name].roots if root.origin != "opaque"}
        live = sorted(self.get_live_names_after(self.body.get_statement(write)) & names.keys() - {name})
        # Chunks of one split share storage but not elements.
        unpacked_together = queries.find_stored_names(
            *(self.body.get_statement(use) for use in self.body.find_names(name) if isinstance(use.ctx, ast.Store))
        )
        return next(
            (o for o in live if o not in unpacked_together and names[o].is_tensor and roots & names[o].roots), None
        )

    def check_receiver_aliasing(self, call: ast.Call, receiver: ast.expr) -> AliasResult:
        return self._aliasing.check_receiver(self.function, call, receiver)

    def get_live_names_after(self, statement: ast.stmt) -> frozenset[str]:
        return self._aliasing.get_live_names_after(self.function, statement)

    def is_pure(self, node: ast.AST) -> bool:
        """Whether `node` can be evaluated twice, or at another point of its statement, without effect."""
        for part in queries.walk_nodes(node):
            if isinstance(part, (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await, ast.Lambda)):
                return False
            if isinstance(part, ast.Call) and not self._is_pure_call(part):
                return False
            if isinstance(part, ast.Name) and part.id in self.body.outer_names:
                return False
        return True

    def _is_pure_call(self, call: ast.Call) -> bool:
        name = queries.get_called_name(call)
        if self.get_qualified_name(call.func) in (f"torch.{name}", f"builtins.{name}"):
            return (name in _PURE_OPERATORS or name in _PURE_BUILTINS) and all(k.arg != "out" for k in call.keywords)
        receiver = self.infer_value(call.func.value) if isinstance(call.func, ast.Attribute) else UNKNOWN
        return name in _PURE_OPERATORS and (receiver.is_tensor or (name in _SIZE_CALLS and receiver.kind == "unknown"))

    def is_invariant(self, node: ast.AST) -> bool:
        """Whether `node` is pure and no intervening call can change its value."""
        if not self.is_pure(node):
            return False
        owner = self.function.owner
        for part in queries.walk_nodes(node):
            if isinstance(part, ast.Call) and queries.get_called_name(part) not in (*_SIZE_CALLS, *_PURE_BUILTINS):
                return False
            if isinstance(part, ast.Attribute) and part.attr not in ("shape", "ndim", *_SIZE_CALLS):
                if owner is None or queries.get_dotted_name(part.value) != "self":
                    return False
                methods = find_setters(self.facts, owner, False, part.attr)
                if any(m.name != "__init__" and part.attr in self.facts.infer_assigned_attributes(m) for m in methods):
                    return False
            elif (isinstance(part, ast.Subscript) and self.infer_value(part.value).kind != "tuple") or (
                isinstance(part, ast.Name) and part.id in self.body.captured_names
            ):
                return False
        return True

    # Writing replacements

    def get_placeholder(self, node: ast.expr | None) -> str:
        """Return a placeholder for use in a replacement. It expands to the source of `node`, with fixes applied."""
        if node is None:
            return "None"
        if node in self._hoisted:
            return self._hoisted[node]
        name = f"operand_{id(node)}"
        self.operands[name] = node
        return name

    def hoist_expression(self, node: ast.expr, hint: str) -> str:
        """Return a statement that assigns `node` to a new local, which `get_placeholder` returns from then on."""
        value = self.get_placeholder(node)
        self._hoisted[node] = self.allocate_temporary(hint)
        return f"{self._hoisted[node]} = {value}"

    def clear_hoisted_names(self) -> None:
        self._hoisted.clear()

    def allocate_temporary(self, hint: str) -> str:
        """Return a local name, based on `hint`, that the function does not use."""
        body, count = self.body, self._hint_counts.get(hint, 1)
        name = hint if count == 1 else f"{hint}_{count}"
        while (
            name in body.local_names
            or body.find_names(name)
            or name in body.captured_names
            or name in self._temporaries
        ):
            count += 1
            name = f"{hint}_{count}"
        self._hint_counts[hint] = count
        self._temporaries.add(name)
        return name

    def format_source(self, node: ast.AST) -> str:
        """Return the source of `node`, truncated for use in a message."""
        text = ast.unparse(node)
        return text if len(text) <= 60 else f"{text[:57]}..."
