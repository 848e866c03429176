"""Discovers the rules: each public module in a directory under `rules/` defines one, as `RULE`."""

import re
from importlib import import_module
from pathlib import Path

from trt_codemod.core.rule import FaultTrigger, Rule


def _discover_rules() -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for path in sorted(Path(__file__).parent.glob("rules/*/[a-z]*.py")):
        rule = import_module(f"{__name__}.rules.{path.parent.name}.{path.stem}").RULE
        if rules.setdefault(rule.name, rule) is not rule:
            raise ImportError(f"two modules define a rule named {rule.name!r}; one of them is {path}")
    return {rule.name: rule for rule in sorted(rules.values(), key=lambda rule: (-rule.priority, rule.name))}


RULES = _discover_rules()
"""Every rule by name, in order of precedence."""


def find_rules_for_error(text: str) -> list[Rule]:
    """Return the rules whose `errors` match the compiler output `text`."""
    normalized = " ".join(text.split())
    return [rule for rule in RULES.values() if any(re.search(pattern, normalized) for pattern in rule.errors)]


def find_rule_names(trigger: FaultTrigger) -> tuple[str, ...]:
    """Return the names of the rules that declare `trigger`."""
    return tuple(name for name, rule in RULES.items() if rule.trigger == trigger)
