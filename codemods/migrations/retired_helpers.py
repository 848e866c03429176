"""The helpers that an earlier release emitted and no rule emits now. Users' files still call them."""

import re
from dataclasses import replace
from functools import cache

from trt_codemod.codemods.emit import indexed_assignment as writes
from trt_codemod.codemods.emit import result_models as results
from trt_codemod.codemods.emit.common import CHUNK, FIT, SLICE
from trt_codemod.codemods.emit.loader import ROUTE, read_helper
from trt_codemod.codemods.emit.mask_reads import BROADCAST, REDUCTIONS
from trt_codemod.codemods.emit.scatter_add import ADD_BY_MASK, INDEX_ADD, PUT_ADD
from trt_codemod.core.edits import Helper

_MATCHED = read_helper("retired._matched", results.infer_view_tuple, BROADCAST)
_IS_POSITIONS = read_helper("retired._is_positions", results.infer_bool)
_COPIES = {
    "_set_slice": (writes.WRITE_SLICE,),
    "_set_index": (writes.WRITE_INDEX,),
    "_set_steps": (writes.WRITE_STEPS,),
    "_set_masked": (writes.WRITE_MASKED, FIT),
    "_fill_at": (writes.WRITE_PICKED, FIT),
    "_scatter": (writes.WRITE_AT,),
    **dict.fromkeys(("_index_add_masked", "_index_add_scatter"), (INDEX_ADD,)),
    **dict.fromkeys(("_put_add_masked", "_put_add_scatter"), (PUT_ADD,)),
    **dict.fromkeys(("_sum_into", "_sum_into_masked"), (ADD_BY_MASK,)),
    **dict.fromkeys(("_sum_into_scatter", "_laid_out"), ()),
}
_FAMILY = re.compile(r"_(chunk|tile|take|index|put|assign)((?:_m?\d+)+)")
_INDICES = "ijkl"
_MAX_RANK = 12


@cache
def _build_family_member(name: str) -> Helper | None:
    """That release wrote one helper for each count or choice of axes, such as `_chunk_3` and `_take_0_m1`."""
    if (match := _FAMILY.fullmatch(name)) is None:
        return None
    kind, numbers = match[1], [int(part.replace("m", "-")) for part in match[2].split("_")[1:]]
    if kind == "chunk":
        signature = f"def {name}(t: torch.Tensor, chunks: int, dim: int = 0) -> List[torch.Tensor]:"
        docstring = "`chunk`, which Torch-TensorRT gets wrong in scripted and traced models."
        body, helper = f"return _chunk(t, chunks, dim, {numbers[0]})", Helper("", results.infer_view_tuple, (CHUNK,))
    elif kind == "tile":
        signature = f"def {name}(t: torch.Tensor, counts: List[int]) -> torch.Tensor:"
        docstring = "`tile`, with the count for every axis that Torch-TensorRT needs."
        joined = ["1"] * (_MAX_RANK - numbers[0]) + [f"counts[{n}]" for n in range(numbers[0])]
        padded = f"[{', '.join(joined)}][{_MAX_RANK} - max(t.dim(), {numbers[0]}) :]"
        body = f'if _route() in ("script", "trace"):\n        return t.repeat({padded})\n    return t.tile(counts)'
        helper = Helper("", results.infer_new_tensor, (ROUTE,))
    else:
        is_write, indices = kind in ("put", "assign"), _INDICES[: len(numbers)]
        parameters = ", ".join(f"{part}: torch.Tensor" for part in ("t", *indices, *["value"] * is_write))
        signature = f"def {name}({parameters}) -> torch.Tensor:"
        docstring, body, helper = (
            _build_write_helper(kind, numbers, indices) if is_write else _build_read_helper(numbers, indices)
        )
    return replace(
        helper, source=f'\n{signature}\n    """{docstring}"""\n    {body}\n', family_lookup=_build_family_member
    )


def _build_write_helper(kind: str, dims: list[int], indices: str) -> tuple[str, str, Helper]:
    may_be_mask = kind == "assign" and len(dims) == 1
    helper, index_argument = (writes.WRITE_BY, indices) if may_be_mask else (writes.WRITE_AT, f"[{', '.join(indices)}]")
    body = f"return {helper.name}(t.clone(), {dims[0]}, {index_argument}, value)"
    return "A copy of `t` after an indexed assignment.", body, Helper("", results.infer_modified_copy, (helper,))


def _build_read_helper(dims: list[int], indices: str) -> tuple[str, str, Helper]:
    docstring, joined = "`t` at paired indices. TensorRT misreads negative ones.", ", ".join(indices)
    if dims == list(range(dims[0], dims[0] + len(dims))):
        return (
            docstring,
            f"return _take_at(t, {dims[0]}, [{joined}])",
            Helper("", results.infer_view_or_copy, (writes.TAKE_AT,)),
        )
    # Axes that are not adjacent come first in the result.
    subscript = ", ".join(indices[dims.index(dim)] if dim in dims else ":" for dim in range(dims[-1] + 1))
    swaps = "".join(f".transpose({axis - 1}, {axis})" for n, dim in enumerate(dims) for axis in range(dim, n, -1))
    lines = [
        "if not torch.jit.is_scripting():",
        f'    if _route() == "eager" or not all(map(_is_positions, [{joined}])):',
        f"        return t[{subscript}]",
        f"return _take_at(t{swaps}, 0, [{joined}])",
    ]
    return (
        docstring,
        "\n    ".join(lines),
        Helper("", results.infer_view_or_copy, (ROUTE, _IS_POSITIONS, writes.TAKE_AT)),
    )


RETIRED_HELPERS: tuple[Helper, ...] = (
    *(
        read_helper(f"retired.{name}", results.infer_modified_copy, *dependencies)
        for name, dependencies in _COPIES.items()
    ),
    *(read_helper(f"retired._masked_{name}", new.result, _MATCHED, new) for name, new in REDUCTIONS.items()),
    *(read_helper(f"retired.{name}", results.infer_bool) for name in ("_recording", "_exporting", "_in_dynamo")),
    read_helper("retired._narrow", results.infer_view, SLICE),
    _IS_POSITIONS,
    *filter(None, [_build_family_member("_chunk_2")]),  # Its `family_lookup` finds the members of every family.
)
