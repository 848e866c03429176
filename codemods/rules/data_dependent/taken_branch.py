"""Freezes a branch on a tensor's values to its first side."""

from trt_codemod.codemods.rules.data_dependent._constant_branch import create_branch_rule

RULE = create_branch_rule(
    True,
    name="taken-branch",
    priority=890,
    summary="a branch on a tensor's values that your inputs always take",
    description="""\
Some branches have no rewrite that covers both sides, but every input in deployment takes the same one. This rule
makes the condition true during an export.""",
    unsafe="The engine is wrong for any input that would not have taken the branch.",
)
