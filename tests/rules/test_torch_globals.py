"""No helper changes process-wide state of torch, so an export in one thread does not affect another thread."""

import ast
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from harness import assert_same, build_model_source, instantiate_model, load_module, rewrite_source

from trt_codemod import codemods
from trt_codemod.codemods.emit.loader import ROUTE

HELPER_DIRECTORY = Path(codemods.__file__).with_name("helpers")
HELPER_FILES = {str(path.relative_to(HELPER_DIRECTORY)): path for path in sorted(HELPER_DIRECTORY.rglob("*.py"))}
THREAD_LOCAL_SETTERS = {"_set_tracing_state", "set_grad_enabled"}


def get_root_name(node):
    """Return `torch` for `torch.a.b`, `torch.a["b"]`, `vars(torch.a)` and `getattr(torch, "a")`."""
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return get_root_name(node.value)
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("vars", "getattr"):
        return get_root_name(node.args[0])
    return getattr(node, "id", None)


def find_torch_aliases(function):
    aliases = {"torch"}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            targets, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
            pairs = zip(targets, values, strict=False)
            aliases |= {ast.unparse(target) for target, value in pairs if get_root_name(value) in aliases}
    return aliases


def find_global_writes(source):
    writes = []
    for function in ast.parse(source).body:
        aliases = find_torch_aliases(function)
        for node in ast.walk(function):
            if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
                target = node
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("setattr", "delattr"):
                target = node.args[0]
            elif isinstance(node, ast.Call) and (name := getattr(node.func, "attr", "")) not in THREAD_LOCAL_SETTERS:
                target = node.func if re.match(r"_?(set|enable|disable|use)_|update$|manual_seed$", name) else None
            else:
                continue
            writes += [ast.unparse(node)] if get_root_name(target) in aliases else []
    return writes


@pytest.mark.parametrize("name", HELPER_FILES)
def test_no_helper_assigns_to_a_global_of_torch(name):
    assert find_global_writes(HELPER_FILES[name].read_text()) == []


@pytest.mark.parametrize(
    "statement",
    [
        "torch.nn.functional.relu = t",
        "functional, relu = torch.nn.functional, t; functional.relu = relu",
        "setattr(torch.Tensor, 'relu', t)",
        "vars(torch)['relu'] = t",
        "torch.backends.mha.set_fastpath_enabled(False)",
    ],
)
def test_each_kind_of_global_write_is_detected(statement):
    assert len(find_global_writes(f"def helper(t):\n    {statement}")) == 1


def call_in_thread(function):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function).result()


def test_another_thread_stays_eager_during_an_export():
    module, routes = load_module(build_model_source("return x + 1", top=ROUTE.source)), []
    model = module.Model()
    model.register_forward_pre_hook(lambda *_: routes.extend([module._route(), call_in_thread(module._route)]))
    torch.export.export(model, (torch.zeros(1),), strict=False)
    assert routes == ["dynamo", "eager"]


LAYER_CALLS = {
    "attention-layer": ("nn.TransformerEncoderLayer(8, 2)", "x, torch.eye(3)", "3, 2, 8"),
    "ceil-pool": ("nn.AvgPool2d(2, ceil_mode=True)", "x", "2, 3, 5, 5"),
    "varying-batch-norm": ("nn.BatchNorm1d(3)", "x.reshape(x.size(0), 3, -1)", "2, 3, 5"),
}


def build_layer_models(rule):
    layer, arguments, shape = LAYER_CALLS[rule]
    parts = {"init": f"self.layer = {layer}", "inputs": f"torch.randn({shape})"}
    before = build_model_source(f"return self.layer({arguments})", "x: Tensor", **parts)
    after = rewrite_source(before, select=frozenset({rule}), profile=None, dynamic=True)
    assert after != before
    return *instantiate_model(before), instantiate_model(after)[0]


@pytest.mark.parametrize("rule", LAYER_CALLS)
def test_torch_is_unchanged_while_a_layer_is_exported(rule):
    def get_torch_state():
        return dict(vars(F)), torch.backends.mha.get_fastpath_enabled(), torch.overrides.has_torch_function((0,))

    original, inputs, model = build_layer_models(rule)
    states = []
    model.layer.register_forward_pre_hook(lambda *_: states.append(call_in_thread(get_torch_state)))
    exported = torch.export.export(model, inputs, strict=False).module()
    assert states == [get_torch_state()]
    assert_same(exported(*inputs), original(*inputs), 1e-5)


@pytest.mark.parametrize("rule", LAYER_CALLS)
def test_a_strict_export_of_a_layer_still_works(rule):
    original, inputs, model = build_layer_models(rule)
    assert_same(torch.export.export(model, inputs, strict=True).module()(*inputs), original(*inputs), 1e-5)
