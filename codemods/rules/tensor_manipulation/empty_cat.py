"""`torch.cat` onto a tensor of shape `(0,)`."""

import ast

from trt_codemod.analysis.dataflow.operator_calls import get_operator_name
from trt_codemod.analysis.dataflow.reaching_definitions import find_last_binding, get_assigned_name, resolve_variable
from trt_codemod.analysis.inference.abstract_value import Value, has_input_dependence
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.calls import build_helper_fix
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.call_arguments import list_sequence_argument
from trt_codemod.core.rule import Rule, Violation


def _infer_cat_result(frame: Frame, call: Arguments) -> Value:
    return result_models.infer_new_tensor(frame, call)._replace(
        dtype="", input_dependent=has_input_dependence(call.all)
    )


CAT_ONTO = read_helper("split_concat._cat_onto", _infer_cat_result)
CAT_ONTO_EMPTY = read_helper("split_concat._cat_onto_empty", _infer_cat_result)

_CAT_FUNCTIONS = ("torch.cat", "torch.concat", "torch.concatenate")
_SIZE_FACTORIES = ("empty", "zeros", "ones", "new_empty", "new_zeros", "new_ones")
_DATA_FACTORIES = ("tensor", "new_tensor", "Tensor", "FloatTensor", "LongTensor")


def _is_empty_tensor(scope: Scope, node: ast.expr) -> bool:
    while get_operator_name(scope, node) in ("to", "cuda", "type_as", "float", "half", "long"):
        node = node.func.value if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ast.Name("")
    name = get_operator_name(scope, node)
    if not isinstance(node, ast.Call) or len(node.args) > 1:
        return False
    items = getattr(node.args[0], "elts", node.args) if node.args else []
    if name in _SIZE_FACTORIES:
        return len(items) == 1 and queries.get_int_literal(items[0]) == 0
    return name in _DATA_FACTORIES and not items and (bool(node.args) or not node.keywords)


def _may_be_empty(scope: Scope, node: ast.expr) -> bool:
    """Whether `node` is initially empty, ignoring the loops and branches that rebind it."""
    binding: ast.AST | None = node
    while isinstance(node, ast.Name) and binding is not None:
        binding = find_last_binding(scope, node.id, binding)
        if isinstance(binding, (ast.Assign, ast.AnnAssign)):
            return (
                get_assigned_name(binding) == node.id
                and binding.value is not None
                and _is_empty_tensor(scope, binding.value)
            )
    return _is_empty_tensor(scope, node)


def _is_candidate(scope: Scope, node: ast.Call) -> bool:
    parts = list_sequence_argument(node, 0, "tensors")
    is_cat = len(parts) > 1 and scope.get_qualified_name(node.func) in _CAT_FUNCTIONS
    return is_cat and any(_may_be_empty(scope, part) for part in parts)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    message = "`cat` with an empty tensor of another rank does not compile"
    accumulator, *rest = list_sequence_argument(node, 0, "tensors")
    arguments = queries.bind_arguments(node, "tensors", "dim", "axis")
    if arguments is None or next(iter(arguments)) != "tensors" or any(isinstance(part, ast.Starred) for part in rest):
        return Violation(node, message, reason="its arguments are not written out in order")
    if any(_may_be_empty(scope, part) for part in rest):
        return Violation(node, message, reason="the empty tensor is not the first")
    dim = arguments.get("dim") or arguments.get("axis")
    helper = CAT_ONTO_EMPTY if _is_empty_tensor(scope, resolve_variable(scope, accumulator)) else CAT_ONTO
    return Violation(node, message, build_helper_fix(scope, node, helper, accumulator, rest, *([dim] if dim else [])))


RULE = Rule(
    name="empty-cat",
    priority=330,
    summary="`torch.cat` onto `torch.empty(0)` fails on script and trace, and falls back on dynamo",
    description="""\
PyTorch lets a tensor of shape `(0,)` be an operand of a `cat` of any rank, so code uses it as the initial value of
an accumulator. TensorRT requires equal ranks.

The fix omits the accumulator while it is empty, and still includes it in the promotion of the result's dtype. Eager
PyTorch still runs the original, and so does the script route for an accumulator that grows in a loop or a branch.""",
    advice="collect the pieces in a list, and call `torch.cat` once",
    effects={"script": "error", "trace": "error", "dynamo": "fallback"},
    callees=("cat", "concat", "concatenate"),
    may_match=_is_candidate,
    check=_find_violation,
    helpers=(CAT_ONTO, CAT_ONTO_EMPTY),
    errors=(r"all concat input tensors must have the same",),
)
