"""Fourier transforms, and the other operators that make a complex tensor."""

import ast
from dataclasses import replace

from trt_codemod.analysis.dataflow.reaching_definitions import find_uses
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.operator_support.matching import EntryIndex, OperatorUse, match_operator_use
from trt_codemod.codemods.operator_support.rendering import HelperReplacement, load_operator_helper
from trt_codemod.codemods.operator_support.table import FAILING_ENTRIES
from trt_codemod.codemods.operator_support.violations import build_operator_violation, select_static_failures
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_KINDS = ("fft", "ifft", "rfft", "irfft")

FOURIER_REPLACEMENTS = {
    **{f"torch.fft.{kind}": HelperReplacement(load_operator_helper(f"fourier._{kind}")) for kind in _KINDS},
    **{
        f"torch.fft.{name}": HelperReplacement(load_operator_helper(f"fourier._{name}"), axis_count=1)
        for name in (kind + axes for kind in _KINDS for axes in "2n")
    },
    "torch.stft": HelperReplacement(load_operator_helper("spectrograms._stft")),
    "torch.istft": HelperReplacement(load_operator_helper("spectrograms._istft")),
    "torch.complex": HelperReplacement(load_operator_helper("complex_numbers._complex"), "real imag"),
    "torch.polar": HelperReplacement(load_operator_helper("complex_numbers._polar"), "abs angle"),
}
_ENTRIES = EntryIndex(FAILING_ENTRIES[name] for name in FOURIER_REPLACEMENTS if name in FAILING_ENTRIES)

_REAL_VALUED_OPERATORS = {"real", "imag", "abs", "angle", "view_as_real", "irfft", "irfft2", "irfftn", "istft"}
_METADATA_ATTRIBUTES = {"shape", "size", "dim", "ndim", "device"}
_COMPLEX_VALUED_OPERATORS = {
    *("conj", "clone", "contiguous", "flatten", "narrow", "permute", "reshape", "select", "squeeze", "transpose"),
    *("unsqueeze", "fft", "fft2", "fftn", "ifft", "ifft2", "ifftn"),
}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult)
_COMPONENTS = ("real", "imag")

type RealReads = list[tuple[str, ast.expr]]


def _find_unsupported_use(scope: Scope, node: ast.expr, seen: set[ast.expr], reads: RealReads) -> ast.AST | None:
    """Return a use of the complex tensor `node`, or of one derived from it, that may not accept a pair of reals.

    `reads` collects the operations that make a real tensor from one of them.
    """
    for use in (candidate for candidate in find_uses(scope, node) if candidate not in seen):
        seen.add(use)
        parent = scope.body.parents[use]
        consumer = scope.body.parents[parent] if isinstance(parent, (ast.Attribute, ast.keyword)) else parent
        name = parent.attr if isinstance(parent, ast.Attribute) else ""
        if not name and isinstance(consumer, ast.Call) and queries.list_arguments(consumer)[:1] == [use]:
            callee = scope.get_qualified_name(consumer.func)
            name = callee.rpartition(".")[2] if callee.startswith(("torch.", "builtins.abs")) else ""
        if name in _REAL_VALUED_OPERATORS | _METADATA_ATTRIBUTES and not isinstance(
            getattr(parent, "ctx", None), ast.Store
        ):
            result = parent if name in _COMPONENTS and isinstance(parent, ast.Attribute) else consumer
            reads += [(name, result)] if name in _REAL_VALUED_OPERATORS and isinstance(result, ast.expr) else []
            continue
        is_complex = (
            (name in _COMPLEX_VALUED_OPERATORS and isinstance(consumer, ast.Call))
            or (isinstance(consumer, ast.Subscript) and consumer.value is use and isinstance(consumer.ctx, ast.Load))
            or (isinstance(consumer, ast.BinOp) and consumer is parent and isinstance(consumer.op, _ARITHMETIC))
            or (isinstance(consumer, ast.BinOp) and consumer.left is use and isinstance(consumer.op, ast.Div))
        )
        unsupported_use = (
            _find_unsupported_use(scope, consumer, seen, reads)
            if is_complex and isinstance(consumer, ast.expr)
            else parent
        )
        if unsupported_use is not None:
            return unsupported_use
    return None


def _is_written(scope: Scope, node: ast.expr) -> bool:
    """Whether this function writes in place to `node` or to an item of it."""
    for use in find_uses(scope, node):
        parent = scope.body.parents[use]
        if isinstance(getattr(use, "ctx", None), ast.Store) or getattr(parent, "attr", "").endswith("_"):
            return True
        if isinstance(parent, ast.Subscript) and parent.value is use and _is_written(scope, parent):
            return True
    return False


def _find_shared_view(scope: Scope, reads: RealReads) -> ast.expr | None:
    """A real view through which a write could reach another of `reads`. In a pair, it may be a copy."""
    views = (
        node for name, node in reads if name == "view_as_real" or (name in _COMPONENTS and _is_written(scope, node))
    )
    return next(views, None) if len(reads) > 1 else None


def _has_complex_result(use: OperatorUse, name: str) -> bool:
    return_complex = use.get_argument(name, "return_complex")
    return name not in _REAL_VALUED_OPERATORS and not (name == "stft" and queries.is_constant(return_complex, False))


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    use = match_operator_use(scope, node)
    if use is None or not (entries := _ENTRIES.find_matching_entries(scope, use)):
        return None
    name = use.import_path.rpartition(".")[2]
    if name == "polar" and all(map(scope.function.reads_any_name, ("view_as_real", "view_as_complex"))):
        return None  # a rotary embedding, which has a rule of its own
    violation = build_operator_violation(
        scope, use, entries, select_static_failures(scope, use, entries), FOURIER_REPLACEMENTS
    )
    if not violation or not violation.fix or not _has_complex_result(use, name):
        return violation
    reads: RealReads = []
    if unsupported_use := _find_unsupported_use(scope, node, set(), reads):
        assumption = (
            f"the complex result, which reaches `{scope.format_source(unsupported_use)}`, is made real "
            "before the model returns it, and is not changed in place"
        )
    elif view := _find_shared_view(scope, reads):
        assumption = f"the complex result is not read after a write through `{scope.format_source(view)}`"
    else:
        return violation
    return replace(
        violation,
        fix=replace(violation.fix, assumes=" and that ".join(filter(None, (violation.fix.assumes, assumption)))),
    )


RULE = Rule(
    name="fourier-transform",
    priority=10,
    trigger="any-input",
    summary="Fourier transforms, `stft` and complex tensors do not compile",
    description="""\
TensorRT has neither a Fourier transform nor a complex dtype. That stops `torch.fft`, `torch.stft`, `torch.istft`,
`torch.complex` and `torch.polar`. On the dynamo route, Torch-TensorRT 2.14 may give wrong values and no error.

The fix gives the exporters a product with a matrix of cosines and sines for each axis of up to 4096 elements. A longer
axis keeps the operator. During the export, a small object that holds two real tensors represents the complex result. It
supports `.real`, `.imag`, `abs`, `angle`, `conj`, `view_as_real`, arithmetic, indexing, reshaping and further
transforms. Anything else makes it a complex tensor again. Eager PyTorch, `torch.compile`, TorchScript and
`torch.export` with `strict=True` keep the operator.""",
    unsafe="""\
The fix is safe where the same function makes the result real again. Otherwise it assumes that the model does so before
it returns, and that nothing changes the complex result in place. It is also unsafe where a write through
`view_as_real`, `.real` or `.imag` could reach another use of the result, as that view may become a copy.""",
    advice="transform outside the model, and pass the real and imaginary parts in",
    effects={"dynamo": "wrong", "onnx": "error"},
    callees=_ENTRIES.callees,
    check=_find_violation,
    helpers=tuple(replacement.helper for replacement in FOURIER_REPLACEMENTS.values()),
    errors=(r"aten(?:::|\.)_?(?:fft_\w+|i?stft|complex)\b", r"STFT does not currently support", r"refuses DFT"),
    relevant_targets=EXPORT_TARGETS,
)
