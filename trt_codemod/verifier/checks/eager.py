"""Records the original's run in eager PyTorch, and compares the rewritten model with that record."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.batchnorm import list_batch_norms, record_constructor_stacks
from trt_codemod.verifier.checks.acceptance import load_acceptance_test
from trt_codemod.verifier.checks.comparison import Expected, find_first_difference
from trt_codemod.verifier.checks.noise import compute_output, compute_outputs, measure_noise, use_deterministic_mode
from trt_codemod.verifier.checks.statefulness import is_repeatable, record_history
from trt_codemod.verifier.checks.vacuity import find_vacuous_comparisons
from trt_codemod.verifier.model.coverage import record_coverage
from trt_codemod.verifier.model.input_generation import collect_axis_sizes, infer_size_grid
from trt_codemod.verifier.model.precision import HALF_DTYPES
from trt_codemod.verifier.model.pytree import Call, Leaves, copy_leaves, has_nan, set_seed
from trt_codemod.verifier.model.recipes import Recipe, load_recipe
from trt_codemod.verifier.model.state import (
    Snapshot,
    capture_state,
    find_near_zero_parameters,
    get_named_tensors,
    randomise_parameters,
)
from trt_codemod.verifier.process.worker import TaskContext
from trt_codemod.verifier.protocol.jobs import EagerResult, Job, Reference
from trt_codemod.verifier.protocol.messages import create_original_error, describe_exception, get_exception_frames

_MAX_INTERIOR_CALLS = 3
_ONLY_EXAMPLES_WARNING = (
    "only the sizes of the examples were tried; define `SIZES` and `inputs_for` to try those between them"
)
_UNREPEATABLE_WARNING = (
    "the same call gives another result after the model's buffers and attributes are reset: "
    "it keeps state elsewhere, or draws random numbers that no seed fixes"
)


@dataclass
class ReferenceRecord:
    calls: list[Call]
    unseeded: dict[str, torch.Tensor]
    """Weights that the seed does not fix. Copying the others too would hide a rewrite that breaks a constructor."""
    observed: Leaves
    expected: Expected

    @staticmethod
    def load_file(reference: Reference) -> "ReferenceRecord":
        """The recipe must be imported, because the inputs may contain instances of its classes."""
        record: ReferenceRecord = torch.load(reference.file, map_location="cpu", weights_only=False, mmap=True)
        return record

    def build_model(self, recipe: Recipe, device: str) -> torch.nn.Module:
        model = recipe.build_model()
        for name, tensor in get_named_tensors(model).items() if self.unseeded else ():
            if name in self.unseeded and self.unseeded[name].shape == tensor.shape:
                tensor.copy_(self.unseeded[name])
        return model.to(device)


def record_original(context: TaskContext, job: Job, file: Path, device: str) -> Reference:
    try:
        with load_recipe(job, job.original) as recipe, use_deterministic_mode():
            return _record_reference(recipe, job, Reference(file, device))
    except CodemodError:
        raise
    except (Exception, SystemExit) as error:
        raise create_original_error(job.recipe, get_exception_frames(error), describe_exception(error)) from None


def _record_reference(recipe: Recipe, job: Job, reference: Reference) -> Reference:
    with record_constructor_stacks(reference.batch_norm_stacks):
        model = recipe.build_model()
    second_tensors = get_named_tensors(recipe.build_model())
    unseeded = {
        name: tensor.clone()
        for name, tensor in get_named_tensors(model).items()
        if name not in second_tensors or tensor.is_sparse or not torch.equal(tensor, second_tensors[name])
    }
    del second_tensors
    model.to(reference.device)
    reference.precision = precision = job.precision or recipe.get_precision() or job.default_precision
    examples, warnings = recipe.create_calls(), []
    half_dtype = next((x.dtype for x in model.parameters() if x.dtype in HALF_DTYPES), None) if job.inputs else None

    def move_to_device(call: Call) -> Call:
        return call.copy(reference.device, cast=(torch.float32, half_dtype or torch.float32))

    calls = list(map(move_to_device, examples))
    reference.dynamic = len({call.get_shapes() for call in calls}) > 1
    if reference.dynamic and (candidates := recipe.generate_interior_calls(examples)) is not None:
        calls += _select_accepted_calls(model, calls, map(move_to_device, candidates))
    elif any(
        len(infer_size_grid(behaviour)) > len(set(behaviour))
        for axes in collect_axis_sizes(calls)
        for behaviour in axes
    ):
        warnings.append(_ONLY_EXAMPLES_WARNING)
    with record_coverage(reference.executed_lines):
        behaviour = observe_model(model, calls)
    if not any(isinstance(leaf, torch.Tensor) for _, leaf in behaviour.outputs[0]):
        raise CodemodError(f"{job.recipe}: the model returns no tensor")
    reference.state = behaviour.changed_state
    if not is_repeatable(model, calls[0], behaviour.outputs[0]):
        # Each further run would differ too, and that would be measured as noise.
        expected = Expected(behaviour.outputs, {}, repeatable=False)
        reference.stateful_call_indices = list(range(len(calls)))
        warnings.append(_UNREPEATABLE_WARNING)
    else:
        if behaviour.changed_state:
            history = record_history(model, calls, map(move_to_device, recipe.generate_extra_calls(examples)))
            calls, reference.stateful_call_indices = history.calls, history.stateful_call_indices
            with record_coverage(reference.executed_lines):
                behaviour = observe_model(model, calls)
            if history.accumulates and not history.significant_count:
                changed = f"the model changes {behaviour.changed_state[0]}, with no clear effect in {len(calls)} calls"
                warnings.append(f"{changed}; an engine that loses it may still go wrong later")
        expected = measure_noise(model, calls, behaviour.outputs, precision)
    torch.save(
        ReferenceRecord([call.copy("cpu") for call in calls], unseeded, behaviour.all_leaves, expected), reference.file
    )
    reference.call_count, reference.batch_norm_count = len(calls), len(list_batch_norms(model))
    inputs_differ = bool(find_first_difference(*(copy_leaves(call.get_tensors(), "") for call in calls[:2])))
    if acceptance_test := load_acceptance_test(recipe, job, model, calls[0]):
        comparison_warnings = acceptance_test.validate_function(expected.outputs)
    else:
        comparison_warnings = find_vacuous_comparisons(expected, replace(job, precision=precision), inputs_differ)
    reference.warnings = comparison_warnings + _collect_warnings(model, behaviour) + warnings
    return reference


def _select_accepted_calls(model: torch.nn.Module, examples: list[Call], candidates: Iterable[Call]) -> list[Call]:
    """Return the first few `candidates` with new sizes that `model` runs after `examples` without returning NaN."""
    initial_state, known_shapes, accepted = Snapshot(model), {call.get_shapes() for call in examples}, list[Call]()
    compute_outputs(model, examples)
    for call in candidates:
        if call.get_shapes() in known_shapes or call.describe_structure() != examples[0].describe_structure():
            continue
        known_shapes.add(call.get_shapes())
        before = Snapshot(model)
        if not _accepts_call(model, call):
            before.restore_state()
            continue
        accepted.append(call)
        if len(accepted) == _MAX_INTERIOR_CALLS:
            break
    initial_state.restore_state()
    return accepted


def _accepts_call(model: torch.nn.Module, call: Call) -> bool:
    try:
        return not has_nan(compute_output(model, call, 0))
    except Exception:
        return False


def compare_rewritten(context: TaskContext, job: Job, reference: Reference) -> EagerResult:
    result = EagerResult()
    try:
        with load_recipe(job, job.sources) as recipe, use_deterministic_mode():
            record = ReferenceRecord.load_file(reference)
            with record_coverage(result.executed_lines):
                model = record.build_model(recipe, reference.device)
                behaviour = observe_model(model, [call.copy(reference.device) for call in record.calls])
            result.message = find_first_difference(record.observed, behaviour.all_leaves)
    except (Exception, SystemExit) as error:
        result.message = f"the rewritten model raises {describe_exception(error)}"
        result.frames = get_exception_frames(error)
    result.is_equal = not result.message
    return result


@dataclass
class ModelBehaviour:
    outputs: list[Leaves]
    all_leaves: Leaves
    changed_state: list[str] = field(default_factory=list)
    """The weights, buffers and attributes that the calls change."""
    uses_random: bool = False
    writes_inputs: bool = False


def observe_model(model: torch.nn.Module, calls: list[Call]) -> ModelBehaviour:
    """Record the outputs, inputs and state after each of `calls`, and then restore the state of `model`."""
    behaviour, snapshot, start = ModelBehaviour([], []), Snapshot(model), dict(capture_state(model, weights=True))
    for index, call in enumerate(calls):
        set_seed(index)
        arguments, generators = call.copy(), _get_generator_states()
        behaviour.outputs.append(copy_leaves(model(*arguments.args, **arguments.kwargs), "output"))
        inputs, state = _copy_inputs(arguments), capture_state(model, weights=index == len(calls) - 1)
        behaviour.uses_random |= generators != _get_generator_states()
        behaviour.writes_inputs |= bool(find_first_difference(_copy_inputs(call), inputs))
        for name, value in state:
            if name not in behaviour.changed_state and (
                name not in start or find_first_difference([("", start[name])], [("", value)])
            ):
                behaviour.changed_state.append(name)
        behaviour.all_leaves += [(f"call {index + 1}: {name}", x) for name, x in behaviour.outputs[-1] + inputs + state]
    snapshot.restore_state()
    if near_zero := find_near_zero_parameters(model):
        with randomise_parameters(near_zero):
            outputs = compute_outputs(model, calls[:1])[0]
        behaviour.all_leaves += [(f"with zero parameters randomised: {name}", x) for name, x in outputs]
        snapshot.restore_state()
    return behaviour


def _copy_inputs(call: Call) -> Leaves:
    return copy_leaves(call.args, "input") + copy_leaves(call.kwargs, "input")


def _get_generator_states() -> list[list[int]]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    return [state.tolist() for state in states]


def _collect_warnings(model: torch.nn.Module, behaviour: ModelBehaviour) -> list[str]:
    warnings = []
    if near_zero := list(find_near_zero_parameters(model)):
        names = ", ".join(near_zero[:3]) + (f" and {len(near_zero) - 3} more" if len(near_zero) > 3 else "")
        warnings.append(f"parameters at or near zero can hide an error in an engine; randomise them: {names}")
    if behaviour.uses_random:
        warnings.append("the model draws random numbers, which an engine will not repeat")
    if behaviour.writes_inputs:
        warnings.append("the model writes to its inputs; for an engine only the outputs are compared")
    return warnings
