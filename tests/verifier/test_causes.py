import runpy

import pytest
import torch
from verifier_support import build_source, find_line_number, run_verification, write_source

from trt_codemod.verifier.diagnosis.classification import explain_error
from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.pytree import Call
from trt_codemod.verifier.protocol.jobs import Job, Location, Outcome
from trt_codemod.verifier.routes.torchscript import ScriptRoute
from trt_codemod.verifier.sizes import FoldedSizes

pytestmark = pytest.mark.usefixtures("project")

SETTINGS = """
class Settings:
    pass

exec("def made(self): pass")
Settings.__init__ = made
"""


@pytest.mark.parametrize(
    ("top", "init", "declared", "expected_code"),
    [
        (SETTINGS, "self.settings = Settings()", "    settings: Settings\n", "self.settings ="),
        ("", "self.names = None", "    names: set[str] | list[str] | None\n", "names: set"),
    ],
)
def test_an_attribute_that_does_not_script_is_reported_with_its_line(cpu_batch, top, init, declared, expected_code):
    text = build_source("return x + 1", top=top, init=init).replace("(nn.Module):\n", f"(nn.Module):\n{declared}")
    recipe = write_source(text)
    (result,) = run_verification(cpu_batch, recipe, targets=("script",)).routes
    assert "does not script" in result.after.outcome.message
    assert result.after.blame.location.line == find_line_number(recipe, expected_code)
    assert "every attribute" in result.after.blame.advice


def test_an_int64_output_in_a_tuple_is_explained():
    message = "We don't have an op for aten::to but it isn't a special case. Argument types: {}, Device, int, bool"
    assert "int32" in explain_error(Outcome(message=message.format("(Tensor, Tensor)")))
    assert explain_error(Outcome(message=message.format("int"))) == ""


def test_a_batch_norm_is_traced_to_the_line_that_builds_it(cpu_batch):
    top = "class Own(nn.BatchNorm1d):\n    def forward(self, x):\n        return x"
    init = "kind = nn.BatchNorm1d\nself.layers = nn.Sequential(kind(8), kind(8))\nself.own = Own(8)"
    recipe = write_source(build_source("return self.own(self.layers(x))", init=init, top=top))
    (stack,) = cpu_batch.get_reference(Job(str(recipe))).batch_norm_stacks
    assert stack == [Location(str(recipe), find_line_number(recipe, "kind(8)"))]


def test_folded_sizes_are_absent_from_the_trace():
    def halve_width(x):
        return x.reshape(x.shape[0] * 2, x.size(1) // 2) + x.numel() + x.size()[1]

    x = torch.randn(3, 8)
    assert "aten::size" in str(torch.jit.trace(halve_width, x, check_trace=False).graph)
    with FoldedSizes():
        traced = torch.jit.trace(halve_width, x, check_trace=False)
    assert not {"aten::size", "aten::numel", "prim::NumToTensor"} & {node.kind() for node in traced.graph.nodes()}
    other = torch.randn(3, 8)
    assert torch.equal(traced(other), halve_width(other))


def test_folded_sizes_are_rejected_by_inputs_of_another_size(cpu_batch):
    recipe = write_source(build_source("return x.reshape(x.size(0) * 2, 4)"))
    job = {"inputs": ("2..4x8",)}
    (free,) = run_verification(cpu_batch, recipe, job=job).routes
    (fixed,) = run_verification(cpu_batch, recipe, job=job | {"fold_sizes": True}, narrow=False).routes
    assert free.after.outcome.step == "check"
    assert (fixed.after.outcome.status, fixed.after.outcome.step) == ("error", "capture")


def test_messages_without_a_line_get_one_from_the_frozen_graph(tmp_path):
    forward = """
        if self.fixed:
            x = x * 2
        if x.size(1) > 4:
            x = x + 1
        x = nn.functional.scaled_dot_product_attention(x, x, x)
        return nn.functional.scaled_dot_product_attention(x, x, x, x[:, :3])
    """
    recipe = write_source(build_source(forward, init="self.fixed = True"))
    model = runpy.run_path(str(recipe))["Model"]().eval()
    route = ScriptRoute(Job(""), ExportWrapper(model, [Call((torch.randn(3, 8),), {})], [], "fp32", tmp_path))
    assert route.find_failing_operator(
        "ArrayRef: invalid index Index = 0; Length = 0"
    ).location.line == find_line_number(recipe, "> 4")
    assert route.find_failing_operator("pop() called on empty stack").location.line == find_line_number(
        recipe, "x[:, :3]"
    )
    assert route.find_failing_operator("something else") is None
