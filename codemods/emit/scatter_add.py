"""The helpers that add into a tensor at positions which may repeat."""

from trt_codemod.analysis.inference.abstract_value import Value
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.common import FIT
from trt_codemod.codemods.emit.indexed_assignment import ARE_POSITIONS, FLAT_POSITIONS, infer_written_tensor
from trt_codemod.codemods.emit.loader import read_helper


def _infer_accumulation(frame: Frame, call: Arguments) -> Value:
    """Return the result value of a helper that has an `inplace` parameter."""
    return (infer_written_tensor if "inplace" in call.keywords else result_models.infer_modified_copy)(frame, call)


ADD_BY_MASK = read_helper("scatter_add._add_by_mask", result_models.infer_modified_copy)
ADD_ROWS = read_helper("scatter_add._add_rows", result_models.infer_modified_copy, ADD_BY_MASK)
INDEX_ADD = read_helper("scatter_add._index_add", _infer_accumulation, ADD_ROWS)
PUT_ADD = read_helper("scatter_add._put_add", _infer_accumulation, ARE_POSITIONS, FLAT_POSITIONS, FIT, ADD_ROWS)
