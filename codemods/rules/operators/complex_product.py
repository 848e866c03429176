"""A product of complex tensors that is turned back into pairs of reals, as in rotary embeddings."""

import ast

from trt_codemod.analysis.dataflow.reaching_definitions import find_last_binding, find_uses, resolve_variable
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.rule import Rule, Violation

COMPLEX_PRODUCT = read_helper("complex_product._complex_product", result_models.infer_new_tensor)

POLAR_PAIRS = read_helper("complex_product._polar_pairs", result_models.infer_new_tensor)

_MESSAGE = "TensorRT has no complex tensors"


def _is_unchanged(scope: Scope, definition: ast.expr, use: ast.expr) -> bool:
    """Return whether the arguments of `definition` have the same values if they are evaluated at `use`."""
    body = scope.body
    start, end = body.get_statement(definition), body.get_statement(use)
    if body.get_block(start) is not body.get_block(end) or not all(map(scope.is_pure, getattr(definition, "args", ()))):
        return False
    between = body.get_block(start)[body.get_block_index(start) + 1 : body.get_block_index(end)]
    writes = any(not isinstance(statement, ast.Assign) for statement in between) or any(
        queries.get_called_name(part).endswith("_")
        or (isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store))
        for part in queries.walk_nodes(*between)
    )
    names = queries.find_loaded_names(definition)
    return not writes and all(
        find_last_binding(scope, name, definition) is find_last_binding(scope, name, use) for name in names
    )


def _build_real_view(scope: Scope, definition: ast.expr) -> str | None:
    """Return code for `view_as_real(definition)` that creates no complex tensor."""
    if (
        not isinstance(definition, ast.Call)
        or definition.keywords
        or any(isinstance(a, ast.Starred) for a in definition.args)
    ):
        return None
    name, arguments = scope.get_qualified_name(definition.func), ", ".join(map(scope.get_placeholder, definition.args))
    return {"torch.view_as_complex": arguments, "torch.polar": f"_polar_pairs({arguments})"}.get(name)


def _build_factor_real_view(scope: Scope, factor: ast.expr) -> str | None:
    definition = resolve_variable(scope, factor)
    return (
        _build_real_view(scope, definition)
        if definition is factor or _is_unchanged(scope, definition, factor)
        else None
    )


def _get_factors(scope: Scope, call: ast.AST | None) -> list[ast.expr]:
    """`a` and `b` of `view_as_real(a * b)`; empty for anything else."""
    is_real = (
        isinstance(call, ast.Call)
        and scope.get_qualified_name(call.func) == "torch.view_as_real"
        and len(call.args) == 1
    )
    product = getattr(call, "args", [None])[0] if is_real else None
    return [product.left, product.right] if isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult) else []


def _find_consuming_products(scope: Scope, factor: ast.expr) -> list[ast.Call]:
    """The products that read the variable `factor`, if nothing else does and all have a fix. It can then hold pairs."""
    definition, parents = resolve_variable(scope, factor), scope.body.parents
    uses = find_uses(scope, definition)
    if (
        definition is factor
        or factor not in uses
        or any(resolve_variable(scope, use) is not definition for use in uses)
    ):
        return []
    calls = [parents.get(parents[use]) for use in uses]
    fixable = [
        call
        for use, call in zip(uses, calls, strict=True)
        if isinstance(call, ast.Call) and use in _get_factors(scope, call)
        if all(_build_factor_real_view(scope, operand) for operand in _get_factors(scope, call))
    ]
    return fixable if len(fixable) == len(uses) else []


def _build_fix(scope: Scope, first: ast.Call) -> Fix:
    """One fix for all the products that share a variable, so that no variable is left unused."""
    calls, edits = [first], {}
    for call in calls:
        codes = []
        for factor in _get_factors(scope, call):
            if products := _find_consuming_products(scope, factor):
                definition = resolve_variable(scope, factor)
                edits[definition] = _build_real_view(scope, definition)
                calls += [other for other in dict.fromkeys(products) if other not in calls]
            codes.append(scope.get_placeholder(factor) if products else _build_factor_real_view(scope, factor))
        edits[call] = f"_complex_product({codes[0]}, {codes[1]})"
    # In one order, so that the fixes of those products are equal and are applied once.
    nodes = sorted(edits, key=lambda node: (node.lineno, node.col_offset))
    *others, last = (Replace(node, str(edits[node])) for node in nodes)
    polar = any("_polar_pairs(" in edit.code for edit in (*others, last))
    return Fix(last, (COMPLEX_PRODUCT, POLAR_PAIRS) if polar else (COMPLEX_PRODUCT,), extra_edits=tuple(others))


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    if not scope.infer_value(node).input_dependent or len(node.args) != 1:
        return None
    factors = _get_factors(scope, node)
    if not factors:
        return Violation(node, _MESSAGE, reason="its argument is not written as a product")
    if unsupported := next((factor for factor in factors if _build_factor_real_view(scope, factor) is None), None):
        reason = f"`{scope.format_source(unsupported)}` is not made here by `view_as_complex` or `polar`"
        return Violation(node, _MESSAGE, reason=reason)
    return Violation(node, _MESSAGE, _build_fix(scope, node))


RULE = Rule(
    name="complex-product",
    priority=280,
    summary="Complex tensors, as in rotary embeddings, do not compile",
    description="""\
TensorRT has no complex dtype. Only the ONNX exporter that is built on dynamo decomposes all complex arithmetic.

Where both factors of `torch.view_as_real(a * b)` are made in the same function, by `view_as_complex` or `polar`, the
fix gives compilers the product of real and imaginary parts; eager PyTorch still multiplies complex numbers. A variable
that only such products read holds the pairs from then on. A factor that arrives as a complex tensor has to change where
it is made, so that is reported.""",
    advice="keep `cos` and `sin` as real tensors: `torch.stack([re * cos - im * sin, re * sin + im * cos], -1)`",
    effects={"script": "error", "trace": "error", "dynamo": "error", "onnx": "error"},
    callees=("view_as_real",),
    may_match=lambda scope, node: scope.get_qualified_name(node.func) == "torch.view_as_real",
    check=_find_violation,
    helpers=(COMPLEX_PRODUCT, POLAR_PAIRS),
    errors=(r"view_as_complex|aten(?:::|\.)polar|ComplexFloat|complex64",),
)
