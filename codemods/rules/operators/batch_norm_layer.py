"""`nn.BatchNorm2d` and related layers, whose call of `F.batch_norm` is inside PyTorch."""

import ast

from trt_codemod.analysis.index.layer_construction import LayerClasses
from trt_codemod.analysis.index.module_summary import Class
from trt_codemod.analysis.inference.abstract_value import Ref
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.rules.operators._batch_norm import HOOK_BATCH_NORMS
from trt_codemod.core.edits import Fix, InsertAfter, Replace
from trt_codemod.core.rule import BuilderCheck, Rule, Violation

_LAYERS = frozenset({"SyncBatchNorm", *(f"{lazy}BatchNorm{rank}d" for lazy in ("", "Lazy") for rank in (1, 2, 3))})
_ASSUMPTION = "the model can have a forward hook, which a pickle of the whole model then needs in order to load"
_MESSAGE = "after a convolution, a batch norm layer can give NaN on the script and trace routes"


def _is_batch_norm(scope: Scope, ref: Ref | None) -> bool:
    project = scope.facts.project
    if isinstance(ref, Class):
        bases = [base for base in project.get_mro(ref) if isinstance(base, str)]
        return any(_is_batch_norm(scope, base) for base in bases) and project.find_method(ref, "forward") is None
    name = ref.rpartition(".")[2] if isinstance(ref, str) and ref.startswith("torch.nn.") else ""
    # The fault needs a convolution in front. After `Linear`, batch norm is right.
    return name in _LAYERS and (
        not name.endswith("1d") or scope.function.module.reads_any_name("Conv1d", "ConvTranspose1d")
    )


def _is_in_model(scope: Scope) -> bool:
    return scope.function.owner is not None and scope.facts.project.is_model(scope.function.owner)


def _get_instance_name(scope: Scope) -> str | None:
    """The name of the model, if this is a constructor that always runs to a last line of its own."""
    node = scope.function.node
    parameters = [*node.args.posonlyargs, *node.args.args]
    if node.name != "__init__" or not parameters or not _is_in_model(scope):
        return None
    is_indented = not scope.function.module.lines[node.body[0].lineno - 1][: node.body[0].col_offset].strip()
    returns = any(isinstance(statement, ast.Return) for statement in queries.iterate_statements(node.body))
    name = parameters[0].arg
    is_rebound = scope.body.find_stores(name)
    return None if not is_indented or returns or queries.always_exits_block(node.body) or is_rebound else name


def _is_hook_call(node: ast.AST) -> bool:
    return queries.get_called_name(node).rstrip("_") == HOOK_BATCH_NORMS.name


def _uses_batch_statistics(node: ast.AST | None) -> bool:
    keywords = node.keywords if isinstance(node, ast.Call) else []
    return any(
        keyword.arg == "track_running_stats" and queries.is_constant(keyword.value, False) for keyword in keywords
    )


def _is_model_builder(scope: Scope) -> bool:
    """A function that returns nothing builds no model for a caller: it is a test or a training script."""
    return _is_in_model(scope) or any(getattr(node, "value", None) for node in scope.body.by_type.get(ast.Return, ()))


def _find_constructor_violations(scope: Scope, instance: str) -> list[Violation]:
    statements = scope.function.node.body
    if any(isinstance(statement, ast.Expr) and _is_hook_call(statement.value) for statement in statements):
        return []
    mentions = LayerClasses(scope, _LAYERS, _is_batch_norm).find_references()
    first = next((node for node, parent in mentions if not _uses_batch_statistics(parent)), None)
    fix = Fix(InsertAfter(statements[-1], f"{HOOK_BATCH_NORMS.name}({instance})"), (HOOK_BATCH_NORMS,), _ASSUMPTION)
    return [Violation(first, _MESSAGE, fix)] if first else []


def _find_violations(scope: Scope) -> list[Violation]:
    if not _is_model_builder(scope):
        return []
    if instance := _get_instance_name(scope):
        return _find_constructor_violations(scope, instance)
    body, layers = scope.body, LayerClasses(scope, _LAYERS, _is_batch_norm)
    return [
        Violation(
            call,
            _MESSAGE,
            Fix(
                Replace(call, f"{HOOK_BATCH_NORMS.name}({scope.get_placeholder(call)})"),
                (HOOK_BATCH_NORMS,),
                _ASSUMPTION,
            ),
        )
        for call in body.by_type.get(ast.Call, ())
        if isinstance(call, ast.Call) and layers.is_construction(call)
        if not _uses_batch_statistics(call) and not _is_hook_call(body.parents[call])
    ]


RULE = Rule(
    name="batch-norm-layer",
    priority=80,
    trigger="any-input",
    summary="`nn.BatchNorm2d` gives NaN on the script and trace routes",
    description="""\
This is the fault of `batch-norm`, in a layer of PyTorch. It affects models as simple as `resnet18`.

Such a layer is often in a `Sequential`, where no line of your source calls it, so the fix goes where it is built.
A constructor that names the class gets one last line, which gives each batch norm in the model a forward hook. In any
other function, the call that builds the layer is wrapped. The hook acts only in a scripted or traced model in eval
mode. The layers keep their class, so checkpoints, `isinstance`, `torch.fx` and quantisation work as before.

A layer that has another hook, or that is added after its constructor ends, is left as it was. `BatchNorm1d` is reported
only in a file that names a 1-D convolution: after `Linear` it compiles correctly.

The fault is in the converter's branch for TensorRT-RTX. So the rule runs only if you select it, name script or trace
as a target, or use a profile of your own that shows the fault.""",
    unsafe="""\
The fix is always unsafe, because the hook becomes part of the model:

- A pickle of the whole model names the hook, so it loads only with the rewritten file. One made earlier has no hook.
- In a traced model, a batch norm submodule can no longer be called by itself.
- A scripted model that is not frozen computes the layer twice, and `torch.jit.freeze` no longer folds it into the
  convolution. TensorRT does.
- In a scripted model the result keeps the strides of a transposed input, so a later `view` may raise.
- A model that `torch.ao.quantization` fuses and converts without a calibration run cannot be traced.""",
    advice="fold batch norm into a scale and a shift before compiling, as `verify --fold-batch-norm` does",
    effects={"script": "wrong", "trace": "wrong"},
    check=BuilderCheck(_LAYERS, _find_violations),
    helpers=(HOOK_BATCH_NORMS,),
    on_request=True,
    equivalent_setting="fold_batch_norm",
)
