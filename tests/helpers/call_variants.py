"""Generates calls of an operator: from PyTorch's own samples (OpInfo), and with each way to pass the arguments.

A variant need not be equivalent or valid: it is compared with its own original, or dropped if that raises.
"""

import ast
import copy
import functools
import inspect
import itertools
import pkgutil

import torch

_MAX_ELEMENT_COUNT = 5000


def _qualify_name(callee):
    return "torch.nn.functional" + callee[1:] if callee.startswith("F.") else callee


def get_parameter_names(callee):
    """The parameter names of `callee`, from its Python signature or else from its longest ATen schema."""
    function = pkgutil.resolve_name(_qualify_name(callee))
    try:
        names = list(inspect.signature(function).parameters)
    except ValueError:
        names = ["args"]
    if "args" not in names:
        return names
    packet = getattr(torch.ops.aten, function.__name__, None)
    schemas = [getattr(packet, overload)._schema for overload in (packet.overloads() if packet else ())]
    signatures = [[argument.name for argument in schema.arguments if not argument.is_out] for schema in schemas]
    return ["input" if name == "self" else name for name in max(signatures, key=len, default=[])]


def _vary_argument(name, node, rank):
    """Yields an int for a sequence, a sequence for an int, and the same axis counted from the other end."""
    if isinstance(node, (ast.Tuple, ast.List)) and node.elts:
        yield node.elts[0]
        yield (ast.List if isinstance(node, ast.Tuple) else ast.Tuple)(node.elts, ast.Load())
    elif (text := ast.unparse(node)).removeprefix("-").isdigit():
        yield ast.Tuple([node, node], ast.Load())
        if name.startswith(("dim", "axis")):
            yield ast.parse(str(int(text) + (rank if int(text) < 0 else -rank)), mode="eval").body


def _vary_call(call, names, rank):
    arguments = dict(zip(names, call.args, strict=False)) | {keyword.arg: keyword.value for keyword in call.keywords}

    def build_call(values, positional_count):
        positional = list(itertools.takewhile(values.__contains__, names))[:positional_count]
        keywords = [ast.keyword(name, value) for name, value in values.items() if name not in positional]
        return ast.Call(call.func, [values[name] for name in positional], keywords)

    for positional_count in (0, 1, len(names)):
        yield build_call(arguments, positional_count)
    yield build_call(dict(reversed(arguments.items())), 0)
    if call.args and isinstance(call.func, ast.Attribute) and hasattr(torch.Tensor, call.func.attr):
        yield ast.Call(ast.Attribute(call.args[0], call.func.attr), call.args[1:], call.keywords)
    for name in list(arguments)[1:]:
        yield build_call({key: value for key, value in arguments.items() if key != name}, len(call.args))
        for value in _vary_argument(name, arguments[name], rank):
            yield build_call(arguments | {name: value}, len(call.args))


def generate_argument_variants(body, callee, names, rank):
    """`body`, and copies of it whose first call of `callee` passes its arguments differently."""
    tree, variants = ast.parse(body), [body]
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and ast.unparse(node.func) == callee)
    call = next(calls)
    for variant in list(_vary_call(copy.copy(call), names, rank)):
        call.func, call.args, call.keywords = variant.func, variant.args, variant.keywords
        variants.append(ast.unparse(tree))
    return list(dict.fromkeys(variants))


@functools.cache
def _load_operator_database():
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def _format_call(callee, arguments, keywords):
    """The source of the call, and the tensors that it names `x0`, `x1` and so on."""
    tensors = []

    def format_value(value):
        if isinstance(value, torch.Tensor):
            tensors.append(torch.view_as_real(value.resolve_conj()) if value.is_complex() else value)
            name = f"x{len(tensors) - 1}"
            return f"torch.complex({name}[..., 0], {name}[..., 1])" if value.is_complex() else name
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(format_value, value))}]"
        return f'float("{value}")' if str(value) in ("inf", "-inf", "nan") else repr(value)

    parts = [*map(format_value, arguments), *(f"{name}={format_value(value)}" for name, value in keywords.items())]
    return f"{callee}({', '.join(parts)})", tuple(tensors)


def generate_operator_samples(callee, dtypes, keywords):
    """Yields the source and the tensors of each OpInfo sample of `callee`, with `keywords` overriding its own."""
    name = _qualify_name(callee).removeprefix("torch.")
    for info in _load_operator_database():
        if info.name != name or info.variant_test_name == "grad":
            continue
        for dtype in filter(info.supported_dtypes("cpu").__contains__, dtypes):
            torch.manual_seed(0)
            for sample in itertools.islice(info.sample_inputs("cpu", dtype), 200):
                call, tensors = _format_call(callee, (sample.input, *sample.args), sample.kwargs | keywords)
                if tensors and all(tensor.numel() <= _MAX_ELEMENT_COUNT for tensor in tensors):
                    yield call, tensors
