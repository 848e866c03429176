"""`--against`: the original comes from git, under whichever name it had."""

from pathlib import Path

import pytest
from verifier_support import build_source, commit_all_files, find_line_number, run_git, run_verification, write_source

from trt_codemod.cli.verify_report import render_report
from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.sources.git_revision import load_git_versions

pytestmark = pytest.mark.usefixtures("project")

OLD = build_source("y = x * 2\nreturn y[:, :2]")
NEW = OLD.replace(":2]", "1:3]")
DISSIMILAR = "from torch.nn import Tanh as Model\n"


def test_the_line_of_a_changed_result_is_that_on_disk(cpu_batch):
    recipe = write_source(OLD)
    commit_all_files()
    recipe.write_text("# A line that moves the rest.\n" + NEW)
    report = run_verification(cpu_batch, recipe, load_git_versions([recipe, write_source("", "added.py")], "HEAD"))
    assert report.exit_code == 1
    assert f"at recipe.py:{find_line_number(recipe, '1:3]')}" in render_report(report)


@pytest.mark.parametrize(
    ("rename_method", "text"),
    [("git mv", NEW), ("git mv", DISSIMILAR), ("mv", NEW), ("committed", NEW), ("twice", DISSIMILAR)],
)
def test_a_renamed_file_is_compared_with_its_earlier_text(rename_method, text):
    write_source(OLD, "old name.py")
    commit_all_files()
    run_git("tag", "start")
    Path("nets").mkdir()
    if rename_method == "twice":
        run_git("mv", "old name.py", "between.py")
        commit_all_files()
    (earlier,) = Path().glob("*.py")
    earlier.rename("nets/new.py") if rename_method == "mv" else run_git("mv", earlier, "nets/new.py")
    if rename_method == "twice":
        commit_all_files()
    path = write_source(text, "nets/new.py")
    if rename_method in ("committed", "twice"):
        commit_all_files()
    assert load_git_versions([path], "start").original[path] == OLD


def test_the_original_imports_a_renamed_module_by_its_old_name(cpu_batch):
    write_source(OLD, "old.py")
    recipe = write_source("from old import Model, inputs\n")
    commit_all_files()
    run_git("mv", "old.py", "new.py")
    recipe.write_text("from new import Model, inputs\n")
    report = run_verification(
        cpu_batch, recipe, load_git_versions([recipe, write_source(NEW, "new.py")], "HEAD"), narrow=False
    )
    assert report.eager_fault.startswith("call 1: output differs")


def test_a_model_without_an_earlier_version_is_rejected(cpu_batch):
    other = write_source("x = 1\n", "other.py")
    commit_all_files()
    recipe = write_source(NEW)
    with pytest.raises(CodemodError, match=r"recipe\.py: there is no earlier version of this file in HEAD"):
        load_git_versions([recipe], "HEAD")
    with pytest.raises(CodemodError, match=r"recipe\.py: there is no earlier version"):
        run_verification(cpu_batch, recipe, load_git_versions([recipe, other], "HEAD"))


def test_a_new_recipe_may_wrap_a_model_that_has_one(cpu_batch):
    model = write_source(OLD, "net.py")
    commit_all_files()
    model.write_text(NEW)
    recipe = write_source(build_source("return self.net(x)", init="self.net = net.Model()", top="import net"))
    report = run_verification(cpu_batch, recipe, load_git_versions([recipe, model], "HEAD"), narrow=False)
    assert "differs" in report.eager_fault
    assert report.warnings == ["recipe.py has no version in HEAD, so its own code was not compared"]
