"""The parts of the audit that need no compiler: guard expressions, and the uses of an extracted value."""

import runpy
import sys
from textwrap import dedent, indent

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._sympy.functions import CeilDiv, CeilToInt, FloorDiv, IntTrueDiv, Max, Min, Mod, PythonMod, RoundToInt

from trt_codemod.verifier.audit.guards import Guard
from trt_codemod.verifier.audit.value_uses import find_predicates, get_code_positions

ROWS, COLUMNS = sympy.symbols("s1 s12", integer=True, positive=True)
AXES = ((ROWS, (0, 0)), (COLUMNS, (0, 1)))
DIVISIONS = [
    FloorDiv,
    CeilDiv,
    Mod,
    PythonMod,
    lambda left, right: CeilToInt(IntTrueDiv(left, right)),
    lambda left, right: RoundToInt(IntTrueDiv(left, right)),
]
EXPRESSIONS = st.recursive(
    st.sampled_from([ROWS, COLUMNS]),
    lambda inner: (
        st.builds(
            lambda combine, *pair: combine(*pair), st.sampled_from([sympy.Add, sympy.Mul, Max, Min]), inner, inner
        )
        | st.builds(
            lambda divide, *pair: divide(*pair),
            st.sampled_from(DIVISIONS),
            inner,
            st.integers(2, 9).map(sympy.Integer),
        )
    ),
    max_leaves=4,
)
RELATIONS = st.sampled_from([sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(expression=EXPRESSIONS, relation=RELATIONS, bound=st.integers(0, 12))
def test_a_guard_evaluates_as_sympy_does(expression, relation, bound):
    condition, points = relation(expression + ROWS, bound + ROWS, evaluate=False), [(2, 3), (7, 7), (16, 5), (9, 32)]
    sizes = dict(zip([(0, 0), (0, 1)], np.array(points, float).T, strict=True))
    expected = [bool(condition.subs({ROWS: rows, COLUMNS: columns})) for rows, columns in points]
    assert Guard("branch", condition, True, AXES).evaluate_at_sizes(sizes).tolist() == expected


def test_a_guard_is_described_with_the_names_of_the_inputs():
    assert Guard("branch", ROWS > COLUMNS, False, AXES).describe_assumption(["x"]) == "x.shape[0] > x.shape[1] is False"


def classify_use(tmp_path, body):
    """Run `body`, and return the predicates for the first conversion of `value`."""
    results = []

    class Value:
        def __int__(self):
            results.append(find_predicates(get_code_positions(sys._getframe(1))))
            return 1

        def __bool__(self):
            results.append(find_predicates(get_code_positions(sys._getframe(1))))
            return False

    path = tmp_path / "model.py"
    helpers = "import logging\nlogger = logging.getLogger()\ndef read(value):\n    return int(value)\n"
    call = "outputs = []\noutputs.append(forward(value, [1]))\n"
    path.write_text(f"{helpers}def forward(value, x):\n{indent(dedent(body).strip(), '    ')}\n{call}")
    runpy.run_path(str(path), {"value": Value()})
    return results[0]


@pytest.mark.parametrize(
    "body",
    [
        "assert not value\nreturn x",
        "assert read(value) == 1\nreturn x",
        "if value:\n    message = 'bad'\n    raise ValueError(message)\nreturn x",
        "if not value:\n    x = x * 2\nelse:\n    raise ValueError\nreturn x",
        "if not value:\n    return x\nraise ValueError",
        "count = int(value)\nis_bad = count > len(x)\nif is_bad:\n    raise ValueError(count)\nreturn x",
        "if value:\n    text = 'a'\n    text += f'b{x}'\n    logger.warning(text)\nreturn x",
        "if value:\n    return\nlogger.info('checked')",
        "if not all(not each for each in [value]):\n    raise ValueError\nreturn x",
    ],
)
def test_a_value_that_only_raises_or_logs_has_no_predicate(tmp_path, body):
    assert classify_use(tmp_path, body) == []


@pytest.mark.parametrize(
    "body",
    [
        "if value:\n    x = x * 2\nreturn x",
        "return x * read(value)",
        "return x if value else None",
        "if value:\n    x.append(1)",
        "if value:\n    x[0] = 2",
        "if value:\n    x += [1]",
        "if value:\n    update = x.__iadd__([1])\n    print(update)\n    x = None\nreturn x",
        "if value:\n    if x:\n        return None\n    raise ValueError\nreturn x",
        "if value:\n    x = None\nelif not x:\n    raise ValueError\nreturn x",
        "try:\n    assert value\nexcept AssertionError:\n    x = None\nreturn x",
        "count = int(value)\nassert count\nreturn x * count",
        "for _ in range(int(value)):\n    x = x * 2\nreturn x",
        "while value:\n    x = x * 2\nreturn x",
    ],
)
def test_a_value_that_can_change_the_result_has_unknown_predicates(tmp_path, body):
    assert classify_use(tmp_path, body) is None


def test_comparisons_with_constants_are_returned_as_predicates(tmp_path):
    predicates = classify_use(tmp_path, "count = int(value)\nif count == 0 or 9 < count:\n    x = None\nreturn x")
    assert [[predicate(count) for predicate in predicates] for count in (0, 5, 10)] == [
        [True, False],
        [False, False],
        [False, True],
    ]
