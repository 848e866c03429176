"""Every construct that Python 3.13 to 3.15 added, inside a function that gets a fix."""

import sys
from pathlib import Path
from textwrap import indent

import pytest
import torch

import trt_codemod

HEADER = "import copy\n\nimport torch\nfrom torch import nn\n"
MASKED_WRITE = "y[y > 1] = 0.0"

# Each entry is the minor version of Python and statements that bind `extra` from `y`.
CONSTRUCTS = {
    "type-variable-default": (13, "def get[T = int](value: T) -> T:\n    return value\nextra = get(x)"),
    "variadic-default": (13, "class Box[**P = [int], *Ts = *tuple[int]]:\n    scale = 2\nextra = x * Box.scale"),
    "type-alias-default": (13, "type Pair[T = int] = tuple[T, T]\nextra = x * len(Pair.__type_params__)"),
    "lambda-in-annotation-scope": (13, "class Box:\n    type Get = lambda: 2\nextra = x * Box.Get.__value__()"),
    "copy-replace": (13, "extra = x * copy.replace(Bounds(1, 2), low=3).low"),
    "t-string": (14, "extra = t'{x.size(0) % 3!r:>{4}} {x=}'.values[1]"),
    "concatenated-t-strings": (14, "extra = (t'{x}' rt'\\d{y.sum()}').values[1]"),
    "except-without-parentheses": (14, "try:\n    extra = x[9]\nexcept KeyError, IndexError:\n    extra = x"),
    "except-star-without-parentheses": (14, "try:\n    extra = x[9]\nexcept* KeyError, IndexError:\n    extra = x"),
    "deferred-annotation": (14, "def get(value: Undefined) -> Undefined:\n    return value\nextra = get(x)"),
    "dict-unpacking": (15, "extra = {**item for item in [{'a': x}, {'b': x}]}['b']"),
    "list-unpacking": (15, "extra = [*pair for pair in [(x, x), (x, -x)]][3]"),
    "set-unpacking": (15, "extra = x * len({*item.shape for item in (x, y)})"),
    "generator-unpacking": (15, "extra = sum(*pair for pair in [(x, x), (x, -x)])"),
    "unpacking-of-a-fixed-call": (15, "extra = [*item.chunk(2) for item in (x, x)][1].sum()"),
    "unary-plus-pattern": (
        15,
        "match x.dim():\n    case +1 | +1.5 - 2j:\n        extra = x\n    case _:\n        extra = -x",
    ),
    "frozendict": (15, "extra = frozendict(a=x)['a']"),
    "sentinel": (15, "missing = sentinel('missing')\nextra = x if y is not missing else -x"),
}

# Each entry holds a reference to `y`, so that a later write through `y` must stay visible.
REFERENCES = {
    "t-string": (14, "t'{y}'", "holder.values[0]"),
    "dict-unpacking": (15, "{**item for item in [{'a': y}]}", "holder['a']"),
    "list-unpacking": (15, "[*pair for pair in [(y, x)]]", "holder[0]"),
    "generator-unpacking": (15, "(*pair for pair in [(y, x)])", "next(holder)"),
    "frozendict": (15, "frozendict(a=y)", "holder['a']"),
}


def parametrize_by_version(cases):
    return [
        pytest.param(*rest, id=name, marks=pytest.mark.skipif(sys.version_info < (3, minor), reason=f"needs 3.{minor}"))
        for name, (minor, *rest) in cases.items()
    ]


def build_source(body, header=HEADER):
    named_tuple = "Bounds = __import__('collections').namedtuple('Bounds', 'low high')\n"
    return f"{header}\n{named_tuple}\n\nclass Model(nn.Module):\n    def forward(self, x):\n{indent(body, ' ' * 8)}\n"


def apply_fixes(source, directory):
    path = Path(directory, "model.py")
    path.write_text(source)
    report = trt_codemod.apply(path)
    assert report.errors == []
    return path.read_text()


def run_model(source):
    namespace = {"__name__": "model"}
    exec(source, namespace)
    return namespace["Model"]()(torch.linspace(-3, 3, 6))


@pytest.mark.parametrize("statements", parametrize_by_version(CONSTRUCTS))
@pytest.mark.parametrize("is_write_first", [True, False])
def test_a_function_with_the_construct_is_fixed_and_returns_the_same(statements, is_write_first, tmp_path):
    parts = [MASKED_WRITE, statements] if is_write_first else [statements, f"y = y + 1\n{MASKED_WRITE}"]
    source = build_source("\n".join(["y = x.relu()", *parts, "return y + extra"]))
    rewritten = apply_fixes(source, tmp_path)
    assert MASKED_WRITE not in rewritten
    assert "item.chunk" in statements or indent(statements, " " * 8) in rewritten
    assert torch.equal(run_model(rewritten), run_model(source))


@pytest.mark.parametrize(("holder", "read"), parametrize_by_version(REFERENCES))
@pytest.mark.parametrize("write", [MASKED_WRITE, "y[2:4] = -1.0"])
def test_a_write_is_observable_through_the_construct(holder, read, write, tmp_path):
    source = build_source(f"y = x.relu()\nholder = {holder}\n{write}\nreturn {read}")
    assert not torch.equal(run_model(source), run_model(source.replace(write, "pass")))
    rewritten = apply_fixes(source, tmp_path)
    assert "y = _write" not in rewritten and "y = y." not in rewritten and "y = torch." not in rewritten
    assert torch.equal(run_model(rewritten), run_model(source))


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs 3.15")
@pytest.mark.parametrize(
    ("imports", "expected_import"),
    [
        (
            "lazy import torch\nlazy from torch import nn\nlazy from torch.nn import functional as F",
            "lazy import torch",
        ),
        (
            "lazy from typing import Any\nfrom torch import nn\nimport torch.nn.functional as F",
            "lazy from typing import Any",
        ),
        ("lazy import absent_package, torch.nn.functional as F\nfrom torch import nn", "lazy import absent_package\n"),
        (
            "lazy from torch.nn import Identity, functional as F\nfrom torch import nn",
            "lazy from torch.nn import Identity\n",
        ),
    ],
)
def test_a_lazy_import_stays_lazy(imports, expected_import, tmp_path):
    body = "if x.size(0) > 2:\n    x = F.pad(x, (0, 2))\nfirst, second = x.chunk(2)\nreturn first * second"
    source = build_source(body, f"{imports}\n")
    rewritten = apply_fixes(source, tmp_path)
    assert "F.pad" not in rewritten
    assert expected_import in rewritten
    assert torch.equal(run_model(rewritten), run_model(source))
