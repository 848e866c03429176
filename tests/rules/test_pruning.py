"""A helper is emitted with only the branches that the selected targets need."""

import textwrap
from itertools import combinations

import pytest
import torch
from harness import build_model_source, capture_model, load_module

from trt_codemod.codemods import RULES
from trt_codemod.codemods.emit.loader import ROUTE
from trt_codemod.codemods.emit.target_specialization import add_specializer, has_reference
from trt_codemod.core.edits import Helper
from trt_codemod.core.routes import TARGETS

HELPERS = {
    dependency.name: dependency
    for rule in RULES.values()
    for helper in rule.helpers
    for dependency in helper.walk_dependencies()
}


def build_function_source(body):
    return '\ndef _f(t):\n    """Doc."""\n' + textwrap.indent(body, "    ") + "\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('# why\nif _route() == "trace":\n    return 1\nreturn 2', "return 2"),
        ('if _route() != "script":\n    # why\n    return 1\nreturn 2', "# why\nreturn 1"),
        ('if _route() == "script":\n    t = 1\nelse:\n    t = 2\nreturn t', "t = 2\nreturn t"),
        ('return 1 if _route() in ("script", "trace") else t + 2', "return t + 2"),
        ('if _route() in ("trace", "onnx"):\n    t = 1\nreturn t', 'if _route() == "onnx":\n    t = 1\nreturn t'),
        ('if _route() == "trace" and t:\n    t = 1\nreturn t', "return t"),
        ('if _route() != "trace" and (t or 1):\n    t = 1\nreturn t', "if (t or 1):\n    t = 1\nreturn t"),
        ('if not torch.jit.is_scripting():\n    if _route() == "trace":\n        return 1\nreturn 2', "return 2"),
        ('if _route() == "eager":\n    return 1\nreturn 2', 'if _route() == "eager":\n    return 1\nreturn 2'),
    ],
)
def test_branches_of_other_targets_are_removed(body, expected):
    helper = add_specializer(Helper(build_function_source(body), ROUTE.result, (ROUTE,))).specialize_for_targets(
        ("dynamo", "onnx")
    )
    assert helper.source == build_function_source(expected)
    assert [dependency.name for dependency in helper.dependencies] == ["_route"] * ("_route" in expected)


@pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)
def test_every_variant_depends_on_exactly_the_helpers_that_it_calls(helper):
    for variant in {
        helper.specialize_for_targets(targets) for count in range(1, 5) for targets in combinations(TARGETS, count)
    }:
        called = {name for name in HELPERS if name != helper.name and has_reference(variant.source, name)}
        assert called <= {dependency.name for dependency in variant.walk_dependencies()}
        assert called >= {dependency.name for dependency in variant.dependencies}


@pytest.mark.parametrize("mode", ["eager", "fx", "compile", "script", "trace", "export", "strict", "onnx"])
def test_the_route_helper_detects_the_execution_mode(mode):
    body = "".join(
        f"if _route() == {route!r}:\n    return x + {n}\n"
        for n, route in enumerate(["eager", "script", "trace", "dynamo", "onnx"])
    )
    source = build_model_source(f"{body}return -x", top=ROUTE.source)
    model, x = load_module(source).Model(), torch.zeros(1)
    prepare = {
        "eager": lambda: model,
        "fx": lambda: torch.fx.symbolic_trace(model),
        "compile": lambda: torch.compile(model, fullgraph=True, backend="eager"),
        "strict": lambda: torch.export.export(model, (x,), strict=True).module(),
    }.get(mode, lambda: capture_model(mode, model, (x,)))
    assert prepare()(x)[0] == {"script": 1, "trace": 2, "export": 3, "strict": 3, "onnx": 4}.get(mode, 0)
