import itertools
import signal

import pexpect
import pytest
from cli_support import COMMAND, MODEL, invoke_cli, restore_default_signals, write_file

import trt_codemod

QUESTION = r"Apply this fix \[y,n,a,s,q,\?\]\? "


@pytest.fixture
def terminal():
    write_file("a.py")
    write_file("b.py")
    child = pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "review"], encoding="utf-8", timeout=120, preexec_fn=restore_default_signals
    )
    yield child
    child.close(force=True)


def send_answers(child, *keys):
    for key in keys:
        child.expect(QUESTION)
        child.sendline(key)


def wait_for_exit(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def read_texts(directory):
    return [(directory / name).read_text() for name in ("a.py", "b.py")]


def test_a_whole_review_at_a_terminal(terminal, tmp_path):
    terminal.expect_exact("\x1b[31m-        n = x.size(1) % 4")
    assert "int-remainder" in terminal.before
    send_answers(terminal, "?")
    terminal.expect_exact("s - leave it, and add a comment")
    send_answers(terminal, "n", "Y", "all")
    assert wait_for_exit(terminal) == 0
    assert "Fixed 3 findings in 2 files; 1 left." in terminal.before
    assert read_texts(tmp_path) == [trt_codemod.rewrite(MODEL, select="slice-write"), trt_codemod.rewrite(MODEL)]


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        (lambda child: child.sendline("q"), 0),
        (lambda child: child.sendeof(), 0),
        (lambda child: child.sendintr(), 130),
        (lambda child: child.kill(signal.SIGHUP), None),
    ],
    ids=["quit", "ctrl-d", "ctrl-c", "terminal closed"],
)
def test_quitting_preserves_the_earlier_answers(terminal, tmp_path, stop, code):
    send_answers(terminal, "y")
    terminal.expect(QUESTION)
    stop(terminal)
    assert wait_for_exit(terminal) == code
    assert "Traceback" not in terminal.before
    assert read_texts(tmp_path) == [trt_codemod.rewrite(MODEL, select="int-remainder"), MODEL]


@pytest.mark.parametrize("keys", list(itertools.product("yns", repeat=2)), ids="".join)
def test_any_answers_produce_working_code_with_only_the_required_helpers(keys):
    torch = pytest.importorskip("torch")
    path = write_file("m.py")
    assert invoke_cli("review", input="\n".join(keys)).exit_code == 0
    answers = dict(zip(["int-remainder", "slice-write"], keys, strict=True))
    assert [finding.rule for finding in trt_codemod.check(path).findings] == [
        r for r, key in answers.items() if key == "n"
    ]
    text = path.read_text()
    for rule in answers:
        text = text.replace(f"  # trt-codemod: ignore[{rule}]", "")
    assert text == trt_codemod.rewrite(MODEL, ignore=[rule for rule, key in answers.items() if key != "y"])
    before, after = {}, {}
    exec(MODEL, before)
    exec(path.read_text(), after)
    x = torch.arange(14.0).reshape(2, 7)
    assert torch.equal(before["Model"]()(x), after["Model"]()(x))


def test_an_edit_made_during_the_review_is_not_overwritten():
    path = write_file("m.py")

    def edit_file_and_accept_proposal(_proposal):
        path.write_text(MODEL + "# mine\n")
        return "yes"

    report = trt_codemod.review(path, edit_file_and_accept_proposal)
    assert [str(error) for error in report.errors] == ["m.py: not written: the file changed after it was read"]
    assert (report.fixed, path.read_text()) == ([], MODEL + "# mine\n")
