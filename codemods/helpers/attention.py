"""Attention that stays PyTorch's own in eager, and is written out when it is captured for TensorRT."""

from typing import Optional

import torch

from trt_codemod.codemods.helpers.capture import _call_with_overrides, _route


# The TorchScript frontend cannot partition a model that branches on a dtype, so type promotion selects the dtype.
def _plain_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Optional[torch.Tensor], scale: Optional[float]
) -> torch.Tensor:
    """Attention from products and a softmax. A query that may attend to nothing gives zeros."""
    query = query - query.float() + query.float()  # float32 or wider, as the logits may overflow in half
    query = query * torch.full_like(query, query.size(-1)).rsqrt() if scale is None else query * scale
    scores = query @ key.type_as(query).transpose(-2, -1)
    if mask is None:
        return scores.softmax(-1).type_as(value) @ value
    # The logarithm turns True into 0 and False into -inf.
    bias = mask.type_as(scores) if mask.is_floating_point() else mask.type_as(scores).log()
    attends = (bias.max(bias.dim() - 1, keepdim=True)[0] != float("-inf")).type_as(scores)
    weights = (scores + torch.where(attends > 0, bias, attends)).softmax(-1)
    return (weights * attends).type_as(value) @ value


# The fused kernels return the dimension order of the query. They take 4-D operands with one head size and a last stride
# of 1, and the fallback returns a contiguous tensor.
def _match_attention_layout(
    result: torch.Tensor, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor
) -> torch.Tensor:
    """Return `result` with the strides of PyTorch's fused attention, which a later `view` may require."""
    is_fused = all(t.dim() == 4 and t.stride(3) == 1 and t.size(3) == query.size(3) for t in (query, key, value))
    if not is_fused or query.stride(1) >= query.stride(2):
        return result
    if query.stride(0) < query.stride(2):
        return result.permute(2, 0, 1, 3).contiguous().permute(1, 2, 0, 3)
    return result.transpose(1, 2).contiguous().transpose(1, 2)


# TensorRT fuses these steps into one kernel only while both products have operands in half. Casting the first product
# afterwards makes that kernel accumulate in float32, and the division by 256 serves the shapes that are not fused.
# The fill is half of the minimum float, because the kernel multiplies the logits by log2(e). With a mask that differs
# between queries, that kernel is too inexact for long sequences, so there the first product is in float32.
def _exported_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: Optional[torch.Tensor],
    dropout_p: float,
    is_causal: bool,
    scale: Optional[float] = None,
) -> torch.Tensor:
    """Attention in steps that TensorRT gets right and fuses again. A query that may attend to nothing gives zeros."""
    # A `CausalBias`, which has a `variant`, holds no values to write out.
    keeps_operator = dropout_p > 0 or query.is_nested or hasattr(mask, "variant")
    if _route() == "dynamo" and is_causal and mask is None:  # TensorRT's own causal attention is right, and quicker
        sizes = torch.fx.experimental.symbolic_shapes
        is_square = all(sizes.statically_known_true(a == b) for a, b in zip(query.shape, value.shape))
        keeps_operator = keeps_operator or is_square
    if keeps_operator:
        operator = torch.nn.functional.scaled_dot_product_attention
        return operator(query, key, value, mask, dropout_p, is_causal, scale=scale)
    transposed_key = key.transpose(-2, -1)
    is_mask_per_query = mask is not None and mask.dim() > 1 and mask.size(-2) != 1
    if query.dtype == torch.float16 and not is_mask_per_query:
        scores = ((query / 256) @ transposed_key).float() * 256
    else:
        scores = query.float() @ transposed_key.float() if query.element_size() == 2 else query @ transposed_key
    if scores.element_size() == 2:  # under autocast
        scores = ((query / 256) @ transposed_key).float() * 256
    scores = scores * (query.size(-1) ** -0.5 if scale is None else scale)
    lowest = torch.finfo(scores.dtype).min / 2
    if is_causal:
        rows, columns = (torch.arange(scores.size(axis), device=key.device) for axis in (-2, -1))
        if mask is None:
            scores = scores.masked_fill(rows[:, None] < columns, float("-inf"))
        elif mask.dtype == torch.bool:
            mask = mask & (rows[:, None] >= columns)
        else:
            mask = torch.where(rows[:, None] < columns, float("-inf"), mask)
    if mask is not None and mask.dtype == torch.bool:
        scores, attends = scores.masked_fill(~mask, lowest), mask.type_as(value).amax(-1, keepdim=True)
    elif mask is not None:
        bias = mask.to(scores)
        if mask.dtype != torch.float16:  # keeps every finite bias above the value that replaces -inf
            bias = torch.maximum(bias, bias / 8 + lowest / 2)
        scores, attends = scores + bias.clamp(min=lowest), mask.amax(-1, keepdim=True) > float("-inf")
    result = scores.softmax(-1).type_as(value) @ value
    return _match_attention_layout(result if mask is None else result * attends.type_as(result), query, key, value)


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: Optional[torch.Tensor] = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Optional[float] = None,
) -> torch.Tensor:
    """`scaled_dot_product_attention`, written out when it is captured for TensorRT."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx"):
            return _exported_attention(query, key, value, attn_mask, dropout_p, bool(is_causal), scale)
        if _route() == "trace":
            is_causal = bool(is_causal)
            if hasattr(attn_mask, "variant"):  # a `CausalBias`, which holds no values to write out
                return torch.nn.functional.scaled_dot_product_attention(
                    query, key, value, attn_mask, dropout_p, is_causal, scale=scale
                )
    if _route() in ("script", "trace") and dropout_p == 0.0 and not is_causal:
        if attn_mask is not None or scale is not None:
            result = _plain_attention(query, key, value, attn_mask, scale)
            if not torch.jit.is_scripting():
                result = _match_attention_layout(result, query, key, value)
            return result
    if scale is None:  # PyTorch 2.0 does not take one
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal)
    return torch.nn.functional.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale
    )


# TorchScript before PyTorch 2.5 cannot compile `enable_gqa`, so only a call that may pass it gets this helper.
def _grouped_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: Optional[torch.Tensor] = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Optional[float] = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Attention with grouped heads. For an export, each head of the query gets a key and a value of its own."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and enable_gqa:
            heads = torch.arange(query.size(-3), device=query.device)
            key, value = (t.index_select(t.dim() - 3, heads * t.size(-3) // query.size(-3)) for t in (key, value))
            enable_gqa = False
        if _route() == "trace":
            is_causal, enable_gqa = bool(is_causal), bool(enable_gqa)
    if enable_gqa:
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True
        )
    return _attention(query, key, value, attn_mask, dropout_p, is_causal, scale)


# `multi_head_attention_forward` runs with every `TorchFunctionMode` disabled, so the override is a copy of that
# function with its own globals. An active mode also makes the layers skip their fused fast path.
def _call_attention_layer(layer, *args, **kwargs):  # type: ignore[no-untyped-def]
    """Call one of PyTorch's attention layers. An export gets its attention written out, and no fused fast path."""
    if _route() not in ("dynamo", "onnx") or not hasattr(torch.backends, "mha"):  # absent before PyTorch 2.3
        return layer(*args, **kwargs)
    nn, functional = torch.nn, torch.nn.functional
    # Without these hints, a stack of layers compares the values of its mask with a causal one. A custom layer may
    # read the hint instead of the mask, so it needs that comparison.
    stacks = [layer.encoder, layer.decoder] if type(layer) is nn.Transformer else [layer]
    blocks = [block for stack in stacks for block in getattr(stack, "layers", ())]
    builtin = (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)
    if all(type(block) in builtin and type(block.self_attn) is nn.MultiheadAttention for block in blocks):
        if type(layer) is nn.TransformerEncoder and len(args) < 4:
            kwargs["is_causal"] = bool(kwargs.get("is_causal"))
        if type(layer) in (nn.TransformerDecoder, nn.Transformer) and len(args) < 7:
            kwargs["tgt_is_causal"] = bool(kwargs.get("tgt_is_causal"))
        if type(layer) is nn.Transformer and len(args) < 9:
            kwargs["src_is_causal"] = bool(kwargs.get("src_is_causal"))
    if torch.compiler.is_dynamo_compiling():
        return layer(*args, **kwargs)

    def compute_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):  # type: ignore[no-untyped-def]
        if options.get("enable_gqa"):
            return functional.scaled_dot_product_attention(
                query, key, value, attn_mask, dropout_p, is_causal, **options
            )
        return _exported_attention(query, key, value, attn_mask, dropout_p, bool(is_causal), options.get("scale"))

    multi_head = functional.multi_head_attention_forward
    names = dict(multi_head.__globals__, has_torch_function=lambda _: False)
    names["scaled_dot_product_attention"] = compute_attention
    if _route() == "onnx" and torch.jit.is_tracing():  # its `unflatten` would fix the sizes
        names["_in_projection_packed"] = lambda q, k, v, w, b=None: list(  # type: ignore[misc]
            map(functional.linear, (q, k, v), w.chunk(3), [None] * 3 if b is None else b.chunk(3))
        )
    copy = type(multi_head)(multi_head.__code__, names, None, multi_head.__defaults__, multi_head.__closure__)  # type: ignore[misc]
    overrides = {multi_head: copy, functional.scaled_dot_product_attention: compute_attention}
    return _call_with_overrides(overrides, layer, *args, **kwargs)
