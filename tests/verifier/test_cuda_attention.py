"""Without a GPU, the dynamo route gives attention to the converters and passes that a GPU run uses."""

import pytest
import torch
from verifier_support import build_source, run_verification, write_source

from trt_codemod.verifier.routes.cuda_attention import ATTENTION, lower_attention, register_cpu_kernels

pytestmark = pytest.mark.usefixtures("project")


class Attention(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def forward(self, query, key, mask=None):
        return torch.nn.functional.scaled_dot_product_attention(query, key, key, mask, **self.options)


@pytest.mark.parametrize(
    ("dtype", "query_shape", "key_heads", "has_mask", "options", "expected_kernel"),
    [
        (torch.float32, (2, 2, 6, 8), 2, False, {"is_causal": True}, "efficient_attention"),
        (torch.float32, (2, 2, 6, 8), 2, True, {"scale": 0.5}, "efficient_attention"),
        (torch.float16, (2, 2, 6, 8), 2, True, {}, "efficient_attention"),
        (torch.float16, (2, 4, 6, 8), 2, False, {"enable_gqa": True}, "flash_attention"),
        (torch.float32, (2, 4, 6, 8), 2, False, {"enable_gqa": True}, "attention_math"),
        (torch.float32, (2, 2, 6, 5), 2, True, {}, "attention_math"),
        (torch.float64, (2, 2, 6, 8), 2, False, {}, "attention_math"),
    ],
)
def test_lowering_selects_the_cuda_kernel_and_preserves_the_values(
    dtype, query_shape, key_heads, has_mask, options, expected_kernel
):
    torch.manual_seed(0)
    register_cpu_kernels()
    query = torch.randn(query_shape, dtype=dtype)
    inputs = (
        query,
        torch.randn_like(query[:, :key_heads]),
        *[(torch.rand(6, 6) > 0.3) | torch.eye(6).bool()] * has_mask,
    )
    model = Attention(**options)
    lowered = torch.export.export(model, inputs).run_decompositions({ATTENTION: lower_attention})
    kernels = [str(node.target) for node in lowered.graph.nodes if "scaled_dot_product" in str(node.target)]
    assert kernels == [f"aten._scaled_dot_product_{expected_kernel}.default"]
    torch.testing.assert_close(lowered.module()(*inputs), model(*inputs), atol=2e-3, rtol=2e-3)


def verify_attention(batch, arguments, **job):
    text = build_source(
        "heads = x.view(2, 6, 2, 8).transpose(1, 2)\n"
        f"y = nn.functional.scaled_dot_product_attention(heads, heads, heads{arguments})\n"
        "return y.transpose(1, 2).reshape(2, 6, 16)",
        parameters="x, mask",
        inputs="torch.randn(2, 6, 16), (torch.arange(6) < 4).expand(2, 1, 1, 6).clone()",
    )
    return (
        run_verification(batch, write_source(text), targets=("dynamo",), narrow=False, job=job).routes[0].after.outcome
    )


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_attention_does_not_fall_back_to_pytorch(cpu_batch, precision):
    outcome = verify_attention(cpu_batch, "", precision=precision)
    assert (outcome.status, outcome.engines, outcome.left) == ("checked", 1, [])


@pytest.mark.parametrize("shape", ["2x6x16", "2..4x6x16"])
def test_attention_inside_a_layer_does_not_fall_back_to_pytorch(cpu_batch, shape):
    text = build_source(
        "return self.attention(x, x * 2, x, need_weights=False)[0]",
        init="self.attention = nn.MultiheadAttention(16, 2, batch_first=True)",
    )
    report = run_verification(
        cpu_batch, write_source(text), targets=("dynamo",), narrow=False, job={"inputs": (shape,)}
    )
    outcome = report.routes[0].after.outcome
    assert (outcome.status, outcome.engines, outcome.left) == ("checked", 1, [])


def test_a_padding_mask_is_wrong_only_where_the_frontend_treats_it_as_causal(cpu_batch):
    expected_status = "wrong" if cpu_batch.environment.torch_tensorrt.startswith("2.11.") else "checked"
    assert verify_attention(cpu_batch, ", mask").status == expected_status
    for setting in (("attn_bias_is_causal", False), ("decompose_attention", True)):
        assert verify_attention(cpu_batch, ", mask", settings=(setting,)).status == "checked"
