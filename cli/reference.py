"""Describes the rules in Markdown. `python -m trt_codemod.cli.reference > docs/rules.md` writes the reference."""

from collections.abc import Iterator, Sequence

from trt_codemod.cli import compatibility, terminal
from trt_codemod.cli.text import EFFECT_WORDS
from trt_codemod.codemods import RULES
from trt_codemod.core.routes import TARGETS
from trt_codemod.pipeline.bundled_profile import measured_on
from trt_codemod.pipeline.examples import evidence, example


def overview() -> list[list[str]]:
    """A heading row, then a row for each rule with its effect on each target."""
    rows = [["rule", *TARGETS, "summary"]]
    for name, rule in RULES.items():
        summary = rule.summary + (" (opt-in)" if rule.opt_in and "opt-in" not in rule.summary else "")
        rows.append([name, *(rule.effects.get(target, "-") for target in TARGETS), summary])
    return rows


def legend() -> str:
    return "; ".join(f"{effect}: {words}" for effect, words in EFFECT_WORDS.items()) + "; -: not affected."


def page(name: str) -> Iterator[str]:
    rule = RULES[name]
    before, after = (code.strip("\n") for code in example(rule))
    yield f"## {name}"
    yield rule.summary
    if rule.opt_in:
        yield f"Opt-in: turn it on with `--extend-select {name}`."
    yield "\n".join(f"- {target}: {EFFECT_WORDS[effect]}" for target, effect in rule.effects.items())
    yield rule.description.strip()
    if before == after:
        yield f"Reported, and left for you to change:\n\n```python\n{before}\n```"
    else:
        yield f"Before:\n\n```python\n{before}\n```"
        yield f"After:\n\n```python\n{after}\n```"
    if measured := evidence(rule):
        yield f"Evidence, measured on {measured_on()}:"
        yield _table([["route", "before", "after"], *([route, *states] for route, states in measured.items())])
    else:
        yield "Evidence: no measurement is recorded for this rule."


def document() -> str:
    heading, *rows = overview()
    parts = [
        "# Rules",
        "<!-- fmt:off -->",  # The examples are the tool's exact output, so a formatter must leave them.
        "Generated from the rules by `python -m trt_codemod.cli.reference > docs/rules.md`.\n"
        "`trt-codemod explain RULE` prints one section.",
        _table([heading, *([f"[{name}](#{name})", *rest] for name, *rest in rows)]),
        legend(),
        *_compatibility(),
        *(part for name in RULES for part in page(name)),
    ]
    return "\n\n".join(parts) + "\n"


def _compatibility() -> Iterator[str]:
    if (profile := compatibility.shipped()) is not None:
        yield "## Compatibility"
        yield f"Each rule's sample on {measured_on()}, measured by [`trt-codemod probe`](profiles.md)."
        yield _table(compatibility.rows(profile))
        yield compatibility.LEGEND


def aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]


def _table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = aligned([[cell.replace("|", "\\|") for cell in row] for row in rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["-" * len(cell) for cell in heading], *body))


if __name__ == "__main__":
    terminal.write_bytes(document().encode())
