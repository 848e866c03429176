"""The rule `branch-binding`, in a function that can observe a placeholder."""

import pytest
from rule_tester import RuleTester

TESTER = RuleTester("branch-binding", "x: Tensor, flag: bool")
TWIN_BRANCHES = "if flag:\n    y = x * 2\nif flag:\n    x = x + y\n"


@pytest.mark.parametrize("flag", [True, False])
def test_a_placeholder_changes_no_result(flag):
    TESTER.assert_equivalent(f"{TWIN_BRANCHES}return x", f"torch.randn(3), {flag}", ("script",))


@pytest.mark.parametrize("ending", ["return len(locals())", "try:\n    return y\nexcept NameError:\n    return x"])
def test_no_fix_if_the_function_tests_whether_a_name_is_bound(ending):
    TESTER.assert_unfixable(TWIN_BRANCHES + ending, "tests whether a name is bound")
