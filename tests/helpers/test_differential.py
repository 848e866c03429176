"""Every helper equals the operator that it replaces, or differs only where its fix states an assumption."""

import ast
import importlib
from pathlib import Path

import pytest
from differential import Case, find_mismatches, rewrite_case
from simulated_routes import SIMULATED_ROUTES, build_torch_proxy

from trt_codemod.codemods.emit import registry

pytestmark = pytest.mark.filterwarnings("ignore")
CASES = {
    f"{path.stem}-{case.name}": case
    for path in sorted(Path(__file__).parent.glob("cases_*.py"))
    for case in importlib.import_module(path.stem).CASES
}


@pytest.mark.parametrize("name", CASES)
def test_helper_equals_operator(name):
    examples = {(mismatch.variant, mismatch.aspect): mismatch for mismatch in reversed(find_mismatches(CASES[name]))}
    if examples:
        pytest.fail("\n".join(map(str, examples.values())), pytrace=False)


def test_every_helper_has_a_case():
    statements = [node for case in CASES.values() for node in ast.parse(rewrite_case(case)[1]).body]
    covered = {node.name for node in statements if isinstance(node, ast.FunctionDef)}
    missing = registry.get_emitted_helpers().keys() - covered
    assert not missing, " ".join(sorted(missing))


@pytest.mark.parametrize("route", SIMULATED_ROUTES)
def test_simulated_route_is_detected(route):
    namespace = {"torch": build_torch_proxy(route)}
    exec(registry.find_helper("_route").source, namespace)
    assert namespace["_route"]() == route.partition("-")[0]


@pytest.mark.parametrize(
    ("body", "replacement", "variant", "aspect"),
    [
        ("x * 1", "x @ torch.eye(8).to(x)", "inf", "values"),
        ("x / 3", "(x.float() / 3).to(x)", "float64", "values"),
        ("x * 1", "x.float() * 1", "float16", "dtype"),
        ("x.flatten()", "x.view(-1)", "noncontiguous", "error"),
        ("x.max(1)", "tuple(x.max(1))", "original", "container"),
        ("x[0]", "x[0].clone()", "original", "aliasing"),
        ("x + 0", "x.mT.contiguous().mT", "original", "layout"),
    ],
)
def test_wrong_replacement_is_detected(body, replacement, variant, aspect):
    case = Case("wrong", "fold", f"return {body}", replacement=f"return {replacement}", routes=("dynamo",))
    assert (variant, aspect) in {(mismatch.variant, mismatch.aspect) for mismatch in find_mismatches(case)}


def test_a_case_cannot_declare_an_assumption_for_a_safe_fix():
    case = Case("safe", "unsupported-operator", "return x.cumprod(1)", assumptions={"finite": bool})
    with pytest.raises(AssertionError, match="no unsafe fix of safe assumes 'finite'"):
        find_mismatches(case)
