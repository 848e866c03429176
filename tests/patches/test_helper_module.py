"""The `helper-module` setting: one module holds the helpers, and files import from it."""

import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from patch_support import (
    CLASS,
    LINT,
    MODEL,
    apply_and_check,
    build_model_source,
    collect_ruff_errors,
    list_function_names,
    read_file,
    run_python,
    write_files,
)

import trt_codemod
from trt_codemod import CodemodError
from trt_codemod.config.helper_module import resolve_helper_module_path, suggest_helper_module
from trt_codemod.files.import_hook import overlay_sources

MAIN = '\n\nif __name__ == "__main__":\n    Model()\n'
HELPER_MODULE = "net/_trt.py"


def create_project(files, helper_module="net._trt"):
    write_files({"pyproject.toml": f'[tool.trt-codemod]\nhelper-module = "{helper_module}"\n{LINT}', **files})


def create_package(**modules):
    create_project({"net/__init__.py": "", **{f"net/{name}.py": text for name, text in modules.items()}})


def build_importing_source(line, tail=""):
    return f"from torch import nn\n\n{line}\n\n\n{CLASS}{tail}"


def find_helper_import(name):
    """Return the module that the file imports its helpers from, or None if they are inline."""
    lines = [line.split()[1] for line in read_file(name).splitlines() if line.startswith("from") and "_slice" in line]
    assert bool(lines) != ("_slice" in list_function_names(name))
    return lines[0] if lines else None


@pytest.mark.parametrize("jobs", [1, 2])
def test_files_share_one_new_module(jobs):
    create_package(first=MODEL, second=build_model_source("return x.size(0) % 2"))
    report = apply_and_check(jobs=jobs)
    assert sorted(list_function_names(HELPER_MODULE)) == ["_remainder", "_slice"]
    assert read_file("net/first.py").startswith(
        "from torch import nn\n\nfrom ._trt import _remainder, _slice\n\n\nclass"
    )
    assert read_file("net/second.py").startswith("from torch import nn\n\nfrom ._trt import _remainder\n\n\nclass")
    assert [file.path for file in report.files if file.change and file.change.created] == [Path(HELPER_MODULE)]
    assert Path(HELPER_MODULE).stat().st_mode == Path("pyproject.toml").stat().st_mode
    assert collect_ruff_errors() == ""


NOQA_UNUSED = "  # noqa: F401"
LAYOUTS = {
    "a subpackage": (
        "net._trt",
        {"net/__init__.py": "", "net/nn/__init__.py": "", "net/nn/model.py": MODEL},
        ".._trt",
        ["-c", "import net.nn.model"],
    ),
    "absolute imports": (
        "net._trt",
        {
            "net/__init__.py": "",
            "net/ops.py": "",
            "net/model.py": build_importing_source(f"from net import ops{NOQA_UNUSED}"),
        },
        "net._trt",
        ["-c", "import net.model"],
    ),
    "a src layout": (
        "net._trt",
        {
            "src/net/__init__.py": "",
            "src/net/ops.py": "",
            "src/net/model.py": build_importing_source(f"import net.ops{NOQA_UNUSED}"),
        },
        "net._trt",
        ["-c", "import sys; sys.path.append('src'); import net.model"],
    ),
    "src as a namespace": (
        "src/net/_trt.py",
        {
            "src/net/__init__.py": "",
            "src/net/ops.py": "",
            "src/net/model.py": build_importing_source(f"import src.net.ops{NOQA_UNUSED}"),
        },
        "._trt",
        ["-c", "import src.net.model"],
    ),
    "a script beside the module": ("_trt", {"model.py": MODEL + MAIN}, "_trt", ["model.py"]),
    "a script beside the package": (
        "net._trt",
        {"net/__init__.py": "", "model.py": MODEL + MAIN},
        "net._trt",
        ["model.py"],
    ),
    "a script that uses the installed package": (
        "net._trt",
        {"src/net/__init__.py": "", "tools/model.py": build_importing_source(f"import net{NOQA_UNUSED}", MAIN)},
        "net._trt",
        ["-c", "import sys; sys.path[:0] = ['src', 'tools']; import model"],
    ),
    "a script that cannot see the package": (
        "net._trt",
        {"net/__init__.py": "", "tools/model.py": MODEL + MAIN},
        None,
        ["tools/model.py"],
    ),
    "a script inside the package": (
        "net._trt",
        {"net/__init__.py": "", "net/model.py": MODEL + MAIN},
        None,
        ["net/model.py"],
    ),
    "a directory without __init__.py": (
        "net/_trt.py",
        {"net/model.py": MODEL, "train.py": f"from net.model import Model{NOQA_UNUSED}\n"},
        "net._trt",
        ["train.py"],
    ),
    "the module above such a directory": (
        "_trt",
        {"net/model.py": MODEL, "train.py": f"from net.model import Model{NOQA_UNUSED}\n"},
        "_trt",
        ["train.py"],
    ),
    "a file that is imported in two ways": (
        "net._trt",
        {
            "net/__init__.py": "",
            "net/ops.py": "",
            "net/model.py": build_importing_source(
                f"try:\n    from . import ops\nexcept ImportError:\n    import ops{NOQA_UNUSED}"
            ),
        },
        None,
        ["net/model.py"],
    ),
    "an intermediate package that imports the file": (
        "net.utils._trt",
        {
            "net/__init__.py": "",
            "net/utils/__init__.py": f"from ..model import Model{NOQA_UNUSED}\n",
            "net/model.py": MODEL,
        },
        None,
        ["-c", "import net.model"],
    ),
    "an intermediate package that needs its parent": (
        "net.utils._trt",
        {
            "net/__init__.py": f"from .model import Model{NOQA_UNUSED}\n\nVERSION = 1\n",
            "net/utils/__init__.py": f"from net import VERSION{NOQA_UNUSED}\n",
            "net/model.py": MODEL,
        },
        None,
        ["-c", "import net"],
    ),
    "a module that imports the file": (
        "net._trt",
        {"net/__init__.py": "", HELPER_MODULE: f"from .model import Model{NOQA_UNUSED}\n", "net/model.py": MODEL},
        None,
        ["-c", "import net.model"],
    ),
    "a package that imports the file": (
        "net.utils._trt",
        {
            "net/__init__.py": f"from .model import Model{NOQA_UNUSED}\n",
            "net/utils/__init__.py": "",
            "net/model.py": MODEL,
        },
        ".utils._trt",
        ["-c", "import net"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_helper_import_resolves_in_each_project_layout(layout):
    helper_module, files, import_path, command = LAYOUTS[layout]
    create_project(files, helper_module)
    run_python(*command)
    assert collect_ruff_errors() == ""
    apply_and_check()
    assert find_helper_import(next(name for name in files if name.endswith("model.py"))) == import_path
    run_python(*command)
    assert collect_ruff_errors() == ""


def test_user_code_in_the_helper_module_is_preserved():
    user_code = '"""Ours."""\n\nimport os\n\n\ndef _slice():\n    return os.sep\n'
    create_package(model=MODEL + "\n\n_remainder = 1\n", _trt=user_code)
    apply_and_check()
    assert (
        list_function_names(HELPER_MODULE)[0] == "_slice"
        and read_file(HELPER_MODULE).count(user_code.partition("os\n")[2]) == 1
    )
    assert "_remainder as _remainder_" in read_file("net/model.py") and "import _slice_" in read_file("net/model.py")
    run_python("-c", "import net.model")
    assert collect_ruff_errors() == ""


def test_helper_module_may_define_a_model():
    create_package(model=build_model_source("return x[..., 1:]"), _trt=build_model_source("return x.size(0) % 2"))
    assert len(apply_and_check().fixed) == 2
    assert list_function_names(HELPER_MODULE) == ["_remainder", "_slice"] and collect_ruff_errors() == ""


def test_a_later_run_on_one_file_adds_to_the_module():
    """The pre-commit hook passes only the files that have changed."""
    create_package(model=build_model_source("return x.size(0) % 2"))
    apply_and_check("net/model.py", force_exclude=True)
    first = read_file(HELPER_MODULE)
    write_files({"net/model.py": read_file("net/model.py").replace("return", "return x[..., 1:],")})
    apply_and_check("net/model.py", force_exclude=True)
    assert read_file(HELPER_MODULE).count(first[first.index("def ") :]) == 1 and list_function_names(HELPER_MODULE) == [
        "_remainder",
        "_slice",
    ]
    assert "from ._trt import _remainder, _slice\n" in read_file("net/model.py") and collect_ruff_errors() == ""


def test_inline_helpers_move_to_the_helper_module():
    write_files({"net/__init__.py": "", "net/model.py": MODEL, "fresh/__init__.py": "", "fresh/model.py": MODEL})
    apply_and_check("net")
    assert find_helper_import("net/model.py") is None
    create_project({})
    assert [finding.rule for finding in trt_codemod.check("net").findings] == ["outdated-helper"] * 2
    apply_and_check("net")
    apply_and_check("fresh", helper_module="fresh._trt")
    assert (read_file("net/model.py"), read_file(HELPER_MODULE)) == (
        read_file("fresh/model.py"),
        read_file("fresh/_trt.py"),
    )


def test_inline_helper_that_another_file_imports_stays_importable():
    write_files({"net/__init__.py": "", "net/model.py": MODEL})
    apply_and_check()
    text = read_file("net/model.py").replace("_remainder(x.size(1), 3)", "2")
    create_project({"net/model.py": text, "net/other.py": f"from .model import _remainder{NOQA_UNUSED}\n"})
    apply_and_check()
    assert list_function_names("net/model.py") == []
    run_python("-c", "import net.other")
    assert collect_ruff_errors() == ""


def test_diff_writes_nothing_and_its_patch_creates_the_module():
    create_package(model=MODEL)
    report = trt_codemod.diff(".")
    assert not Path(HELPER_MODULE).exists()
    subprocess.run(["git", "apply"], input=report.patch(), check=True)
    assert {path: read_file(path) for path in report.rewritten} == report.rewritten
    assert trt_codemod.check(".").findings == []


def test_review_adds_only_the_helpers_of_the_accepted_fixes():
    create_package(model=MODEL)

    def answer_proposal(proposal):
        assert Path(HELPER_MODULE).exists() == (proposal.number > 1)
        return "yes" if proposal.number == 1 else "no"

    report = trt_codemod.review(".", answer_proposal)
    assert list_function_names(HELPER_MODULE) == ["_slice"] and sorted(report.rewritten) == [
        Path(HELPER_MODULE),
        Path("net/model.py"),
    ]
    assert trt_codemod.review(".", lambda proposal: "all").errors == []
    assert list_function_names(HELPER_MODULE) == ["_slice", "_remainder"] and collect_ruff_errors() == ""


def test_standard_input_imports_only_what_the_module_already_has():
    create_package(model=build_model_source("return x.size(0) % 2"))
    apply_and_check()
    before = read_file(HELPER_MODULE)
    command = [sys.executable, "-m", "trt_codemod", "apply", "--stdin-filename", "net/other.py"]
    write_files({"net/other.py": subprocess.run(command, input=MODEL.encode(), capture_output=True, check=True).stdout})
    assert read_file(HELPER_MODULE) == before
    assert list_function_names("net/other.py") == ["_slice"] and "from ._trt import _remainder\n" in read_file(
        "net/other.py"
    )
    assert trt_codemod.rewrite(read_file("net/other.py"), "net/other.py") == read_file("net/other.py")


@pytest.mark.parametrize(("content", "mode", "cause"), [("def (", 0o644, "syntax error"), ("", 0o444, "read-only")])
@pytest.mark.parametrize("path", [".", "net/model.py"])
def test_no_file_changes_if_the_helper_module_cannot_be_updated(content, mode, cause, path):
    create_package(model=MODEL, _trt=content)
    Path(HELPER_MODULE).chmod(mode)
    report = trt_codemod.apply(path)
    assert (read_file("net/model.py"), read_file(HELPER_MODULE), report.fixed) == (MODEL, content, [])
    assert any(cause in str(error) and "_trt.py" in str(error) for error in report.errors)


def test_a_module_created_during_the_run_is_not_overwritten():
    create_package(model=MODEL)
    report = trt_codemod.diff(".")
    write_files({HELPER_MODULE: "ours = 1\n"})
    assert len(trt_codemod.write(report).errors) == 2
    assert (read_file("net/model.py"), read_file(HELPER_MODULE)) == (MODEL, "ours = 1\n")


def test_the_model_scripts_and_pickles_before_the_module_is_written(monkeypatch):
    """`verify` runs a rewrite in this way."""
    import torch

    create_project({"shared_net/__init__.py": "", "shared_net/model.py": MODEL}, "shared_net._trt")
    monkeypatch.syspath_prepend(".")
    x = torch.randn(2, 5, 3)
    with overlay_sources(trt_codemod.diff(".").rewritten):
        net = importlib.import_module("shared_net.model").Model()
        assert sys.modules["shared_net.model"]._slice.__module__ == "shared_net._trt"
        for model in (net, torch.jit.script(net), pickle.loads(pickle.dumps(net))):
            assert torch.equal(model(x), x[..., 1:] * 2)
    assert not Path("shared_net/_trt.py").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing._trt", "has no directory"), ("net", "is a package"), ("net/__init__.py", "is a package")],
)
def test_a_setting_that_names_no_module_is_an_error(name, message):
    write_files({"net/__init__.py": ""})
    with pytest.raises(CodemodError, match=message):
        resolve_helper_module_path(name, Path.cwd())


def test_the_suggestion_is_in_the_package_with_the_models():
    assert suggest_helper_module(Path.cwd()) is None
    write_files({"train.py": ""})
    assert suggest_helper_module(Path.cwd()) == "_trt_helpers"
    write_files(
        {"tests/__init__.py": MODEL, "app/__init__.py": "", "src/net/__init__.py": "", "src/net/model.py": MODEL}
    )
    assert (
        resolve_helper_module_path(suggest_helper_module(Path.cwd()), Path.cwd())
        == Path.cwd() / "src/net/_trt_helpers.py"
    )
