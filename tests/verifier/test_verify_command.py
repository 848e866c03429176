import subprocess
import sys

import pytest
from click.testing import CliRunner
from verifier_support import (
    build_source,
    commit_all_files,
    find_line_number,
    run_command,
    run_verification,
    write_source,
)

from trt_codemod.cli.main import main
from trt_codemod.cli.verify_report import render_report
from trt_codemod.config.options import Options
from trt_codemod.verifier.sources.rule_rewrite import build_versions_from_rules

pytestmark = pytest.mark.usefixtures("project")

REMAINDER = build_source("y = x * 2\nreturn y + x.shape[1] % 3") + "print('a recipe may print')\n"


def test_apply_writes_what_passes_verification():
    recipe = write_source(REMAINDER)
    result = run_command("apply", "recipe.py", "--verify", "recipe.py", "--cpu", "--target", "script")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "floor_divide" in result.stdout
    assert "Passed the checks on the CPU: script." in result.stdout
    assert "a recipe may print" not in result.stdout + result.stderr
    assert recipe.read_text() != REMAINDER


def test_a_failure_after_the_rewrite_is_reported_with_the_line_on_disk(cpu_batch):
    recipe = write_source(build_source("y = x + x.shape[1] % 3\nreturn y.numpy(), y"))
    report = run_verification(cpu_batch, recipe, build_versions_from_rules([recipe], Options()), targets=("script",))
    assert report.edits == 1
    assert f"at recipe.py:{find_line_number(recipe, 'numpy')}, in Model.forward: return y.numpy(), y" in render_report(
        report
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "missing.py: no such file"),
        (["no.such:model"], "no.such: no such file or module"),
        (["."], "is a directory"),
        (["recipe.py:"], "expected FILE.py"),
        (["recipe.py", "missing"], "missing: no such file"),
        (["recipe.py", "--input", "3by4"], "expected [NAME=]SHAPE[:DTYPE]"),
        (["recipe.py", "--input", "3x4:float7"], "unknown dtype float7"),
        (["recipe.py", "--input", "8..2x4"], "from low to high"),
        (["recipe.py", "--atol", "nan"], "finite"),
        (["recipe.py", "--against", "nowhere"], "no such revision"),
        (["recipe.py", "--against", "HEAD", "--no-rewrite"], "choose one"),
        (["recipe.py", "--cpu", "--save", "engines", "--target", "dynamo"], "add --target onnx"),
        (["recipe.py", "--input", "8..20/5x4"], "steps of 5 do not lead from 8 to 20"),
        (["recipe.py", "--setting", "min_block_size"], "as KEY=VALUE"),
        (["recipe.py", "--save", "recipe.py"], "is a file"),
    ],
)
def test_usage_errors_exit_2_with_one_line(arguments, message):
    write_source(REMAINDER)
    commit_all_files()
    result = CliRunner().invoke(main, ["verify", *arguments])
    assert result.exit_code == 2
    (line,) = result.output.splitlines()
    assert message in line


def test_without_torch_the_error_names_the_extra():
    write_source(REMAINDER)
    code = "import sys; sys.modules['torch'] = None; from trt_codemod.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", code, "verify", "recipe.py"], capture_output=True, text=True)
    assert result.returncode == 2
    assert 'pip install ".[tensorrt]"' in result.stderr
