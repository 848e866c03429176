from pathlib import Path

import pytest
from cli_support import ROOT, invoke_cli, write_file
from click.testing import CliRunner

from trt_codemod.cli import reference, rule_page
from trt_codemod.codemods import RULES
from trt_codemod.linter.rule_samples import list_sample_findings, rewrite_sample

LOG = (
    "\x1b[31mRuntimeError\x1b[0m: We don't have an op for aten::floor_divide but it isn't a special case."
    "  Argument types: int, int,\n"
)


def test_rules_lists_each_rule():
    rows = invoke_cli("rules").stdout.splitlines()[1 : len(RULES) + 1]
    assert [row.split()[0] for row in rows] == list(RULES)


@pytest.mark.parametrize("name", RULES)
def test_explain_shows_the_whole_description_and_the_example(name):
    page, rule = invoke_cli("explain", name).stdout, RULES[name]
    assert all(text.strip() in page for text in (*rewrite_sample(rule), *rule.description.split("\n\n")))


def test_a_page_documents_the_assumption_of_an_unsafe_fix():
    name, reason = next(
        (n, f.reason) for n, rule in RULES.items() for f in list_sample_findings(rule) if f.fix == "unsafe"
    )
    assert reason in invoke_cli("explain", name).stdout.partition("## When the fix is unsafe")[2]


@pytest.mark.parametrize(
    ("text", "piped"), [(LOG, None), ("-", b"\xff noise\n" + LOG.encode()), ("-", LOG.encode("utf-16"))], ids=range(3)
)
def test_explain_maps_an_error_message_to_its_rule(text, piped):
    result = invoke_cli("explain", "--error", text, input=piped)
    assert result.exit_code == 0
    assert "int-remainder: " in result.stdout


def test_explain_fails_for_an_unknown_or_missing_argument():
    assert invoke_cli("explain", "--error", "CUDA out of memory").exit_code == 1
    assert invoke_cli("explain").exit_code == 2
    assert "did you mean 'slice-write'?" in invoke_cli("explain", "slice-writes").stderr


def test_the_rule_reference_is_current():
    docs = ROOT / "docs"
    on_disk = {path.relative_to(docs).as_posix(): path for path in [docs / "rules.md", *docs.glob("rules/*")]}
    texts = {name: path.read_text(encoding="utf-8") for name, path in on_disk.items()}
    assert texts == reference.render_files(), f"run: {reference.COMMAND}"


def test_the_generator_prints_the_index_or_writes_a_directory(monkeypatch):
    for module in (reference, rule_page):
        monkeypatch.setattr(module, "RULES", {"tile": RULES["tile"]})
    index = CliRunner().invoke(reference.main).stdout
    assert "[tile](rules/tile.md)" in index
    stale_page, user_page = write_file("docs/rules/gone.md", index), write_file("docs/rules/own.md", "Notes")
    assert CliRunner().invoke(reference.main, ["docs"]).exit_code == 0
    assert Path("docs/rules.md").read_text(encoding="utf-8") == index
    assert Path("docs/rules/tile.md").read_text(encoding="utf-8").endswith(invoke_cli("explain", "tile").stdout)
    assert (stale_page.exists(), user_page.exists()) == (False, True)
