"""`torch.unique` whose results are read through its inverse."""

import ast

from trt_codemod.analysis.dataflow.input_dependence import classify_dependence
from trt_codemod.analysis.inference.abstract_value import Value, make_tuple_value
from trt_codemod.analysis.scope import Scope
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.export_guards import require_consent
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.codemods.matching.method_calls import match_method_call
from trt_codemod.core.edits import Fix, Replace
from trt_codemod.core.routes import EXPORT_TARGETS
from trt_codemod.core.rule import Rule, Violation

_UNIQUE = read_helper(
    "data_dependent._unique",
    lambda frame, call: make_tuple_value(
        Value("tensor", frame.allocate_roots(call.node), True, dtype=dtype) for dtype in ("", "int", "int")
    ),
)


def _find_violation(scope: Scope, node: ast.Call) -> Violation | None:
    method = match_method_call(scope, node, "sorted", "return_inverse", "return_counts")
    statement = scope.body.parents[node]
    if method is None or not isinstance(statement, ast.Assign) or classify_dependence(scope, [method.tensor]) != "data":
        return None
    flags = {name: getattr(value, "value", None) for name, value in method.arguments.items()}
    names = [getattr(element, "id", "") for element in getattr(statement.targets[0], "elts", ())]
    if flags.get("return_inverse") is not True or not set(flags.values()) <= {True, False} or len(names) < 2:
        return None
    assumptions = [
        f"`{name}` may end in unused rows" for name in names[::2] if not _is_only_indexed_by(scope, name, names[1])
    ]
    restrictions = ["padded results are acceptable"] * bool(assumptions)
    if flags.get("sorted") is False:
        assumptions.append("the values may come sorted")
    if scope.infer_value(method.tensor).dtype not in ("int", "uint8"):
        assumptions.append("no value is NaN")
        restrictions.append("no NaN")
    code = f"{_UNIQUE.name}({scope.get_placeholder(method.tensor)})" + "[:2]" * (not flags.get("return_counts"))
    message = "the number of distinct values depends on the data, and an engine's sizes cannot"
    fix = Fix(Replace(node, code), (_UNIQUE,), " and that ".join(assumptions))
    return Violation(node, message, require_consent(fix, ", ".join(restrictions)) if restrictions else fix)


def _is_only_indexed_by(scope: Scope, name: str, inverse: str) -> bool:
    body = scope.body
    if not name or name in body.captured_names | body.outer_names or len(body.find_stores(inverse)) > 1:
        return False
    parents = (body.parents[use] for use in body.find_names(name) if isinstance(use.ctx, ast.Load))
    return all(
        isinstance(parent, ast.Subscript) and queries.get_dotted_name(parent.slice) == inverse for parent in parents
    )


RULE = Rule(
    name="unique-inverse",
    priority=810,
    summary="`torch.unique` with its inverse does not build",
    description="""\
Point clouds and graphs group their elements with `torch.unique(keys, return_inverse=True)`. The number of groups
depends on the data, and TensorRT has no layer for it.

During an export the fix compares every key with every other, and pads the values and the counts to the number of keys.
The inverse is exact. Time and memory grow with the square of that number, so this suits thousands of keys and not
millions. Every other execution mode keeps `unique`.""",
    unsafe="""\
The fix is safe for int keys whose values and counts are only indexed by the inverse. Otherwise it assumes that the
padding changes nothing, and that no key is NaN, so `repair` asks for consent.""",
    advice="count over every possible key instead: `(keys[:, None] == torch.arange(n)).sum(0)`",
    effects={"dynamo": "fallback", "onnx": "error"},
    callees=("unique",),
    check=_find_violation,
    helpers=(_UNIQUE,),
    relevant_targets=EXPORT_TARGETS,
)
