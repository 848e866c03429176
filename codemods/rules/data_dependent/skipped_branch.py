"""Freezes a branch on a tensor's values to its second side."""

from trt_codemod.codemods.rules.data_dependent._constant_branch import create_branch_rule

RULE = create_branch_rule(
    False,
    name="skipped-branch",
    priority=880,
    summary="a branch on a tensor's values that your inputs never take",
    description="""\
Some branches have no rewrite that covers both sides, but no input in deployment takes them. This rule makes the
condition false during an export.""",
    unsafe="The engine is wrong for any input that would have taken the branch.",
)
