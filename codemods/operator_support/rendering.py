"""Renders the replacement of an operator that TensorRT supports: inline, or as a call of a helper."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.inference.abstract_value import (
    PRESUMED,
    SEQUENCES,
    Value,
    collect_roots,
    has_input_dependence,
    make_opaque_roots,
)
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model.operators import infer_tensor_operator
from trt_codemod.codemods.emit import torchscript_pow
from trt_codemod.codemods.emit.call_wrapper import CALL_WITH_OVERRIDES
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.operator_support.matching import PARAMETERS, OperatorUse
from trt_codemod.core.edits import Fix, Helper, Replace
from trt_codemod.core.rule import Violation

if TYPE_CHECKING:
    from trt_codemod.analysis.inference.frame import Frame
    from trt_codemod.analysis.scope import Scope
    from trt_codemod.analysis.torch_model.operators import Arguments

_UNSUPPORTED_ARGUMENTS = "the replacement does not take these arguments"
_FIELDS = ("values", "indices")
_HELPER_DIRECTORY = Path(__file__).parent.with_name("helpers") / "operators"


class InlineReplacement(NamedTuple):
    """An expression that equals the operator in every execution mode, so it needs no helper."""

    code: str
    """A format string, with `{0}` for the first operand and `{rest}` for the other arguments, unchanged."""
    forwarded_parameters: tuple[str, ...] = ()
    """The operator's parameters that `{rest}` may forward."""


class HelperReplacement(NamedTuple):
    helper: Helper
    parameters: str = ""
    """The operator's parameter names, if they differ from the helper's with `input` first."""
    implied_arguments: Mapping[str, object] = {}
    """Arguments that the helper has no parameter for, each with its only supported value."""
    axis_count: int = 0
    """How many times the operator repeats an int that is passed instead of a list."""
    overloaded_parameters: tuple[str, ...] = ()
    """Parameters for which the operator accepts more types than the helper does."""
    assumes: str = ""
    short_assumption: str = ""
    """Set if `assumes` restricts the input values: the comment for the edited line."""


OperatorReplacement = InlineReplacement | HelperReplacement


@cache
def _index_operator_helpers() -> dict[str, str]:
    """Map the name of each function in `helpers/operators` to `module.function`."""
    return {
        name: f"{path.stem}.{name}"
        for path in _HELPER_DIRECTORY.glob("*.py")
        for name in re.findall(r"\ndef (\w+)", path.read_text(encoding="utf-8"))
    }


def _find_callees(helper: Helper) -> Iterator[Helper]:
    for name in dict.fromkeys(re.findall(r"(?<![\w.])(_\w+)\(", helper.source)):
        if name == CALL_WITH_OVERRIDES.name:
            yield CALL_WITH_OVERRIDES
        elif name != helper.name and name in _index_operator_helpers():
            yield load_operator_helper(_index_operator_helpers()[name])


@cache
def load_operator_helper(name: str, *needs: Helper) -> Helper:
    """Load a function of `helpers/operators`. Its result model is that of the operator with the same name.

    The functions of that package that it calls are found in its text, so `needs` has to list only other helpers.
    """
    operator = re.sub(r"^linalg_|_(antialiased|batch|by_groups|scaled)$", "", name.rpartition("._")[2])

    def infer_result(frame: Frame, call: Arguments) -> Value:
        roots = collect_roots(call.all) | make_opaque_roots(f"the result of `{operator}`", call.node.lineno)
        default = Value("tensor", roots, has_input_dependence(call.all), confidence=PRESUMED)
        return infer_tensor_operator(frame, operator, call) or default

    callees = _find_callees(read_helper(f"operators.{name}", infer_result))
    dependencies = {helper.name: helper for helper in (*needs, *callees)}
    return read_helper(f"operators.{name}", infer_result, *dependencies.values())


def build_replacement_violation(
    scope: Scope, use: OperatorUse, replacement: OperatorReplacement, message: str, *, speculative: bool = False
) -> Violation:
    result = build_replacement_fix(scope, use, use.import_path, replacement)
    fix, reason = (None, result) if isinstance(result, str) else (result, "")
    return Violation(use.node, message, fix, reason, speculative=speculative)


def build_replacement_fix(scope: Scope, use: OperatorUse, operator: str, replacement: OperatorReplacement) -> Fix | str:
    """Return the fix, or the reason why there is none."""
    if use.in_place:
        return "it works in place"
    if isinstance(replacement, InlineReplacement):
        return _build_inline_fix(scope, use, replacement)
    types, required, returns_named_pair = parse_helper_signature(replacement.helper)
    declared = replacement.parameters or PARAMETERS.get(operator.rpartition(".")[2])
    names = declared.split() if declared else ["input", *list(types)[1:]]
    bound = queries.bind_arguments(use.call, *names)
    helper_names = dict(zip((name for name in names if name not in replacement.implied_arguments), types, strict=False))
    if bound is None or not required <= {helper_names.get(name) for name in bound}:
        return _UNSUPPORTED_ARGUMENTS
    arguments, assumes, by_position = [], [replacement.assumes] if replacement.assumes else [], len(use.call.args)
    for position, (name, value) in enumerate(bound.items()):
        if name not in helper_names:
            if name not in replacement.implied_arguments or not _is_literal(value, replacement.implied_arguments[name]):
                return f"the replacement does not take this `{name}`"
            by_position = min(by_position, position)
            continue
        is_overloaded = name in replacement.overloaded_parameters
        code, assumption = _render_argument(scope, value, types[helper_names[name]], replacement, is_overloaded)
        if not code:
            return assumption
        arguments.append(code if position < by_position else f"{helper_names[name]}={code}")
        assumes += [assumption] if assumption else []
    node, code = use.node, f"{replacement.helper.name}({', '.join(arguments)})"
    if returns_named_pair and isinstance(node, ast.expr):
        parent = scope.body.parents[node]
        if isinstance(parent, ast.Attribute) and parent.attr in _FIELDS:
            node, code = parent, f"{code}[{_FIELDS.index(parent.attr)}]"
        elif any(getattr(scope.body.parents[reference], "attr", "") in _FIELDS for reference in find_uses(scope, node)):
            return "the replacement returns a plain tuple, and this one is read by name; unpack it instead"
        elif not all(_is_unpacked_or_indexed(scope, reference) for reference in find_uses(scope, node)):
            assumes.append("nothing reads the result as `.values` or `.indices`")
    return Fix(
        Replace(node, code),
        (replacement.helper,),
        " and that ".join(dict.fromkeys(assumes)),
        restricts_inputs=bool(replacement.short_assumption),
        short_assumption=replacement.short_assumption,
    )


def _is_literal(node: ast.expr, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value == value


def _build_inline_fix(scope: Scope, use: OperatorUse, replacement: InlineReplacement) -> Fix | str:
    if not use.call.args or queries.bind_arguments(use.call, "input", *replacement.forwarded_parameters) is None:
        return _UNSUPPORTED_ARGUMENTS
    first, *others = map(scope.get_placeholder, use.call.args)
    keywords = (f"{keyword.arg}={scope.get_placeholder(keyword.value)}" for keyword in use.call.keywords)
    remaining = ", ".join([*others, *keywords])
    return Fix(Replace(use.node, replacement.code.format(first, rest=remaining)))


def _render_argument(
    scope: Scope, node: ast.expr, annotation: str, replacement: HelperReplacement, overloaded: bool
) -> tuple[str, str]:
    """Return the source of the argument and its assumption, or an empty source and the reason."""
    kind, source = scope.infer_value(node).kind, scope.format_source(node)
    is_optional = annotation.startswith("Optional")
    expected_type = annotation.removeprefix("Optional[").removesuffix("]") if is_optional else annotation
    if kind == "none":
        return scope.get_placeholder(node), ""
    if expected_type == "torch.Tensor":
        if scope.infer_value(node).is_scalar or kind in SEQUENCES:
            return "", f"the replacement needs a tensor for `{source}`"
        return scope.get_placeholder(node), f"`{source}` is a tensor" if overloaded and kind != "tensor" else ""
    if expected_type == "int":
        if kind in SEQUENCES:
            return "", f"the replacement needs an int for `{source}`"
        code = torchscript_pow.build_int_argument(scope, node)
        if not code:
            return "", torchscript_pow.NO_FIX_REASON
        return code, f"`{source}` is an int" if overloaded and kind != "int" else ""
    is_repeated = expected_type == "List[int]" and kind == "int" and replacement.axis_count
    if is_repeated and (replacement.axis_count == 1 or scope.is_pure(node)):
        return f"[{', '.join([scope.get_placeholder(node)] * replacement.axis_count)}]", ""
    is_compatible = kind in SEQUENCES if expected_type == "List[int]" else kind in ("int", "float")
    if not is_compatible and (overloaded or (expected_type == "List[int]" and replacement.axis_count)):
        description = "a sequence of ints" if expected_type == "List[int]" else "a number"
        return scope.get_placeholder(node), f"`{source}` is {description} whenever TorchScript compiles this code"
    return scope.get_placeholder(node), ""


def _is_unpacked_or_indexed(scope: Scope, node: ast.expr) -> bool:
    parent = scope.body.parents[node]
    unpacked = isinstance(parent, ast.Assign) and all(
        isinstance(target, (ast.Tuple, ast.List)) for target in parent.targets
    )
    return unpacked or (isinstance(parent, ast.Subscript) and parent.value is node)


class HelperSignature(NamedTuple):
    types: dict[str, str]
    required: set[str]
    returns_named_pair: bool


@cache
def parse_helper_signature(helper: Helper) -> HelperSignature:
    function = next(node for node in ast.parse(helper.source).body if isinstance(node, ast.FunctionDef))
    parameters = queries.list_parameters(function.args)
    types = {parameter.arg: ast.unparse(parameter.annotation or ast.Name("")) for parameter in parameters}
    named_pair = ast.unparse(function.returns or ast.Name("")).startswith("Tuple") and "pool" not in helper.name
    return HelperSignature(types, types.keys() - queries.get_defaults(function.args).keys(), named_pair)
