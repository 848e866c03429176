"""Compares code that a rule has rewritten with the original, on the export path of the helpers that it calls.

Each `cases_*.py` in this directory defines `CASES`. `EXHAUSTIVE=1` uses every operator sample and argument variant.
"""

import ast
import copy
import functools
import os
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from call_variants import generate_argument_variants, generate_operator_samples, get_parameter_names
from harness import HEADER, analyse_source, build_model_source, capture_model
from input_variants import DTYPES, cast_inputs, generate_input_variants
from model_loading import load_module, unload_module
from observations import compare_observations, observe_call
from simulated_routes import SIMULATED_ROUTES, build_torch_proxy

from trt_codemod.codemods import RULES
from trt_codemod.codemods.emit import registry

IS_EXHAUSTIVE = bool(os.environ.get("EXHAUSTIVE"))
_SAMPLE_COUNT = 200 if IS_EXHAUSTIVE else 3


class Mismatch(NamedTuple):
    route: str
    variant: str
    """One of `INPUT_VARIANTS`."""
    aspect: str
    """"error", "container", "type", "shape", "dtype", "values", "aliasing" or "layout"."""
    description: str
    body: str
    inputs: tuple

    def __str__(self):
        shapes = [tuple(getattr(value, "shape", [value])) for value in self.inputs]
        return f"[{self.route}, {self.variant}, {self.aspect}] {self.body!r} on {shapes}: {self.description}"


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    rule: str
    body: str = ""
    """The body of `forward`. Without one, the case consists of the OpInfo samples of `callee`."""
    inputs: str = "torch.randn(3, 6, 8)"
    arguments: str = "x"
    init: str = ""
    top: str = ""
    callee: str = ""
    """As written in `body`, such as "F.fold". Its call is also tested with each way to pass the arguments."""
    parameters: str = ""
    """The parameter names of `callee`, if PyTorch has no signature for it, as for a method."""
    sample_body: str = "return {}"
    """The body of `forward` around the call of an OpInfo sample."""
    sample_keywords: dict = field(default_factory=dict)
    sample_dtypes: tuple = (torch.float32, torch.int64, torch.bool)
    replacement: str = ""
    """The rewritten body, for a helper that only `repair` emits. Its assumptions are in the rule's `unsafe` text."""
    options: dict = field(default_factory=dict)
    routes: tuple = SIMULATED_ROUTES
    real_routes: tuple = ()
    """Real captures of the first program, as a cross-check: "export", "trace" or "script"."""
    dynamic_axes: tuple = ()
    """The axes of the first input that are symbolic in a real export."""
    assumptions: dict[str, Callable[[Mismatch], bool]] = field(default_factory=dict)
    """For part of the text of an assumption, which mismatches it excuses where the fix is unsafe and states it."""
    normalize: Callable | None = None
    """Maps `(output, *inputs)` to the values to compare, where PyTorch leaves a part unspecified, as for ties."""
    tolerance_factor: float = 1.0

    @classmethod
    def from_variant(cls, variant, **fields):
        """A case with the source of a `harness.Variant`."""
        options = {"targets": variant.targets, "dynamic": bool(variant.sets)}
        routes = tuple(route for route in SIMULATED_ROUTES if route.partition("-")[0] in ("eager", *variant.targets))
        parts = (variant.name, variant.rule, variant.body, variant.inputs, variant.arguments, variant.init, variant.top)
        return cls(*parts, **{"options": options, "routes": routes, **fields})


class Program(NamedTuple):
    body: str
    arguments: str
    inputs: tuple
    is_argument_variant: bool = False


def _generate_base_programs(case):
    if case.body:
        namespace = {}
        torch.manual_seed(0)
        exec(f"{HEADER}{textwrap.dedent(case.top)}\ninputs = ({case.inputs},)", namespace)
        return [Program(textwrap.dedent(case.body).strip(), case.arguments, namespace["inputs"])]
    programs = [
        Program(case.sample_body.format(call), ", ".join(f"x{index}: Tensor" for index in range(len(tensors))), tensors)
        for call, tensors in generate_operator_samples(case.callee, case.sample_dtypes, case.sample_keywords)
    ]
    programs.sort(key=lambda program: (not program.inputs[0].is_floating_point(), -program.inputs[0].numel()))
    return programs[:: max(1, -(-len(programs) // _SAMPLE_COUNT))]


def _generate_programs(case):
    programs = _generate_base_programs(case)
    names = case.parameters.split() or (get_parameter_names(case.callee) if case.callee else [])
    for program in (programs[:: len(programs) // 4 + 1] if IS_EXHAUSTIVE else programs[:1]) if names else ():
        rank = getattr(program.inputs[0], "ndim", 0)
        bodies = generate_argument_variants(program.body, case.callee, names, rank)[1:]
        programs = programs + [program._replace(body=body, is_argument_variant=True) for body in bodies]
    return programs


def _build_source(case, programs):
    """One module with a class `Model<index>` for each program, so that the rule runs once."""
    classes = [
        build_model_source(program.body, program.arguments, case.init)
        .removeprefix(HEADER)
        .replace("Model", f"Model{index}", 1)
        for index, program in enumerate(programs)
    ]
    return HEADER + "\n" + textwrap.dedent(case.top) + "\n" + "".join(classes)


def _find_classes(source):
    return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}


@functools.cache
def rewrite_case(case):
    """The source before and after, and for each program that has a fix its class name, itself and its assumptions."""
    programs = _generate_programs(case)
    before = _build_source(case, programs)
    if case.replacement:
        helpers = filter(None, map(registry.find_helper, re.findall(r"\b_\w+", case.replacement)))
        helper_source = "\n".join(helper.source for helper in registry.index_helpers_by_name(helpers).values())
        after = _build_source(case, [programs[0]._replace(body=case.replacement)])
        after = f"from typing import *\n{HEADER}{helper_source}\n{after}"
        return before, after, [("Model0", programs[0], " ".join(RULES[case.rule].unsafe.split()))]
    options = {"select": frozenset({case.rule}), "profile": None, "unsafe_fixes": True, "dynamic": True}
    analysis = analyse_source(before, **options | case.options)
    after, fixed = analysis.apply_fixes().text, []
    old_classes, new_classes = _find_classes(before), _find_classes(after)
    for index, program in enumerate(programs):
        node = old_classes[f"Model{index}"]
        if len(programs) == 1 or ast.dump(node) != ast.dump(new_classes[node.name]):
            findings = [f for f in analysis.findings if len(programs) == 1 or node.lineno <= f.line <= node.end_lineno]
            fixed.append((node.name, program, "\n".join(f.reason for f in findings if f.fix == "unsafe")))
    assert fixed and after != before, f"`{case.rule}` fixes no program of {case.name}:\n{before[:1500]}"
    return before, after, fixed


def _build_model(module, class_name):
    torch.manual_seed(0)
    return getattr(module, class_name)().eval()


def _observe_copy(case, model, inputs, dtype):
    model = copy.deepcopy(model).to(dtype) if case.init else model
    return observe_call(model, inputs, case.normalize)


def _try_original_model(case, model, inputs, dtype):
    try:
        return _observe_copy(case, model, inputs, dtype)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError, AttributeError, OverflowError):
        return None  # PyTorch rejects this variant


def _compare_program(case, program, modules, class_name, seed, real_routes):
    """Yields the mismatches of each route and input variant, as one list for each comparison."""
    original, rewritten = (_build_model(module, class_name) for module in modules)
    captures = {
        f"real {route}": capture_model(route, _build_model(modules[1], class_name), program.inputs, case.dynamic_axes)
        for route in real_routes
    }
    for variant, inputs in generate_input_variants(program.inputs, seed):
        dtype = DTYPES.get(variant)
        if (expected := _try_original_model(case, original, inputs, dtype)) is None:
            continue
        is_half = variant in ("float16", "bfloat16")
        reference = (
            _try_original_model(case, original, cast_inputs(inputs, torch.float64), torch.float64) if is_half else None
        )
        for route in (*case.routes, *(() if dtype or variant == "noncontiguous" else captures)):
            modules[1].torch = torch if route in captures else _get_torch_proxy(route)
            try:
                if route in captures:
                    actual = observe_call(captures[route], inputs, case.normalize)
                else:
                    actual = _observe_copy(case, rewritten, inputs, dtype)
                limits = (0,) if route == "eager" else (case.tolerance_factor, reference)
                differences = list(compare_observations(actual, expected, *limits))
            except Exception as error:
                differences = [("error", repr(error)[:200])]
            yield [Mismatch(route, variant, *difference, program.body, inputs) for difference in differences]
        if program.is_argument_variant:
            break
    modules[1].torch = torch


_get_torch_proxy = functools.cache(build_torch_proxy)


def find_mismatches(case):
    """The differences between the rewritten programs and their originals that no stated assumption excuses."""
    before, after, fixed = rewrite_case(case)
    for text in case.assumptions:
        assert any(text in stated for _, _, stated in fixed), f"no unsafe fix of {case.name} assumes {text!r}"
    modules, mismatches, comparison_count = (load_module(before), load_module(after)), [], 0
    try:
        for seed, (class_name, program, stated) in enumerate(fixed):
            excuses = [excuse for text, excuse in case.assumptions.items() if text in stated]
            for results in _compare_program(case, program, modules, class_name, seed, () if seed else case.real_routes):
                comparison_count += 1
                mismatches += [mismatch for mismatch in results if not any(excuse(mismatch) for excuse in excuses)]
    finally:
        for module in modules:
            unload_module(module)
    assert comparison_count, f"the original of {case.name} raises for every input"
    return mismatches
