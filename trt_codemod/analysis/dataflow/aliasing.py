"""Alias analysis: whether a write to a tensor is observable other than through its variable."""

from __future__ import annotations

import ast
from typing import Literal, NamedTuple

from trt_codemod.analysis.index.module_summary import Function
from trt_codemod.analysis.index.references import CodeReference
from trt_codemod.analysis.inference.abstract_value import Root, Value
from trt_codemod.analysis.inference.frame import AbstractState, Frame
from trt_codemod.analysis.inference.interprocedural import Facts
from trt_codemod.analysis.inference.parameters import bind_argument_nodes
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.function_body import Body
from trt_codemod.analysis.syntax.liveness import Liveness

_GRAD_NEUTRAL_CONTEXTS = ("autocast", "record_function", "nullcontext", "catch_warnings")


class AliasResult(NamedTuple):
    level: Literal["private", "assumed", "shared"]
    """With `assumed`, no alias is known, but none can be excluded."""
    reason: str = ""


PRIVATE = AliasResult("private")


def select_worst_result(*results: AliasResult) -> AliasResult:
    return max(results, key=lambda result: ("private", "assumed", "shared").index(result.level), default=PRIVATE)


class AliasAnalysis:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._liveness: dict[Function, Liveness] = {}
        self._query_stack: list[Function] = []

    def get_live_names_after(self, function: Function, statement: ast.stmt) -> frozenset[str]:
        if function not in self._liveness:
            self._liveness[function] = Liveness(function.node.body)
        return self._liveness[function].get_live_names_after(statement)

    def check_write(self, function: Function, node: ast.AST, name: str) -> AliasResult:
        """Check whether rebinding `name` to a modified copy can replace the write at `node`."""
        frame, body = self.facts.infer_contextual_frame(function), self.facts.references.get_body(function)
        state = frame.states.get(node)
        if state is None or name not in state.names or name in body.outer_names:
            return AliasResult("shared", f"`{name}` is not a local variable, so other code sees the write")
        statement = body.get_statement(node)
        others = self.get_live_names_after(function, statement) - {name}
        target = state.names[name]
        value_result = self._check_value(frame, state, target, f"`{name}`", others)
        return select_worst_result(value_result, self._check_context(function, statement, target))

    def check_receiver(self, function: Function, call: ast.Call, receiver: ast.expr) -> AliasResult:
        """Check whether the in-place `call` can return a modified copy and leave `receiver` unchanged."""
        frame = self.facts.infer_contextual_frame(function)
        if call not in frame.states:
            return AliasResult("shared", "the call is not understood")
        return self._check_operand(function, call, receiver, f"`{ast.unparse(receiver)}`")

    def _check_value(
        self, frame: Frame, state: AbstractState, value: Value, label: str, live: frozenset[str]
    ) -> AliasResult:
        if value.overlapping:
            return AliasResult("shared", f"{label} may be an expanded view, where one write shows in several places")
        for other in sorted(live):
            other_value = state.names.get(other)
            if other_value is not None and not other_value.roots.isdisjoint(value.roots):
                alias = f"`{other}`" if other.isidentifier() else other
                is_certain = not any(root.origin == "opaque" for root in other_value.roots | value.roots)
                if is_certain or value.roots == other_value.roots:
                    description = "is read" if alias == label else f"shares memory with {label} and is read"
                    return AliasResult("shared", f"{alias} {description} after the write")
                assumption = AliasResult(
                    "assumed", f"{alias}, read after the write, does not share memory with {label}"
                )
                return select_worst_result(assumption, self._check_value(frame, state, value, label, live - {other}))
        if not value.roots:
            return AliasResult("assumed", f"nothing else holds {label}")
        results = {root: self._check_root(frame, state, root, label) for root in sorted(value.roots)}
        # The result of an unknown call is rarely an alias of its argument.
        call_results = [root for root in results if root.origin == "opaque" and root.label.startswith("the result")]
        if call_results:
            return results[max(call_results, key=lambda root: root.line)]
        return select_worst_result(*results.values())

    def _check_root(self, frame: Frame, state: AbstractState, root: Root, label: str) -> AliasResult:
        if root.origin == "state":
            return AliasResult("shared", f"{label} is or views `{root.label}`, which outlives the call")
        if root.origin == "opaque":
            if not root.label.startswith("the result"):
                return AliasResult("shared", f"{label} is or views {root.label}, which other code can hold")
            return AliasResult("assumed", f"{root.label} is a new tensor that nothing else holds")
        escape = state.escaped.get(root)
        if escape is not None and escape.certain:
            return AliasResult("shared", f"other code sees the write to {label}: {escape.reason}")
        results = [PRIVATE]
        if escape is not None:
            results.append(AliasResult("assumed", f"nothing else holds {label}, though {escape.reason}"))
        if root in frame.layout_sensitive:
            line = frame.layout_sensitive[root]
            results.append(AliasResult("assumed", f"{label} is contiguous: line {line} needs its strides"))
        if root.origin == "parameter":
            results.append(self._check_parameter(frame.function, root.label))
        return select_worst_result(*results)

    def _check_parameter(self, function: Function, name: str) -> AliasResult:
        facts = self.facts
        shared = AliasResult("shared", f"the caller sees the write to `{name}`")
        callers = facts.find_callers(function)
        is_too_deep = function in self._query_stack or len(self._query_stack) > 3
        if facts.references.is_entry(function) or not callers or is_too_deep:
            return shared
        self._query_stack.append(function)
        try:
            result = select_worst_result(*(self._check_argument(function, name, reference) for reference in callers))
        finally:
            self._query_stack.pop()
        if result.level == "shared":
            return shared
        is_private = function.parent is not None or (function.name.startswith("_") and not function.name.endswith("__"))
        is_undecorated = all(decorator in ("staticmethod", "classmethod") for decorator in function.decorators)
        is_exclusive = result.level == "private" and is_private and is_undecorated
        if is_exclusive and not facts.references.has_indirect_callers(function):
            return PRIVATE
        return AliasResult("assumed", f"no caller of `{function.name}` reads `{name}` after the call")

    def _check_argument(self, function: Function, name: str, reference: CodeReference) -> AliasResult:
        """Check whether the argument has no alias in the caller, and is not read after the call."""
        caller, call = reference.caller, reference.call
        nodes = bind_argument_nodes(function, reference)
        if call is None or nodes is None or name not in nodes:
            return AliasResult("assumed")
        if call not in self.facts.infer_contextual_frame(caller).states:
            return AliasResult("assumed")
        return self._check_operand(caller, call, nodes[name], "it")

    def _check_operand(self, function: Function, call: ast.Call, operand: ast.expr, label: str) -> AliasResult:
        frame, body = self.facts.infer_contextual_frame(function), self.facts.references.get_body(function)
        statement, value = body.get_statement(call), frame.values[operand]
        repeated = any(isinstance(p, (ast.Lambda, *queries.COMPREHENSIONS)) for p, _ in body.iterate_ancestors(call))
        if repeated or not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Return, ast.Expr)):
            live = frozenset(body.local_names)
        else:
            operand_nodes = set(queries.walk_nodes(operand))
            others = [node for node in queries.walk_nodes(statement) if node not in operand_nodes]
            read = {node.id for node in others if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
            rebound = {part.id for part in queries.list_target_elements(statement) if isinstance(part, ast.Name)}
            live = (self.get_live_names_after(function, statement) - rebound) | read
        state = frame.states[call]
        value_result = self._check_value(frame, state, value, label, live)
        return select_worst_result(value_result, self._check_context(function, statement, value))

    def _check_context(self, function: Function, statement: ast.stmt, target: Value) -> AliasResult:
        body = self.facts.references.get_body(function)
        if (line := _find_grad_mode_switch(body)) is not None:
            return AliasResult("assumed", f"no gradient flows through it: line {line} may switch gradients off")
        for parent, child in body.iterate_ancestors(statement):
            if isinstance(parent, ast.With) and not _is_grad_neutral(parent):
                first, last = parent.lineno, parent.end_lineno or parent.lineno
                if not all(root.origin == "fresh" and first <= root.line <= last for root in target.roots):
                    return AliasResult(
                        "assumed", f"no gradient flows through it: line {first} may switch gradients off"
                    )
            if getattr(parent, "handlers", None) and child in getattr(parent, "body", ()):
                return AliasResult("assumed", "the enclosing `try` does not rely on the write to raise")
        return PRIVATE


def _find_grad_mode_switch(body: Body) -> int | None:
    """Return the line of a call that changes the grad mode for the rest of the function, outside a `with`."""
    switches = (*body.find_attributes("set_grad_enabled"), *body.find_names("set_grad_enabled"))
    for node in (*switches, *body.find_attributes("__enter__")):
        if not isinstance(body.get_statement(node), ast.With):
            return node.lineno
    return None


def _is_grad_neutral(block: ast.With) -> bool:
    return all(queries.get_called_name(item.context_expr).endswith(_GRAD_NEUTRAL_CONTEXTS) for item in block.items)
