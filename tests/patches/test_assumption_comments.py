"""A fix that restricts the inputs leaves its assumption as a comment on the edited line."""

import subprocess
import sys

import pytest

import trt_codemod

HEADER = "import torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def forward(self, x: torch.Tensor):\n"
BODY = "            x = x.relu_()\n        return x\n"
COMMENT = "# export assumes: this is always true"


def rewrite_source(source):
    return trt_codemod.rewrite(source, select="taken-branch", unsafe_fixes=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if x.max() > 1:", f"if _is_exported() or x.max() > 1:  {COMMENT}"),
        ("if x.max() > 1:  # why", f"if _is_exported() or x.max() > 1:  # why  {COMMENT}"),
        ("if x.max() > \\\n            1:", f"if _is_exported() or (x.max() > \\\n            1):  {COMMENT}"),
        ("if x.max() > 1 \\\n            :", f"if _is_exported() or x.max() > 1 \\\n            :  {COMMENT}"),
        (
            "if x.max()>1:  # trt-codemod: ignore[value-check]",
            f"if _is_exported() or x.max()>1:  # trt-codemod: ignore[value-check]  {COMMENT}",
        ),
        ("if x.max() > 1:  # type: ignore", f"{COMMENT}\n        if _is_exported() or x.max() > 1:  # type: ignore"),
    ],
)
def test_comment_is_written_once(before, after, newline):
    rewritten = rewrite_source(f"{HEADER}        {before}\n{BODY}".replace("\n", newline))
    assert rewritten.endswith(f"        {after}\n{BODY}".replace("\n", newline))
    assert rewrite_source(rewritten) == rewritten


def test_comment_follows_a_multiline_string():
    rewritten = rewrite_source(f'{HEADER}        return (x if x.max() > 1 else -x), """a\nb"""')
    assert rewritten.endswith(f'"""a\nb"""  {COMMENT}')


def test_formatted_source_stays_formatted():
    rewritten = rewrite_source(f"{HEADER}        if x.abs().flatten().cumsum(0).square().max() > 1:\n{BODY}")
    assert rewritten.count(COMMENT) == 1
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "-"]
    assert subprocess.run(command, input=rewritten, text=True, capture_output=True, check=True).stdout == rewritten


def test_skipped_check_gets_no_comment():
    source = f"{HEADER}        assert x.max() > 1\n        return x\n"
    rewritten = trt_codemod.rewrite(source, select="value-check", unsafe_fixes=True)
    assert "assert _is_exported() or x.max() > 1\n" in rewritten
