import importlib
import inspect
import re
import sys
from pathlib import Path

import pytest
from cli_support import MODEL, ROOT, run_command, write_file

import trt_codemod
from trt_codemod import CodemodError, SourceError, patched


@pytest.fixture
def package(tmp_path, monkeypatch):
    write_file("shop/__init__.py", "")
    write_file("shop/model.py", MODEL)
    write_file("shopping.py", MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("shop", "shop.model", "shop.bad", "shopping"):
        sys.modules.pop(name, None)


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in trt_codemod.__all__:
        assert name.endswith(getattr(trt_codemod, name).__name__)
        assert re.search(rf"`{name}\b", manual), name


def test_check_diff_and_write():
    path = write_file("m.py")
    assert [finding.line for finding in trt_codemod.check("m.py", ignore="slice-write").findings] == [10]
    report = trt_codemod.diff([path])
    assert (report.rewritten, path.read_text()) == ({path: trt_codemod.rewrite(MODEL)}, MODEL)
    assert len(trt_codemod.write(report).fixed) == 2
    assert path.read_text() == report.rewritten[path]
    assert trt_codemod.apply(path).fixed == []


def test_rewrite_raises_on_invalid_source():
    with pytest.raises(SourceError, match=r"^m\.py:1: "):
        trt_codemod.rewrite("def f(:", "m.py")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_patched_source_is_scripted_after_the_block(package):
    torch = pytest.importorskip("torch")
    with patched("shop") as report:
        model, other = importlib.import_module("shop.model"), importlib.import_module("shopping")
    assert [finding.rule for finding in report.fixed] == ["int-remainder", "slice-write"]
    assert inspect.getsource(model) == trt_codemod.rewrite(MODEL)
    assert inspect.getsource(other) == Path("shop/model.py").read_text() == MODEL
    scripted, original = torch.jit.script(model.Model()), torch.jit.script(other.Model())
    assert "aten::remainder" in str(original.inlined_graph)
    assert "aten::cat" in str(scripted.inlined_graph)
    x = torch.arange(14.0).reshape(2, 7)
    assert torch.equal(scripted(x), original(x))


def test_a_later_unpatched_import_gets_the_original(package):
    pytest.importorskip("torch")
    with patched("shop"):
        importlib.import_module("shop.model")
    with patched("shop"):  # Running the same cell or function twice is fine.
        importlib.import_module("shop.model")
    del sys.modules["shop.model"]
    assert inspect.getsource(importlib.import_module("shop.model")) == MODEL
    with pytest.raises(CodemodError, match=r"shop\.model is already imported"), patched("shop"):
        pass


def test_an_uncaught_traceback_shows_the_rewritten_line():
    pytest.importorskip("torch")
    write_file("shop.py", MODEL)
    script = (
        "import torch, trt_codemod\nwith trt_codemod.patched('shop'):\n    import shop\nshop.Model()(torch.ones(2))\n"
    )
    line = next(text for text in trt_codemod.rewrite(MODEL).splitlines() if "x.size(1)" in text)
    assert f"in forward\n    {line.strip()}\n" in run_command(sys.executable, "-c", script, text=True).stderr


@pytest.mark.parametrize(
    ("names", "message"),
    [((), "name the packages"), (("no_such",), "no module named"), (("a-b",), "not a module name"), ((re,), "string")],
)
def test_patched_rejects_invalid_names(names, message):
    with pytest.raises(CodemodError, match=message), patched(*names):
        pass


def test_patched_warns_if_it_is_a_no_op(package):
    with pytest.warns(UserWarning, match="nothing from shopping was imported"), patched("shopping"):
        pass
    write_file("shop/bad.py", "def f(:")
    with pytest.warns(UserWarning, match="unchanged: .*bad.py:1"), pytest.raises(SyntaxError), patched("shop"):
        importlib.import_module("shop.bad")
