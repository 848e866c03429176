"""The rule that `taken-branch` and `skipped-branch` instantiate, each with one value of the condition."""

import ast

from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.matching.branch_conditions import (
    Branch,
    freeze_condition,
    is_data_dependent_condition,
    is_reporting_branch,
    may_be_computed,
)
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation


def create_branch_rule(value: bool, *, name: str, priority: int, summary: str, description: str, unsafe: str) -> Rule:
    """Return an opt-in rule that replaces a data-dependent condition by `value` during an export."""

    def find_violation(scope: Scope, node: Branch) -> Violation | None:
        if is_reporting_branch(node) or not is_data_dependent_condition(scope, node):
            return None
        message = "an export cannot follow a branch on a tensor's values"
        return Violation(node.test, message, freeze_condition(scope, node, value))

    return Rule(
        name=name,
        priority=priority,
        summary=summary,
        description=f"{description}\n\nIt is off by default. `repair` tries it last, and asks before it keeps it.",
        unsafe=unsafe,
        advice="compute both sides, and choose with `torch.where`",
        effects={"dynamo": "error", "onnx": "error"},
        nodes=(ast.If, ast.IfExp),
        may_match=may_be_computed,
        check=find_violation,
        helpers=(IS_EXPORTED,),
        opt_in=True,
        restricts_inputs=True,
        relevant_targets=EXPORT_TARGETS,
    )
