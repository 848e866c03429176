"""The helpers that the rules for writes and subscripts emit."""

import re
from collections.abc import Container
from dataclasses import replace

from trt_codemod.analysis.inference.abstract_value import Value
from trt_codemod.analysis.inference.frame import Frame
from trt_codemod.analysis.torch_model.operators import Arguments
from trt_codemod.codemods.emit import result_models as results
from trt_codemod.codemods.emit.common import AS_FLOAT, FIT, SLICE
from trt_codemod.codemods.emit.loader import read_helper
from trt_codemod.core.edits import Helper
from trt_codemod.core.routes import Target


def needs_torchscript(targets: Container[str]) -> bool:
    """Whether a target goes through the TorchScript frontend, which loses writes that are made in place."""
    return "script" in targets or "trace" in targets


def find_called_helpers(code: str, *helpers: Helper) -> tuple[Helper, ...]:
    return tuple(helper for helper in helpers if re.search(rf"\b{helper.name}\(", code))


def infer_written_tensor(frame: Frame, call: Arguments) -> Value:
    """Return the value of the first argument after an in-place write."""
    return results.infer_view_or_copy(frame, call)._replace(shape=results.infer_identity(frame, call).shape)


def _add_export_variant(helper: Helper, *dependencies: Helper) -> Helper:
    """Return `helper` with a shorter variant, which calls `dependencies`, for targets without TorchScript."""
    export_variant = read_helper(f"writes_for_export.{helper.name}", helper.result, *dependencies)

    def specialize_helper(targets: tuple[Target, ...]) -> Helper:
        return replace(helper if needs_torchscript(targets) else export_variant, specializer=specialize_helper)

    return replace(helper, specializer=specialize_helper)


_SUBSCRIPT = read_helper("paired_indices._subscript", results.infer_identity)
OVERFLOWING = read_helper("tensors._overflowing", results.make_scalar_model("float"))
WRITE_SLICE = read_helper("slice_writes._write_slice", infer_written_tensor, SLICE, FIT)
WRITE_INDEX = read_helper("slice_writes._write_index", infer_written_tensor, SLICE, FIT)
WRITE_STEPS = read_helper("slice_writes._write_steps", infer_written_tensor, _SUBSCRIPT, SLICE, FIT, WRITE_SLICE)
WRITE_RUN = read_helper("slice_writes._write_run", infer_written_tensor, WRITE_SLICE)
RESTORE_LAYOUT = read_helper("tensors._restore_layout", infer_written_tensor)
FILL_HELPERS = (OVERFLOWING, AS_FLOAT)
BASIC_HELPERS = (SLICE, FIT, RESTORE_LAYOUT, *FILL_HELPERS, WRITE_SLICE, WRITE_INDEX, WRITE_STEPS, WRITE_RUN)

ADD_AXES = read_helper("mask_writes._add_axes", results.infer_view_or_copy)
MASK_FOR = _add_export_variant(read_helper("mask_writes._mask_for", results.infer_new_tensor, ADD_AXES))
WRITE_MASKED = _add_export_variant(read_helper("mask_writes._write_masked", infer_written_tensor, ADD_AXES))
AS_ROW = read_helper("mask_writes._as_row", results.infer_view_or_copy)

FROM_START = read_helper("paired_indices._from_start", results.infer_identity)
EXTRA_AXES = read_helper("paired_indices._extra_axes", results.make_scalar_model("int"))
ARE_POSITIONS = read_helper("paired_indices._are_positions", results.infer_bool)
_POSITIONS = read_helper("paired_indices._positions", results.infer_new_tensor)
FLAT_POSITIONS = read_helper("paired_indices._flat_positions", results.infer_new_tensor, _POSITIONS)
_SELECT = read_helper("paired_indices._select", results.infer_new_tensor)
TAKE = read_helper("paired_indices._take", results.infer_view_or_copy)
TAKE_AT = read_helper(
    "paired_indices._take_at", results.infer_view_or_copy, ARE_POSITIONS, _SUBSCRIPT, FLAT_POSITIONS, _SELECT
)

WRITE_AT = read_helper(
    "indexed_writes._write_at", infer_written_tensor, ARE_POSITIONS, _SUBSCRIPT, FLAT_POSITIONS, _SELECT, ADD_AXES, FIT
)
WRITE_BY = read_helper("indexed_writes._write_by", infer_written_tensor, EXTRA_AXES, WRITE_AT)
_AS_MASK = read_helper("indexed_writes._as_mask", results.infer_new_tensor, EXTRA_AXES, _POSITIONS)
_WRITE_PICKED_DEPENDENCIES = (_SUBSCRIPT, FIT, WRITE_MASKED, _AS_MASK)
WRITE_PICKED = _add_export_variant(
    read_helper(
        "indexed_writes._write_picked", infer_written_tensor, ARE_POSITIONS, WRITE_AT, *_WRITE_PICKED_DEPENDENCIES
    ),
    *_WRITE_PICKED_DEPENDENCIES,
)
PUT_MASKED = read_helper("indexed_writes._put_masked", infer_written_tensor, _SUBSCRIPT, WRITE_AT, AS_ROW, WRITE_MASKED)
