"""The attraction on a flat map in float32, eight neighbours at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import LANES, Vector, if_greater, lane_sum, load, pointer, splat

f32 = np.float32
_LANE_NUMBERS = np.arange(LANES, dtype=f32)


def _gather_points(_: Any, points: Any, units: Any, start: Any) -> Any:
    """Return the x and the y of points[units[start : start + LANES]], with one load a point."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, lane = ir.IntType(64), ir.IntType(32)
        pairs, both = builder.bitcast(args[0], word.as_pointer()), ir.VectorType(word, LANES)(None)
        for k in range(LANES):
            unit = builder.load(builder.gep(args[1], [builder.add(args[2], word(k))]))
            both = builder.insert_element(both, builder.load(builder.gep(pairs, [unit])), lane(k))
        both = builder.bitcast(both, ir.VectorType(ir.FloatType(), 2 * LANES))
        picks = (ir.VectorType(lane, LANES)(list(range(axis, 2 * LANES, 2))) for axis in (0, 1))
        axes = [builder.shuffle_vector(both, both, pick) for pick in picks]
        return context.make_tuple(builder, signature.return_type, axes)

    return types.UniTuple(Vector(types.float32), 2)(points, units, types.int64), emit


_points_at: Any = intrinsic(_gather_points)


@kernel()
def attract_flat(
    indptr: np.ndarray,
    indices: np.ndarray,
    affinity: np.ndarray,
    points: np.ndarray,
    tail: float,
    pull: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Like `forces.attract`, for float32 points and at least LANES affinities in all."""
    anchors, units, weights = pointer(points), pointer(indices), pointer(affinity)
    lanes, zero, last = load(pointer(_LANE_NUMBERS), 0), splat(f32(0)), len(indices) - LANES
    for i in range(start, stop):
        x, y, fx, fy = splat(points[i, 0]), splat(points[i, 1]), zero, zero
        end = np.int64(indptr[i + 1])
        for edge in range(np.int64(indptr[i]), end, LANES):
            at = min(edge, last)
            p = load(weights, at)
            if edge + LANES > end:  # some lanes belong to other rows
                p = if_greater(splat(f32(end - at)), lanes, p, zero)
                p = if_greater(splat(f32(edge - at)), lanes, zero, p)
            xs, ys = _points_at(anchors, units, at)
            dx, dy = x - xs, y - ys
            force = p / (1 + tail * (dx * dx + dy * dy))
            fx, fy = fx + force * dx, fy + force * dy
        pull[i, 0], pull[i, 1] = lane_sum(fx), lane_sum(fy)
