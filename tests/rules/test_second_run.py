"""One fix must not cause a finding of another rule."""

import pytest
from harness import build_model_source, rewrite_source


@pytest.mark.parametrize(
    ("body", "helper"),
    [
        ("best = x.argsort(-1)[..., :3]\nreturn best % x.size(1)", "_slice("),
        ("return ((x > 0).long().cumsum(-1) - 1) % 4, x[..., 1:]", "_slice("),
        ("n = x.new_zeros(2).long()\nfor i in range(2):\n    n[i] = x.size(i)\nreturn n.cumsum(0)", "_write_index("),
        ("best = x.argmax(1)\nbest[x.sum(1) > 0] = -1\nreturn best % 4", "_write_masked("),
        ("n = torch.zeros(3, dtype=torch.long, device='cpu')\nn[0] = x.size(0)\nreturn x[n.cumsum(0)]", "_cumsum("),
        (
            "if len(x) > 2:\n    head = x[:, :1]\nif len(x) > 2:\n    x = torch.cat([head, x], 1)\nreturn x",
            "head = torch.zeros(1)",
        ),
    ],
)
def test_a_second_run_is_a_no_op(body, helper):
    once = rewrite_source(build_model_source(body, "x: Tensor"))
    assert helper in once
    assert rewrite_source(once) == once
