"""The exact replacements, by the name of the entry of the operator table that each one fixes."""

from __future__ import annotations

from trt_codemod.codemods.operator_support.rendering import (
    HelperReplacement,
    InlineReplacement,
    OperatorReplacement,
    load_operator_helper,
)

_F = "torch.nn.functional"
_SAME_SIZE = "the size of the matrices is the same on every call"


def _load_replacement(name: str) -> HelperReplacement:
    return HelperReplacement(load_operator_helper(name))


ATAN2 = HelperReplacement(load_operator_helper("elementwise._atan2"))

_ELEMENTWISE: dict[str, OperatorReplacement] = {
    **{
        f"torch.{name}": _load_replacement(f"elementwise._{name}")
        for name in ("isfinite", "isclose", "expm1", "exp2", "atanh", "sinc", "frac", "hypot", "logaddexp")
    },
    "torch.fmin": _load_replacement("elementwise._fmin"),
    "torch.fmax": _load_replacement("elementwise._fmax"),
    "torch.addcdiv": _load_replacement("elementwise._addcdiv"),
    "torch.round decimals=given": _load_replacement("elementwise._round"),
    "torch.copysign": HelperReplacement(
        load_operator_helper("elementwise._copysign"), overloaded_parameters=("other",)
    ),
    "torch.xlogy": HelperReplacement(
        load_operator_helper("elementwise._xlogy"), overloaded_parameters=("input", "other")
    ),
    f"{_F}.glu": _load_replacement("elementwise._glu"),
    "torch.deg2rad": InlineReplacement("{0} * (torch.pi / 180)"),
    "torch.rad2deg": InlineReplacement("{0} * (180 / torch.pi)"),
}

_REDUCTIONS: dict[str, OperatorReplacement] = {
    "torch.all dtype=bool": InlineReplacement("~(~{0}).any({rest})", ("dim", "keepdim")),
    "torch.all dtype=float": InlineReplacement("~({0} == 0).any({rest})", ("dim", "keepdim")),
    "torch.any dtype=float": InlineReplacement("({0} != 0).any({rest})", ("dim", "keepdim")),
    "torch.count_nonzero": InlineReplacement("({0} != 0).sum({rest})", ("dim",)),
    "torch.argmax dim=absent": InlineReplacement("{0}.reshape(1, -1).argmax(1).squeeze(0)"),
    "torch.argmin dim=absent": InlineReplacement("{0}.reshape(1, -1).argmin(1).squeeze(0)"),
    "torch.max indices=used": _load_replacement("selection._max"),
    "torch.min indices=used": _load_replacement("selection._min"),
    "torch.median": _load_replacement("selection._median"),
    "torch.kthvalue": _load_replacement("selection._kthvalue"),
    "torch.histc": _load_replacement("selection._histc"),
    "torch.bincount": HelperReplacement(
        load_operator_helper("selection._bincount"),
        assumes="every value is below `minlength`",
        short_assumption="every value is below minlength",
    ),
    "torch.cumprod": _load_replacement("scans._cumprod"),
    "torch.cummax": _load_replacement("scans._cummax"),
    "torch.cummin": _load_replacement("scans._cummin"),
    "torch.diff": _load_replacement("scans._diff"),
}

_INDEXING: dict[str, OperatorReplacement] = {
    "torch.masked_scatter": _load_replacement("selection._masked_scatter"),
    "torch.take_along_dim": _load_replacement("selection._take_along_dim"),
    "torch.isin": HelperReplacement(
        load_operator_helper("selection._isin"),
        "elements test_elements assume_unique invert",
        overloaded_parameters=("elements", "test_elements"),
    ),
    "torch.searchsorted": HelperReplacement(
        load_operator_helper("scans._searchsorted"),
        "sorted_sequence input out_int32 right side",
        overloaded_parameters=("input",),
    ),
    "torch.bucketize": HelperReplacement(load_operator_helper("scans._bucketize"), overloaded_parameters=("input",)),
    "torch.roll dims=absent": HelperReplacement(
        load_operator_helper("data_movement._roll"), overloaded_parameters=("shifts",)
    ),
    "torch.atleast_1d": HelperReplacement(
        load_operator_helper("data_movement._atleast_1d"), overloaded_parameters=("input",)
    ),
    "torch.hstack": HelperReplacement(load_operator_helper("data_movement._hstack"), "tensors"),
    "torch.vstack": HelperReplacement(load_operator_helper("data_movement._vstack"), "tensors"),
    "torch.diag": _load_replacement("data_movement._diag"),
    "torch.diag_embed": _load_replacement("data_movement._diag_embed"),
    "torch.trace": _load_replacement("data_movement._trace"),
}

_ALGEBRA: dict[str, OperatorReplacement] = {
    "torch.linalg.cross": _load_replacement("algebra._linalg_cross"),
    "torch.cross": _load_replacement("algebra._cross"),
    "torch.baddbmm": _load_replacement("algebra._baddbmm"),
    f"{_F}.rms_norm": _load_replacement("algebra._rms_norm"),
    "torch.linalg.det": HelperReplacement(load_operator_helper("algebra._det"), "A", assumes=_SAME_SIZE),
    "torch.linalg.solve": HelperReplacement(load_operator_helper("algebra._solve"), "A B"),
    "torch.linalg.solve_triangular": HelperReplacement(
        load_operator_helper("algebra._solve_triangular"), "input B upper left unitriangular"
    ),
}

_IMAGES: dict[str, OperatorReplacement] = {
    f"{_F}.interpolate antialias=True": HelperReplacement(
        load_operator_helper("resampling._interpolate_antialiased"),
        axis_count=2,
        overloaded_parameters=("scale_factor",),
    ),
    f"{_F}.interpolate mode=nearest-exact": HelperReplacement(
        load_operator_helper("resampling._interpolate_nearest_exact"),
        implied_arguments={"mode": "nearest-exact", "antialias": False},
        overloaded_parameters=("size", "scale_factor"),
    ),
    f"{_F}.affine_grid": HelperReplacement(load_operator_helper("resampling._affine_grid"), "theta size align_corners"),
    **{
        f"{_F}.max_pool{axes}d return_indices=True": HelperReplacement(
            load_operator_helper(f"pooling._max_pool{axes}d_with_indices"),
            implied_arguments={"dilation": 1, "ceil_mode": False, "return_indices": True},
            axis_count=axes,
        )
        for axes in (1, 2, 3)
    },
    **{
        f"{_F}.max_unpool{axes}d": HelperReplacement(
            load_operator_helper(f"pooling._max_unpool{axes}d"), axis_count=axes
        )
        for axes in (1, 2, 3)
    },
    **{
        f"{_F}.adaptive_max_pool{axes}d": HelperReplacement(
            load_operator_helper(f"pooling._adaptive_max_pool{axes}d"),
            implied_arguments={"return_indices": False},
            axis_count=axes,
        )
        for axes in (1, 2, 3)
    },
}

REPLACEMENTS = _ELEMENTWISE | _REDUCTIONS | _INDEXING | _ALGEBRA | _IMAGES
HELPERS = tuple(
    replacement.helper for replacement in REPLACEMENTS.values() if isinstance(replacement, HelperReplacement)
)
