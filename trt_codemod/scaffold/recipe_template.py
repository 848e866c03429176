"""The recipe that `init` writes for the user to fill in."""

_MODEL = '''\
"""Tells trt-codemod how to build the model and how to call it. Fill it in, then run `trt-codemod verify`."""

import torch


def Model():
    """Returns the module to deploy."""
    raise NotImplementedError("fill in Model() in the recipe: import your model, build it and return it")


def inputs():
    """Returns the arguments of one call, as a tuple or as a dict of keywords."""
    return (torch.randn(2, 3, 224, 224),)
'''
_INPUT_SETS = '''\
def input_sets():
    """Returns further calls. An axis whose size differs between calls is dynamic."""
    return [(torch.randn(1, 3, 224, 224),), (torch.randn(8, 3, 224, 224),)]
'''


def render_recipe_template(*, dynamic: bool) -> str:
    if dynamic:
        return f"{_MODEL}\n\n{_INPUT_SETS}"
    commented = "".join(f"# {line}" for line in _INPUT_SETS.splitlines(keepends=True))
    return f"{_MODEL}\n\n# If the sizes of the inputs vary:\n{commented}"
