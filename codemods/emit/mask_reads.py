"""The helpers that reduce the elements which a mask selects."""

from trt_codemod.analysis.inference.abstract_value import Value
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit import result_models
from trt_codemod.codemods.emit.indexed_assignment import MASK_FOR
from trt_codemod.codemods.emit.loader import read_helper


def _infer_reduction(frame: Frame, call: Arguments) -> Value:
    return result_models.infer_new_tensor(frame, call)._replace(shape=())


REDUCTIONS = {
    name: read_helper(f"mask_reads._{name}_masked", _infer_reduction, MASK_FOR)
    for name in ("sum", "mean", "max", "min")
}
BROADCAST = read_helper("mask_reads._broadcast", result_models.infer_view_or_copy)
