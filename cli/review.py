"""`trt-codemod review`."""

from typing import Any

import click

from trt_codemod.api import review as reviewing
from trt_codemod.api.review import Answer, Proposal
from trt_codemod.cli import terminal, text_output
from trt_codemod.cli.lint_options import (
    STDIN,
    LintInput,
    add_recipe_options,
    exit_with_report,
    force_exclude_option,
    print_diagnostics,
)
from trt_codemod.cli.options import add_deployment_options, add_rule_options, paths_argument

ANSWERS: dict[Answer, str] = {
    "yes": "apply this fix",
    "no": "leave this code as it is",
    "all": "apply this fix and the later ones in this file",
    "suppress": "leave it, and add a comment so that it is not reported again",
    "quit": "stop; earlier answers are saved",
}


@click.command()
@paths_argument
@add_rule_options
@add_deployment_options
@force_exclude_option
@add_recipe_options
def review(paths: tuple[str, ...], **choices: Any) -> None:
    """Accept or decline each fix, like `git add -p`.

    Each answer is saved at once, so Ctrl-C loses none. Exits 0, or 2 on an error.
    """
    if STDIN in paths:
        raise click.UsageError("review reads answers from standard input, so it needs files.")
    prompt = _Prompt()
    report = reviewing.review(LintInput.from_arguments(paths).paths, prompt.ask_user, **choices)
    click.echo(
        "\n".join(
            [*text_output.format_helper_module_changes(report), text_output.format_change_summary(report, "Fixed")]
        )
    )
    if prompt.interrupted:
        print_diagnostics(report)
        raise KeyboardInterrupt
    exit_with_report(report)


class _Prompt:
    interrupted = False

    def ask_user(self, proposal: Proposal) -> Answer:
        try:
            for line in text_output.format_proposal(proposal.finding, proposal.before, proposal.after):
                click.echo(line)
            answer = _read_answer(f"({proposal.number}/{proposal.total}) Apply this fix [y,n,a,s,q,?]? ")
        except KeyboardInterrupt:
            self.interrupted = True
            answer = "quit"
        click.echo()
        return answer


def _read_answer(question: str) -> Answer:
    while True:
        response = terminal.read_answer(question)
        if response is None:
            return "quit"
        for answer in ANSWERS:
            if response.lower() in (answer, answer[0]):
                return answer
        for answer, meaning in ANSWERS.items():
            click.echo(f"{answer[0]} - {meaning}")
