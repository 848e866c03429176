"""Sizes that are kept as the values of a tensor."""

import ast

from trt_codemod.analysis.dataflow.scalar_provenance import is_dynamic_size
from trt_codemod.analysis.inference.abstract_value import SEQUENCES, infer_element
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.calls import build_helper_fix, format_call, format_keywords
from trt_codemod.codemods.emit.common import IS_EXPORTED
from trt_codemod.codemods.emit.eager_fallback import uses_observed_facts
from trt_codemod.codemods.emit.export_guards import build_export_only_fix
from trt_codemod.codemods.emit.sizes import format_factory_keywords, load_factory_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_SIZE_TENSOR = load_factory_helper("sizes._size_tensor", "tensor")
_FILL_FUNCTIONS = ("torch.full", "torch.full_like")


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    name = scope.get_qualified_name(node.func)
    if name in _FILL_FUNCTIONS and len(node.args) == 2:
        return _find_fill_violation(scope, node, node.args[1])
    if name not in ("torch.tensor", "torch.as_tensor") or not node.args:
        return None
    appended_items = _find_appended_items(scope, node.args[0])
    if not any(is_dynamic_size(scope, item) for item in (node.args[0], *appended_items)):
        return None
    message = "an engine keeps the sizes in this tensor as constants"
    arguments, sizes = queries.bind_arguments(node, "data", "dtype", "device"), scope.infer_value(node.args[0])
    element = infer_element(sizes)
    items = [element] if element.kind != "unknown" else map(scope.infer_value, appended_items)
    kinds = {(item.kind in SEQUENCES, (infer_element(item) if item.kind in SEQUENCES else item).kind) for item in items}
    if arguments is None or sizes.kind not in SEQUENCES or kinds not in ({(False, "int")}, {(True, "int")}):
        return Violation(node, message, reason="the replacement takes only a list of ints, or of rows of ints")
    data, options = scope.get_placeholder(node.args[0]), format_factory_keywords(scope, arguments)
    if kinds == {(False, "int")}:
        return Violation(node, message, build_helper_fix(scope, node, _SIZE_TENSOR, data, *options))
    row = scope.allocate_temporary("row")
    code = f"torch.stack([{_SIZE_TENSOR.name}({', '.join([f'list({row})', *options])}) for {row} in {data}])"
    fix = Fix(Replace(node, code), (_SIZE_TENSOR,), f"`{scope.format_source(node.args[0])}` is not empty")
    return Violation(node, message, build_export_only_fix(scope, fix))


def _find_appended_items(scope: Scope, node: ast.expr) -> list[ast.expr]:
    """Return the arguments of each `node.append(...)` in this function, if `node` is a variable."""
    if not isinstance(node, ast.Name):
        return []
    calls = (call for call in scope.body.calls if queries.get_dotted_name(call.func) == f"{node.id}.append")
    return [argument for call in calls for argument in call.args]


def _find_fill_violation(scope: Scope, node: ast.Call, fill: ast.expr) -> Violation | None:
    if scope.infer_value(fill).kind != "int" or not is_dynamic_size(scope, fill):
        return None
    message = "Torch-TensorRT cannot fill a tensor with a size that varies"
    keyword_names = {keyword.arg for keyword in node.keywords}
    if not scope.is_pure(fill) or not keyword_names <= {"dtype", "device"}:
        reason = "the replacement does not take these arguments"
        return Violation(node, message, reason=reason, effects={"dynamo": "error"})
    ones = format_call(scope, node.func, node.args[0], 1, *format_keywords(scope, node))
    code = f"{ones} * {scope.get_placeholder(fill)}"
    has_explicit_dtype = scope.get_callee_name(node) == "full_like" or "dtype" in keyword_names
    assumption = "the tensor is not bool" * (has_explicit_dtype and scope.infer_value(node).dtype in ("", "bool"))
    fix = Fix(Replace(node, code), assumes=assumption)
    fix = build_export_only_fix(scope, fix) if assumption or uses_observed_facts(scope) else fix
    return Violation(node, message, fix, effects={"dynamo": "error"})


RULE = Rule(
    name="size-tensor",
    priority=770,
    trigger="frozen-size",
    summary="a size that is put into a tensor gets frozen",
    description="""\
`torch.tensor([h, w])` is a constant to dynamo and the older ONNX exporter, so the engine goes on using fixed sizes.
`torch.full(shape, h)` stops Torch-TensorRT once `h` varies.

The fix builds the tensor from the sizes during an export, and writes the fill as a product with ones.""",
    unsafe="""\
The fix of a fill is unsafe if the source does not show that the tensor is not bool. That of a list of rows assumes that
there is at least one. Both apply only during an export.""",
    advice="compute with the sizes themselves, as in `x[..., 0] / w`",
    effects={"dynamo": "wrong", "onnx": "wrong"},
    callees=("tensor", "as_tensor", "full", "full_like"),
    check=_find_violation,
    helpers=(_SIZE_TENSOR, IS_EXPORTED),
    errors=(r"Could not infer dtype of \S*ITensor",),
    when="dynamic",
    relevant_targets=EXPORT_TARGETS,
)
