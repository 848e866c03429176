"""Every function below has one finding, so the findings show which functions are reachable."""

import random
import re
from pathlib import Path

import pytest
from cli_support import invoke_cli, write_file

import trt_codemod
from trt_codemod import CodemodError

HEADER = "import torch\nfrom torch import nn\n"


def define_layer(name, constructor="pass", base="nn.Module", result="x", parameters="*args, **kwargs"):
    return (
        f"\nclass {name}({base}):\n    def __init__(self, {parameters}):\n        super().__init__()\n"
        f"        {constructor}\n\n    def forward(self, x):\n        n = x.size(1) % 4  # {name}\n"
        f"        return {result} * n\n"
    )


def define_function(name):
    return f"\ndef {name}(x: torch.Tensor):\n    return x * (x.size(1) % 4)  # {name}\n"


def list_reported_names(paths=".", **choices):
    report = trt_codemod.check(paths, select="int-remainder", **choices)
    assert report.errors == []
    return {re.search(r"# (\w+)", file.lines[finding.line])[1] for file in report.files for finding in file.findings}


@pytest.fixture(autouse=True)
def project():
    write_file("pyproject.toml", "")
    write_file("nets/__init__.py", "from .model import Model\nfrom .layers import *\n")
    write_file("nets/ops.py", HEADER + define_function("scale") + define_function("distance"))
    layers = "".join(map(define_layer, "ABC"))
    loss = define_layer("Loss", result="ops.distance(ops.scale(x))")
    write_file("nets/layers.py", f"{HEADER}from . import ops\n{layers}{loss}")
    write_file("nets/model.py", HEADER + define_layer("Model"))


@pytest.mark.parametrize(
    ("preamble", "constructor", "expected"),
    [
        ("from .layers import A", "self.a = nn.ModuleList([A() for _ in range(2)])", "A"),
        ("from nets import A as First", "self.a = First()", "A"),
        ("from .layers import *", "self.a = B()", "B"),
        ("", "from .layers import C; self.c = C()", "C"),
        ("from . import layers\nTYPES = {'a': layers.A, 'b': layers.B}", "self.a = TYPES[args[0]]()", "A B"),
        ("from .layers import A, B\ndef make(cls=B): return cls()", "self.a = make()", "B"),
        ("try: from .layers import A\nexcept ImportError: from .layers import B as A", "self.a = A()", "A B"),
        ("from .layers import A, B\nTYPES = {}\nTYPES['b'] = B", "self.a = TYPES[args[0]]()", "B"),
        ("from . import layers", "self.a = getattr(layers, args[0])()", "A B C Loss scale distance"),
        ("import layers  # found through sys.path", "self.a = layers.C()", "C"),
    ],
)
def test_submodules_that_the_constructor_builds_are_reachable(preamble, constructor, expected):
    write_file("nets/model.py", f"{HEADER}{preamble}\n{define_layer('Model', constructor)}")
    assert list_reported_names(models="nets.model.Model") == {"Model", *expected.split()}


def test_called_functions_and_base_classes_are_reachable():
    model = define_layer("Model", base="A", result="super().forward(ops.scale(x))")
    write_file("nets/model.py", f"{HEADER}from . import ops\nfrom .layers import A, B\n{model}class Derived(B): pass\n")
    assert list_reported_names(models="nets.Model") == {"Model", "A", "scale"}
    assert list_reported_names(models="Derived") == {"B"}
    assert list_reported_names(models=["nets/model.py:Derived", "nets.layers:C"]) == {"B", "C"}


def test_a_registered_class_is_reachable():
    registry = "class Registry:\n    def register(self, cls): return cls\nHEADS = Registry()\n"
    write_file("nets/model.py", HEADER + registry + define_layer("Model", "self.head = HEADS.get(args[0])()"))
    write_file("nets/heads.py", f"{HEADER}from .model import HEADS\n@HEADS.register{define_layer('Head')}")
    assert list_reported_names(models="nets.Model") == {"Model", "Head"}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("def build():\n    a = A()\n    loss = Loss()\n    return Model(a, head=B()), loss", "A B"),
        ("def make(): return C()\nif __name__ == '__main__':\n    model, loss = Model(make()), Loss()", "C"),
        ("def build():\n    parts = []\n    parts.append(B())\n    return Model(*parts), Loss()", "B"),
        ("def build():\n    model = Model()\n    model.head = C()\n    Loss()(model(1))", "C"),
        ("def build(part, loss): return Model(part), loss\ndef main(): build(A(), Loss())", "A"),
        ("def parts(): return Loss(), B()\ndef main():\n    loss, part = parts()\n    Model(part)", "B"),
        ("from functools import partial\nfactory = partial(Model, block=A)", "A"),
    ],
)
def test_submodules_that_a_caller_passes_in_are_reachable_and_its_loss_is_not(script, expected):
    write_file("train.py", f"from nets import A, B, C, Loss, Model\n{script}\n")
    assert list_reported_names(models="nets.Model") == {"Model", *expected.split()}


@pytest.mark.parametrize("seed", range(5))
def test_the_findings_are_the_transitive_closure_of_a_generated_graph(seed):
    generator = random.Random(seed)
    children = {index: generator.sample(range(12), generator.choice([0, 1, 1, 2])) for index in range(12)}
    for index, indices in children.items():
        imports = "".join(f"import m{child}\n" for child in indices)
        constructor = f"self.parts = nn.ModuleList([{', '.join(f'm{child}.L{child}()' for child in indices)}])"
        write_file(f"m{index}.py", HEADER + imports + define_layer(f"L{index}", constructor))
    reachable = generator.sample(range(12), 2)
    models = [f"m{index}.L{index}" for index in reachable]
    for index in reachable:
        reachable += set(children[index]) - set(reachable)
    assert list_reported_names(models=models) == {f"L{index}" for index in reachable}


def test_apply_changes_only_reachable_code_and_the_setting_invalidates_the_cache():
    everything = list_reported_names()
    write_file("pyproject.toml", "[tool.trt-codemod]\nmodels = ['nets.layers.A']\n")
    assert list_reported_names() == {"A"}
    assert list_reported_names(models="nets.layers.B") == {"B"}
    assert invoke_cli("apply").exit_code == 0
    write_file("pyproject.toml", "")
    assert list_reported_names() == everything - {"A"}


@pytest.mark.parametrize("job_count", [1, 2])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nets.ops.Model", "has no such class; did you mean nets.model.Model?"),
        ("nets.ops.scale", "has no such class"),
        ("A", "ambiguous; choose from more.A, nets.layers.A"),
        ("nets/model.py", "not a class name"),
    ],
)
def test_a_name_that_does_not_resolve_to_one_class_aborts_the_run(name, message, job_count):
    write_file("more.py", HEADER + define_layer("A"))
    before = Path("nets/layers.py").read_bytes()
    result = invoke_cli("apply", "--models", name, "--jobs", job_count)
    assert (result.exit_code, result.stderr.count("\n"), Path("nets/layers.py").read_bytes()) == (2, 1, before)
    assert f"`models` lists {name!r}" in result.stderr
    assert message in result.stderr


def test_review_and_init_check_the_name_too():
    with pytest.raises(CodemodError, match="no such class"):
        trt_codemod.review(".", lambda proposal: "yes", models="nets.Absent")
    assert invoke_cli("init", "--target", "dynamo", "--models", "nets.Absent").exit_code == 2
    assert invoke_cli("init", "--target", "script", "--models", "nets.Model").exit_code == 0
    assert list_reported_names() == {"Model"}


def test_the_classes_of_the_project_do_not_limit_an_installed_package():
    package = write_file(
        ".venv/site-packages/library/__init__.py", HEADER + define_layer("D") + define_layer("E")
    ).parent
    write_file("pyproject.toml", "[tool.trt-codemod]\nmodels = ['nets.Model']\n")
    assert list_reported_names(package) == {"D", "E"}
    assert list_reported_names(package, models="library.D") == {"D"}
