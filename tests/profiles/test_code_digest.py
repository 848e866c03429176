"""What a record's digest ignores, and what it must still tell apart."""

import ast
import random
from pathlib import Path

import pytest

from trt_codemod.analysis.syntax.digest import compute_code_digest, compute_helper_digest
from trt_codemod.codemods import RULES
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.profiles.serialization import read_profile


@pytest.mark.parametrize(
    "template",
    [
        "def f(x):\n    NAME = x + 1\n    return NAME",
        "def f(NAME, *args):\n    return NAME",
        "def f(x):\n    return [NAME * 2 for NAME in x], [first for first in x]",
        "def f(x):\n    return lambda NAME: NAME + x",
        "def f(x):\n    def NAME():\n        return x\n    return NAME",
        "def f(x):\n    NAME = 0\n    def g():\n        nonlocal NAME\n        NAME += x\n    return g",
        "def f(x):\n    return [(NAME := v) for v in x], NAME",
        "def f(x):\n    try:\n        x()\n    except OSError as NAME:\n        return NAME",
        "def f(x):\n    match x:\n        case [_, *NAME]:\n            return NAME",
        "def f(NAME):\n    class C:\n        def g(self):\n            return NAME\n    return C",
        "def f(x):\n    NAME = x.size(dim=0)\n    return NAME  # NAME",
    ],
)
def test_the_name_of_a_local_is_ignored(template):
    assert compute_code_digest(template.replace("NAME", "first")) == compute_code_digest(
        template.replace("NAME", "second")
    )


@pytest.mark.parametrize(
    "template",
    [
        "def f(first, second):\n    return NAME",
        "def f(x):\n    return NAME(x)",
        "def f(x):\n    return x.NAME",
        "def f(x):\n    global NAME\n    NAME = x",
        "def f(NAME=1):\n    return NAME\nf(first=2)",
        "def f(NAME=1):\n    return NAME\nf(**{'first': 2})",
        "def f(x):\n    class C:\n        NAME = x\n    return C",
        "def f(x):\n    return [NAME for NAME in x], NAME",
        "def f(x):\n    return [NAME for NAME in NAME]",
        "def f(NAME=NAME):\n    return NAME",
        "def f(first):\n    return lambda second: NAME",
        "def f(x):\n    NAME = x\n    return locals()",
        "def NAME(x):\n    return x",
    ],
)
def test_a_name_that_changes_the_meaning_is_not_ignored(template):
    assert compute_code_digest(template.replace("NAME", "first")) != compute_code_digest(
        template.replace("NAME", "second")
    )


def generate_function(generator, names):
    """Return a function with random assignments, whose structure depends only on the state of `generator`."""
    lines = [f"def f({names[0]}, {names[1]}):"]
    for index in range(2, len(names)):
        left, right = (names[generator.randrange(index)] for _ in range(2))
        lines.append(f"    {names[index]} = {generator.choice(['{} - {}', '(lambda: {})() * {}']).format(left, right)}")
    return "\n".join([*lines, f"    return {names[-1]}"])


def test_random_functions_share_a_digest_exactly_if_they_differ_only_in_names():
    names, sources_by_digest = list("abcd"), {}
    for seed in range(200):
        source = generate_function(random.Random(seed), names)
        renamed = generate_function(random.Random(seed), random.Random(seed).sample("abcdefgh", len(names)))
        assert compute_code_digest(renamed) == compute_code_digest(source)
        assert sources_by_digest.setdefault(compute_code_digest(source), source) == source


def test_the_digest_of_a_helper_has_its_released_value():
    function = ast.parse("def _f(t: torch.Tensor):\n    import math\n    size = t * math.pi\n    return size").body[0]
    assert compute_helper_digest(function) == "1be3880bd1b2a939"


@pytest.mark.parametrize("release", ["240eff3", "ad194cd"])
def test_a_released_digest_matches_its_code_also_after_a_local_is_renamed(release):
    recorded = read_profile(Path(__file__).with_name(f"profile_{release}.json")).rules["tile"].digest
    source = get_sample_path(RULES["tile"]).read_text()
    assert recorded == compute_code_digest(source)
    assert recorded == compute_code_digest(source.replace("(self, ", "(module, ").replace("self.", "module."))
    assert recorded != compute_code_digest(source.replace("return ", "return 2 * "))
