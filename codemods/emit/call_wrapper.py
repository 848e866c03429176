"""Wraps a call in a helper that receives the callee as its first argument."""

import ast

from trt_codemod.analysis.inference.abstract_value import PRESUMED, Value, has_input_dependence, make_opaque_roots
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Helper, Replace


def _infer_layer_result(frame: Frame, call: Arguments) -> Value:
    """Presume a tensor, as for the call of a layer, although the result may be a tuple of tensors."""
    return Value(
        "tensor",
        make_opaque_roots("the result of a layer", call.node.lineno),
        has_input_dependence(call.all),
        confidence=PRESUMED,
    )


def load_call_wrapper(name: str, *dependencies: Helper) -> Helper:
    return read_helper(name, _infer_layer_result, *dependencies)


CALL_WITH_OVERRIDES = load_call_wrapper("capture._call_with_overrides")


def is_script_fallback(scope: Scope, call: ast.Call) -> bool:
    """Return whether `call` is the original call that `build_wrapped_call_fix` retains for TorchScript."""
    parent = scope.body.parents[call]
    return isinstance(parent, ast.IfExp) and queries.get_called_name(parent.orelse).startswith("_call_")


def build_wrapped_call_fix(scope: Scope, call: ast.Call, helper: Helper, assumption: str = "") -> Fix:
    """TorchScript cannot pass a layer or an operator to a function, so the fix retains `call` for it."""
    positional = [
        f"*{scope.get_placeholder(a.value)}" if isinstance(a, ast.Starred) else scope.get_placeholder(a)
        for a in call.args
    ]
    keywords = [
        f"{k.arg}={scope.get_placeholder(k.value)}" if k.arg else f"**{scope.get_placeholder(k.value)}"
        for k in call.keywords
    ]
    callee, arguments = scope.get_placeholder(call.func), ", ".join([*positional, *keywords])
    code = f"{helper.name}({callee}, {arguments})"
    if all(keyword.arg for keyword in call.keywords):  # with `**`, it never was scriptable
        code = f"{callee}({arguments}) if torch.jit.is_scripting() else {code}"
        is_statement_value = isinstance(scope.body.parents[call], (ast.Assign, ast.AnnAssign, ast.Return))
        code = code if is_statement_value else f"({code})"
    return Fix(Replace(call, code), (helper,), assumption)
