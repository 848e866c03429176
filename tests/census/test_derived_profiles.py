"""How the profiles of standard TensorRT are derived, on small sources in upstream's formats."""

import subprocess
import zipfile

import pytest
import torch
from census import upstream
from census.cases import Case, CaseModel
from derive_profiles import export_features, is_onnx_rtx_limitation

pytestmark = pytest.mark.filterwarnings("ignore")

OPERATOR_LIST = """\
| Operator | Supported | Supported Types | Restrictions |
|---|---|---|---|
| Add      | Y | FP32 |
| Det      | N |
| NonZero  | Y | FP32
| ScatterND | Y | FP32 | no `reduction`
"""
CONVERTERS = """\
def is_standard(node):
    return not FEATURES.tensorrt_rtx

def accepts(node):
    return accepts_rank(node) and is_standard(node)

def accepts_rank(node):
    "Has nothing to do with tensorrt_rtx."
    return accepts_rank(node.input)

@dynamo_tensorrt_converter(torch.ops.aten.first.default)
@needs_not_tensorrt_rtx
def convert_first(): ...

@dynamo_tensorrt_converter(torch.ops.aten.second.Tensor, capability_validator=lambda node: accepts(node))
def convert_second(): ...

@dynamo_tensorrt_converter(torch.ops.aten.third.default, capability_validator=accepts_rank)
def convert_third(): ...
"""


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ({"Add", "NonZero"}, True),
        ({"NonZero", "ScatterND"}, True),
        ({"Add"}, False),
        ({"NonZero", "Det"}, False),
        ({"NonZero", "Unlisted"}, False),
        ({"NonZero", "ScatterND", "ScatterND.reduction"}, False),
        (set(), False),
    ],
)
def test_a_graph_is_unsupported_only_if_all_of_it_is_documented(features, expected):
    assert is_onnx_rtx_limitation(features, [upstream.parse_operator_list(OPERATOR_LIST)]) is expected


def test_every_release_must_list_the_operator():
    assert not is_onnx_rtx_limitation({"NonZero"}, [{"Add": ""}, {"NonZero": ""}])


@pytest.mark.parametrize(("callee", "has_reduction"), [("torch.scatter", False), ("torch.scatter_add", True)])
def test_an_attribute_is_a_feature_only_if_it_is_set(callee, has_reduction):
    case = Case(callee, (torch.zeros(3), 0, torch.tensor([1, 2]), torch.ones(2)))
    features = export_features(CaseModel([case]), case.list_inputs(), "onnx")
    assert "ScatterElements" in features
    assert ("ScatterElements.reduction" in features) is has_reduction


def test_converters_that_test_for_rtx_are_read_from_a_wheel(tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "package.whl", "w") as archive:
        archive.writestr("torch_tensorrt-2.14.0.dist-info/METADATA", "")
        archive.writestr("torch_tensorrt/dynamo/conversion/aten_ops_converters.py", CONVERTERS)
    release, source = upstream.read_converter_source(wheel)
    assert (release, upstream.find_rtx_dependent_converters(source)) == ("2.14", {"first", "second"})


def test_an_invalid_input_is_named_in_the_error(tmp_path):
    with pytest.raises(ValueError, match="is not a wheel of Torch-TensorRT"):
        upstream.read_converter_source(tmp_path)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with pytest.raises(ValueError, match=r"has no tag release/10\.N-GA"):
        upstream.read_operator_lists(tmp_path, 10)
    with pytest.raises(ValueError, match="has no table row"):
        upstream.parse_operator_list("# Operators")
