"""The helpers of the two batch norm rules, which share their arithmetic."""

from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper

_NORMALISED = read_helper("batch_norm._normalised", result_models.infer_modified_copy)
_HOOK = read_helper("batch_norm._batch_norm_as_product", result_models.infer_new_tensor, _NORMALISED)

BATCH_NORM = read_helper("batch_norm._batch_norm", result_models.infer_modified_copy, _NORMALISED)
HOOK_BATCH_NORMS = read_helper("batch_norm._hook_batch_norms", result_models.infer_identity, _HOOK)
