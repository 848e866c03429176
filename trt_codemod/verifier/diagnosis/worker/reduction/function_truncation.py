"""Truncates a function after one of its statements, using only syntax trees."""

import ast
import copy
import linecache
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from trt_codemod.verifier.sources.line_mapping import get_first_line, list_functions


@dataclass(frozen=True)
class Truncation:
    body: list[ast.stmt]
    """The statements that run up to and including the last one."""
    line: int
    end_line: int

    def list_written_names(self) -> list[str]:
        """Return the names that the last statement may bind or write through."""
        last = self.body[-1]
        names = []
        for node in ast.walk(last):
            if isinstance(node, (ast.Name, ast.Subscript, ast.Attribute)) and isinstance(node.ctx, ast.Store):
                names += _get_root_name(node)
            elif isinstance(node, ast.Expr):
                names += [name.id for name in ast.walk(node) if isinstance(name, ast.Name)]
        return list(dict.fromkeys(names))


def _get_root_name(node: ast.expr) -> list[str]:
    while isinstance(node, (ast.Subscript, ast.Attribute, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return [node.id] if isinstance(node, ast.Name) else []


def find_function(filename: str, first_line: int) -> ast.FunctionDef | None:
    functions = list_functions("".join(linecache.getlines(filename)))
    return next((function for function in functions if get_first_line(function) == first_line), None)


def generate_truncations(
    body: Sequence[ast.stmt], executed_lines: Set[int], preceding: Sequence[ast.stmt] = ()
) -> Iterator[Truncation]:
    """Yield in execution order. The body of a branch, or a loop's first iteration, precedes the compound statement."""
    statements = list(preceding)
    for statement in body:
        end = statement.end_lineno or statement.lineno
        if not _was_executed([statement], executed_lines):
            continue
        if isinstance(statement, ast.If):
            yield from generate_truncations(
                statement.body if _was_executed(statement.body, executed_lines) else statement.orelse,
                executed_lines,
                statements,
            )
        elif isinstance(statement, ast.With):
            yield from generate_truncations(statement.body, executed_lines, statements)
        elif isinstance(statement, ast.For):
            yield from generate_truncations(
                statement.body, executed_lines, [*statements, _build_first_iteration(statement)]
            )
        statements.append(statement)
        yield Truncation(list(statements), statement.lineno, end)


def _was_executed(body: Sequence[ast.stmt], executed_lines: Set[int]) -> bool:
    return bool(body) and not executed_lines.isdisjoint(
        range(body[0].lineno, (body[-1].end_lineno or body[-1].lineno) + 1)
    )


def _build_first_iteration(loop: ast.For) -> ast.stmt:
    """Return an assignment of the loop's first item, in a syntax that TorchScript accepts for common loops."""
    return ast.parse(f"{ast.unparse(loop.target)} = {_format_first_item(loop.iter)}").body[0]


def _format_first_item(items: ast.expr) -> str:
    if isinstance(items, ast.Call) and isinstance(items.func, ast.Name) and not items.keywords:
        name, arguments = items.func.id, items.args
        if name == "range":
            return "0" if len(arguments) == 1 else ast.unparse(arguments[0])
        if name == "enumerate" and len(arguments) == 1:
            return f"(0, {_format_first_item(arguments[0])})"
        if name == "zip":
            return f"({''.join(_format_first_item(argument) + ', ' for argument in arguments)})"
    if isinstance(items, ast.Call):
        return f"list({ast.unparse(items)})[0]"
    return f"({ast.unparse(items)})[0]"


def build_function_source(
    function: ast.FunctionDef, body: Sequence[ast.stmt], parameters: Sequence[str], result: str
) -> str:
    """Return the source of a function `submodel` with `parameters`, which keep their annotations."""
    signature = function.args
    annotations = {
        argument.arg: argument.annotation
        for argument in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)
    }
    declarations = [f"{name}: {ast.unparse(hint)}" if (hint := annotations.get(name)) else name for name in parameters]
    definition = ast.parse(f"def submodel({', '.join(declarations)}):\n    return {result}").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = copy.deepcopy(list(body)) + ([] if isinstance(body[-1], ast.Return) else definition.body)
    return ast.unparse(definition) + "\n"


def collect_names(body: Sequence[ast.stmt]) -> set[str]:
    return {node.id for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name)}
