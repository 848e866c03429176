"""Liveness analysis: the local names that may still be read after a statement."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from itertools import compress

from trt_codemod.analysis.syntax import queries

NameBitset = int
"""A set of names, one per bit. Unlike a `set`, it stays small when thousands of names are live at once."""


def format_iterator_name(loop: ast.stmt) -> str:
    """Return the pseudo-variable for the iterator that a `for` loop retains while it runs."""
    return f"the loop on line {loop.lineno}"


class Liveness:
    def __init__(self, body: list[ast.stmt]) -> None:
        self._bit_indices: dict[str, int] = {}
        self._live_out: dict[ast.stmt, NameBitset] = {}
        self._loop_heads: dict[ast.stmt, NameBitset] = {}
        self._loops: list[tuple[NameBitset, NameBitset]] = []  # live at `break`, live at `continue`
        self._always_live: NameBitset = 0  # an exception can lead to a read of these from anywhere
        self._analyse_block(body, 0)

    def get_live_names_after(self, statement: ast.stmt) -> frozenset[str]:
        digits = reversed(f"{self._live_out[statement]:b}")
        return frozenset(compress(self._bit_indices, map("1".__eq__, digits)))

    def _encode_names(self, names: Iterable[str]) -> NameBitset:
        return sum(1 << self._bit_indices.setdefault(name, len(self._bit_indices)) for name in set(names))

    def _encode_loaded_names(self, *nodes: ast.AST) -> NameBitset:
        return self._encode_names(queries.find_loaded_names(*nodes))

    def _analyse_block(self, body: list[ast.stmt], live: NameBitset) -> NameBitset:
        for statement in reversed(body):
            live |= self._always_live
            self._live_out[statement] = self._always_live if isinstance(statement, (ast.Return, ast.Raise)) else live
            live = self._analyse_statement(statement, live)
        return live

    def _analyse_statement(self, node: ast.stmt, live: NameBitset) -> NameBitset:
        if isinstance(node, (ast.Return, ast.Raise)):
            return self._always_live | self._encode_loaded_names(node)
        if isinstance(node, (ast.Break, ast.Continue)):
            return self._loops[-1][isinstance(node, ast.Continue)] if self._loops else live
        if isinstance(node, ast.If):
            live_in_branches = self._analyse_block(node.body, live) | self._analyse_block(node.orelse, live)
            return live_in_branches | self._encode_loaded_names(node.test)
        if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            return self._analyse_loop(node, live)
        if isinstance(node, (ast.With, ast.AsyncWith)):
            # A context manager may suppress an exception, and so skip the rest of its block.
            return self._analyse_block(node.body, live) | live | self._encode_loaded_names(*node.items)
        if not isinstance(node, queries.DEFINITIONS) and (inner := list(queries.iterate_blocks(node))):
            # `try` and `match`: control can go from any block to any other.
            outer, self._always_live = self._always_live, self._always_live | live | self._encode_loaded_names(node)
            for jump in self._loops[-1] if self._loops else ():
                self._always_live |= jump
            for block in inner:
                self._analyse_block(block, self._always_live)
            result, self._always_live = self._always_live, outer
            return result
        return (live & ~self._encode_names(_find_killed_names(node))) | self._encode_names(_find_used_names(node))

    def _analyse_loop(self, node: ast.For | ast.AsyncFor | ast.While, live: NameBitset) -> NameBitset:
        head = self._analyse_block(node.orelse, live) | self._loop_heads.get(node, 0)
        iterator, bound, before = self._encode_names([format_iterator_name(node)]), 0, 0
        if isinstance(node, ast.While):
            head |= self._encode_loaded_names(node.test)
        else:
            head |= iterator | self._encode_loaded_names(node.target)
            bound = self._encode_names(queries.find_stored_names(node.target))
            before = self._encode_loaded_names(node.iter)
        while True:
            self._loops.append((live, head))
            next_head = head | (self._analyse_block(node.body, head) & ~bound)
            self._loops.pop()
            if next_head == head:
                self._loop_heads[node] = head
                return (head & ~iterator) | before
            head = next_head


def _find_killed_names(node: ast.stmt) -> set[str]:
    if not isinstance(node, (ast.Assign, ast.AnnAssign)) or node.value is None:
        return set()
    return {element.id for element in queries.list_target_elements(node) if isinstance(element, ast.Name)}


def _find_used_names(node: ast.stmt) -> set[str]:
    names = queries.find_loaded_names(node)
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        names.add(node.target.id)
    return names
