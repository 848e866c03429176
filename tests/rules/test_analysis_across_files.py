"""Reachability, types and freshness that need other functions, classes or files."""

import textwrap

import pytest
from harness import HEADER, build_model_source, collect_findings

from trt_codemod.config.options import Options
from trt_codemod.linter.linter import Linter

WRITE = "y[:, 0] = 1\nreturn y"


def write_package(tmp_path, **files):
    directory = tmp_path / "net"
    directory.mkdir()
    for name, text in {"__init__": "", **files}.items():
        (directory / f"{name}.py").write_text(HEADER * (name != "__init__") + textwrap.dedent(text))
    return directory


def list_fix_levels(directory, name):
    """Also asserts that the findings are the same in isolation and after analysing every sibling file."""
    path = directory / f"{name}.py"
    isolated_findings = Linter(Options()).analyse_source(path, path.read_text()).findings
    linter = Linter(Options())
    for other in sorted(directory.glob("*.py")) * 5:
        linter.analyse_source(other, other.read_text())
    assert linter.analyse_source(path, path.read_text()).findings == isolated_findings
    return [finding.fix for finding in isolated_findings]


@pytest.mark.parametrize(
    ("import_statement", "callee"),
    [
        ("from .util import shift", "shift"),
        ("from net.util import shift as move", "move"),
        ("from . import util", "util.shift"),
        ("import net.util as u", "u.shift"),
        ("from .util import *", "shift"),
        ("from . import shift", "shift"),
    ],
)
def test_a_helper_in_another_file_is_reachable(tmp_path, import_statement, callee):
    directory = write_package(
        tmp_path,
        __init__="from .util import shift\n",
        util="def shift(x):\n    return x.size(0) % 2\n\ndef unused(x):\n    return x.size(0) % 3\n",
        model=f"{import_statement}\nclass M(nn.Module):\n    def forward(self, x):\n        return {callee}(x)\n",
    )
    assert list_fix_levels(directory, "util") == ["safe"]


def test_constructors_and_data_loading_are_not_reported(tmp_path):
    code = """
        def table(n: int):
            t = torch.zeros(n)
            t[0] = n % 2
            return t

        class Data(torch.utils.data.Dataset):
            def __getitem__(self, n: int):
                return table(n % 5)

        class M(nn.Module):
            def __init__(self, n: int):
                super().__init__()
                self.t = table(n % 3)

            def forward(self, x):
                return x + self.t
    """
    assert list_fix_levels(write_package(tmp_path, model=code), "model") == []


def test_a_function_stored_in_an_attribute_is_reachable():
    top = "def odd(x):\n    return x.size(0) % 2"
    assert len(collect_findings(build_model_source("return self.f(x)", init="self.f = odd", top=top))) == 1
    assert collect_findings(build_model_source("return x", init="self.f = odd", top=top)) == []


@pytest.mark.parametrize(
    ("layer", "fix"),
    [
        ("nn.Linear(2, 2)", "safe"),
        ("nn.ReLU()", "safe"),
        ("nn.Sequential(nn.Linear(2, 2), nn.ReLU(True))", "safe"),
        ("nn.ReLU(inplace=True)", None),
        ("nn.Identity()", None),
        ("nn.Dropout()", None),
        ("nn.Sequential(nn.Identity(), nn.Flatten())", None),
        ("nn.Linear(2, 2) if flag() else nn.Identity()", None),
        ("make_layer()", "unsafe"),
    ],
)
def test_a_layer_may_return_its_input(layer, fix):
    source = build_model_source(f"y = self.layer(x)\n{WRITE}", init=f"self.layer = {layer}")
    assert [finding.fix for finding in collect_findings(source)] == [fix]


@pytest.mark.parametrize(("last", "fix"), [("nn.Tanh()", "safe"), ("nn.Identity()", None)])
def test_layers_appended_in_the_constructor(last, fix):
    init = f"self.layers = nn.ModuleList()\nself.layers.append(nn.Linear(2, 2))\nself.layers.append({last})"
    assert [
        finding.fix for finding in collect_findings(build_model_source(f"y = self.layers[1](x)\n{WRITE}", init=init))
    ] == [fix]


@pytest.mark.parametrize(
    ("interception", "fix"),
    [
        ("self.layer.register_forward_hook(keep)", "unsafe"),
        ("self.layer[0].register_forward_hook(keep)", "unsafe"),
        ("self.layer.forward = lambda t: t", "unsafe"),
        ("for child in self.children():\n    child.register_forward_hook(keep)", "unsafe"),
        ("self.get_submodule('layer').register_forward_hook(keep)", "unsafe"),
        ("self.other.register_forward_hook(keep)", "safe"),
    ],
)
def test_a_hook_may_retain_or_replace_the_output_of_a_layer(interception, fix):
    init = f"self.layer = nn.Sequential(nn.Linear(2, 2))\nself.other = nn.Tanh()\n{interception}"
    assert [
        finding.fix for finding in collect_findings(build_model_source(f"y = self.layer(x)\n{WRITE}", init=init))
    ] == [fix]


def test_a_layer_of_another_file_may_hook_itself(tmp_path):
    layer = """
        class Layer(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_forward_hook(lambda layer, arguments, result: arguments[0])

            def forward(self, x):
                return x.sin()
    """
    model = build_model_source(
        f"y = self.layer(x)\n{WRITE}", init="self.layer = Layer()", top="from .layer import Layer"
    )
    assert list_fix_levels(write_package(tmp_path, layer=layer, model=model), "model") == ["unsafe"]


BASE = """
    class Base(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(2, 2)

        def prepare(self, x):
            return self.layer(x)

        def forward(self, x):
            y = self.prepare(x)
            y[:, 0] = 1
            return y
"""


@pytest.mark.parametrize(
    ("other", "is_safe"),
    [
        ("class Sub(Base):\n    def prepare(self, x):\n        return x * 2", True),
        ("class Sub(Base):\n    def prepare(self, x):\n        return x", False),
        ("class Sub(Base):\n    def prepare(self, x):\n        self.kept = x * 2\n        return self.kept", False),
        ("class Sub(Base):\n    def __init__(self):\n        self.layer = nn.Identity()", False),
        ("def strip():\n    model = Base()\n    model.layer = nn.Identity()\n    return model", False),
    ],
)
def test_another_file_can_override_what_allocates_a_new_tensor(tmp_path, other, is_safe):
    directory = write_package(tmp_path, base=BASE, other=f"from .base import Base\n{other}\n")
    assert (list_fix_levels(directory, "base") == ["safe"]) is is_safe


@pytest.mark.parametrize(
    ("name", "call", "fix"),
    [
        ("_mark", "return _mark(x * 2)", "safe"),
        ("_mark", "z = x * 2\nz = _mark(z)\nreturn z", "safe"),
        ("_mark", "z = x * 2\n_mark(z)\nreturn z", None),
        ("_mark", "z = x * 2\nreturn z + _mark(z)", None),
        ("_mark", "return _mark(x)", None),
        ("mark", "return mark(x * 2)", "unsafe"),
    ],
)
def test_a_write_to_a_parameter_depends_on_the_callers(name, call, fix):
    source = build_model_source(call, top=f"def {name}(y):\n{textwrap.indent(WRITE, '    ')}")
    assert [finding.fix for finding in collect_findings(source)] == [fix]


def test_a_cached_function_does_not_return_a_newly_allocated_tensor():
    top = "from functools import lru_cache\n@lru_cache\ndef grid(n):\n    return torch.zeros(n, n)"
    assert [finding.fix for finding in collect_findings(build_model_source(f"y = grid(3)\n{WRITE}", top=top))] == [
        "unsafe"
    ]


def test_a_function_that_also_receives_arrays_is_not_rewritten():
    top = "import numpy as np\ndef scale(b):\n    y = b * 2\n    y[:, 0] = 1\n    return y\n"
    top += "def load():\n    return scale(np.ones((2, 2)))"
    assert "safe" not in [
        finding.fix for finding in collect_findings(build_model_source("return scale(x.exp())", top=top))
    ]


def test_each_loop_iteration_allocates_a_new_tensor():
    body = "out = []\nfor n in range(3):\n    y = x.exp()\n    y[:, n] = 1\n    out.append(y)\nreturn out"
    assert [finding.fix for finding in collect_findings(build_model_source(body))] == ["safe"]


def test_circular_star_imports_terminate(tmp_path):
    stars = "".join(f"from .missing{n} import *\n" for n in range(30))
    model = "from . import *\nclass M(nn.Module):\n    def forward(self, x):\n        return what(x).size(0) % 2\n"
    assert list_fix_levels(write_package(tmp_path, __init__=stars, model=model), "model") == ["safe"]
