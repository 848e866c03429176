import pytest
import torch
from harness import capture_model, load_module
from rule_tester import RuleTester

from trt_codemod.codemods.rules.torchscript.factory_device import TRACED_DEVICE

TESTER = RuleTester("factory-device")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "return x[(torch.arange(4) * x.size(0)) // 4]",
            "return x[(torch.arange(4, device=_traced_device(x)) * x.size(0)) // 4]",
        ),
        (
            "return x[torch.eye(3) * x.size(0) > torch.eye(3)]",
            "return x[torch.eye(3, device=_traced_device(x)) * x.size(0) > torch.eye(3, device=_traced_device(x))]",
        ),
        (
            "return x + torch.linspace(0, 1, 4).mul(x.size(0)).to(x.device)",
            "return x + torch.linspace(0, 1, 4, device=_traced_device(x)).mul(x.size(0)).to(x.device)",
        ),
    ],
)
def test_safe_fix(before, after):
    TESTER.assert_rewrite(before, after)


@pytest.mark.parametrize(
    ("before", "after", "assumption"),
    [
        (
            "return torch.arange(4) * x.size(0)",
            "return torch.arange(4, device=_traced_device(x)) * x.size(0)",
            "need not be on the CPU",
        ),
    ],
)
def test_unsafe_fix_names_its_assumption(before, after, assumption):
    TESTER.assert_rewrite(before, after, assumption)


@pytest.mark.parametrize(
    "body",
    [
        "return x[torch.arange(x.size(0))]",
        "return x + torch.arange(4, device=x.device) * x.size(0)",
        "return x + torch.arange(4).to(x.device) * x.size(0)",
        "return x + torch.rand(4).mul(x.size(0)).to(x.device)",
        "return x * (torch.tensor(2.0) * x.size(0))",
        "return x[torch.arange(4) * 2]",
    ],
)
def test_no_findings(body):
    assert TESTER.check_body(body) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("return x[(torch.arange(x.size(0)) * 3) % x.size(0)]", "torch.randn(4, 2)"),
    ],
)
def test_rewrite_is_equivalent(body, inputs):
    TESTER.assert_equivalent(body, inputs)


def test_only_a_trace_moves_the_tensor():
    helper = load_module(f"from typing import Optional\nimport torch\n{TRACED_DEVICE.source}")._traced_device
    meta_tensor, devices = torch.ones(2, device="meta"), []
    capture_model("trace", lambda t: devices.append(helper(t)) or t + 1, (meta_tensor,))
    assert devices == [meta_tensor.device]
    assert helper(meta_tensor) is None
    assert torch.jit.script(helper)(meta_tensor) is None
