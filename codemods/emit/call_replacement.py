"""The most common fix: replace a call by a call of a helper that takes the same arguments."""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import torchscript_pow
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.rule import Violation

_METHOD_PREFIX = "Tensor."


class CallReplacement(NamedTuple):
    """One row of a `CallReplacementTable`."""

    qualified_names: tuple[str, ...]
    """Full names such as `torch.linalg.inv`, and `Tensor.inverse` for a method."""
    helper: Helper
    """Its parameters have the operator's names and order. The first may have any name."""
    message: str
    is_applicable: Callable[[Scope, Mapping[str, ast.expr]], bool] | None = None
    """Returns whether the call has the fault. It receives the arguments by the helper's parameter names."""


class CallReplacementTable:
    """Serves as a rule's `check`, and lists its `callees` and `helpers`."""

    def __init__(self, *replacements: CallReplacement) -> None:
        self._replacements = {
            qualified_name: replacement
            for replacement in replacements
            for qualified_name in replacement.qualified_names
        }
        self.callees = tuple(dict.fromkeys(qualified_name.rpartition(".")[2] for qualified_name in self._replacements))
        self.helpers = tuple(replacement.helper for replacement in replacements)

    def __call__(self, scope: Scope, call: ast.Call) -> Violation | None:
        qualified_name, positional = scope.get_qualified_name(call.func), call.args
        if not qualified_name and isinstance(call.func, ast.Attribute) and scope.infer_value(call.func.value).is_tensor:
            qualified_name, positional = _METHOD_PREFIX + call.func.attr, [call.func.value, *call.args]
        replacement = self._replacements.get(qualified_name)
        if replacement is None:
            return None
        names = list(_get_parameter_annotations(replacement.helper))
        keywords = [
            ast.keyword(names[0], keyword.value) if keyword.arg == "input" else keyword for keyword in call.keywords
        ]
        arguments = queries.bind_arguments(ast.Call(call.func, positional, keywords), *names)
        if arguments is None:
            return Violation(call, replacement.message, reason="the replacement does not take these arguments")
        if replacement.is_applicable is not None and not replacement.is_applicable(scope, arguments):
            return None
        code = build_helper_call(
            scope, replacement.helper, *positional, **{keyword.arg or "": keyword.value for keyword in keywords}
        )
        if code is None:
            return Violation(call, replacement.message, reason=torchscript_pow.NO_FIX_REASON)
        return Violation(call, replacement.message, Fix(Replace(call, code), (replacement.helper,)))


def build_helper_call(scope: Scope, helper: Helper, /, *positional: ast.expr | None, **named: ast.expr) -> str | None:
    """Return code that calls `helper` and still scripts if an int parameter receives a power of ints.

    Return None if an argument cannot be converted. `torchscript_pow.NO_FIX_REASON` is then the reason to report.
    """
    annotations, arguments = _get_parameter_annotations(helper), []
    for name, node in [*zip(annotations, positional, strict=False), *named.items()]:
        takes_int = annotations[name] in ("int", "Optional[int]")
        code = torchscript_pow.build_int_argument(scope, node) if takes_int else scope.get_placeholder(node)
        if code is None:
            return None
        arguments.append(f"{name}={code}" if name in named else code)
    return f"{helper.name}({', '.join(arguments)})"


@cache
def _get_parameter_annotations(helper: Helper) -> dict[str, str]:
    """Return the annotation of each parameter of `helper`, by name."""
    function = next(node for node in ast.parse(helper.source).body if isinstance(node, ast.FunctionDef))
    return {
        parameter.arg: ast.unparse(parameter.annotation or ast.Name(""))
        for parameter in queries.list_parameters(function.args)
    }
