"""Code that changes what a layer or a function does from outside its definition."""

import pytest
from harness import assert_same, build_model_source, collect_findings, record_behaviour, rewrite_source

WRITE = "y[:, 0] = 1\nreturn y"
DOUBLE = """
class Double(nn.Module):
    def twice(self, x):
        return x * 2

    def forward(self, x):
        return x * 2
"""
CLEAR = "def _clear(t):\n    t[:, 0] = 0\n    return t\n"


def assert_no_safe_fix(body, init="", top=""):
    source = build_model_source(body, init=init, top=top, inputs="torch.randn(3, 4, 6)")
    fixes = [finding.fix for finding in collect_findings(source)]
    assert fixes
    assert "safe" not in fixes
    assert_same(record_behaviour(rewrite_source(source)), record_behaviour(source))


@pytest.mark.parametrize(
    "change",
    [
        "for name in ['layer']:\n    setattr(self, name, nn.Identity())",
        "for name in ['layer']:\n    self.add_module(name, nn.Identity())",
        "self._modules['layer']=nn.Identity()",
        "self.layer[0]=nn.Identity()",
        "del self.layer[0]",
        "self.layer[0].inplace = True",
        "for child in self.modules():\n    child.inplace = True",
    ],
)
def test_a_layer_that_is_changed_after_it_is_built(change):
    assert_no_safe_fix(f"y = self.layer(x)\n{WRITE}", f"self.layer = nn.Sequential(nn.ReLU(), nn.Identity())\n{change}")


@pytest.mark.parametrize(
    ("call", "init", "top"),
    [
        ("self.layer.twice", "self.layer = Double()\nself.layer.twice=lambda t: t", ""),
        ("self.layer.twice", "self.layer = Double()", "Double.twice = lambda self, t: t"),
        ("self.layer.twice", "self.layer = Same()", "class Same(Double):\n    twice = staticmethod(lambda t: t)"),
        ("self.layer", "self.layer = Same()", "class Same(Double):\n    forward = nn.Identity.forward"),
        ("self.layer", "self.layer = Same()", "class Same(Double):\n    __call__ = nn.Identity.forward"),
        (
            "self.layer",
            "self.layer = Same(4, 4, 1)",
            "class Same(nn.Conv1d):\n    def _conv_forward(self, x, weight, bias):\n        return x",
        ),
    ],
)
def test_a_method_that_is_replaced(call, init, top):
    assert_no_safe_fix(f"y = {call}(x)\n{WRITE}", init, f"{DOUBLE}\n{top}")


def test_unpacked_keywords_may_include_the_out_argument():
    assert_no_safe_fix(f"options = {{'out': x}}\ny = torch.sin(x, **options)\n{WRITE}")


@pytest.mark.parametrize(
    ("call", "top"),
    [
        ("STEPS['a'](y)", "STEPS = {'a': _clear}"),
        ("step(y)", "step = lambda t: _clear(t)"),
        ("globals()['_clear'](y)", ""),
    ],
)
def test_a_private_function_with_indirect_callers(call, top):
    assert_no_safe_fix(f"y = x * 2\n{call}\nreturn y + _clear(x * 3)", top=CLEAR + top)


def test_wrapping_a_private_function_for_fx_adds_no_caller():
    source = build_model_source("return _clear(x * 3)", top=CLEAR + "torch.fx.wrap('_clear')")
    assert [finding.fix for finding in collect_findings(source)] == ["safe"]


def test_a_local_name_that_shadows_a_builtin_of_the_fix():
    assert_no_safe_fix("int = 3\ny = x * 1\ny[:, 0] = x.size(0) > 1\nreturn y * int")
