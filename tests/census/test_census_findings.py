"""Which uses of an operator `check` reports from the table, and what it writes for them."""

import pytest
from harness import assert_same, build_model_source, collect_findings, record_behaviour, rewrite_body, rewrite_source

from trt_codemod.codemods import RULES
from trt_codemod.codemods.operator_support.matching import PARAMETERS
from trt_codemod.codemods.operator_support.replacements import REPLACEMENTS
from trt_codemod.codemods.operator_support.table import FAILING_ENTRIES
from trt_codemod.codemods.operator_support.violations import REPORTED_ENTRIES

EXPORT_OPTIONS = {"targets": ("dynamo", "onnx")}


def check_body(body, init="", top="", arguments="x", **options):
    return collect_findings(build_model_source(body, arguments, init, top), **(EXPORT_OPTIONS | options))


def list_reported_rules(body, init="", top="", **options):
    return [finding.rule for finding in check_body(body, init, top, **options)]


@pytest.mark.parametrize(
    ("body", "top"),
    [
        ("return torch.erfinv(x)", ""),
        ("return x.erfinv()", ""),
        ("return x.clone().erfinv_()", ""),
        ("return torch.Tensor.erfinv(x)", ""),
        ("return torch.special.erfinv(x)", ""),
        ("return inverse(x)", "from torch import erfinv as inverse"),
        ("return x.long() & 15", ""),
        ("return ~x.long()", ""),
        ("return x.long() << 2", ""),
        ("bits = x.long()\nbits ^= x.long() + 1\nreturn bits", ""),
    ],
)
def test_an_operator_is_reported_once_for_every_alias(body, top):
    [finding] = check_body(body, top=top)
    assert (finding.rule, finding.targets, finding.effect) == ("unsupported-operator", ("dynamo", "onnx"), "error")
    assert finding.fix is None and finding.reason and finding.advice


def test_the_message_states_how_each_selected_route_fails():
    assert (
        check_body("return x.cumprod(1)")[0].message
        == "`cumprod` stays in PyTorch on dynamo, and does not export on ONNX"
    )
    assert check_body("return x.diff()")[0].message == "`diff` does not export with the older ONNX exporter"
    [on_dynamo] = check_body("return x.cumprod(1)", targets=("dynamo",))
    assert (on_dynamo.message, on_dynamo.effect) == ("`cumprod` stays in PyTorch on dynamo", "fallback")


@pytest.mark.parametrize(
    ("body", "targets"),
    [("return x.diff()", ("dynamo",)), ("return F.glu(x)", ("onnx",)), ("return x.erfinv()", ("script", "trace"))],
)
def test_a_route_that_supports_the_operator_gets_no_finding(body, targets):
    assert check_body(body, targets=targets) == []


@pytest.mark.parametrize(
    ("failing", "supported"),
    [
        ("F.interpolate(x, (4, 4), mode='bicubic', antialias=True)", "F.interpolate(x, (4, 4), mode='bicubic')"),
        ("F.interpolate(x, (4, 4), None, 'nearest-exact')", "F.interpolate(x, (4, 4), None, self.mode)"),
        ("F.max_pool2d(x, 2, return_indices=True)", "F.max_pool2d(x, 2, return_indices=False)"),
        ("F.avg_pool2d(x, 2, divisor_override=1)", "F.avg_pool2d(x, 2, divisor_override=None)"),
        ("F.one_hot(x)", "F.one_hot(x, 5)"),
        ("F.one_hot(x)", "F.one_hot(x, **self.options)"),
        ("x.argmax()", "x.argmax(dim=1)"),
        ("x.roll(1)", "x.roll(1, 2)"),
        ("x.max(1)[1]", "x.max(1)[0]"),
        ("x.max(1).indices", "torch.max(x, x.abs())[1]"),
        ("x.long() | 1", "(x > 0) | (x < -1)"),
        ("x.topk(5000)[0]", "x.topk(3840)[0]"),
        ("x.topk(min(5000, x.size(1)))[0]", "x.topk(self.k)[0]"),
        ("F.grid_sample(x, x)", "F.grid_sample(x, x, 'nearest')"),
    ],
)
def test_an_operator_that_fails_for_some_arguments_is_reported_for_those_only(failing, supported):
    assert len(check_body(f"return {failing}")) == 1
    assert check_body(f"return {supported}") == []


def test_unused_indices_are_not_reported():
    assert check_body("best, _ = x.max(1)\nreturn best") == []
    assert list_reported_rules("best, at = x.max(1)\nreturn best * at") == ["unsupported-operator"]


@pytest.mark.parametrize(
    "body",
    [
        "return x * torch.cumprod(torch.linspace(0.9, 0.1, 8), 0)",
        "return x * torch.bucketize(torch.arange(x.size(1)), self.edges)",
        "return x * (x.size(0) << 2)",
        "return self.encoder(x).latent_dist.mode()",
        "return x * np.diff(self.edges)[0]",
        "if self.training:\n    x = x.erfinv()\nreturn x",
    ],
)
def test_an_operator_outside_the_engine_is_not_reported(body):
    assert check_body(body, top="import numpy as np") == []


def test_a_python_check_is_not_reported_as_an_engine_operator():
    assert "unsupported-operator" not in list_reported_rules("assert torch.isfinite(x).all()\nreturn x")


def test_legacy_exporter_rejects_an_operator_even_on_weights():
    [finding] = check_body("return x * self.decay.cumprod(0)", "self.decay = nn.Parameter(torch.rand(8))")
    assert finding.message == "`cumprod` does not export with the older ONNX exporter"


def test_operands_computed_from_sizes_are_reported_for_dynamic_sizes():
    body = "return x * torch.bucketize(torch.arange(x.size(1)), self.edges)"
    assert list_reported_rules(body) == []
    assert list_reported_rules(body, dynamic=True) == ["unsupported-varying"]


def test_an_operator_that_needs_static_sizes_is_reported_only_for_dynamic_sizes():
    body = "return F.pad(x, (1, 1, 1, 1), mode='circular')"
    assert list_reported_rules(body) == []
    assert list_reported_rules(body, dynamic=True) == ["unsupported-varying"]
    assert list_reported_rules("return F.pad(x, (1, 1, 1, 1))", dynamic=True) == []


@pytest.mark.parametrize(
    "body",
    [
        "return F.fold(x, (6, 8), 2, stride=2)",
        "return torch.linalg.inv(x)",
        "return x.index_add(0, x.long(), x)",
        "return x.masked_select(x > 0)",
        "return x.nonzero()",
        "return torch.unique(x)",
        "return x.argsort(stable=True)[..., :5]",
        "return torch.view_as_real(torch.view_as_complex(x) * torch.polar(x, x))",
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_no_violation_is_reported_twice(body, dynamic):
    assert len(check_body(body, dynamic=dynamic)) == 1


@pytest.mark.parametrize(
    ("init", "top", "k"),
    [("self.k = 5000", "", "self.k"), ("", "KEPT = 5000", "KEPT")],
)
def test_a_large_k_is_resolved_to_its_literal(init, top, k):
    assert list_reported_rules(f"return x.topk({k})[0]", init, top) == ["large-topk"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x.cumprod(dim=1)", "return _cumprod(x, dim=1)"),
        ("return torch.cummax(input=x, dim=1).indices", "return _cummax(t=x, dim=1)[1]"),
        ("return torch.deg2rad(x + 1) ** 2", "return ((x + 1) * (torch.pi / 180)) ** 2"),
        ("return (x > 0).all(dim=1)", "return ~(~(x > 0)).any(dim=1)"),
        ("return F.adaptive_max_pool2d(x, 1)", "return _adaptive_max_pool2d(x, [1, 1])"),
        (
            "return F.max_pool2d(x, 3, 2, 1, 1, False, True)",
            "return _max_pool2d_with_indices(x, [3, 3], [2, 2], [1, 1])",
        ),
    ],
)
def test_rewrite(before, after):
    assert rewrite_body(before, **EXPORT_OPTIONS) == after


@pytest.mark.parametrize(
    ("body", "fix", "reason"),
    [
        ("return x.cumprod(1, dtype=torch.double)", None, "does not take these arguments"),
        ("return x.cumprod(*self.arguments)", None, "does not take these arguments"),
        ("return x.clone().cumprod_(1)", None, "in place"),
        ("return F.max_pool2d(x, 2, ceil_mode=True, return_indices=True)", None, "`ceil_mode`"),
        ("return torch.copysign(x, -1.0)", None, "needs a tensor"),
        ("return torch.bincount(x)", None, "depends on the values"),
        ("pair = x.cummax(1)\nreturn pair.values", None, "read by name"),
        ("return x.cummax(1)", "unsafe", "`.values`"),
        ("return torch.copysign(x, self.sign)", "unsafe", "`self.sign` is a tensor"),
        ("return F.adaptive_max_pool2d(x, self.size)", "unsafe", "whenever TorchScript"),
        ("return torch.fft.rfft(x)", "unsafe", "is made real"),
        ("z = torch.fft.rfft(x)\nz[..., 0] = 0\nreturn z.abs()", "unsafe", "not changed in place"),
        ("return self.head(torch.fft.rfft(x)).abs()", "unsafe", "is made real"),
    ],
)
def test_a_fix_that_cannot_be_safe_has_a_reason(body, fix, reason):
    [finding] = [
        finding for finding in check_body(body) if finding.rule in ("unsupported-operator", "fourier-transform")
    ]
    assert finding.fix == fix
    assert reason in finding.reason


def test_a_layer_is_reported_where_it_is_called():
    init = "self.pool = nn.AdaptiveMaxPool2d(1)"
    [finding] = check_body("return self.pool(x)", init)
    assert (finding.rule, finding.fix) == ("unsupported-layer", "unsafe")
    after = rewrite_body("return self.pool(x)", init=init, unsafe_fixes=True, **EXPORT_OPTIONS)
    replacement = "_adaptive_max_pool2d(x,torch.nn.modules.utils._pair(self.pool.output_size))"
    assert f'{replacement}iftorch.jit.is_scripting()or_route()!="eager"elseself.pool(x)' in "".join(after.split())


def test_eager_still_runs_the_hooks_of_a_replaced_layer():
    init = "self.pool = nn.AdaptiveMaxPool2d(1)\nself.pool.register_forward_hook(lambda layer, inputs, y: -y)"
    before = build_model_source("return self.pool(x)", init=init, inputs="torch.randn(1, 2, 4, 4)")
    after = rewrite_source(before, unsafe_fixes=True, **EXPORT_OPTIONS)
    assert after != before
    assert_same(record_behaviour(after), record_behaviour(before))


@pytest.mark.parametrize("layer", ["nn.MaxPool2d(2)", "nn.AvgPool2d(2)", "nn.Upsample(scale_factor=2)", "GLU()"])
def test_other_layers_are_not_reported(layer):
    assert check_body("return self.layer(x)", f"self.layer = {layer}", "from elsewhere import GLU") == []


def test_a_layer_with_settings_that_the_replacement_lacks_gets_no_fix():
    [finding] = check_body("return self.pool(x)", "self.pool = nn.MaxPool2d(2, return_indices=True, ceil_mode=True)")
    assert (finding.fix, finding.reason) == (None, "the replacement does not take this `ceil_mode`")


def test_every_replacement_fixes_an_entry_that_is_reported():
    assert REPLACEMENTS.keys() <= {entry.name for entry in REPORTED_ENTRIES}


def test_an_argument_that_determines_a_finding_is_also_bound_by_position():
    by_keyword_only = {"dtype", "indices", "decimals", "stable", "rounding_mode", "approximate", "values", "k"}
    for entry in FAILING_ENTRIES.values():
        parameters = PARAMETERS.get(entry.operator.rpartition(".")[2], "").split()
        assert entry.conditions.keys() - by_keyword_only <= set(parameters), entry.name


def test_no_two_helpers_share_a_name():
    sources = {}
    for helper in (
        dependency
        for rule in RULES.values()
        for root_helper in rule.helpers
        for dependency in root_helper.walk_dependencies()
    ):
        sources.setdefault(helper.name, set()).add(helper.source)
    operator_helpers = {
        n.name
        for name in ("unsupported-operator", "fourier-transform")
        for h in RULES[name].helpers
        for n in h.walk_dependencies()
    }
    assert [name for name in operator_helpers if len(sources[name]) > 1] == []
