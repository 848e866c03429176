import psutil
import pytest
from verifier_support import build_edited_versions, build_source, find_line_number, run_verification, write_source

from trt_codemod.core.errors import CodemodError

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    ("name", "line", "model"),
    [
        ("recipes/run.py", "from neighbour import Model, inputs", "recipes/neighbour.py"),
        ("recipes/my-model.v2.py", "from nets.core import Model, inputs", "nets/core.py"),
        ("nets/run.py", "from .core import Model, inputs", "nets/core.py"),
        ("recipes/random.py", "from cli import Model, inputs", "cli.py"),
    ],
)
def test_the_rewrite_applies_to_modules_that_a_recipe_imports(cpu_batch, name, line, model):
    write_source("", "nets/__init__.py")
    write_source(line, name)
    path = write_source(build_source("return x + 1"), model)
    assert run_verification(cpu_batch, name, build_edited_versions(path, ("x + 1", "x + 2"))).eager_fault.startswith(
        "call 1: output differs"
    )


def test_a_factory_needs_no_recipe(cpu_batch):
    write_source("", "nets/__init__.py")
    write_source(build_source("return x * mask", parameters="x, *, mask") + "\nmake = Model\n", "nets/small.py")
    report = run_verification(
        cpu_batch, "nets.small:make", job={"inputs": ("1..5x8", "mask=1..5x8:bool")}, targets=("dynamo",)
    )
    assert (report.exit_code, report.calls) == (0, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no `Model`"),
        ("Model = 1", "`Model` is not callable"),
        ("Model = list", "returns list, not a torch.nn.Module"),
        ("from torch.nn import ReLU as Model", "defines no `inputs()`"),
        ("from torch.nn import ReLU as Model\ninputs = lambda: 3", "inputs must be a tuple"),
        ("from torch.nn import ReLU as Model\ninputs = lambda: (3,)", "the inputs hold no tensor"),
        ("\nimport missing_package", "recipe.py:2: the original does not run in PyTorch: ModuleNotFoundError"),
        ("\n\ndef (", "recipe.py:3: the original does not run in PyTorch: SyntaxError"),
        ("import sys\nsys.exit('no checkpoint')", "recipe.py:2: the original does not run in PyTorch: SystemExit"),
        ("import os\nos._exit(7)", "ended with status 7"),
        ("import ctypes\nctypes.string_at(0)", "recipe.py:2: the original does not run in PyTorch: segmentation fault"),
        ("input()", "EOFError"),
        (build_source("return x @ x"), "cannot be multiplied"),
        (build_source("return None"), "returns no tensor"),
        (build_source("return x") + "input_sets = lambda: [(torch.ones(3),)]", "input set 2 differs from the first"),
    ],
)
def test_an_invalid_recipe_gives_a_one_line_error(cpu_batch, text, message):
    write_source(text)
    with pytest.raises(CodemodError) as caught:
        run_verification(cpu_batch, "recipe.py")
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_recipe_that_hangs_is_killed_at_the_timeout(cpu_batch, project):
    write_source("import os, pathlib, time\npathlib.Path('pid').write_text(str(os.getpid()))\ntime.sleep(1000)")
    with pytest.raises(CodemodError, match="no result after 3 s"):
        run_verification(cpu_batch, "recipe.py", job={"timeout": 3})
    assert not psutil.pid_exists(int((project / "pid").read_text()))


def test_a_crash_in_one_route_does_not_affect_the_others(cpu_batch):
    recipe = write_source(build_source("if torch.jit.is_tracing():\n    os.abort()\nreturn x + 1", top="import os"))
    report = run_verification(cpu_batch, recipe, targets=("trace", "dynamo"), named_targets=False)
    trace, dynamo = (route.after for route in report.routes)
    assert (trace.outcome.status, trace.outcome.step, dynamo.outcome.status) == ("crash", "capture", "checked")
    assert trace.blame.location.line == find_line_number(recipe, "abort")
    assert report.exit_code == 1
