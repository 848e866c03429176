"""The insertion of helpers, imports and replacements into files of any formatting."""

import libcst
import pytest
from harness import (
    analyse_source,
    assert_same,
    build_model_source,
    collect_findings,
    record_behaviour,
    rewrite_body,
    rewrite_source,
)

from trt_codemod.core.errors import SourceError

INPUTS = "torch.randn(3, 4)"
CLASS = """class Model(nn.Module):
    def forward(self, x):
        y = x.exp()
        y[:, :2] = x.size(0) % 2
        return y


def inputs():
    return (nn.Parameter().new_ones(3, 4),)
"""


@pytest.mark.parametrize(
    "header",
    [
        "from torch import nn\n",
        '"""Doc."""\nfrom __future__ import annotations\nfrom torch import nn\n\n\n',
        "import torch as th\nfrom torch import nn\n",
        "import torch.nn as nn; import os\n",
        "from torch import nn\ntorch = 3\n",
        "from torch import nn\nOptional = _fit = _remainder = None\n",
        "from typing import (\n    Any,\n    Tuple,\n)\nfrom torch import nn\n",
        "try:\n    import torch\n    from torch import nn\nexcept ImportError:\n    raise\n",
        "#!/usr/bin/env python\n# coding: utf-8\nfrom torch import nn\n# About the model.\n@(\nlambda c: c)\n",
    ],
)
def test_helper_dependencies_are_imported(header):
    before = header + CLASS
    after = rewrite_source(before)
    assert collect_findings(after) == []
    assert_same(record_behaviour(after), record_behaviour(before))
    assert [line for line in after.splitlines() if line in header.splitlines() and line] == list(
        filter(None, header.splitlines())
    )


def test_a_redefined_builtin_blocks_the_fix_that_needs_it():
    findings = collect_findings(f"from torch import max, nn\n{CLASS}")
    assert [(f.rule, f.fix) for f in findings] == [("slice-write", None), ("int-remainder", "safe")]
    assert "`max`" in findings[0].reason


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_inserted_code_matches_the_file_style(newline):
    before = f"from torch import nn\n{CLASS}".replace("    ", "\t").replace("\n", newline)
    after = rewrite_source(before)
    assert after.replace(newline, "\n").replace("\t", "    ") == rewrite_source(f"from torch import nn\n{CLASS}")
    assert "\n" not in after.replace(newline, "")
    assert "    " not in after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return (len(x)  # rows\n        % 2)", "# rows\nreturn (_remainder(len(x), 2))"),
        ("return len(x) % 2  # odd", "return _remainder(len(x), 2)  # odd"),
        ("é = 'ü'; return len(x) % 2", "é = 'ü'; return _remainder(len(x), 2)"),
        ("return len(x) \\\n    % 2", "return _remainder(len(x), 2)"),
        ("return f'{len(x) % 2}'", "return f'{len(x) % 2}'"),
    ],
)
def test_comments_and_unusual_formatting(before, after):
    assert rewrite_body(before) == after


def test_temporaries_on_a_line_with_other_statements():
    init, top = "self.n = 0", "def tick(m) -> int:\n    m.n += 1\n    return m.n"
    body = "y = x.exp()\nif len(x): y[:, : tick(self)] = x[:, :1] * tick(self); y += 1\nreturn y"
    before = build_model_source(body, init=init, top=top, inputs="torch.randn(3, 9)")
    assert "; index = tick(self); y = _write_slice(" in rewrite_source(before)
    assert_same(record_behaviour(rewrite_source(before)), record_behaviour(before))


def test_a_later_run_reuses_the_helpers():
    before = build_model_source("return len(x) % 2, len(x) % 3")
    analysis = analyse_source(before)
    assert rewrite_source(analysis.apply_fixes(analysis.findings[:1]).text) == rewrite_source(before)


def test_lines_map_back_to_the_original():
    before = build_model_source("y = x.exp()\ny[0] = 1\nreturn y")
    result = analyse_source(before).apply_fixes()
    (finding,), lines = result.applied, result.text.splitlines()
    assert "_write_index(y" in lines[result.lines[finding][0] - 1]
    assert result.get_original_line(result.lines[finding][0]) == finding.line
    assert result.get_original_line(len(lines)) == len(before.splitlines())
    assert result.get_original_line(next(n for n, line in enumerate(lines, 1) if "def _fit" in line)) is None


def test_operator_that_a_rewrite_introduces_is_fixed_in_the_same_run():
    before = build_model_source("m = x > 0\nm[:, :2] *= x[:, 2:] > 1\nreturn m", inputs=INPUTS)
    after = rewrite_source(before)
    assert rewrite_source(after) == after
    assert_same(record_behaviour(after), record_behaviour(before))


def test_a_long_chain_is_rewritten():
    before = build_model_source("return len(x) % 2" + " + 1" * 900, inputs=INPUTS)
    assert_same(record_behaviour(rewrite_source(before)), record_behaviour(before))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return(len(x))%2", "return _remainder(len(x), 2)"),
        ("return not(len(x)%2)", "return not _remainder(len(x), 2)"),
        ("return (  # why\n    len(x) % 2\n)+1", "return (  # why\n    _remainder(len(x), 2)\n)+1"),
        (f"return ( len(x)%3 )%2 \\\n{'+1' * 900}", f"return _remainder(_remainder(len(x), 3), 2) \\\n{'+1' * 900}"),
    ],
    ids=["keyword", "stripped parentheses", "comment", "long chain"],
)
@pytest.mark.parametrize("is_parsed", [True, False])
def test_result_does_not_depend_on_whether_libcst_parses_the_statement(before, after, is_parsed, monkeypatch):
    def raise_syntax_error(source):
        raise libcst.ParserSyntaxError("unsupported", lines=[source], raw_line=1, raw_column=0)

    if not is_parsed:
        monkeypatch.setattr(libcst, "parse_module", raise_syntax_error)
    assert rewrite_body(before) == after


def test_libcst_transforms_only_the_edited_statements(monkeypatch):
    transformed, visit = [], libcst.Module.visit

    def record_visit(module, transformer):
        result = visit(module, transformer)
        if isinstance(transformer, libcst.CSTTransformer):
            transformed.append((module.code, result.code))
        return result

    monkeypatch.setattr(libcst.Module, "visit", record_visit)
    rewrite_body("y = x.exp()\nif len(x) % 2 == 1:\n    y = y * (len(x) % 3)\nreturn y")
    assert transformed == [
        ("[len(x) % 2 == 1]", "[_remainder(len(x), 2) == 1]"),
        ("y = y * (len(x) % 3)", "y = y * _remainder(len(x), 3)"),
    ]


def test_excessive_nesting_raises_source_error():
    with pytest.raises(SourceError, match="nested too deeply"):
        analyse_source(build_model_source("return len(x) % 2" + " + 1" * 50_000))
