"""int-remainder, int-float-arithmetic, branch-binding, pad-in-branch and constant-pad."""

import pytest
import torch
from harness import build_model_source, collect_findings, load_module, rewrite_body, rewrite_source
from hypothesis import given, seed, settings
from hypothesis import strategies as st

PLACEHOLDERS = "# Placeholders: TorchScript needs these bound on every path.\n"


def select_rule(rule):
    return {"select": frozenset({rule})}


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("int-remainder", "return x.size(1) % 4", "return _remainder(x.size(1), 4)"),
        ("int-remainder", "return 2 * (len(x) % 4) + 1", "return 2 * _remainder(len(x), 4) + 1"),
        ("int-remainder", "return 3 * len(x) % 4 * 5", "return _remainder(3 * len(x), 4) * 5"),
        ("int-remainder", "return (4 - len(x) % 4) % 4", "return _remainder(4 - _remainder(len(x), 4), 4)"),
        ("int-remainder", "return-len(x)%3", "return _remainder(-len(x), 3)"),
        ("int-remainder", "n = len(x)\nn %= 2 + 1\nreturn n", "n = len(x)\nn = _remainder(n, 2 + 1)\nreturn n"),
        ("int-remainder", "return (m := len(x)) % 2", "return _remainder((m := len(x)), 2)"),
        ("int-remainder", "return [i % 2 for i in range(3)]", "return [_remainder(i, 2) for i in range(3)]"),
        (
            "int-remainder",
            "return x.view(-1, self.k) * (len(x) % self.k)",
            "return x.view(-1, self.k) * _remainder(len(x), self.k)",
        ),
        ("int-float-arithmetic", "return x * (len(x) * 0.5)", "return x * (_as_float(len(x)) * 0.5)"),
        ("int-float-arithmetic", "return x * (1 - len(x) / 3)", "return x * (1.0 - len(x) / 3)"),
        ("int-float-arithmetic", "return len(x) % 2 * 0.5", "return _as_float(len(x) % 2) * 0.5"),
        (
            "branch-binding",
            "if len(x) > 1:\n    n, t = len(x), x + 1\nif len(x) > 1:\n    x = t * n\nreturn x",
            PLACEHOLDERS + "n, t = 0, torch.zeros(1)\n"
            "if len(x) > 1:\n    n, t = len(x), x + 1\nif len(x) > 1:\n    x = t * n\nreturn x",
        ),
        (
            "branch-binding",
            "for _ in range(2):\n    if self.a:\n        s = x.shape\n    if self.a:\n        x = x.view(s)\nreturn x",
            PLACEHOLDERS + "s = [0]\n"
            "for _ in range(2):\n    if self.a:\n        s = x.shape\n    if self.a:\n        x = x.view(s)\nreturn x",
        ),
        (
            "pad-in-branch",
            "if len(x) > 2:\n    x = F.pad(x, pad=(0, 1), mode='constant', value=2.0)\nreturn x",
            "if len(x) > 2:\n    x = torch.constant_pad_nd(x, (0, 1), 2.0)\nreturn x",
        ),
        ("constant-pad", "return F.pad(x, (0, 0, 1, 2))", "return _pad_axis(x, -2, 1, 2)"),
    ],
)
def test_rewrites(rule, before, after):
    assert rewrite_body(before, **select_rule(rule)) == after


def test_two_rules_fix_one_node():
    assert rewrite_body("return len(x) % 2 * 0.5") == "return _as_float(_remainder(len(x), 2)) * 0.5"


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("int-remainder", "return x % 3"),
        ("int-remainder", "x %= 3\nreturn x"),
        ("int-remainder", "return 'n=%d' % len(x)"),
        ("int-remainder", "form = 'n=%d'\nreturn form % len(x)"),
        ("int-remainder", "return len(x) % 2.5"),
        ("int-remainder", "return len(x) / 2 % 3"),
        ("int-remainder", "return x * (7 % 3)"),
        ("int-remainder", "assert len(x) % 2 == 0\nreturn x"),
        ("int-remainder", "if len(x) % 2:\n    raise ValueError\nreturn x"),
        ("int-remainder", "if self.training:\n    x = x * (len(x) % 2)\nreturn x"),
        ("int-float-arithmetic", "return x * 0.5 * len(x)"),
        ("int-float-arithmetic", "return x * (3 * 0.5)"),
        ("int-float-arithmetic", "return x * (len(x) / 2 * 0.5)"),
        ("int-float-arithmetic", "return x * len(x) ** -0.5"),
        ("branch-binding", "n = 1\nif self.a:\n    n = 2\nif self.a:\n    x = x * n\nreturn x"),
        ("branch-binding", "if self.a:\n    n = 2\nelse:\n    n = 3\nif self.a:\n    x = x * n\nreturn x"),
        ("branch-binding", "if self.a:\n    n = 2\nif self.a:\n    n = 3\n    x = x * n\nreturn x"),
        ("branch-binding", "if self.a is not None:\n    n = 2\nif self.a is not None:\n    x = x * n\nreturn x"),
        ("pad-in-branch", "return F.pad(x, (0, 1))"),
        ("pad-in-branch", "if self.causal:\n    x = F.pad(x, (1, 0))\nreturn x"),
        ("pad-in-branch", "if len(x) > 2:\n    raise ValueError\nreturn F.pad(x, (1, 0))"),
        ("constant-pad", "return F.pad(x, (1, 1), mode='reflect')"),
    ],
)
def test_no_findings(rule, body):
    assert collect_findings(build_model_source(body), **select_rule(rule)) == []


def test_constant_pad_is_opt_in():
    assert collect_findings(build_model_source("return F.pad(x, (1, 1))")) == []


def test_an_operand_of_unknown_type_makes_the_fix_unsafe():
    source = build_model_source("return x * (len(x) % self.period)", init="self.period = load()")
    (finding,) = collect_findings(source)
    assert (finding.fix, finding.reason) == ("unsafe", "assumes that `self.period` is an int")
    assert rewrite_source(source) == source
    assert "_remainder(len(x), self.period)" in rewrite_source(source, unsafe_fixes=True)


def test_constants_from_every_caller_need_no_conversion():
    top = "def scale(n: int):\n    return n * 0.5"
    assert collect_findings(build_model_source("return x * scale(3)", top=top)) == []
    assert len(collect_findings(build_model_source("return x * scale(len(x))", top=top))) == 1


def test_padding_in_a_function_that_is_called_from_a_branch():
    top = "def grow(x):\n    return F.pad(x, (0, 1))"
    assert collect_findings(build_model_source("return grow(x)", top=top)) == []
    assert [f.rule for f in collect_findings(build_model_source("return grow(x) if len(x) > 2 else x", top=top))] == [
        "pad-in-branch"
    ]


def test_a_rule_runs_only_for_its_targets():
    source = build_model_source("return x * (len(x) % 4)")
    assert collect_findings(source, targets=("dynamo", "onnx", "trace")) == []
    assert collect_findings(source, targets=("script",))[0].targets == ("script",)


@pytest.fixture(scope="module")
def remainder():
    return load_module(rewrite_source(build_model_source("return len(x) % 2")))._remainder


@seed(0)
@settings(deadline=None, database=None)
@given(st.integers(-(10**9), 10**9), st.integers(-999, 999).filter(bool))
def test_scripted_remainder_matches_python(remainder, a, b):
    assert torch.jit.script(remainder)(a, b) == a % b


def test_an_unannotated_parameter_of_a_scripted_function_is_a_tensor():
    top = "@torch.jit.script\ndef wrapped(a, b: int):\n    return a % b"
    options = {"select": frozenset({"int-remainder"})}
    assert collect_findings(build_model_source("return wrapped(self.table, x.size(0))", top=top), **options) == []
    assert (
        collect_findings(
            build_model_source("return wrapped(3, x.size(0))", top=top.replace("(a,", "(a: int,")), **options
        )
        != []
    )
