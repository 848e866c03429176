import pytest
from rule_tester import RuleTester

TESTER = RuleTester("module-index")
BLOCKS = "self.depth = 3\nself.blocks = nn.ModuleList(nn.Linear(4, 4) for _ in range(self.depth))"
BOTH = f"{BLOCKS}\nself.norms = nn.Sequential(*[nn.LayerNorm(4) for _ in range(self.depth)])"
LOOP = "for i in range({}):\n    x = self.blocks[i](x) + i\nreturn x"
FIXED = "for i, block in enumerate(self.blocks):\n    x = block(x) + i\nreturn x"
PAIRED = "for i in range(self.depth):\n    x = self.blocks[i](x)\n    x = self.norms[i](x)\nreturn x"


@pytest.mark.parametrize("count", ["self.depth", "len(self.blocks)"])
def test_safe_where_the_loop_covers_the_list(count):
    TESTER.assert_rewrite(LOOP.format(count), FIXED, init=BLOCKS)


def test_a_list_that_the_constructor_appends_to_is_safe_up_to_its_own_length():
    TESTER.assert_rewrite(LOOP.format("len(self.blocks)"), FIXED, init=f"{BLOCKS}\nself.blocks.append(nn.ReLU())")


@pytest.mark.parametrize(
    "change", ["model.depth = 2", "del model.blocks[-1]", "model.blocks.append(nn.ReLU())", "add_head(model.blocks)"]
)
def test_unsafe_where_other_code_changes_the_count_or_the_list(change):
    top = f"def shorten(model):\n    {change}"
    TESTER.assert_rewrite(LOOP.format("self.depth"), FIXED, assumes="the length of `self.blocks`", init=BLOCKS, top=top)


def test_two_lists():
    after = "for block, norm in zip(self.blocks, self.norms):\n    x = block(x)\n    x = norm(x)\nreturn x"
    TESTER.assert_rewrite(PAIRED, after, init=BOTH)


@pytest.mark.parametrize(
    ("count", "init"),
    [
        ("self.depth - 1", BLOCKS),
        ("2", BLOCKS),
        ("self.depth", f"{BLOCKS}\nself.blocks.append(nn.ReLU())"),
        ("self.depth", f"{BLOCKS}\nself.depth -= 1"),
        ("self.depth", f"{BLOCKS}\nblocks = self.blocks\nblocks.append(nn.ReLU())"),
        ("self.depth", f"{BLOCKS}\nadd = self.blocks.append\nadd(nn.ReLU())"),
        ("self.depth", f"{BLOCKS}\nadd_head(self.blocks)"),
        ("self.depth", f"{BLOCKS}\nfor blocks in [self.blocks]:\n    blocks += [nn.ReLU()]"),
        ("self.depth", f"{BLOCKS.replace('self.blocks =', 'blocks = self.blocks =')}\nblocks.append(nn.ReLU())"),
        ("self.depth", BLOCKS.replace("range(self.depth)", "range(self.depth) if _")),
    ],
)
def test_unsafe_where_the_length_is_not_proven(count, init):
    TESTER.assert_rewrite(LOOP.format(count), FIXED, assumes="the length of `self.blocks`", init=init)


@pytest.mark.parametrize(
    ("statement", "reason"), [("if i == 1:\n        break", "`break`"), ("i += 1", "changes its index")]
)
def test_reported(statement, reason):
    TESTER.assert_unfixable(
        f"for i in range(self.depth):\n    x = self.blocks[i](x)\n    {statement}\nreturn x", reason, init=BLOCKS
    )


@pytest.mark.parametrize(
    ("setup", "count"),
    [
        ("", "x.size(0)"),
        ("count = len(x)", "count"),
        ("", "self.depth if self.training else 2"),
        ("count = 3\nif x.sum() > 0:\n    count = 2", "count"),
        ("self.depth = len(x)", "self.depth"),
    ],
)
def test_no_fix_if_the_count_may_differ_between_calls(setup, count):
    TESTER.assert_unfixable(f"{setup}\n{LOOP.format(count)}", "may differ between calls", init=BLOCKS)


def test_no_findings():
    assert (
        TESTER.check_body("for i in range(2):\n    x = x * self.gains[i]\nreturn x", init="self.gains = [1, 2]") == []
    )
    assert TESTER.check_body("for i in range(2):\n    x = self.blocks[0](x)\nreturn x", init=BLOCKS) == []


@pytest.mark.parametrize("body", [LOOP.format("self.depth"), PAIRED])
def test_rewrite_is_equivalent(body):
    TESTER.assert_equivalent(body, "torch.randn(2, 4)", init=BOTH)
