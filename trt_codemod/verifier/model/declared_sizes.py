"""The combinations of input sizes that a recipe declares, as arrays over which a guard is evaluated at once."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from trt_codemod.verifier.model.export_wrapper import ExportWrapper
from trt_codemod.verifier.model.pytree import Call, set_seed

_MAX_POINTS = 1 << 18
_MAX_EVALUATED_POINTS = 2048
"""The limit if the recipe has to be called for each point, on the meta device."""
_FITTED_POINTS = 24


class DeclaredSizes:
    """A point is one choice from each of `grids`. Above a limit, the points are a seeded sample.

    `make_call` creates the inputs for a point, and may raise an exception for one that the recipe rejects.
    """

    def __init__(
        self, wrapper: ExportWrapper, grids: Mapping[Any, Sequence[int]], make_call: Callable[[Mapping[Any, int]], Call]
    ) -> None:
        self._grids, self._make_call = grids, make_call
        self._axes = [(index, axis) for index, axes in enumerate(wrapper.ranges) for axis in axes]
        points, sizes = self._compute_sizes()
        # The engine's profile ends at the least and the greatest size of the calls.
        bounds = np.array([wrapper.ranges[index][axis] for index, axis in self._axes])
        is_in_profile = ((bounds[:, 0] <= sizes) & (sizes <= bounds[:, 1])).all(1)
        self._points = points[is_in_profile]
        self.point_count = len(self._points)
        self.sizes = dict(zip(self._axes, sizes[is_in_profile].T.astype(float), strict=True))
        """For each dynamic input axis, its size at each point."""

    def get_call_sizes(self, calls: Sequence[Call]) -> dict[tuple[int, int], Any]:
        """Return the same mapping as `sizes`, with one point for each of `calls`."""
        sizes = np.array([self._get_dynamic_sizes(call) for call in calls], float)
        return dict(zip(self._axes, sizes.T, strict=True))

    def create_call(self, point_index: int) -> Call | None:
        """Return the inputs for a point, or None if the recipe rejects it."""
        set_seed(point_index)
        return self._try_point(self._points[point_index])

    def _try_point(self, point: Any) -> Call | None:
        with contextlib.suppress(Exception):
            return self._make_call(dict(zip(self._grids, map(int, point), strict=True)))
        return None

    def _get_dynamic_sizes(self, call: Call) -> list[int]:
        shapes = call.get_shapes()
        return [shapes[index][axis] for index, axis in self._axes]

    def _compute_sizes(self) -> tuple[Any, Any]:
        """Return points and their input sizes. Affine sizes, the usual case, are extrapolated from a few points."""
        points, sizes = self._evaluate_points(self._sample_points(_FITTED_POINTS))
        design = np.c_[points, np.ones(len(points))]
        if len(points) > 2 * design.shape[1]:
            coefficients = np.linalg.lstsq(design, sizes, rcond=None)[0]
            if np.allclose(design @ coefficients, sizes, rtol=0, atol=1e-6):
                points = self._sample_points(_MAX_POINTS)
                return points, np.rint(np.c_[points, np.ones(len(points))] @ coefficients)
        with torch.device("meta"):
            meta_points, meta_sizes = self._evaluate_points(self._sample_points(_MAX_EVALUATED_POINTS))
        if len(meta_points) >= len(points) > 0:
            return meta_points, meta_sizes
        return self._evaluate_points(self._sample_points(_MAX_EVALUATED_POINTS // 4))

    def _evaluate_points(self, points: Any) -> tuple[Any, Any]:
        sizes = {
            index: self._get_dynamic_sizes(call)
            for index, point in enumerate(points)
            if (call := self._try_point(point)) is not None
        }
        return points[list(sizes)], np.array(list(sizes.values()), int).reshape(len(sizes), len(self._axes))

    def _sample_points(self, max_count: int) -> Any:
        """Return an array with a row for each point, in a seeded random order."""
        grids, generator = [np.array(grid) for grid in self._grids.values()], np.random.default_rng(0)
        if math.prod(map(len, grids)) <= max_count:
            return generator.permutation(np.stack(np.meshgrid(*grids), -1).reshape(-1, len(grids)))
        # Each size of an axis occurs before any is repeated.
        columns = [generator.permutation(np.resize(generator.permutation(grid), max_count)) for grid in grids]
        return np.stack(columns, 1)
