"""After a fix, the linter checks the functions that the fix can affect, and validates the new text."""

from dataclasses import replace

from analysis_support import TORCH, write_files

import trt_codemod
from trt_codemod.linter.dispatcher import Dispatcher
from trt_codemod.rewriter.patcher import Patcher

MODELS = f"""{TORCH}

def get_parity(x):
    return x.size(0) % 2


class Caller(nn.Module):
    def forward(self, x):
        return x * get_parity(x)


class SecondCaller(nn.Module):
    def forward(self, x):
        return x + get_parity(x)


class Unrelated(nn.Module):
    def forward(self, x):
        return x * 2
"""


def test_second_pass_checks_only_edited_function_and_its_dependents(tmp_path, monkeypatch):
    checked_functions, check_function = [], Dispatcher._check_function

    def record_check(self, function, *analyses):
        checked_functions.append(repr(function))
        return check_function(self, function, *analyses)

    monkeypatch.setattr(Dispatcher, "_check_function", record_check)
    write_files(tmp_path, {".git/": "", "model.py": MODELS})
    report = trt_codemod.diff(tmp_path, select=["int-remainder", "int-float-arithmetic"], cache=False)
    assert [finding.rule for finding in report.fixed] == ["int-remainder"]
    affected = ["get_parity", "Caller.forward", "SecondCaller.forward"]
    assert checked_functions == [*affected, "Unrelated.forward", *affected]


def test_invalid_rewrite_leaves_file_unchanged(tmp_path, monkeypatch):
    apply_fixes = Patcher.apply_fixes

    def apply_invalid_fix(*arguments):
        rewrite = apply_fixes(*arguments)
        return replace(rewrite, text=rewrite.text.replace("x * 2", "x * * 2"))

    monkeypatch.setattr(Patcher, "apply_fixes", apply_invalid_fix)
    write_files(tmp_path, {".git/": "", "model.py": MODELS})
    (error,) = trt_codemod.apply(tmp_path, select="int-remainder", cache=False).errors
    assert "left unchanged, as its rewrite is not valid" in error.message
    assert error.line == MODELS.splitlines().index("        return x * 2") + 1
    assert (tmp_path / "model.py").read_text() == MODELS
