"""One-time initialisation in a forward pass does not count as state."""

import pytest
from verifier_support import build_source, run_verification, write_source

pytestmark = pytest.mark.usefixtures("project")

ADD_HOOK = "self.layer.register_forward_hook(lambda layer, inputs, output: output * 2)"
INITIALISATIONS = {
    "hook": ("self.is_ready = False", f"if not self.is_ready:\n    {ADD_HOOK}\n    self.is_ready = True"),
    "new-attribute": ("", f"if not hasattr(self, 'handle'):\n    self.handle = {ADD_HOOK}"),
    "list-of-handles": ("self.handles = []", f"if not self.handles:\n    self.handles.append({ADD_HOOK})"),
    "global-flag": ("", f"if self not in prepared:\n    {ADD_HOOK}\n    prepared.add(self)"),
    "wrapped-layer": (
        "self.is_ready = False",
        "if not self.is_ready:\n    self.layer = nn.Sequential(self.layer, nn.Tanh())\n    self.is_ready = True",
    ),
}


@pytest.mark.parametrize("name", INITIALISATIONS)
def test_an_initialisation_does_not_make_outputs_depend_on_earlier_calls(cpu_batch, name):
    init, forward = INITIALISATIONS[name]
    text = build_source(
        f"{forward}\nreturn self.layer(x)", init=f"self.layer = nn.Linear(8, 8)\n{init}", top="prepared = set()"
    )
    report = run_verification(cpu_batch, write_source(text), targets=("onnx",), narrow=False)
    assert (report.exit_code, report.routes[0].after.outcome.message) == (0, "")


def test_a_hook_that_every_call_adds_is_state(cpu_batch):
    text = build_source(f"{ADD_HOOK}\nreturn self.layer(x)", init="self.layer = nn.Linear(8, 8)")
    report = run_verification(cpu_batch, write_source(text), targets=("onnx",), narrow=False)
    assert (report.exit_code, report.routes[0].after.outcome.cause) == (1, "state")


def test_transformers_returns_hidden_states(cpu_batch):
    text = build_source(
        "return self.encoder(x, output_hidden_states=True).hidden_states[1]",
        top="from transformers import ViTConfig, ViTModel",
        init="sizes = dict(hidden_size=16, num_attention_heads=2, intermediate_size=16, image_size=32)\n"
        "self.encoder = ViTModel(ViTConfig(num_hidden_layers=2, **sizes))",
        inputs="(torch.randn(2, 3, 32, 32),)",
    )
    report = run_verification(
        cpu_batch, write_source(text), targets=("onnx",), exporters=("onnx-dynamo",), narrow=False
    )
    assert (report.exit_code, report.routes[0].after.outcome.message) == (0, "")
