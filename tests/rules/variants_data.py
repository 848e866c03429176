"""Variants of code that depends on a tensor's values, beyond the samples. Every one gets a fix."""

from harness import Variant

from trt_codemod.core.routes import EXPORT_TARGETS

ROWS = "torch.randn(12, 8)"
EXPERTS = "self.router = nn.Linear(8, 4)\nself.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))"
ROUTED = "share, choice = self.router(x).softmax(-1).topk(2)\nout = torch.zeros_like(x)\n"
MASK = """
def padding(lengths):
    return torch.arange(lengths.max().item(), device=lengths.device) >= lengths.unsqueeze(1)
"""


def create_variant(name, rule, body, inputs=ROWS, **fields):
    return Variant(f"data-{name}", rule, body, inputs, targets=EXPORT_TARGETS, **{"unsafe": True, **fields})


VARIANTS = [
    create_variant("assert", "value-check", "assert x.abs().max() < 100, 'too large'\nreturn x * 2"),
    create_variant(
        "finite", "value-branch", "y = x.exp()\nif torch.isinf(y).any():\n    y = y.clamp(max=1e30)\nreturn y"
    ),
    create_variant("any", "value-branch", "m = x > 3\nif m.any():\n    x = x.masked_fill(m, 0.0)\nreturn x + 1"),
    create_variant("either", "value-branch", "return x.sin() if x.sum() > 0 and x.max() > 1 else x.cos()"),
    create_variant("returns", "value-branch", "if (x.mean() > 0).item():\n    return x * 2\nelse:\n    return -x"),
    create_variant(
        "width",
        "value-size",
        "return x.masked_fill(padding(lengths), 0.0)",
        "torch.randn(2, 9), torch.tensor([9, 4])",
        arguments="x, lengths",
        top=MASK,
        sets=("torch.randn(2, 5), torch.tensor([2, 5])", "torch.randn(2, 14), torch.tensor([14, 9])"),
    ),
    create_variant(
        "lengths",
        "value-slice",
        "keep = x.new_zeros(2, 9)\nfor i, n in enumerate(lengths.tolist()):\n    keep[i, :n] = 1.0\nreturn x * keep",
        "torch.randn(2, 9), torch.randint(1, 9, [2])",
        arguments="x, lengths",
    ),
    create_variant(
        "experts-in-use",
        "nonzero-loop",
        ROUTED
        + """\
mask = F.one_hot(choice, 4).permute(2, 1, 0)
used = (mask.sum((1, 2)) > 0).nonzero()
for e in used:
    e = e[0]
    slots, rows = torch.where(mask[e])
    out.index_add_(0, rows, self.experts[e](x[rows]) * share[rows, slots, None])
return out""",
        init=EXPERTS,
    ),
    create_variant(
        "experts-added",
        "selected-rows",
        ROUTED
        + """\
for e, expert in enumerate(self.experts):
    rows, slots = torch.where(choice == e)
    out[rows] += expert(x[rows]) * share[rows, slots, None]
return out""",
        init=EXPERTS,
    ),
    create_variant(
        "rows-placed",
        "masked-rows",
        "out = torch.zeros_like(x)\nmask = x[:, 0] > 0\nplaces = -1 - torch.arange(12, device=x.device)\n"
        "out[places[mask]] = x[mask].sin()\nreturn out",
    ),
    create_variant(
        "unique-values",
        "unique-inverse",
        "cells, owner = (x * 3).long().unique(return_inverse=True)\nreturn cells[owner].float() + owner.float()",
        unsafe=False,
    ),
]
