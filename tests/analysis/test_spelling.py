"""Layout, comments and the names of local variables change no finding."""

import ast
import io
import random
import tokenize
from collections import Counter
from pathlib import Path

import pytest
from analysis_support import TORCH

from trt_codemod.codemods import RULES
from trt_codemod.config.options import Options
from trt_codemod.linter.linter import Linter
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.project.registry import ProjectRegistry

LINTER = Linter(Options(select=frozenset(RULES), profile=None), projects=ProjectRegistry(isolated=True))
RULE_TESTS = Path(__file__).parents[1] / "rules"
FILES = [
    *map(get_sample_path, RULES.values()),
    *sorted(RULE_TESTS.glob("cases/*.py")),
    *sorted(RULE_TESTS.glob("execution_mode_cases/*.py")),
]
COMMENTS = ["note:", "m.layer = nn.Identity()", "np.zeros(3).astype(int) ** 2.0", "def forward(self): mask > 0", "'''"]
NAMES = ["mask", "valid", "np_array", "idx", "n", "size", "keep", "value", "_x", "Tensor2"]


def collect_findings(text):
    findings = LINTER.analyse_source(Path("model.py"), text).findings
    return Counter((finding.rule, finding.fix, finding.effect, finding.targets) for finding in findings)


def rename_locals(text, rng):
    tree = ast.parse(text)
    inner = {
        id(node) for f in ast.walk(tree) if isinstance(f, ast.FunctionDef) for part in f.body for node in ast.walk(part)
    }
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and id(node) not in inner):
        nodes = list(ast.walk(function))
        fixed = {getattr(node, "arg", None) or getattr(node, "name", None) for node in nodes}
        fixed.update(name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names)
        names = [node for node in nodes if isinstance(node, ast.Name)]
        local = sorted({node.id for node in names if not isinstance(node.ctx, ast.Load)} - fixed)
        new = {name: f"{rng.choice(NAMES)}_{rng.randrange(99)}_{number}" for number, name in enumerate(local)}
        for node in names:
            node.id = new.get(node.id, node.id)
    return ast.unparse(tree) + "\n"


def randomise_layout(text, rng):
    """Breaks lines inside brackets, adds comments, and changes the spaces between tokens and the indentation."""
    fragments, depth, level, unit, strings = [], 0, 0, rng.choice(["  ", "\t", "        "]), 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        level += (kind == "INDENT") - (kind == "DEDENT")
        strings += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if kind in ("INDENT", "DEDENT", "COMMENT", "NL"):
            continue
        if kind == "NEWLINE":
            fragments.append(f"  # {rng.choice(COMMENTS)}\n" if rng.random() < 0.4 else "\n")
            continue
        if not fragments or (fragments[-1].endswith("\n") and not depth):
            fragments.append(unit * level)
        depth += (token.string in "([{") - (token.string in ")]}") if kind == "OP" else 0
        breaks = depth and rng.random() < 0.3
        fragments += [
            token.string,
            "" if strings else f" # {rng.choice(COMMENTS)}\n" if breaks else rng.choice([" ", "  "]),
        ]
    return "".join(fragments)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_findings_ignore_formatting_and_local_names(path):
    text = path.read_text()
    expected = collect_findings(text)
    for seed in range(3):
        rng = random.Random(f"{path.name} {seed}")
        reformatted = randomise_layout(text, rng)
        assert ast.dump(ast.parse(reformatted)) == ast.dump(ast.parse(text))
        assert collect_findings(reformatted) == expected, reformatted
        assert collect_findings(renamed := rename_locals(text, rng)) == expected, renamed


def build_model_source(body, top=""):
    lines = "".join(f"        {line}\n" for line in body.split("\n"))
    return f"{TORCH}{top}\n\nclass Model(nn.Module):\n    def forward(self, x):\n{lines}"


@pytest.mark.parametrize(
    ("rule", "baseline", "variant"),
    [
        (
            "int-tensor-float",
            build_model_source("m = x > 0\nreturn m * 0.5"),
            build_model_source("m = x > 0  # note:\nreturn m * 0.5"),
        ),
        (
            "empty-cat",
            build_model_source("y = torch.empty(0)\nreturn torch.cat([y, x])"),
            build_model_source("y = torch.empty(\n    0\n)\nreturn torch.cat([y, x])"),
        ),
        (
            "squeeze-all",
            build_model_source("y = x + 1\nreturn torch.squeeze(y)"),
            build_model_source("return torch.squeeze(x + 1)"),
        ),
        (
            "squeeze-all",
            build_model_source("return x.squeeze()"),
            build_model_source("return drop(x)", "from torch import squeeze as drop"),
        ),
        *(
            (
                "int-tensor-float",
                build_model_source("return x.argmax(1) * 0.125"),
                build_model_source("return best(x) * 0.125", top),
            )
            for top in (
                "def best(t):\n    return t.argmax(1)",
                "def best(t: torch.Tensor) -> torch.Tensor:\n    return t.argmax(1)",
                "def first(t):\n    return t.argmax(1)\ndef best(t):\n    return first(t)",
            )
        ),
        (
            "int-tensor-float",
            build_model_source("return x.argmax(1) * 0.125"),
            build_model_source("return scaled(x.argmax(1))", "def scaled(t):\n    return t * 0.125"),
        ),
    ],
)
def test_equivalent_code_gives_same_findings(rule, baseline, variant):
    assert rule in [key[0] for key in collect_findings(baseline)]
    assert collect_findings(variant) == collect_findings(baseline)


def test_import_with_none_fallback_is_resolved():
    sample = get_sample_path(RULES["causal-flag"]).read_text()
    optional = "try:\n    from torch.nn.functional import scaled_dot_product_attention as attend\n"
    optional += "except ImportError:\n    attend = None\n"
    assert (
        collect_findings(optional + sample.replace("F.scaled_dot_product_attention", "attend"))
        == collect_findings(sample)
        != {}
    )
