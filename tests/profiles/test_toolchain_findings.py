"""The findings that each bundled profile gives, with the operator tables and derived profiles that ship."""

import json
from pathlib import Path

import pytest
from profile_support import TOOLCHAIN, invoke_cli

import trt_codemod
from trt_codemod.codemods import RULES
from trt_codemod.codemods.operator_support.table import TOOLCHAINS, build_entry
from trt_codemod.profiles.bundled import get_derived_files, load_bundled_profiles
from trt_codemod.profiles.model import Profile
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.profiles.serialization import write_profile

DERIVED = list(get_derived_files())
EXPORTS = ("dynamo", "onnx")
TEMPLATE = """\
import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn
from torchvision import ops
from torchvision.ops.boxes import batched_nms as suppress


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = {layer}

    def forward(self, x: Tensor, y: Tensor):
        return {expression}
"""


def check_expression(expression, layer="nn.ReLU()", target=EXPORTS, **choices):
    Path("model.py").write_text(TEMPLATE.format(expression=expression, layer=layer))
    return trt_codemod.check("model.py", target=target, **choices).findings


def list_targets(expression, **choices):
    return [finding.targets for finding in check_expression(expression, **choices)]


def test_each_measured_profile_has_an_operator_table():
    assert list(TOOLCHAINS) == list(load_bundled_profiles())
    assert DERIVED == ["tensorrt-10", "tensorrt-11"]


@pytest.mark.parametrize(("expression", "layer"), [("F.glu(x)", "nn.ReLU()"), ("self.layer(x)", "nn.GLU()")])
def test_an_operator_is_rewritten_only_for_a_toolchain_that_fails_on_it(expression, layer):
    assert check_expression(expression, layer, profile="2.14") == []
    [pinned], [unpinned] = check_expression(expression, layer, profile="2.11"), check_expression(expression, layer)
    assert pinned.fix and pinned.message.endswith("stays in PyTorch on dynamo")
    assert unpinned.message == f"{pinned.message} (on the 2.11 toolchain)"


@pytest.mark.parametrize("profile", TOOLCHAINS)
@pytest.mark.parametrize(
    "expression",
    [
        "torchvision.ops.nms(x, y, 0.5)",
        "torch.ops.torchvision.nms(x, y, 0.5)",
        "suppress(x, y, y, 0.5)",
        "ops.roi_align(x, [y], 7)",
        "ops.roi_pool(x, y, 7)",
        "ops.ps_roi_align(x, y, 7)",
        "ops.ps_roi_pool(x, y, 7)",
        "ops.deform_conv2d(x, y, self.weight)",
    ],
)
def test_an_operator_of_torchvision_is_reported(profile, expression):
    [finding] = check_expression(expression, profile=profile, extend_select="decomposed-operator")
    assert (finding.rule, finding.targets, finding.fix) == ("unsupported-operator", EXPORTS, None)
    assert finding.advice != RULES[finding.rule].advice


@pytest.mark.parametrize(
    "layer",
    [
        "ops.RoIAlign(7, 1.0, 2)",
        "ops.RoIPool(7, 1.0)",
        "ops.PSRoIAlign(7, 1.0, 2)",
        "ops.PSRoIPool(7, 1.0)",
        "ops.MultiScaleRoIAlign(['0'], 7, 2)",
        "torchvision.ops.DeformConv2d(4, 4, 3)",
    ],
)
def test_a_layer_of_torchvision_is_reported(layer):
    [finding] = check_expression("self.layer(x, y)", layer)
    assert (finding.rule, finding.targets, finding.fix) == ("unsupported-layer", EXPORTS, None)


@pytest.mark.parametrize("expression", ["ops.box_iou(x, y)", "self.nms(x, y)", "mmcv.ops.nms(x, y, 0.5)"])
def test_other_detection_code_is_not_reported(expression):
    assert check_expression(expression) == []


@pytest.mark.parametrize("profile", DERIVED)
@pytest.mark.parametrize(
    ("expression", "expected_targets"),
    [
        ("x.nonzero()", []),
        ("x[x > 0]", []),
        ("x[x > 0].mean()", []),
        ("x.scatter_add(0, y, x)", []),
        ("ops.nms(x, y, 0.5)", [("dynamo",)]),
        ("ops.roi_align(x, y, 7)", [("dynamo",)]),
        ("ops.roi_pool(x, y, 7)", [EXPORTS]),
        ("x.masked_select(x > 0)", [EXPORTS]),
        ("torch.unique(x)", [EXPORTS]),
        ("x.cumprod(1)", [EXPORTS]),
    ],
)
def test_a_derived_profile_disables_only_the_rtx_specific_findings(profile, expression, expected_targets):
    assert len(check_expression(expression)) == 1
    assert list_targets(expression, profile=profile) == expected_targets


def test_a_derived_profile_keeps_the_findings_of_torchscript_and_of_other_rules():
    assert list_targets("x[x > 0]", target=None, profile="tensorrt-10") == [("script", "trace")]
    samples = [get_sample_path(RULES[name]) for name in ("attention", "index-add", "chunk", "fold", "nonzero-loop")]
    findings = trt_codemod.check(samples).findings
    assert len(findings) >= len(samples)
    assert trt_codemod.check(samples, profile="tensorrt-11").findings == findings


def test_without_a_pinned_profile_an_rtx_limitation_is_reported():
    assert check_expression("x.nonzero()")[0].message.endswith(" (only with TensorRT-RTX)")
    assert check_expression("x[x > 0]", target=None)[0].message.endswith(
        " (on dynamo and onnx, only with TensorRT-RTX)"
    )
    assert "RTX" not in check_expression("x[x > 0]", target="script")[0].message
    assert "RTX" not in check_expression("x.nonzero()", profile="2.14")[0].message


@pytest.mark.parametrize(
    ("toolchain", "expected_counts"),
    [
        (TOOLCHAIN._replace(torch_tensorrt="2.14.1", tensorrt="1.6.0", rtx=True), (0, 1)),
        (TOOLCHAIN._replace(torch_tensorrt="2.15.0", tensorrt="11.4.0"), (1, 0)),
        (TOOLCHAIN._replace(torch_tensorrt="2.13.0", tensorrt="1.5.0", rtx=True), (1, 1)),
    ],
)
def test_the_versions_in_a_users_profile_select_the_operator_table(toolchain, expected_counts):
    write_profile(Profile(toolchain, {}), Path("own.json"))
    assert (
        tuple(len(check_expression(call, profile="own.json")) for call in ("F.glu(x)", "x.nonzero()"))
        == expected_counts
    )


def test_a_derived_profile_is_marked_in_every_output():
    sample, mark = get_sample_path(RULES["mask-read"]), "derived from"
    assert mark in invoke_cli("check", sample).stderr
    assert mark in invoke_cli("check", sample, "--profile", "tensorrt-10").stderr
    assert mark in invoke_cli("rules", "--profile", "tensorrt-11").stdout
    assert "`tensorrt-10` is derived from documentation, not measured" in invoke_cli("explain", "mask-read").stdout
    assert (
        mark
        in invoke_cli("init", "--target", "dynamo", "--profile", "tensorrt-10", "--no-pre-commit", "--no-recipe").stderr
    )
    assert json.loads(invoke_cli("check", sample, "--profile", "tensorrt-10", "--format", "json").stdout)[
        "derived_profiles"
    ] == ["tensorrt-10"]


@pytest.mark.parametrize(
    ("older", "newer", "expected_toolchains"),
    [
        ({"fixed": ["fallback"]}, {"fixed": ["ok"]}, ["older"]),
        ({"fixed": ["ok"]}, {"fixed": ["fallback"]}, ["newer"]),
        ({"fixed": ["fallback"]}, {"fixed": [None]}, ["older", "newer"]),
        ({"fixed": ["fallback"]}, None, ["older", "newer"]),
        ({"fixed": ["wrong"], "gpu": True, "gpu_failures": ["dynamo"]}, {"fixed": ["ok"]}, ["older", "newer"]),
        ({"fixed": ["wrong"], "gpu": True, "gpu_failures": ["dynamo"]}, {"fixed": ["ok"], "gpu": True}, ["older"]),
    ],
)
def test_a_result_that_was_not_measured_is_no_success(older, newer, expected_toolchains):
    tables = {
        toolchain: {"routes": ["dynamo"], "operators": {"torch.f": {"when": {}, **row}} if row else {}}
        for toolchain, row in (("older", older), ("newer", newer))
    }
    assert [failure.toolchain for failure in build_entry("torch.f", tables).static_failures] == expected_toolchains


def test_repair_tries_a_fix_that_the_pinned_profile_disables():
    pytest.importorskip("tensorrt_rtx", reason="standard TensorRT builds this sample")
    Path("model.py").write_text(get_sample_path(RULES["mask-read"]).read_text())
    options = ["model.py", "--target", "onnx", "--profile", "tensorrt-10"]
    assert invoke_cli("check", *options).exit_code == 0
    assert (
        "+        return x - _mean_masked(x, x > 0)"
        in invoke_cli("repair", "model.py", *options, "--cpu", "--diff").stdout
    )
