"""Calls of `nn.MultiheadAttention` and of the Transformer layers, whose attention runs inside PyTorch."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

from trt_codemod.analysis.dataflow.layer_calls import infer_called_layers
from trt_codemod.analysis.inference.attributes import find_setters
from trt_codemod.analysis.syntax import queries
from trt_codemod.codemods.emit.call_wrapper import CALL_WITH_OVERRIDES, is_script_fallback, load_call_wrapper
from trt_codemod.codemods.matching.attention_calls import EXPORTED_ATTENTION, PassedArguments, collect_passed_arguments

if TYPE_CHECKING:
    from trt_codemod.analysis.scope import Scope

CALL_LAYER = load_call_wrapper("attention._call_attention_layer", EXPORTED_ATTENTION, CALL_WITH_OVERRIDES)

_FUNCTION = "multi_head_attention_forward"
_DECODER = "tgt memory tgt_mask memory_mask tgt_key_padding_mask memory_key_padding_mask"
_PARAMETERS = {
    name: tuple(parameters.split())
    for name, parameters in {
        "MultiheadAttention": "query key value key_padding_mask need_weights attn_mask average_attn_weights is_causal",
        "TransformerEncoderLayer": "src src_mask src_key_padding_mask is_causal",
        "TransformerEncoder": "src mask src_key_padding_mask is_causal",
        "TransformerDecoderLayer": f"{_DECODER} tgt_is_causal",
        "TransformerDecoder": f"{_DECODER} tgt_is_causal",
        "Transformer": """src tgt src_mask tgt_mask memory_mask src_key_padding_mask tgt_key_padding_mask
            memory_key_padding_mask src_is_causal tgt_is_causal""",
        _FUNCTION: """query key value embed_dim_to_check num_heads in_proj_weight in_proj_bias bias_k bias_v
            add_zero_attn dropout_p out_proj_weight out_proj_bias training key_padding_mask need_weights attn_mask""",
    }.items()
}
_CAUSAL_HINTS = {
    "attn_mask": "is_causal",
    "mask": "is_causal",
    "src_mask": "is_causal src_is_causal",
    "tgt_mask": "tgt_is_causal",
}
"""With one of these set, and no padding, PyTorch drops the mask and runs causal attention."""


class LayerCall(NamedTuple):
    node: ast.Call
    name: str
    passed: PassedArguments

    @property
    def uses_kernel(self) -> bool:
        """Whether it may call `scaled_dot_product_attention`. With `need_weights`, attention is already decomposed."""
        if "Transformer" in self.name or self.passed.has_unknown_arguments:
            return True
        return "need_weights" in self.passed.arguments and not self.passed.is_always_constant("need_weights", True)

    def list_mask_parameters(self, scope: Scope) -> list[str]:
        """Return the parameters through which a mask may reach the attention."""
        return [
            name
            for name in _PARAMETERS[self.name]
            if name.endswith("mask") and self.passed.may_set_parameter(scope, name)
            if not any(self.passed.is_always_constant(hint, True) for hint in _CAUSAL_HINTS.get(name, "").split())
        ]

    def has_fast_path(self, scope: Scope) -> bool:
        """Return whether it is one fused operator without gradients, which needs batch-first self-attention."""
        inputs = [value for name in ("query", "key", "value") for value in self.passed.arguments.get(name, ())]
        if self.name == _FUNCTION or not all(queries.is_same_code(argument, inputs[0]) for argument in inputs):
            return False
        owner, layer = scope.function.owner, self.node.func
        if owner is None:
            return False
        if isinstance(layer, ast.Attribute) and queries.get_dotted_name(layer.value) == "self":
            constructors = find_setters(scope.facts, owner, False, layer.attr)
        else:
            constructors = [method for method in owner.methods.values() if method.name == "__init__"]
        return any(
            keyword.arg == "batch_first" and queries.is_constant(keyword.value, True)
            for method in constructors
            for call in scope.facts.references.get_body(method).calls
            if queries.get_called_name(call) in _PARAMETERS
            for keyword in call.keywords
        )


def may_call_layer(scope: Scope, call: ast.Call) -> bool:
    """A syntactic prefilter. It excludes the original calls that an earlier fix retained for TorchScript."""
    if not call.args and not call.keywords:
        return False
    has_layer_keyword = any(
        keyword.arg and keyword.arg.endswith(("key_padding_mask", "need_weights")) for keyword in call.keywords
    )
    if not has_layer_keyword and not scope.function.module.reads_any_name(*_PARAMETERS):
        return False
    return not is_script_fallback(scope, call)


def match_layer_call(scope: Scope, call: ast.Call) -> LayerCall | None:
    if scope.get_qualified_name(call.func) == f"torch.nn.functional.{_FUNCTION}":
        return LayerCall(call, _FUNCTION, collect_passed_arguments(scope, call, _PARAMETERS[_FUNCTION]))
    name = min(infer_called_layers(scope, call).intersection(_PARAMETERS), default=None)
    return None if name is None else LayerCall(call, name, collect_passed_arguments(scope, call, _PARAMETERS[name]))
