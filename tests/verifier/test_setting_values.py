"""`--setting` takes its types from the signature of the installed `compile` function."""

from collections.abc import Collection

import pytest
import torch

from trt_codemod.config.validation import parse_build_settings
from trt_codemod.verifier.routes.settings import get_keyword_settings


def compile_with_every_kind_of_annotation(
    attn_bias_is_causal: "Union[bool, str]" = True,  # noqa: F821
    target_compute_capabilities: "Optional[List[Tuple[int, int]]]" = None,  # noqa: F821
    release_weights_after_build: bool | None = None,
    accuracy_threshold: float | None = None,
    build_route: str | None = None,
    torch_executed_modules: Collection[str] | None = None,
    autocast_low_precision_type: torch.dtype | None = None,
):
    """These keywords have the types that Torch-TensorRT 2.15 gives them."""


def convert_setting(text):
    ((key, value),) = parse_build_settings([text]).items()
    return get_keyword_settings(compile_with_every_kind_of_annotation)[key].convert(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("attn_bias_is_causal=proven", "proven"),
        ("attn_bias_is_causal=false", False),
        ("target_compute_capabilities=8.9", [(8, 9)]),
        ("target_compute_capabilities=8.9,12.0", [(8, 9), (12, 0)]),
        ("target_compute_capabilities=[(8, 6), (8, 9)]", [(8, 6), (8, 9)]),
        ("release_weights_after_build=true", True),
        ("accuracy_threshold=1e-3", 0.001),
        ("build_route=-slice_fusion=off", "-slice_fusion=off"),
        ("torch_executed_modules=a.B, c.D", {"a.B", "c.D"}),
        ("autocast_low_precision_type=fp16", torch.float16),
    ],
)
def test_a_value_is_converted(text, expected):
    assert convert_setting(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("attn_bias_is_causal=3", "true or false or text"),
        ("target_compute_capabilities=hopper", "compute capabilities"),
        ("accuracy_threshold=small", "a number"),
    ],
)
def test_a_value_of_another_type_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        convert_setting(text)
