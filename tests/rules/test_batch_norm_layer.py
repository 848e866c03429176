import copy
import io
import pickle
import random
import textwrap
import warnings

import pytest
import torch
from harness import (
    HEADER,
    assert_same,
    build_model_source,
    capture_model,
    collect_findings,
    instantiate_model,
    load_module,
    record_behaviour,
    rewrite_source,
)
from torch import nn
from torch.ao import quantization

OPTIONS = {"select": frozenset({"batch-norm-layer"}), "unsafe_fixes": True}
HOOKED = "_hook_batch_norms(self)"
PAIR = "self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())"


def build_source(init, top=""):
    return build_model_source("return self.layers(x)", init=init, top=top, inputs="torch.randn(2, 3, 6, 6)")


def rewrite_user_code(source):
    """Return the rewritten `source` without its helpers. Asserts that the result has no findings."""
    after = rewrite_source(source, **OPTIONS)
    assert collect_findings(after, **OPTIONS) == []
    return after.partition("    return model\n\n\n")[2]


def instantiate_with_random_state(source):
    net, inputs = instantiate_model(source)
    for tensor in net.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    return net, inputs


def format_frozen_graph(captured):
    return str(torch.jit.freeze(captured).graph)


@pytest.mark.parametrize(
    ("init", "top"),
    [
        (PAIR, ""),
        ("norm = nn.BatchNorm2d\nself.layers = norm(3)", ""),
        ("self.layers = Norm(3)", "from torch.nn import BatchNorm2d as Norm"),
        ("self.layers = Norm(3)", "Norm = nn.BatchNorm2d"),
        (
            "self.layers = Slow(3)",
            "from functools import partial\nN = nn.BatchNorm2d\nSlow = partial(\n    N, eps=0.1\n)",
        ),
        ("self.layers = NORMS['batch'](3)", "NORMS = {\n    'batch': nn.BatchNorm2d,\n    'none': nn.Identity,\n}"),
        ("self.layers = NORMS.get('batch')(3)", "NORMS = dict(batch=nn.BatchNorm2d)"),
        ("self.layers = make(3)", "make = lambda width: nn.BatchNorm2d(width)"),
        ("self.layers = Tuned(3)", "class Tuned(nn.BatchNorm2d):\n    pass"),
        ("self.layers = nn.LazyBatchNorm2d()\nself.layers(torch.ones(2, 3, 1, 1))", ""),
        ("self.layers = nn.Sequential(nn.Flatten(2), nn.Conv1d(3, 4, 3), nn.BatchNorm1d(4))", ""),
        ("self.layers = nn.Sequential()\nfor n in range(2):\n    self.layers.append(nn.BatchNorm2d(3))  # two", ""),
    ],
)
def test_the_hook_call_is_appended_to_the_constructor(init, top):
    before = build_source(init, top)
    (finding,) = collect_findings(before, **OPTIONS)
    assert (finding.fix, finding.targets) == ("unsafe", ("script", "trace"))
    assert f"{init.splitlines()[-1]}\n        {HOOKED}\n\n    def forward" in rewrite_user_code(before)
    after = rewrite_source(before, **OPTIONS)
    assert_same(record_behaviour(after), record_behaviour(before))
    (original, inputs), rewritten = instantiate_with_random_state(before), instantiate_with_random_state(after)[0]
    for route in ("script", "trace"):
        captured = capture_model(route, rewritten, inputs)
        assert "aten::batch_norm" not in format_frozen_graph(captured)
        assert_same(captured(*inputs), original(*inputs), 1e-5)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "class A(nn.Sequential):\n  def __init__(me, norm=nn.BatchNorm2d):\n    super().__init__(norm(3))",
            "    super().__init__(norm(3))\n    _hook_batch_norms(me)",
        ),
        (
            "class A(nn.Module):\n    norm = nn.BatchNorm2d\n    def __init__(self):\n        self.a = self.norm(3)\n",
            f"self.norm(3)\n        {HOOKED}\n",
        ),
        (
            "class A(nn.Module):\n    def __init__(self):\n        self.a = nn.BatchNorm2d(3); \\\n\n",
            f"nn.BatchNorm2d(3); \\\n\n        {HOOKED}\n",
        ),
        (
            "class A(nn.Module):\n    def __init__(self): self.a = nn.BatchNorm2d(3)\n",
            "self.a = _hook_batch_norms(nn.BatchNorm2d(3))\n",
        ),
        (
            "class A(nn.Module):\n    def __init__(self, n):\n        if n:\n            return\n"
            "        self.a = nn.BatchNorm2d(3)\n",
            "self.a = _hook_batch_norms(nn.BatchNorm2d(3))\n",
        ),
        (
            "def block(norm=None):\n    norm = norm or nn.BatchNorm2d\n    return nn.Sequential(norm(3), nn.ReLU())\n",
            "return nn.Sequential(_hook_batch_norms(norm(3)), nn.ReLU())\n",
        ),
        (
            "class A(nn.Module):\n    pass\n\n\ndef small():\n    return A(norm=nn.BatchNorm2d)\n",
            "return _hook_batch_norms(A(norm=nn.BatchNorm2d))\n",
        ),
        (
            "class A(nn.Module):\n  def __init__(self):\n    self.a = nn.BatchNorm2d(3)\n"
            "    class B(nn.Module):\n      def __init__(this):\n        this.b = nn.BatchNorm2d(3)\n",
            f"this.b = nn.BatchNorm2d(3)\n        _hook_batch_norms(this)\n    {HOOKED}\n",
        ),
    ],
)
def test_other_construction_patterns_are_hooked(before, after):
    for newline in ("\n", "\r\n"):
        text = rewrite_source(f"{HEADER}\n\n{before}".replace("\n", newline), **OPTIONS)
        assert text.endswith(after.replace("\n", newline))
        assert collect_findings(text, **OPTIONS) == []


@pytest.mark.parametrize(
    ("init", "top"),
    [
        ("self.frozen = [m for m in self.modules() if isinstance(m, (nn.BatchNorm2d, nn.GroupNorm))]", ""),
        ("self.plain = type(self) is nn.BatchNorm2d or type(self) in NORMS", "NORMS = (nn.BatchNorm2d,)"),
        ("self.layers: nn.BatchNorm2d = nn.Identity()", ""),
        ("self.layers = nn.BatchNorm2d(3, track_running_stats=False)", ""),
        ("self.layers = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6))", ""),
        ("self.layers = nn.SyncBatchNorm.convert_sync_batchnorm(nn.ReLU())", ""),
        ("self.layers = Own(3)", "class Own(nn.BatchNorm2d):\n    def forward(self, x):\n        return x"),
        ("self.layers = BatchNorm2d(3)", "from other_library import BatchNorm2d"),
        ("self.name = 'BatchNorm2d'", "def test_it():\n    assert nn.BatchNorm2d(3).affine"),
        ("pass", "class Trainer:\n    def __init__(self):\n        self.norm = nn.BatchNorm2d(3)"),
        ("pass", "def settings():\n    return dict(norm=nn.BatchNorm2d)"),
        ("pass", "def normed(x):\n    layer = globals()['nn.BatchNorm2d']\n    return layer(x)"),
    ],
)
def test_no_findings(init, top):
    assert collect_findings(build_source(init, top), **OPTIONS) == []


def test_dynamo_and_onnx_need_no_change():
    assert collect_findings(build_source(PAIR), targets=("dynamo", "onnx")) == []
    net, inputs = instantiate_model(rewrite_source(build_source(PAIR), **OPTIONS))
    assert (
        capture_model("export", net, inputs).code
        == capture_model("export", instantiate_model(build_source(PAIR))[0], inputs).code
    )
    torch.onnx.export(net, inputs, file := io.BytesIO(), dynamo=False, do_constant_folding=False)
    assert b"BatchNormalization" in file.getvalue()


def test_the_hook_keeps_other_fixes_safe():
    body = "y = self.conv(x)\ny[:, 0] = 0.5\nreturn y"
    hooked = rewrite_source(
        build_model_source(body, init="self.conv = nn.Conv2d(3, 3, 1)\nself.norm = nn.BatchNorm2d(3)"), **OPTIONS
    )
    assert [(finding.rule, finding.fix) for finding in collect_findings(hooked, extend_select=OPTIONS["select"])] == [
        ("slice-write", "safe")
    ]


@pytest.mark.parametrize("seed", range(12))
def test_random_layers_train_and_run_as_before(seed):
    draw = random.Random(seed)
    rank, flags = draw.randint(1, 3), [draw.random() < 0.6 for _ in range(2)]
    options = f"eps={draw.choice([1e-5, 0.1])}, momentum={draw.choice([None, 0.3])}, affine={flags[0]}"
    norm = f"nn.BatchNorm{rank}d(4, {options}, track_running_stats=bool({flags[1]}))"
    init = f"self.layers = nn.Sequential(nn.Conv{rank}d(3, 4, 1), {norm}, nn.ReLU(inplace=True))"
    before = build_model_source("return self.layers(x)", init=init, inputs=f"torch.randn(2, 3, {'3, ' * rank})")

    def run_training_step(source, route):
        net, inputs = instantiate_model(source)
        net = capture_model(route, net, inputs) if route else net
        net.train()(*inputs).square().sum().backward()
        return [net.eval()(*inputs), net.state_dict(), [parameter.grad for parameter in net.parameters()]]

    assert_same(run_training_step(rewrite_source(before, **OPTIONS), ""), run_training_step(before, ""))
    assert_same(run_training_step(rewrite_source(before, **OPTIONS), "script"), run_training_step(before, ""), 1e-5)


def test_the_layer_class_is_unchanged_and_the_layer_is_copyable():
    (original, inputs), net = (
        instantiate_with_random_state(build_source(PAIR)),
        instantiate_with_random_state(rewrite_source(build_source(PAIR), **OPTIONS))[0],
    )
    assert repr(net) == repr(original)
    torch.jit.save(capture_model("script", net, inputs), saved := io.BytesIO())
    saved.seek(0)
    for duplicate in (copy.deepcopy(net), pickle.loads(pickle.dumps(net)), torch.fx.symbolic_trace(net)):
        assert_same(duplicate(*inputs), original(*inputs))
        assert "aten::batch_norm" not in format_frozen_graph(capture_model("script", duplicate.eval(), inputs))
    assert_same(torch.jit.load(saved)(*inputs), original(*inputs), 1e-5)
    assert_same(torch.compile(net, backend="eager", fullgraph=True)(*inputs), original(*inputs))


def test_layers_that_several_files_hook_get_one_hook():
    inner, outer = (
        instantiate_model(rewrite_source(build_source(PAIR), **OPTIONS))[0],
        load_module(rewrite_source(build_source(PAIR), **OPTIONS)).Model(),
    )
    outer.layers = nn.Sequential(inner, nn.Conv2d(4, 3, 1), outer.layers)
    type(outer).__init__.__globals__["_hook_batch_norms"](outer)
    assert [len(module._forward_hooks) for module in outer.modules() if isinstance(module, nn.BatchNorm2d)] == [1, 1]
    x = torch.randn(1, 3, 8, 8)
    assert_same(capture_model("script", outer.eval(), (x,))(x), outer(x), 1e-5)


@pytest.mark.parametrize(
    "change",
    [
        "norm.register_forward_hook(lambda layer, inputs, output: output * 2)",
        "norm.register_forward_hook(lambda layer, inputs, output: output * 2, prepend=True)",
        "norm.register_forward_pre_hook(lambda layer, inputs: inputs[0] * 2)",
        "norm.forward = torch.tanh",
        "norm.running_mean = norm.running_var = None",
        "norm.__class__ = type('Halved', (type(norm),), {'forward': lambda self, x: x / 2})",
        "norm.train()",
    ],
)
@pytest.mark.parametrize("early", [True, False])
def test_a_modified_layer_is_traced_as_in_the_original(change, early):
    def run_trace(source):
        net, inputs = instantiate_with_random_state(source)
        exec("" if early else change, {"norm": net.layers[1], "torch": torch, "__name__": __name__})
        return capture_model("trace", net, inputs)(*inputs)

    before = build_source(f"{PAIR}\nnorm = self.layers[1]\n{change if early else ''}")
    assert_same(run_trace(rewrite_source(before, **OPTIONS)), run_trace(before), 1e-5)


@pytest.mark.parametrize("fused", [True, False])
def test_quantisation_gives_the_same_model(fused):
    def run_quantised_model(source):
        net, inputs = instantiate_with_random_state(source)
        if fused:
            quantization.fuse_modules(net.layers, [["0", "1"]], inplace=True)
        net = quantization.QuantWrapper(net)
        net.qconfig = quantization.default_qconfig
        quantization.prepare(net, inplace=True)(*inputs)
        net = quantization.convert(net)
        routes = ("script", "trace") if fused else ("trace",)  # PyTorch cannot script its quantised batch norm
        return [net(*inputs), *(capture_model(route, net, inputs)(*inputs) for route in routes)]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_same(
            run_quantised_model(rewrite_source(build_source(PAIR), **OPTIONS)), run_quantised_model(build_source(PAIR))
        )


def test_unusual_owner_classes_are_constructed_as_before():
    source = HEADER + textwrap.dedent("""
        from fractions import Fraction


        class Early(nn.Module):
            def __init__(self):
                self.kind = nn.BatchNorm2d


        class Shadowed(nn.Module):
            def __init__(self):
                super().__init__()
                self.modules = [1]
                self.scripted = torch.jit.script(nn.ModuleDict({"a": nn.BatchNorm2d(3)}))


        class Foreign(Fraction):
            def __init__(self):
                self.norm = nn.BatchNorm2d(3)
    """)
    assert len(collect_findings(source, **OPTIONS)) == 3
    module = load_module(rewrite_source(source, **OPTIONS))
    assert (module.Early().kind, module.Shadowed().modules, module.Foreign()) == (nn.BatchNorm2d, [1], 0)
