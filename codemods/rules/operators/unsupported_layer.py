"""A layer of `torch.nn` or torchvision that calls an operator which the operator support table lists as unsupported."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.constant_propagation import resolve_literal
from trt_codemod.analysis.dataflow.reaching_definitions import find_attribute_definition
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.eager_fallback import add_eager_fallback
from trt_codemod.codemods.operator_support.matching import OperatorUse, satisfies_conditions
from trt_codemod.codemods.operator_support.rendering import HelperReplacement
from trt_codemod.codemods.operator_support.replacements import HELPERS, REPLACEMENTS
from trt_codemod.codemods.operator_support.table import FAILING_ENTRIES, OperatorEntry
from trt_codemod.codemods.operator_support.violations import (
    REPORTED_ENTRIES,
    build_operator_violation,
    select_static_failures,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_FUNCTIONAL_PREFIX = "torch.nn.functional."
_TORCHVISION_PREFIX = "torchvision.ops."
_LAYER_NAMES = {"interpolate": ("upsample",), "roialign": ("roialign", "multiscaleroialign")}
_TUPLE_CONVERTERS = {"1": "_single", "2": "_pair", "3": "_triple"}
_SETTINGS = {
    "maxpool": ("kernel_size", "stride", "padding"),
    "maxunpool": ("kernel_size", "stride", "padding"),
    "adaptivemaxpool": ("output_size",),
    "glu": ("dim",),
    "rmsnorm": ("normalized_shape", "weight", "eps"),
}
"""The attributes that a layer passes to its function."""
_CONSTRUCTORS = {"maxpool": "kernel_size stride padding dilation return_indices ceil_mode"}
_ASSUMPTION = "`{}` has no hooks, and nothing replaces it by another kind of layer"


def _index_entries_by_layer() -> dict[str, list[OperatorEntry]]:
    """A layer's name is its function's, without the underscores and in any case."""
    entries: dict[str, list[OperatorEntry]] = {}
    for entry in (*REPORTED_ENTRIES, FAILING_ENTRIES[f"{_FUNCTIONAL_PREFIX}fold"]):
        if entry.static_failures and entry.operator.startswith((_FUNCTIONAL_PREFIX, _TORCHVISION_PREFIX)):
            name = entry.operator.rpartition(".")[2].replace("_", "")
            for layer in _LAYER_NAMES.get(name, (name,)):
                entries.setdefault(layer, []).append(entry)
    return entries


_ENTRIES_BY_LAYER = _index_entries_by_layer()


def _is_candidate(scope: Scope, call: ast.Call) -> bool:
    if "layers" not in scope.rule_cache:
        owner = scope.function.owner
        attributes = (
            (attribute for method in owner.methods.values() for attribute in method.attribute_bindings) if owner else ()
        )
        scope.rule_cache["layers"] = {
            name for name, callee, _ in attributes if callee.rpartition(".")[2].lower() in _ENTRIES_BY_LAYER
        }
    return getattr(call.func, "attr", None) in scope.rule_cache["layers"]


def _find_violation(scope: Scope, call: ast.Call) -> Violation | None:
    constructor, construction = find_attribute_definition(scope, call.func) or (scope.function, None)
    if not isinstance(construction, ast.Call) or not (dotted := queries.get_dotted_name(construction.func)):
        return None
    layer = scope.facts.project.resolve_name(constructor.module, dotted, constructor)
    if not isinstance(layer, str) or not layer.startswith(("torch.nn.", _TORCHVISION_PREFIX)):
        return None
    name = layer.rpartition(".")[2]
    family = name.lower().removesuffix("1d").removesuffix("2d").removesuffix("3d")
    keywords = [
        ast.keyword(*pair) for pair in zip(_CONSTRUCTORS.get(family, "").split(), construction.args, strict=False)
    ]
    settings = OperatorUse(
        call,
        name,
        ast.Call(
            construction.func, [] if keywords else [call, *construction.args], [*keywords, *construction.keywords]
        ),
    )
    entries = _ENTRIES_BY_LAYER.get(name.lower(), [])
    entries = [
        entry
        for entry in entries
        if satisfies_conditions(scope, settings, entry, lambda n: resolve_literal(scope, constructor, n))
    ]
    use = OperatorUse(call, name, call)
    violation = build_operator_violation(scope, use, entries, select_static_failures(scope, use, entries), {})
    replacement = next((REPLACEMENTS[entry.name] for entry in entries if entry.name in REPLACEMENTS), None)
    if violation is None or not isinstance(replacement, HelperReplacement) or family not in _SETTINGS:
        return violation
    for option, expected in replacement.implied_arguments.items():
        argument = settings.get_argument(entries[0].operator, option)
        if settings.is_unpacked or not (argument is None or getattr(argument, "value", None) == expected):
            return replace(violation, reason=f"the replacement does not take this `{option}`")
    return _add_fix(scope, call, violation, replacement, _SETTINGS[family])


def _add_fix(
    scope: Scope, call: ast.Call, violation: Violation, replacement: HelperReplacement, settings: tuple[str, ...]
) -> Violation:
    arguments = queries.bind_arguments(call, "input", "indices", "output_size")
    if not arguments or list(arguments) != ["input", "indices", "output_size"][: len(arguments)]:
        return replace(violation, reason="the replacement does not take these arguments")
    layer, operands = ast.unparse(call.func), [scope.get_placeholder(node) for node in arguments.values()]
    setting_arguments = [f"{layer}.{setting}" for setting in settings]
    if replacement.axis_count and "indices" not in arguments:  # an unpooling layer holds tuples already
        setting_arguments = [
            f"torch.nn.modules.utils.{_TUPLE_CONVERTERS[str(replacement.axis_count)]}({value})"
            for value in setting_arguments
        ]
    code = f"{replacement.helper.name}({', '.join([*operands[:2], *setting_arguments, *operands[2:]])})"
    fix = Fix(Replace(call, code), (replacement.helper,), _ASSUMPTION.format(layer))
    return add_eager_fallback(scope, replace(violation, fix=fix, reason=""))


RULE = Rule(
    name="unsupported-layer",
    priority=-30,
    summary="A layer such as `nn.MaxUnpool2d`, whose operator a route cannot take",
    description="""\
A layer of `torch.nn` or `torchvision.ops` calls an operator that dynamo or an ONNX exporter does not support, according
to the operator support table.

The rule reports the call of such a layer where its own class builds it, as in `self.unpool = nn.MaxUnpool2d(2)`. It
does not look inside an `nn.Sequential`. For max pooling with indices, unpooling, adaptive max pooling, `nn.GLU` and
`nn.RMSNorm`, a capture calls the operator's replacement with the layer's settings. Eager PyTorch still calls the
layer, and checkpoints still load.""",
    unsafe="A capture does not call the layer, so the fix assumes that it has no hooks and that nothing replaces it.",
    advice="compute it outside the model, or write it with other operators",
    effects={"dynamo": "fallback", "onnx": "error"},
    nodes=(ast.Call,),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=HELPERS,
    is_fallback=True,
    relevant_targets=EXPORT_TARGETS,
)
