"""A project that passed ruff still passes after `apply`, and code that is not formatted keeps its bytes."""

import ast
import random
import shutil
from pathlib import Path

import pytest
from patch_support import (
    CLASS,
    LINT,
    MODEL,
    apply_and_check,
    build_model_source,
    collect_ruff_errors,
    read_file,
    run_ruff,
    write_files,
)

import trt_codemod
from trt_codemod import samples
from trt_codemod.analysis.syntax.digest import compute_code_digest
from trt_codemod.codemods.emit.registry import TARGET_SELECTIONS, get_emitted_helpers
from trt_codemod.config.options import Options
from trt_codemod.linter.linter import Linter

LONG = """
hidden_states_of_layer = x[..., 1:] + x[..., :-1] * (x.size(1) % 3) + x.size(2) % 5
if x.size(1) % 3 == 0 and x.size(2) % 5 == 1 and hidden_states_of_layer.size(0) > 2:
    return x
elif x.size(1) % 3 == 1 and x.size(2) % 5 == 2 and hidden_states_of_layer.dim() > 2:
    return x + 1
for index in range(x.size(1) % 3, x.size(2) % 5 + hidden_states_of_layer.size(0), 2):
    x = x + index  # a comment
return hidden_states_of_layer
"""
STYLES = {
    "narrow": "line-length = 79\n",
    "default": "",
    "tabs and single quotes": '[format]\nquote-style = "single"\nindent-style = "tab"\n',
    "two spaces": 'line-length = 100\nindent-width = 2\ntarget-version = "py37"\n',
    "no magic comma": "[format]\nskip-magic-trailing-comma = true\n[lint.isort]\nsplit-on-trailing-comma = false\n",
    "one import to a line": "line-length = 120\n[lint.isort]\nforce-single-line = true\n"
    "force-sort-within-sections = true\n",
}


def format_project():
    """Make the project pass ruff. A formatter cannot shorten the samples' docstrings, so they are removed."""
    for path in Path().rglob("*.py"):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)) and ast.get_docstring(node):
                node.body = node.body[1:] or [ast.Pass()]
        path.write_text(ast.unparse(tree))
    assert run_ruff("check", "--select", "I", "--fix") + run_ruff("format") + collect_ruff_errors() == ""


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("helper_module", [None, "models._helpers"])
def test_every_sample_passes_ruff_after_its_fixes(style, helper_module):
    shutil.copytree(Path(samples.__file__).parent, "models", ignore=shutil.ignore_patterns("__pycache__"))
    write_files({"ruff.toml": STYLES[style], "models/long_lines.py": build_model_source(LONG)})
    format_project()
    report = trt_codemod.apply(".", select="ALL", unsafe_fixes=True, helper_module=helper_module, profile="none")
    assert report.errors == [] and len(report.rewritten) > 30
    assert collect_ruff_errors() == ""


def test_every_helper_is_in_the_syntax_of_python_3_7():
    texts = {
        helper.specialize_for_targets(targets).source
        for helper in get_emitted_helpers().values()
        for targets in TARGET_SELECTIONS
    }
    write_files({"helpers.py": "".join(sorted(texts))})
    assert run_ruff("check", "--isolated", "--select", "FA102", "--target-version", "py37") == ""


@pytest.mark.parametrize(
    ("files", "width"),
    [
        ({"pyproject.toml": "[tool.ruff]\nline-length = 70\n"}, 70),
        ({".ruff.toml": "line-length = 70\n", "pyproject.toml": "[tool.ruff]\nline-length = 200\n"}, 70),
        ({"ruff.toml": 'extend = "base/ruff.toml"\n', "base/ruff.toml": "line-length = 70\n"}, 70),
        ({"pyproject.toml": "[tool.black]\nline-length = 70\n"}, 70),
        ({"pyproject.toml": f"[tool.black]\nline-length = 110\n{LINT}"}, 110),
        ({"pyproject.toml": '[tool.ruff]\nline-length = 70\nrequired-version = "==0.0.1"\n'}, 70),
        ({"pyproject.toml": "[tool.ruff]\nline-length = 70\nnot-an-option = 1\n"}, 70),
        ({"pyproject.toml": '[tool.ruff]\nline-length = 70\nforce-exclude = true\nexclude = ["*.py"]\n'}, 70),
        ({"pyproject.toml": "[tool.ruff\n"}, 88),
        ({"package/other.py": f"#{' word' * 30}\nvalue = max(\n    {'1000, ' * 13}1\n)\n"}, 88),
        ({"package/other.py": f"value = max({'1000, ' * 14}1)\n"}, 100),
        ({"package/other.py": f"value = max({'1000, ' * 17}1)\n"}, 120),
    ],
)
def test_line_length_is_read_from_the_project_configuration(files, width):
    options = ("--isolated", "--line-length", str(width), "package/model.py")
    write_files({"package/__init__.py": "", "package/model.py": build_model_source(LONG), **files})
    assert run_ruff("format", *options) + collect_ruff_errors(*options) == ""
    assert apply_and_check().fixed
    assert collect_ruff_errors(*options) == ""


def test_unformatted_code_is_byte_identical():
    before = build_model_source(
        "a = x*2 ;b=[ 1,2 ]\nn = ( x.size(1) % 3 )+b[ 0 ]   #'note\nreturn a*n",
        "import sys,os\nimport torch.nn as nn\n",
    )
    write_files({"pyproject.toml": LINT, "model.py": before})
    apply_and_check()
    lines = read_file("model.py").splitlines()
    assert [line for line in before.splitlines() if line not in lines] == [
        "        n = ( x.size(1) % 3 )+b[ 0 ]   #'note"
    ]
    assert "        n = ( _remainder(x.size(1), 3) )+b[ 0 ]   #'note" in lines


def test_only_the_fix_is_wrapped_in_an_unformatted_statement():
    name = "a_size_with_a_long_name"
    write_files(
        {
            "pyproject.toml": LINT,
            "model.py": build_model_source(f"{name}=x.size(1)\nreturn x*2,  ({name}+1) % ({name}+20)  ,1"),
        }
    )
    apply_and_check()
    assert read_file("model.py").endswith(f"return x*2,  _remainder(\n            {name}+1, {name}+20\n        )  ,1\n")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_line_endings_do_not_change_the_formatting(newline):
    write_files({"a/model.py": build_model_source(LONG), "b/model.py": build_model_source(LONG).replace("\n", newline)})
    apply_and_check()
    assert read_file("b/model.py") == read_file("a/model.py").replace("\n", newline)


def test_a_comment_remains_attached_to_its_statement():
    first = "first = x[..., 1:] + x[..., :-1] * (x.size(1) % 3)  # trt-codemod: ignore[int-remainder]"
    write_files({"model.py": build_model_source(f"{first}\nreturn first"), "ruff.toml": "line-length = 100\n"})
    apply_and_check()
    assert "x.size(1) % 3" in read_file("model.py") and trt_codemod.check(".").findings == []
    assert collect_ruff_errors() == ""


def test_formatting_changes_neither_the_code_nor_its_digest():
    analysis = Linter(Options()).analyse_source(Path("model.py"), build_model_source(LONG))
    unformatted, formatted = analysis.apply_fixes(layout=False).text, analysis.apply_fixes().text
    assert unformatted != formatted
    assert (
        compute_code_digest(unformatted)
        == compute_code_digest(formatted)
        != compute_code_digest(formatted.replace("x + index", "x - index"))
    )


def test_check_starts_no_formatter(monkeypatch):
    write_files({"model.py": MODEL})
    monkeypatch.setattr("subprocess.Popen", None)
    assert len(trt_codemod.check(".").findings) == 2


def test_without_ruff_the_code_is_the_same(monkeypatch):
    with_ruff = trt_codemod.rewrite(build_model_source(LONG))
    monkeypatch.setattr("trt_codemod.rewriter.formatting.ruff._find_executable", lambda: None)
    assert compute_code_digest(trt_codemod.rewrite(build_model_source(LONG))) == compute_code_digest(with_ruff)


def test_finding_locations_are_updated_when_lines_are_wrapped():
    write_files({"model.py": build_model_source(LONG.replace("return hidden", "x[:, :2] = 0\nreturn hidden"))})
    report, lines = apply_and_check(), read_file("model.py").splitlines()
    assert [lines[finding.line - 1].strip() for finding in report.left] == ["x[:, :2] = 0"]


def test_helpers_are_inserted_below_imports_that_follow_a_conditional_definition():
    header = "import sys\n\nif sys.maxsize:\n\n    def choose():\n        pass\n\n\nfrom torch import nn\n"
    write_files({"model.py": f"{header}\n\n{CLASS}"})
    assert collect_ruff_errors() == ""
    apply_and_check()
    assert collect_ruff_errors() == ""


def test_random_statements_stay_formatted():
    """Statements near the line length, at several depths, with the fix at different positions."""
    rng = random.Random(0)

    def generate_expression(depth):
        if not depth:
            return rng.choice(["x.size(1) % 3", "x[..., 1:].sum()", "x.mean()", f"self.{'w' * rng.randint(1, 25)}"])
        left, right = generate_expression(depth - 1), generate_expression(rng.randrange(depth))
        return rng.choice(
            [f"{left} + {right}", f"max({left}, {right})", f"({left}) * ({right})", f"[{left}, {right}][0]"]
        )

    shapes = ["y = {}", "y += {}", "print({}, end='')", "if {}:\n    y = 1", "while {} > 3:\n    break", "assert y, {}"]
    statements = [rng.choice(shapes).format(generate_expression(rng.randint(1, 3))) for _ in range(150)]
    nested = ["if y:\n" + "\n".join(f"    {line}" for line in statement.split("\n")) for statement in statements[100:]]
    write_files({"model.py": build_model_source("\n".join(["y = 0", *statements[:100], *nested, "return y"]))})
    format_project()
    assert len(apply_and_check().fixed) > 100
    assert collect_ruff_errors() == ""
