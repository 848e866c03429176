"""Finds the functions that a fix cannot have affected, so that the next pass of the fix loop skips them."""

from __future__ import annotations

from typing import NamedTuple

from trt_codemod.analysis.index.model_scope import ModelScope
from trt_codemod.analysis.index.module_summary import Function, Module
from trt_codemod.rewriter.result import Rewrite

CleanFunctions = dict[Function, set[Function]]
"""The functions without a violation, each with the functions whose code was read to establish that."""


class PreviousPass(NamedTuple):
    """The analysis of a file's previous text, and the rewrite that produced its current text."""

    module: Module
    model_scope: ModelScope | None
    clean_functions: CleanFunctions
    rewrite: Rewrite

    def find_unaffected_functions(self, new_module: Module) -> CleanFunctions:
        """Return the functions of `new_module` that were clean, and whose code and dependencies are unchanged."""
        old_module = self.module
        has_same_mutations = vars(old_module.mutations) == vars(new_module.mutations)
        if not has_same_mutations or old_module.imports_torch != new_module.imports_torch:  # These affect any function.
            return {}
        old_by_line = {function.first_line: function for function in old_module.functions}
        unchanged: dict[Function, Function] = {}
        for new_function in new_module.functions:
            old_function = old_by_line.get(self.rewrite.get_original_line(new_function.first_line) or 0)
            if old_function and _get_source_lines(old_function) == _get_source_lines(new_function):
                unchanged[old_function] = new_function
        changed = set(old_module.functions).difference(unchanged)
        return {
            unchanged[function]: {unchanged.get(dependency, dependency) for dependency in dependencies}
            for function, dependencies in self.clean_functions.items()
            if function in unchanged and changed.isdisjoint(dependencies)
        }


def _get_source_lines(function: Function) -> list[str]:
    return function.module.lines[function.first_line - 1 : function.last_line]
