"""Any operator, through PyTorch's own decomposition of it."""

import torch

from trt_codemod.codemods.helpers.capture import _route


# Decompositions end in primitives, which no route takes. Each of those names the ordinary operator that implements it.
# They also need sizes that are ints, so for the older ONNX exporter the steps are recorded outside its trace.
def _call_decomposed(operator, *args, **kwargs):  # type: ignore[no-untyped-def]
    """Call an operator. An export gets the simpler operators that PyTorch decomposes it into, if there are any."""
    if _route() not in ("dynamo", "onnx"):
        return operator(*args, **kwargs)
    if getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)():  # strict export cannot follow the rest
        return operator(*args, **kwargs)
    from torch._prims.context import torch_to_refs_map
    from torch.fx.experimental.proxy_tensor import make_fx

    if isinstance(getattr(operator, "__self__", None), torch.Tensor):
        operator, args = getattr(torch.Tensor, operator.__name__), (operator.__self__, *args)
    overload = getattr(getattr(torch.ops.aten, operator.__name__, None), "default", None)
    form = torch_to_refs_map().get(operator) or torch._decomp.decomposition_table.get(overload)  # type: ignore[arg-type]
    if form is None:
        return operator(*args, **kwargs)

    class Ordinary(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
            return getattr(function, "impl_aten", function)(*args, **(kwargs or {}))

    def steps(given):  # type: ignore[no-untyped-def]
        with Ordinary():
            return form(*given[0], **given[1])

    tracer = torch._C._get_tracing_state()
    if tracer is None:
        return steps([args, kwargs])
    torch._C._set_tracing_state(None)
    try:
        recorded = make_fx(steps)([args, kwargs])
    finally:
        torch._C._set_tracing_state(tracer)
    return recorded([args, kwargs])
