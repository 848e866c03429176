"""`interpolate` to a size that varies."""

import ast

from trt_codemod.analysis.dataflow.constant_propagation import resolve_default_literal
from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.scope import Scope
from trt_codemod.codemods.operator_support.matching import match_operator_use
from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    build_replacement_violation,
    load_operator_helper,
)
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_OPERATOR = "torch.nn.functional.interpolate"
_RESIZE = HelperReplacement(load_operator_helper("dynamic_spatial._interpolate_batch"), overloaded_parameters=("size",))
_MESSAGE = "Torch-TensorRT cannot resize to a size that varies if the batch size varies too"


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or use.import_path != _OPERATOR or not use.operands:
        return None
    image, antialias = scope.infer_value(use.operands[0]), use.get_argument(_OPERATOR, "antialias")
    if not image.input_dependent or min(image.dynamic_dims or (0,)) > 1 or image.dynamic_dims == ():
        return None
    if antialias and getattr(resolve_default_literal(scope, antialias), "value", False):
        return None  # It has a replacement of its own.
    if (size := use.get_argument(_OPERATOR, "size")) is None:
        fix = Fix(Replace(node.func, _RESIZE.helper.name), (_RESIZE.helper,))
        return Violation(node, _MESSAGE, fix, speculative=True) if node.args and use.is_unpacked else None
    return build_replacement_violation(scope, use, _RESIZE, _MESSAGE, speculative=not is_dynamic_size(scope, size))


RULE = Rule(
    name="size-resize",
    priority=700,
    summary="`interpolate` to a computed size fails on dynamo when the batch varies",
    description="""\
Decoders resize to the size of another tensor. Torch-TensorRT's converter handles a varying target size, or a varying
batch, but stops with a `TypeError` about an `ITensor` when it meets both. A varying second axis, as in `mask[None]`,
has the same effect.

For the dynamo route the fix writes a linear or bicubic resize as gathers along each axis. For the nearest mode it makes
the batch one more axis of the resize, with its size unchanged. With a fixed batch, and in every other execution mode,
the operator stays as it is.""",
    unsafe="The fix is unsafe if the source does not show that `size` is a sequence, which TorchScript would need.",
    advice="fix the batch size, or resize by a `scale_factor`",
    effects={"dynamo": "error"},
    callees=("interpolate",),
    check=_find_violation,
    helpers=(_RESIZE.helper,),
    errors=(r"int\(\) argument must be .* not '\S*ITensor'",),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
