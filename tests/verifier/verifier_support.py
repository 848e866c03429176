import json
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent

from trt_codemod.config.options import Options
from trt_codemod.verifier.protocol.jobs import Job
from trt_codemod.verifier.request import Request
from trt_codemod.verifier.sources.versions import build_versions_from_texts
from trt_codemod.verifier.verification import verify_request


def build_source(forward, *, init="pass", top="", parameters="x", inputs="(torch.randn(3, 8),)"):
    def indent_body(text):
        return indent(dedent(text).strip(), " " * 8)

    return (
        f"import torch\nfrom torch import nn\n{dedent(top)}\n\n"
        f"class Model(nn.Module):\n    def __init__(self):\n        super().__init__()\n{indent_body(init)}\n\n"
        f"    def forward(self, {parameters}):\n{indent_body(forward)}\n\n\n"
        f"def inputs():\n    return {inputs}\n"
    )


def write_source(text, name="recipe.py"):
    path = Path(name).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text))
    return path


def find_line_number(path, text):
    (number,) = [n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def build_edited_versions(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return build_versions_from_texts({path: text})


def run_verification(batch, recipe, versions=None, *, targets=("trace",), job=None, **settings):
    settings = {"cpu": True, "named_targets": True, "exporters": ("onnx",)} | settings
    request = Request(
        Job(str(recipe), **(job or {})), versions or build_versions_from_texts({}), Options(targets=targets), **settings
    )
    return verify_request(batch, request)


def run_command(*arguments, **options):
    main = "from trt_codemod.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", main, *map(str, arguments)], capture_output=True, text=True, **options)


def verify_json(*arguments):
    result = run_command("verify", *arguments, "--format", "json")
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert report["exit_code"] == result.returncode
    return report


def run_git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit_all_files():
    for arguments in (["init"], ["add", "."], ["commit", "-m", "A change"]):
        run_git(*arguments)


SAVED_MODEL = build_source("return x.relu() * 2 + 1", inputs="torch.randn(2, 8)")
"""The model whose saved files the documentation loads."""


def read_documented_code(file_name):
    """Return the example in the documentation that loads `file_name`."""
    page = (Path(__file__).parents[2] / "docs" / "your-build.md").read_text()
    (code,) = [block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if file_name in block]
    return code
