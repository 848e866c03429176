"""The interprocedural results that the analyses of a project's files share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from trt_codemod.analysis.index.module_summary import Function

MemoEntries = dict[Hashable, tuple[Any, set[Function]]]
"""Each result with the functions that were read to compute it."""


class Memo:
    """One file's view of the shared results.

    A result is a pure function of its key and of the nesting depth of the query. Limits on that depth terminate every
    recursion, so no result depends on earlier queries, or on the file being checked.
    """

    def __init__(self, entries: MemoEntries) -> None:
        self.dependencies: set[Function] = set()
        """The functions that all results so far depend on."""
        self.call_depth = 0
        """The number of nested call summaries being computed."""
        self.attribute_depth = 0
        """The number of nested attribute queries being computed."""
        self.attribute_query_count = 0
        """Only attribute queries read `attribute_depth`, so a result that needed none is valid at every depth."""
        self.setter: Function | None = None
        """The method that is being interpreted only for the attributes that it assigns."""
        self._entries = entries

    @contextmanager
    def track_dependencies(self) -> Iterator[set[Function]]:
        """Yield a set that collects the dependencies of the queries inside the `with` block."""
        outer, self.dependencies = self.dependencies, set()
        try:
            yield self.dependencies
        finally:
            outer |= self.dependencies
            self.dependencies = outer

    def memoise_call[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        return self._memoise_result(key, compute, self.call_depth + 1, self.attribute_depth, None)

    def memoise_attribute[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        return self._memoise_result(key, compute, 0, self.attribute_depth + 1, None)

    def memoise_setter[Result](self, method: Function, compute: Callable[[], Result]) -> Result:
        return self._memoise_result(method, compute, 0, max(self.attribute_depth, 1), method)

    def _memoise_result[Result](
        self,
        key: Hashable,
        compute: Callable[[], Result],
        call_depth: int,
        attribute_depth: int,
        setter: Function | None,
    ) -> Result:
        any_depth_key, depth_key = (key, call_depth), (key, call_depth, attribute_depth)
        if entry := self._entries.get(any_depth_key):
            self.dependencies |= entry[1]
        elif entry := self._entries.get(depth_key):
            self.dependencies |= entry[1]
            self.attribute_query_count += 1
        else:
            outer, query_count = (self.call_depth, self.attribute_depth, self.setter), self.attribute_query_count
            self.call_depth, self.attribute_depth, self.setter = call_depth, attribute_depth, setter
            try:
                with self.track_dependencies() as dependencies:
                    entry = compute(), dependencies
            finally:
                self.call_depth, self.attribute_depth, self.setter = outer
            self._entries[any_depth_key if self.attribute_query_count == query_count else depth_key] = entry
        result: Result = entry[0]
        return result
