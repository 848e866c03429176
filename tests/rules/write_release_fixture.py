"""Print, as JSON, files that the `trt_codemod` on the search path writes. test_upgrade_from_ad194cd.py reads them.

PYTHONPATH=RELEASED_PACKAGE python write_release_fixture.py [--all] > written_by_REVISION.json

Without --all, each selection of targets gets the samples that add the most helpers. Each file is a list of indices
into a table of its top-level blocks, as most blocks occur in several files.
"""

import contextlib
import json
import re
import sys
import tempfile
from pathlib import Path

import trt_codemod
from trt_codemod import samples
from trt_codemod.codemods import RULES
from trt_codemod.codemods.emit.registry import TARGET_SELECTIONS, index_helpers_by_name

SAMPLES_PER_SELECTION = 2
FAMILY_MEMBER = re.compile(r"def _(chunk|tile|take|put|assign)_m?\d")
MODULE_RULES = ["slice-write", "int-remainder", "chunk"]
LIBRARY = """\
import torch


def normalise(x):
    if torch.isnan(x).any():
        raise ValueError("x has NaN")
    return x.softmax(-1)
"""
RECIPE = """\
import torch
from checks import normalise


class Model(torch.nn.Module):
    def forward(self, x):
        return normalise(x) + 1


def inputs():
    return (torch.randn(3, 4),)
"""


def read_sample(rule_name):
    return (Path(samples.__file__).parent / f"{rule_name.replace('-', '_')}.py").read_text()


def list_helpers(text):
    return set(re.findall(r"(?m)^def (_\w+)", text))


def rewrite_samples(include_all):
    cases, covered_helpers = {}, set()
    helpers_by_rule = {name: set(index_helpers_by_name(rule.helpers)) for name, rule in RULES.items() if rule.helpers}
    for targets in TARGET_SELECTIONS:
        rule_names = [name for name in helpers_by_rule if not any(case.startswith(f"{name} ") for case in cases)]
        rule_names.sort(key=lambda name: -len(helpers_by_rule[name] - covered_helpers))
        case_count = 0
        for name in helpers_by_rule if include_all else rule_names:
            text = trt_codemod.rewrite(read_sample(name), target=targets, select=name, unsafe_fixes=True)
            if helpers := list_helpers(text):
                cases[f"{name} for {','.join(targets)}"] = {"original": read_sample(name), "written": text}
                covered_helpers |= helpers
                case_count += 1
            if case_count == SAMPLES_PER_SELECTION and not include_all:
                break
    return cases


def upgrade_families(include_all):
    """Release 0.1.0 wrote one helper for each count or choice of axes, and the next release rewrote their texts."""
    cases, covered_families = {}, set()
    earlier = json.loads((Path(__file__).with_name("written_by_0.1.0.json")).read_text())
    for name, (original, written) in earlier.items():
        families = set(FAMILY_MEMBER.findall(written))
        if not name.startswith("way ") and (include_all or families - covered_families):
            text = trt_codemod.rewrite(written, select="outdated-helper")
            cases[f"upgraded {name} for {','.join(TARGET_SELECTIONS[0])}"] = {"original": original, "written": text}
            covered_families |= families
    return cases


def write_helper_module():
    for directory in ("nets", "util"):
        Path(directory).mkdir()
        Path(directory, "__init__.py").touch()
    Path("util/misc.py").write_text("SCALE = 2\n")
    Path("pyproject.toml").write_text('[tool.trt-codemod]\nhelper-module = "util._trt_helpers"\n')
    for name in MODULE_RULES:
        Path(f"nets/{name.replace('-', '_')}.py").write_text(f"{read_sample(name)}\n\nfrom util.misc import SCALE\n")
    originals = {path.as_posix(): path.read_text() for path in sorted(Path().rglob("*.*"))}
    trt_codemod.apply(".")
    return originals, {path.as_posix(): path.read_text() for path in sorted(Path().rglob("*.*"))}


def write_saved_patch():
    Path("site-packages").mkdir()
    Path("site-packages/checks.py").write_text(LIBRARY)
    Path("recipe.py").write_text(RECIPE)
    sys.path.append(str(Path("site-packages").resolve()))
    trt_codemod.repair("recipe.py", target="dynamo", cpu=True, jobs=1)
    return {"library": LIBRARY, "recipe": RECIPE, "patch": Path("trt-codemod.patch").read_text()}


def run_in_empty_directory(function, *arguments):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        return function(*arguments)


def main():
    include_all = "--all" in sys.argv
    groups = run_in_empty_directory(rewrite_samples, include_all) | upgrade_families(include_all)
    groups["project original"], groups["project written"] = run_in_empty_directory(write_helper_module)
    groups["saved patch"] = run_in_empty_directory(write_saved_patch)
    blocks = {}
    indices = {
        group: {
            name: [blocks.setdefault(block, len(blocks)) for block in text.split("\n\n\n")]
            for name, text in files.items()
        }
        for group, files in groups.items()
    }
    group_rows = ",\n".join(f"{json.dumps(group)}: {json.dumps(files)}" for group, files in indices.items())
    print(f'{{"groups": {{\n{group_rows}\n}}, "blocks": {json.dumps(list(blocks), indent=0)}}}')


if __name__ == "__main__":
    main()
