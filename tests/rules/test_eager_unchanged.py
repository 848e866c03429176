"""No unsafe fix changes eager PyTorch, even for inputs that violate its assumption.

Each rule's sample and each variant is rewritten twice: from the source alone, and as `repair` does, with the dtypes and
ranks of a run. Outputs, arguments, gradients and training-mode buffers must then be identical for altered inputs.
"""

import copy
import math
import re

import pytest
import torch
from all_variants import VARIANTS
from harness import NONEXISTENT_PATH, build_model_source
from model_loading import assert_same, flatten_values, load_module, unload_module

from trt_codemod.analysis.runtime_facts import Observations
from trt_codemod.analysis.syntax.digest import compute_text_digest
from trt_codemod.codemods import RULES
from trt_codemod.config.options import Options
from trt_codemod.linter.linter import Linter
from trt_codemod.profiles.samples import get_sample_path
from trt_codemod.verifier.runtime_facts import instrumentation, worker

# The samples and variants satisfy most assumptions for every input. These bodies do not.
VIOLATING_BODIES = [
    ("value-branch", "x = x.clone()\nif x.max() > 1:\n    x = x.div_(255)\nreturn x"),
    ("value-branch", "if x.max() > 1:\n    x = self.norm(x)\nreturn x"),
    ("value-branch", "return F.dropout(x, training=self.training) if x.max() > 1 else x"),
    ("value-branch", "return x.sqrt() if x.min() > 0 else x * 2"),
    ("selected-rows", "out = x * 0\nrows, _ = torch.where(x > 0)\nout[rows] += x[rows]\nreturn out"),
    ("int-size", "return x[: int((x.size(0) - 9) / 2)]"),
    ("size-branch", "rest = x.size(0) % 4 + 1\nif rest:\n    x = x[..., :-rest]\nreturn x"),
    ("size-tensor", "return torch.full_like(x, x.size(0))"),
]
SOURCES = {
    **{
        body: (rule, build_model_source(body, init="self.norm = nn.BatchNorm1d(2)", inputs="torch.randn(6, 2) * 3"))
        for rule, body in VIOLATING_BODIES
    },
    **{f"{name} (sample)": (name, get_sample_path(rule).read_text(encoding="utf-8")) for name, rule in RULES.items()},
    **{variant.name: (variant.rule, variant.source) for variant in VARIANTS},
}
ANNOTATION = re.compile(r": (torch\.)?\w*Tensor\b(?=[,)])")


def insert_special_values(tensor):
    result = tensor.flatten().clone()
    if tensor.is_floating_point():
        result[::3], result[1::5], result[2::7] = math.inf, math.nan, -math.inf
    return result.reshape(tensor.shape)


INPUT_CHANGES = {
    "unchanged": lambda tensor: tensor,
    "zeros": torch.zeros_like,
    "ones": torch.ones_like,
    "negated": lambda tensor: ~tensor if tensor.dtype == torch.bool else -tensor,
    "enlarged": lambda tensor: tensor * 300 if tensor.is_floating_point() else tensor,
    "halved": lambda tensor: (tensor / 2).to(tensor.dtype),
    "non-finite": insert_special_values,
    "float64": lambda tensor: tensor.double(),
    "int64": lambda tensor: (tensor * 3).long(),
    "bool": lambda tensor: tensor > 0,
    "one axis fewer": lambda tensor: tensor[0],
    "one axis more": lambda tensor: torch.stack([tensor, tensor.flip(0)]),
    "shorter last axis": lambda tensor: tensor[..., 1:],
    "last axis of one": lambda tensor: tensor[..., :1],
    "batch of one": lambda tensor: tensor[:1],
}


def generate_altered_inputs(inputs):
    """Each change, applied to all tensors and to each tensor alone."""
    indices = [index for index, value in enumerate(inputs) if isinstance(value, torch.Tensor) and value.numel() > 1]
    selections = [indices, *([index] for index in indices)] if len(indices) > 1 else [indices]
    for name, change in INPUT_CHANGES.items():
        for selection in selections:
            if not any(inputs[index].is_complex() for index in selection):
                altered = [change(value) if index in selection else value for index, value in enumerate(inputs)]
                yield f"{name} {selection}", altered


def build_model(module):
    torch.manual_seed(0)
    return module.Model()


def observe_types(source):
    """The facts that a run of the recipe in `source` gives `repair`."""
    code, spans = instrumentation.compile_instrumented_code(source, "observed.py", 0)
    values_by_span = {}

    def record_value(number, value):
        fact = worker._classify_value(value)
        values_by_span[spans[number]] = values_by_span.get(spans[number], fact).join_observation(fact)
        return value

    module = load_module("")
    setattr(module, instrumentation.HOOK, record_value)
    exec(code, vars(module))
    with torch.no_grad():
        build_model(module).eval()(*module.inputs())
    unload_module(module)
    return Observations(
        compute_text_digest(source), {span: fact for span, fact in values_by_span.items() if fact.kind != "unknown"}
    )


def run_model(model, inputs, is_training):
    """Outputs, arguments and buffers after one call, and in training the gradients."""
    model, torch_state = copy.deepcopy(model).train(is_training), torch.manual_seed(1)
    sources = [
        value.clone().requires_grad_(is_training and value.is_floating_point()) if torch.is_tensor(value) else value
        for value in copy.deepcopy(inputs)
    ]
    arguments = [value.clone() if torch.is_tensor(value) else value for value in sources]
    with torch.set_grad_enabled(is_training):
        outputs = model(*arguments)
    results = flatten_values([outputs, arguments, model.state_dict(), torch_state.get_state()])
    differentiable = [leaf for leaf in torch.utils._pytree.tree_leaves(outputs) if getattr(leaf, "requires_grad", 0)]
    if differentiable:
        sum(output.abs().float().sum() for output in differentiable).backward()
        results += [getattr(value, "grad", None) for value in (*sources, *model.parameters())]
    return results


def find_eager_changes(before, after):
    modules = load_module(before), load_module(after)
    original, rewritten = map(build_model, modules)
    changes, comparison_count = [], 0
    for name, inputs in generate_altered_inputs(modules[0].inputs()):
        for is_training in (False, True):
            try:
                expected = run_model(original, inputs, is_training)
            except Exception:
                break  # The original rejects these inputs.
            comparison_count += 1
            try:
                assert_same(run_model(rewritten, inputs, is_training), expected)
            except Exception as error:
                changes.append(f"{name}, training={is_training}: {' '.join(repr(error).split())[:150]}")
                break
    for module in modules:
        unload_module(module)
    assert comparison_count
    return changes


@pytest.mark.parametrize("rule", RULES)
def test_unsafe_fixes_do_not_change_eager(rule):
    linter = Linter(Options(select=frozenset({rule}), unsafe_fixes=True, dynamic=True, profile=None, cache=False))
    changes = {}
    for name, source in ((name, source) for name, (owner, source) in SOURCES.items() if owner == rule):
        unannotated = ANNOTATION.sub("", source)
        rewrites = {
            (text, analysis.apply_fixes(layout=False).text)
            for text, observations in ((source, None), (unannotated, observe_types(unannotated)))
            for analysis in [linter.analyse_source(NONEXISTENT_PATH, text, observations)]
            if any(finding.fix == "unsafe" for finding in analysis.findings)
        }
        for before, after in sorted(rewrites):
            if differences := find_eager_changes(before, after):
                changes[name] = differences
    assert not changes, "\n".join(f"{name}: {difference}" for name in changes for difference in changes[name][:3])
