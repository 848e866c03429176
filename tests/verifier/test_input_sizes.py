"""Sizes in steps, and sizes inside a range that no example has."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from verifier_support import build_source, run_verification, write_source

from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.model.input_generation import (
    build_size_grids,
    create_random_call,
    generate_interior_sizes,
    select_boundary_sizes,
)
from trt_codemod.verifier.protocol.input_specs import parse_input

pytestmark = pytest.mark.usefixtures("project")

PADS_ODD_SIZES = "if x.shape[0] % 2:\n    x = x + 1\nreturn x * 2"


def get_tested_shapes(batch, text, **job):
    report = run_verification(batch, write_source(text), targets=("onnx",), job={"save": Path("out").resolve(), **job})
    assert report.exit_code == 0, report
    return json.loads(Path("out/recipe.onnx.fp32.json").read_text())["shapes_tried"]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(low=st.integers(1, 9), step=st.integers(1, 4), steps=st.integers(0, 6), seed=st.integers(0, 99))
def test_every_generated_size_is_on_the_grid_and_shared_between_inputs(low, step, steps, seed):
    sizes = range(low, low + step * steps + 1, step)
    axis = f"{sizes[0]}..{sizes[-1]}/{step}"
    specs = [parse_input(f"2x{axis}x{axis}"), parse_input(f"mask={axis}:bool")]
    grids = build_size_grids(specs)
    shapes = [
        create_random_call(specs, point).get_shapes()
        for point in (*select_boundary_sizes(grids), *generate_interior_sizes(grids, seed))
    ]
    assert all(image[1] in sizes and image[2] in sizes and mask[0] == image[1] for image, mask in shapes)
    assert {sizes[0], sizes[-1]} <= {mask[0] for _, mask in shapes}


def test_a_mismatch_at_a_size_between_the_examples_is_detected(cpu_batch):
    report = run_verification(
        cpu_batch, write_source(build_source(PADS_ODD_SIZES)), job={"inputs": ("2..6x8",)}, narrow=False
    )
    outcome = report.routes[0].after.outcome
    assert (outcome.status, outcome.input_set > 2) == ("wrong", True)
    assert " at 3x8: " in outcome.message or " at 5x8: " in outcome.message


def test_sizes_outside_the_grid_are_not_tested(cpu_batch):
    tested = [
        rows for ((rows, _),) in get_tested_shapes(cpu_batch, build_source(PADS_ODD_SIZES), inputs=("2..40/2x8",))
    ]
    assert tested[:3] == [22, 2, 40]
    assert len(set(tested)) == 6
    assert all(rows % 2 == 0 for rows in tested)


def test_a_recipe_creates_consistent_inputs_and_those_that_the_original_rejects_are_dropped(cpu_batch):
    text = build_source(
        "assert x.shape[0] == x.shape[1]\nreturn x[last] * 2", parameters="x, last", inputs="inputs_for(8, 8)"
    )
    text += 'SIZES = {"rows": range(4, 65, 4), "columns": range(4, 65, 4)}\n'
    text += "inputs_for = lambda rows, columns: (torch.randn(rows, columns), torch.tensor([rows - 1]))\n"
    tested = [image for image, _ in get_tested_shapes(cpu_batch, text)]
    assert tested[:4] == [[8, 8], [36, 36], [4, 4], [64, 64]]
    assert len(tested) > 4
    assert all(rows == columns and rows % 4 == 0 for rows, columns in tested)


def test_float_examples_are_resized_by_their_common_divisor(cpu_batch):
    text = build_source("return x * 2", inputs="torch.randn(16, 2)") + "input_sets = lambda: [torch.randn(40, 2)]\n"
    assert sorted(rows for ((rows, _),) in get_tested_shapes(cpu_batch, text)) == [16, 24, 32, 40]


def test_examples_with_lengths_are_not_resized_and_the_report_warns(cpu_batch):
    text = build_source("return x * length", parameters="x, length", inputs="sized(3)")
    text += "sized = lambda n: (torch.randn(n), torch.tensor(n))\ninput_sets = lambda: [sized(8)]\n"
    report = run_verification(cpu_batch, write_source(text), targets=())
    assert report.calls == 2
    assert "define `SIZES` and `inputs_for`" in report.warnings[0]


def test_extra_sizes_do_not_overflow_a_cache(cpu_batch):
    text = build_source("self.used += len(x)\nassert self.used <= 16\nreturn x * 2", init="self.used = 0")
    assert run_verification(cpu_batch, write_source(text), targets=(), job={"inputs": ("1..9x8",)}).calls == 3


def test_inputs_for_needs_sizes(cpu_batch):
    with pytest.raises(CodemodError, match="`inputs_for` needs `SIZES`"):
        run_verification(
            cpu_batch,
            write_source(build_source("return x") + "inputs_for = lambda rows: torch.randn(rows)\nSIZES = [1, 2]"),
        )


def test_an_input_whose_value_is_a_size_gets_bounds_in_the_profile(cpu_batch):
    text = build_source("return x[None].expand(count, 8) * 2", parameters="x, count", inputs="sized(3)")
    text += "sized = lambda n: (torch.randn(8), torch.tensor(n))\ninput_sets = lambda: [sized(5)]\n"
    report = run_verification(cpu_batch, write_source(text), targets=("onnx",), narrow=False)
    assert report.exit_code == 0, report
