"""Abstract interpretation of statements. Loops are iterated to a fixed point."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from trt_codemod.analysis.index.module_summary import Function, list_import_bindings
from trt_codemod.analysis.inference import operators
from trt_codemod.analysis.inference.abstract_value import (
    ARRAY_LIKE,
    NEVER,
    NONE,
    PRESUMED,
    PROVEN,
    SEQUENCES,
    Value,
    infer_element,
    join_values,
    make_name_value,
    make_opaque_roots,
    make_sequence_value,
    make_unknown_shape,
    mark_input_dependent,
)
from trt_codemod.analysis.inference.builtins import record_stored_item
from trt_codemod.analysis.inference.calls import REGISTRATION_METHODS
from trt_codemod.analysis.inference.expressions import Evaluator
from trt_codemod.analysis.inference.frame import AbstractState, Frame, merge_states
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.syntax.liveness import format_iterator_name

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.interprocedural import Facts

_ITERATIONS_BEFORE_WIDENING = 6
_STORING_CALLS = (*REGISTRATION_METHODS, "append", "insert", "extend")


def interpret_function(function: Function, parameters: dict[str, Value], facts: Facts) -> Frame:
    body = facts.references.get_body(function)
    frame = Frame(function, parameters, body.captured_names | body.outer_names, facts.tracks_aliases)
    interpreter = _StatementInterpreter(frame, facts)
    if interpreter.execute_block(body.function.body):
        frame.result = join_values(frame.result, NONE)
    vars(interpreter).clear()  # break the cycle with the evaluator, which would retain the syntax tree
    return frame


class _StatementInterpreter:
    """Each `execute` method returns whether control reaches the next statement."""

    def __init__(self, frame: Frame, facts: Facts) -> None:
        self._frame = frame
        self._facts = facts
        self._evaluate = Evaluator(frame, facts, self._assign_target)
        self._jumps: list[dict[type, AbstractState | None]] = []
        self._loop_heads: dict[ast.stmt, AbstractState | None] = {}
        self._try_states: list[AbstractState | None] = []  # for each enclosing `try`, the join of its states

    def execute_block(self, body: list[ast.stmt]) -> bool:
        for statement in body:
            falls_through = self._execute_statement(statement)
            if self._try_states:
                self._try_states[:] = [merge_states(state, self._frame.state.copy()) for state in self._try_states]
            if not falls_through:
                return False
        return True

    def _execute_branch(self, body: list[ast.stmt], start: AbstractState) -> AbstractState | None:
        self._frame.state = start.copy()
        return self._frame.state if self.execute_block(body) else None

    def _resume_from_state(self, state: AbstractState | None) -> bool:
        self._frame.state = state or self._frame.state
        return state is not None

    def _execute_statement(self, node: ast.stmt) -> bool:
        frame, evaluate = self._frame, self._evaluate
        if isinstance(node, ast.Assign):
            value = evaluate(node.value)
            for target in node.targets:
                self._assign_target(target, value)
            self._refine_rank(node)
        elif isinstance(node, ast.AnnAssign):
            if node.value is not None:
                self._assign_target(
                    node.target,
                    self._facts.refine_with_annotation(frame.function, node.annotation, evaluate(node.value)),
                )
        elif isinstance(node, ast.AugAssign):
            self._execute_augmented_assignment(node)
        elif isinstance(node, ast.If):
            input_dependent, start = evaluate(node.test).input_dependent, frame.state
            return self._resume_from_state(
                merge_states(
                    self._execute_branch(node.body, start), self._execute_branch(node.orelse, start), input_dependent
                )
            )
        elif isinstance(node, ast.Return):
            frame.result = join_values(frame.result, evaluate(node.value) if node.value else NONE)
            return False
        elif isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            return self._execute_loop(node)
        elif isinstance(node, (ast.Break, ast.Continue)):
            if self._jumps:
                self._jumps[-1][type(node)] = merge_states(self._jumps[-1].get(type(node)), frame.state.copy())
            return False
        elif isinstance(node, (ast.With, ast.AsyncWith)):
            for item in node.items:
                manager = evaluate(item.context_expr)
                if item.optional_vars is not None:
                    self._assign_target(
                        item.optional_vars, Value(roots=manager.roots | make_opaque_roots("a context", node.lineno))
                    )
            return self.execute_block(node.body)
        elif isinstance(node, queries.DEFINITIONS):
            nested = frame.function.nested.get(node.name)
            frame.bind_name(node.name, make_name_value(nested) if nested and not node.decorator_list else Value())
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            for name, source in list_import_bindings(node):
                ref = self._facts.project.resolve_import(frame.function.module, source)
                frame.bind_name(
                    name, Value(roots=make_opaque_roots(f"`{name}`")) if ref is None else make_name_value(ref)
                )
        elif isinstance(node, ast.TypeAlias):
            frame.bind_name(node.name.id, Value())
        elif isinstance(node, ast.Match):
            return self._execute_match(node)
        elif hasattr(node, "handlers"):
            return self._execute_try(node)
        else:
            for child in () if self._is_irrelevant_to_setter(node) else queries.list_children(node):
                if isinstance(child, ast.expr):
                    evaluate(child)
            return not isinstance(node, ast.Raise)
        return True

    def _is_irrelevant_to_setter(self, node: ast.stmt) -> bool:
        """Assertions and expression statements do not affect the attributes that a setter assigns."""
        function = self._frame.function
        if (
            not self._facts.is_current_setter(function)
            or ast.NamedExpr in self._facts.references.get_body(function).by_type
        ):
            return False
        return not isinstance(node, ast.Expr) or queries.get_called_name(node.value) not in ("", *_STORING_CALLS)

    def _assign_target(self, target: ast.expr, value: Value) -> None:
        frame, line = self._frame, target.lineno
        frame.assigned_values[target] = value
        if isinstance(target, ast.Name):
            frame.bind_name(target.id, value)
        elif isinstance(target, (ast.Tuple, ast.List)):
            fixed = value.items if value.kind == "tuple" else None
            if fixed is None or len(fixed) != len(target.elts) or any(isinstance(e, ast.Starred) for e in target.elts):
                item = infer_element(value, line)
                fixed = tuple(
                    make_sequence_value("list", item) if isinstance(e, ast.Starred) else item for e in target.elts
                )
            for part, item in zip(target.elts, fixed, strict=True):
                self._assign_target(part.value if isinstance(part, ast.Starred) else part, item)
        elif isinstance(target, ast.Attribute):
            self._store_attribute(target, value)
        elif isinstance(target, ast.Subscript):
            self._evaluate(target)
            self._store_item(target, value)

    def _store_attribute(self, target: ast.Attribute, value: Value) -> None:
        frame, line = self._frame, target.lineno
        base = self._evaluate(target.value)
        frame.record_escape(
            value, f"it is stored in `{queries.get_dotted_name(target) or target.attr}` on line {line}", certain=True
        )
        if queries.get_dotted_name(target.value) != "self":
            frame.record_escape(base, f"its `{target.attr}` is set on line {line}", certain=True)
            return
        frame.attributes[target.attr] = join_values(frame.attributes.get(target.attr, NEVER), value)
        if frame.function.name == "__init__":  # elsewhere any call may change it again
            frame.state.names[f"self.{target.attr}"] = value

    def _store_item(self, target: ast.Subscript, value: Value) -> None:
        frame = self._frame
        frame.record_state(target)
        base = frame.values[target.value]
        if base.is_tensor and isinstance(target.value, ast.Name) and target.value.id in frame.state.names:
            input_dependent = value.input_dependent or frame.values[target].input_dependent
            frame.state.names[target.value.id] = mark_input_dependent(
                frame.state.names[target.value.id], input_dependent
            )
        copied_in = base.is_tensor and (
            base.confidence > PRESUMED or isinstance(target.slice, ast.Tuple) or base.is_local
        )
        if not copied_in and base.kind != "array":
            # For a presumed tensor, which may be a container, the escape is uncertain.
            frame.record_escape(
                value, f"it is stored in a container on line {target.lineno}", certain=not base.is_tensor
            )
            record_stored_item(
                frame, target.value, infer_element(value) if isinstance(target.slice, ast.Slice) else value
            )

    def _execute_augmented_assignment(self, node: ast.AugAssign) -> None:
        frame, target = self._frame, node.target
        old, operand = self._evaluate(target), self._evaluate(node.value)
        new = operators.infer_binary_op(frame, target, node.op, old, operand)
        if isinstance(target, ast.Subscript):
            self._store_item(
                target, old._replace(roots=frozenset(), input_dependent=new.input_dependent) if old.is_tensor else new
            )
        elif isinstance(target, ast.Attribute):
            # `self.n += 1` is evaluated while the type of `self.n` is being inferred.
            self._store_attribute(target, operand if old.kind == "unknown" and operand.is_scalar else new)
        elif old.is_tensor:
            frame.record_state(node)
            confidence = max(
                old.confidence, new.confidence, ARRAY_LIKE * (operand.kind not in ("unknown", "list", "tuple"))
            )
            self._assign_target(
                target,
                old._replace(input_dependent=new.input_dependent, confidence=confidence if new.is_tensor else PRESUMED),
            )
            if not new.is_tensor:
                frame.record_escape(operand, f"it is stored in a container on line {node.lineno}", certain=True)
        else:
            if old.kind in SEQUENCES or (old.kind == "unknown" and not operand.is_tensor):
                frame.record_escape(
                    operand, f"it is stored in a container on line {node.lineno}", old.kind in SEQUENCES
                )
            self._assign_target(target, new.replace_roots(new.roots | old.roots)._replace(overlapping=old.overlapping))

    def _refine_rank(self, node: ast.Assign) -> None:
        """Infer the rank of `x` from `b, c, h, w = x.shape`."""
        target, source = node.targets[0], node.value.func if isinstance(node.value, ast.Call) else node.value
        if not (isinstance(target, ast.Tuple) and isinstance(source, ast.Attribute)):
            return
        if source.attr in ("shape", "size") and isinstance(source.value, ast.Name):
            names = self._frame.state.names
            current = names.get(source.value.id)
            if current and current.is_tensor and not any(isinstance(part, ast.Starred) for part in target.elts):
                shape = current.shape if current.rank == len(target.elts) else make_unknown_shape(len(target.elts))
                confidence = PROVEN if source.attr == "size" else max(current.confidence, ARRAY_LIKE)
                names[source.value.id] = current._replace(shape=shape, confidence=confidence)

    def _execute_loop(self, node: ast.For | ast.AsyncFor | ast.While) -> bool:
        frame = self._frame
        if not isinstance(node, ast.While):
            frame.state.names[format_iterator_name(node)] = self._evaluate(node.iter)
        # Starting from the previous fixed point avoids exponential time in nested loops.
        head = merge_states(self._loop_heads.get(node), frame.state) or frame.state
        iteration_count = 0
        while True:
            frame.state = head.copy()
            if isinstance(node, ast.While):
                self._evaluate(node.test)
            exit_state = frame.state.copy()
            if not isinstance(node, ast.While):
                source = frame.state.names[format_iterator_name(node)]
                self._assign_target(
                    node.target, mark_input_dependent(infer_element(source, node.lineno), source.input_dependent)
                )
            self._jumps.append({})
            end = frame.state if self.execute_block(node.body) else None
            jumps = self._jumps.pop()
            next_head = merge_states(head, merge_states(end, jumps.get(ast.Continue))) or head
            if (iteration_count := iteration_count + 1) > _ITERATIONS_BEFORE_WIDENING:
                next_head = _widen_state(head, next_head)
            if _has_converged(head, next_head):
                break
            head = next_head
        self._loop_heads[node] = head
        return self._resume_from_state(
            merge_states(self._execute_branch(node.orelse, exit_state), jumps.get(ast.Break))
        )

    def _execute_try(self, node: ast.stmt) -> bool:
        frame = self._frame
        body, orelse, finalbody = (getattr(node, field) for field in ("body", "orelse", "finalbody"))
        self._try_states.append(frame.state.copy())
        end = self._execute_branch([*body, *orelse], frame.state)
        exception_state = self._try_states[-1] or frame.state
        for handler in getattr(node, "handlers", ()):
            start = exception_state.copy()
            start.names.pop(handler.name or "", None)
            end = merge_states(end, self._execute_branch(handler.body, start))
        exception_state = self._try_states.pop() or exception_state
        if not finalbody:
            return self._resume_from_state(end)
        return (
            self._resume_from_state(
                self._execute_branch(finalbody, merge_states(exception_state, end) or exception_state)
            )
            and end is not None
        )

    def _execute_match(self, node: ast.Match) -> bool:
        subject = self._evaluate(node.subject)
        end: AbstractState | None = self._frame.state
        start = self._frame.state.copy()
        for case in node.cases:
            self._frame.state = start
            for part in queries.walk_nodes(case.pattern):
                if name := getattr(part, "name", None) or getattr(part, "rest", None):
                    captured = Value(roots=subject.roots | make_opaque_roots("a matched value", node.lineno))
                    self._frame.bind_name(name, join_values(start.names.get(name) or NEVER, captured))
            if case.guard is not None:
                self._evaluate(case.guard)
            start = self._frame.state
            end = merge_states(end, self._execute_branch(case.body, start))
        return self._resume_from_state(end)


def _widen_state(before: AbstractState, after: AbstractState) -> AbstractState:
    """Widen the values that grow in every iteration, such as `x = (x, y)`."""
    names = after.names.copy()
    for name, old, new in before.names.find_differences(after.names):
        if new is not None and new != old:
            names[name] = Value("unknown", new.roots, True, True, overlapping=True)
    return AbstractState(names, after.escaped)


def _has_converged(before: AbstractState, after: AbstractState) -> bool:
    same_names = all(old == new for _, old, new in before.names.find_differences(after.names))
    return same_names and all(old and new for _, old, new in before.escaped.find_differences(after.escaped))
