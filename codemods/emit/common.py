"""Helpers that several families of rules emit. docs/adding-a-rule.md lists what their scripted paths must avoid."""

from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.loader import read_helper

SLICE = read_helper("tensors._slice", result_models.infer_view)

FIT = read_helper("tensors._fit", result_models.infer_view_or_copy)

AS_FLOAT = read_helper("scalars._as_float", result_models.make_scalar_model("float"))

IS_EXPORTED = read_helper("capture._is_exported", result_models.infer_bool)

CHUNK = read_helper("split_concat._chunk", result_models.infer_view_tuple)
