import importlib.util
import inspect
import linecache
import py_compile
import subprocess
import sys
from importlib.machinery import SourceFileLoader

import pytest

from trt_codemod.files.import_hook import overlay_sources

ON_DISK = "def f():\n    return 'disk'\n"
REPLACED = "# coding: latin-1\r\n\r\ndef f():\r\n    return 'é'"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "overlaid.py"
    path.write_text(ON_DISK)
    return path


def load_module(path):
    spec = importlib.util.spec_from_file_location("overlaid", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_text_is_replaced_inside_the_block_only(file):
    py_compile.compile(file)
    assert inspect.getsource(load_module(file).f) == ON_DISK
    hook = SourceFileLoader.get_code
    with overlay_sources({file: REPLACED}):
        function = load_module(file).f
        linecache.clearcache()
        assert function() == "é"
        assert inspect.getsource(function) == "def f():\n    return 'é'\n"
    assert SourceFileLoader.get_code is hook
    assert load_module(file).f() == "disk"
    assert inspect.getsource(load_module(file).f) == ON_DISK


def test_no_bytecode_is_cached(file, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    with overlay_sources({file: REPLACED}):
        load_module(file)
    assert list(file.parent.iterdir()) == [file]


def test_nested_overlays_and_links(file):
    link = file.with_name("link.py")
    link.symlink_to(file)
    with overlay_sources({link: REPLACED}):
        with overlay_sources({file: "def f(): return 'inner'"}):
            assert load_module(link).f() == "inner"
        assert load_module(file).f() == "é"


def test_an_uncaught_traceback_shows_the_replaced_line(file):
    script = (
        "from trt_codemod.files.import_hook import overlay_sources\n"
        "with overlay_sources({'overlaid.py': 'def f():\\n    return 1 / 0'}):\n"
        "    import overlaid, threading\n"
        "    thread = threading.Thread(target=overlaid.f); thread.start(); thread.join()\n"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=file.parent, capture_output=True, text=True)
    assert "\n    return 1 / 0\n" in result.stderr
    assert "'disk'" not in result.stderr


@pytest.mark.parametrize(("rival", "expected"), [("new_module/data.txt", "overlay"), ("new_module.py", "disk")])
def test_a_new_file_has_the_precedence_that_it_would_have_on_disk(tmp_path, monkeypatch, rival, expected):
    rival_path = tmp_path / "first" / rival
    rival_path.parent.mkdir(parents=True)
    rival_path.write_text("ORIGIN = 'disk'\n")
    monkeypatch.setattr(sys, "path", [str(tmp_path / "first"), str(tmp_path), *sys.path])
    with overlay_sources({tmp_path / "new_module.py": "ORIGIN = 'overlay'\n"}):
        importlib.import_module("new_module")
    assert expected == sys.modules.pop("new_module").ORIGIN
