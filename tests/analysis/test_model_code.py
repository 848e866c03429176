"""Only code that a forward pass runs under PyTorch is rewritten."""

import pytest
from analysis_support import TORCH, get_fix_tiers, write_files

from trt_codemod.project.registry import ProjectRegistry

SHARE = "def share(items, ratio: float = 0.5):\n    return items[: int(len(items) * ratio)]\n"
ODD = "    return n.size(0) % 2\n"


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        ("def __call__(self, files):\n        return share(files)", []),
        (
            "def __call__(self, x):\n        return super().__call__(x[: len(share(self.files))].relu())\n"
            "    def forward(self, x):\n        return x",
            [],
        ),
        ("def __call__(self, x: torch.Tensor):\n        return share(x)", ["safe"]),
        ("def forward(self, x):\n        return share(x)", ["safe"]),
    ],
)
def test_call_method_is_followed_only_if_it_is_forward_pass(tmp_path, methods, expected):
    text = f"from files import share\nclass Model(nn.Module):\n    {methods}\n"
    write_files(tmp_path, {".git/": "", "files.py": SHARE, "model.py": TORCH + text})
    assert get_fix_tiers(tmp_path / "files.py", select="int-float-arithmetic") == expected


@pytest.mark.parametrize(
    ("top", "call", "expected"),
    [
        (f"def odd(n):\n{ODD}", "odd(x)", ["safe"]),
        (f"import numba\n@numba.njit(cache=True)\ndef odd(n):\n{ODD}", "odd(x)", []),
        (f"from triton import jit as kernel\n@kernel\ndef odd(n):\n{ODD}", "odd(x)", []),
        (f"from numba import njit\ndef odd(n):\n{ODD}fast = njit(cache=True)(odd)", "odd(x)", [None]),
        (f"def odd(n):\n{ODD}", "torch.cond(x.sum() > 0, odd, odd, (x,))", [None]),
        (
            f"def odd(n):\n{ODD}def score(s, b, h, q, k):\n    return odd(s)",
            "flex_attention(x, x, x, score_mod=score)",
            [None],
        ),
        (
            "def make():\n    def odd(n):\n    " + ODD + "    return odd",
            "create_block_mask(make(), 1, 1, 8, 8)",
            [None],
        ),
        ("", "torch.vmap(lambda row: row * (x.size(0) % 2))(x)", [None]),
        (f"def odd(n):\n{ODD}", "torch.cond(odd(x) > 0, torch.sin, torch.cos, (x,))", ["safe"]),
    ],
)
def test_externally_compiled_function_gets_no_fix(tmp_path, top, call, expected):
    text = f"{TORCH}{top}\nclass Model(nn.Module):\n    def forward(self, x):\n        return {call}\n"
    assert (
        get_fix_tiers(write_files(tmp_path, {".git/": "", "model.py": text}) / "model.py", select="int-remainder")
        == expected
    )


@pytest.mark.parametrize(
    ("imports", "name", "hidden"),
    [
        ("", "max", False),
        ("from torch import *", "max", True),
        ("from torch import *", "len", False),
        ("from typing import *", "max", False),
        ("from own import *", "len", True),
        ("from own import *", "max", False),
        ("from passing import *", "max", True),
    ],
)
def test_star_import_may_shadow_builtin(tmp_path, imports, name, hidden):
    write_files(tmp_path, {".git/": "", "own.py": "def len(x): ...\n", "passing.py": "from numpy import *\n"})
    module, reachability = ProjectRegistry().open_module(tmp_path.resolve() / "model.py", imports)
    assert reachability.project.is_builtin_shadowed(module, name) is hidden
