"""What PyTorch's operators return. An operator that is not listed as fresh may return its argument."""

from __future__ import annotations

from trt_codemod.analysis.inference.abstract_value import DType


def _split_names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FACTORIES = _split_names(
    """arange empty eye full linspace logspace ones rand randint randn randperm scalar_tensor tensor zeros
    hann_window hamming_window"""
)
LIKE_FACTORIES = _split_names("empty_like full_like ones_like rand_like randint_like randn_like zeros_like")
NEW_FACTORIES = _split_names("new_empty new_full new_ones new_tensor new_zeros")

TO_FLOAT = _split_names(
    """acos acosh asin asinh atan atanh cos cosh erf erfc erfinv exp exp2 expm1 log log10 log1p log2 logit
    reciprocal rsqrt sigmoid sin sinh sqrt tan tanh"""
)
"""Elementwise, and floating-point whatever the input."""
ACTIVATIONS = _split_names(
    "celu elu hardsigmoid hardswish hardtanh leaky_relu mish relu relu6 rrelu selu silu threshold"
)
"""Fresh unless `inplace` is given."""
KEEPS_TYPE = _split_names(
    """abs bitwise_not ceil clone flip floor frac gelu log_softmax masked_fill masked_scatter nan_to_num neg roll
    round sign softmax softplus square tril triu trunc scatter scatter_add scatter_reduce index_add index_copy
    index_fill index_put slice_scatter select_scatter layer_norm group_norm batch_norm instance_norm rms_norm
    normalize prelu"""
)
"""Fresh, with the shape and dtype of the first argument."""
ARITHMETIC = _split_names(
    """add addcdiv addcmul atan2 bitwise_and bitwise_or bitwise_xor clamp clamp_max clamp_min clip div divide
    floor_divide fmod lerp maximum minimum mul multiply pow remainder sub subtract true_divide"""
)
PREDICATES = _split_names(
    """eq ge gt isclose isfinite isinf isnan le logical_and logical_not logical_or logical_xor lt ne signbit"""
)
REDUCTIONS = _split_names("all amax amin any argmax argmin count_nonzero logsumexp mean nansum norm prod std sum var")
INDEX_OPERATORS = _split_names(
    "argmax argmin argsort argwhere bincount bucketize count_nonzero multinomial one_hot searchsorted"
)
"""Return int64."""
KEEPS_RANK = _split_names(
    """adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d constant_pad_nd
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d gather grid_sample index_select
    interpolate linear pad take_along_dim"""
)
"""Fresh, with the rank and dtype of the first argument."""
OTHER_FRESH = _split_names(
    """addmm affine_grid baddbmm bmm cdist cross cumprod cumsum diag_embed embedding fold inverse kron masked_select
    matmul mm mv outer repeat repeat_interleave scaled_dot_product_attention take tensordot tile polar complex"""
)
CONCATENATIONS = _split_names("cat concat concatenate hstack stack vstack")
VALUE_INDEX_OPERATORS = _split_names("cummax cummin kthvalue max median min mode sort topk")
"""Return values and indices."""

PERMUTES = _split_names("T H mT moveaxis movedim permute swapaxes swapdims t transpose")
OVERLAPS = _split_names("as_strided broadcast_to broadcast_tensors expand expand_as meshgrid unfold")
SAME_SHAPE_VIEWS = _split_names("contiguous cpu cuda detach dropout dropout1d dropout2d dropout3d")
OTHER_VIEWS = _split_names(
    """diagonal flatten narrow ravel reshape reshape_as select squeeze unflatten unsqueeze view view_as
    pixel_shuffle pixel_unshuffle view_as_real view_as_complex"""
)
SPLITS = _split_names("broadcast_tensors chunk meshgrid split split_with_sizes tensor_split unbind")
CASTS: dict[str, DType] = {
    **dict.fromkeys(("float", "double", "half", "bfloat16"), "float"),
    **dict.fromkeys(("long", "int", "short", "char"), "int"),
    "bool": "bool",
    "byte": "uint8",
}
DTYPES: dict[str, DType] = {
    **{f"torch.{name}": "float" for name in _split_names("float float16 float32 float64 double half bfloat16")},
    **{f"torch.{name}": "int" for name in _split_names("int int8 int16 int32 int64 long short")},
    **{f"torch.{name}": "complex" for name in _split_names("cfloat cdouble complex64 complex128")},
    "torch.bool": "bool",
    "torch.uint8": "uint8",
}
INT_QUERIES = _split_names("dim element_size ndimension nelement numel")
BOOL_QUERIES = _split_names(
    """allclose equal is_complex is_contiguous is_floating_point is_tensor is_scripting is_tracing is_in_onnx_export
    is_compiling is_exporting is_grad_enabled is_autocast_enabled"""
)

METHODS = (
    NEW_FACTORIES | TO_FLOAT | KEEPS_TYPE | ARITHMETIC | PREDICATES | REDUCTIONS | INDEX_OPERATORS | OTHER_FRESH
    | VALUE_INDEX_OPERATORS | PERMUTES | OVERLAPS | SAME_SHAPE_VIEWS | OTHER_VIEWS | SPLITS | INT_QUERIES
    | frozenset(CASTS) | _split_names("""size stride item tolist numpy to type type_as relu gather index_select
    take_along_dim nonzero where is_contiguous is_floating_point is_complex unique""")
) - _split_names(
    "normalize embedding linear layer_norm group_norm batch_norm gelu dropout fold complex mode"
)  # fmt: skip
"""Names of tensor methods."""
TENSOR_ONLY = (NEW_FACTORIES | frozenset(CASTS) | _split_names(
    """chunk clamp clone contiguous cos dim exp expand expand_as gather index_select masked_fill narrow numel permute
    relu sigmoid sin size softmax tanh type_as unbind unflatten unsqueeze view abs detach index_add index_put
    scatter scatter_add roll log sqrt topk repeat_interleave tile t"""
))  # fmt: skip
"""Methods that prove their receiver to be a tensor: lists, modules and NumPy arrays lack them."""
TENSOR_ONLY -= _split_names("float double half bfloat16")  # modules have these

_DIMS = ("1d", "2d", "3d")
FRESH_LAYERS = frozenset(
    f"{name}{dims}"
    for name in _split_names(
        """AdaptiveAvgPool AvgPool BatchNorm ConstantPad Conv ConvTranspose InstanceNorm LazyConv MaxPool
        AdaptiveMaxPool ReflectionPad ReplicationPad ZeroPad"""
    )
    for dims in _DIMS
) | _split_names(
    """Bilinear Embedding GELU GLU GroupNorm LayerNorm LazyLinear Linear LogSoftmax PReLU RMSNorm Sigmoid Softmax
    Softplus Softsign SyncBatchNorm Tanh Upsample Fold Unfold GRUCell RNNCell"""
)
ACTIVATION_LAYERS: dict[str, int] = {
    **dict.fromkeys(("ReLU", "ReLU6", "SiLU", "SELU", "Mish", "Hardswish", "Hardsigmoid"), 0),
    **dict.fromkeys(("ELU", "CELU", "LeakyReLU"), 1),
    "Hardtanh": 2,
}
"""The position of `inplace` among each layer's arguments."""
PASSTHROUGH_LAYERS = _split_names(
    "Dropout Dropout1d Dropout2d Dropout3d Flatten Identity PixelShuffle PixelUnshuffle Unflatten"
)
"""May return their argument or a view of it."""
