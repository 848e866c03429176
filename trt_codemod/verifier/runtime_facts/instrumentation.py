"""Compiles a file so that each expression in its functions reports its value. Every line keeps its number."""

import ast
from types import CodeType

from trt_codemod.analysis.index.module_summary import parse_source
from trt_codemod.analysis.index.reachability import CONSTRUCTORS
from trt_codemod.analysis.runtime_facts import Span, get_span
from trt_codemod.analysis.syntax.queries import INTERPOLATED_STRINGS

HOOK = "__trt_codemod_seen__"
"""The name of a builtin that takes an expression's index and value, and returns the value. It is not mangled."""

_INSTRUMENTED_NODES = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Call),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp),
)
_SKIPPED_FIELDS = frozenset({"annotation", "returns", "decorator_list", "pattern", "type_params"})


def compile_instrumented_code(text: str, filename: str, first_index: int) -> tuple[CodeType, list[Span]]:
    """Return the code, and the spans of its expressions, which are indexed from `first_index`."""
    tree, instrumenter = parse_source(text), _Instrumenter(first_index)
    instrumenter.instrument_functions(tree)
    return compile(tree, filename, "exec", dont_inherit=True), instrumenter.spans


class _Instrumenter:
    def __init__(self, first_index: int) -> None:
        self._first_index = first_index
        self.spans: list[Span] = []

    def instrument_functions(self, node: ast.AST) -> None:
        """Skip constructors and module-level code, which no rule checks."""
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name not in CONSTRUCTORS:
            node.body = self._instrument_block(node.body)
            return
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                self.instrument_functions(child)

    def _instrument_block(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        block: list[ast.stmt] = []
        for node in nodes:
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                # The target is read too, but cannot be wrapped.
                read = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
                block.append(ast.copy_location(ast.Expr(self._wrap_in_hook(read)), node))
            self._instrument_children(node)
            block.append(node)
        return block

    def _instrument_children(self, node: ast.AST) -> None:
        for name, child in ast.iter_fields(node):
            if name in _SKIPPED_FIELDS:
                continue
            if isinstance(node, ast.Call) and name == "func":
                self._instrument_children(child)
            elif isinstance(child, list):
                is_block = child and isinstance(child[0], ast.stmt)
                child[:] = self._instrument_block(child) if is_block else map(self._instrument_node, child)
            else:
                setattr(node, name, self._instrument_node(child))

    def _instrument_node(self, node: object) -> object:
        if not isinstance(node, ast.AST) or isinstance(node, (*INTERPOLATED_STRINGS, ast.Constant)):
            return node
        self._instrument_children(node)
        is_instrumented = isinstance(node, _INSTRUMENTED_NODES) and not isinstance(
            getattr(node, "ctx", None), (ast.Store, ast.Del)
        )
        return self._wrap_in_hook(node) if is_instrumented and isinstance(node, ast.expr) else node

    def _wrap_in_hook(self, node: ast.expr) -> ast.expr:
        hook, index = ast.Name(HOOK, ast.Load()), ast.Constant(self._first_index + len(self.spans))
        self.spans.append(get_span(node))
        call = ast.Call(ast.copy_location(hook, node), [ast.copy_location(index, node), node], [])
        return ast.copy_location(call, node)
