"""Which frame of a stack is the model's own."""

import pytest

from trt_codemod.verifier.diagnosis.user_frames import find_user_frame, get_qualified_name
from trt_codemod.verifier.protocol.jobs import Location

FUNCTION = "import torch\ndef rearrange(x):\n    return x.view(-1)\n"
MODULE = "class Block:\n    def forward(self, x):\n        return rearrange(x)\n"
DECORATOR = "def checked(f):\n    def wrapper(*args, **kwargs):\n        return f(*args, **kwargs)\n"
TEXTS = {"function.py": FUNCTION, "module.py": MODULE, "decorator.py": DECORATOR}
SITE_PACKAGES = "/env/site-packages"


@pytest.mark.parametrize(
    ("stack", "expected_index"),
    [
        (["/project/function.py", "/project/module.py"], 0),
        ([f"{SITE_PACKAGES}/einops/function.py", "/project/module.py"], 1),
        ([f"{SITE_PACKAGES}/einops/function.py", f"{SITE_PACKAGES}/models/module.py", "/project/module.py"], 1),
        ([f"{SITE_PACKAGES}/models/function.py", f"{SITE_PACKAGES}/models/module.py", "/project/module.py"], 0),
        ([f"{SITE_PACKAGES}/models/decorator.py", f"{SITE_PACKAGES}/models/module.py"], 1),
        ([f"{SITE_PACKAGES}/models/decorator.py"], 0),
    ],
)
def test_utilities_of_other_libraries_and_decorators_are_skipped(stack, expected_index):
    frames = [Location(path, 3) for path in stack]
    assert find_user_frame(frames, lambda path: TEXTS[path.rpartition("/")[2]]) == frames[expected_index]


def test_a_line_gets_the_name_of_its_function():
    assert [get_qualified_name(MODULE, 3), get_qualified_name(FUNCTION, 1), get_qualified_name("def (", 1)] == [
        "Block.forward",
        "",
        "",
    ]
