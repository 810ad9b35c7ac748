"""The dense solver's costs for any ground cost: a matrix in float64, and its copies in float32."""

import math
from typing import Any, NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import (
    LANES,
    Lanes,
    fabs,
    fma,
    inner,
    lane_min,
    lane_sum,
    lanes_below,
    load,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    offset,
    padded,
    pointer,
    prefetch,
    splat,
    store,
)
from wtsne_dask.kernels.transport.clouds import Cloud
from wtsne_dask.kernels.transport.crossing import COST_SCALE, Costs, pad_and_transpose
from wtsne_dask.kernels.transport.euclidean import Points, fill_distances
from wtsne_dask.kernels.transport.ground import HUGE, raise_line, slope
from wtsne_dask.kernels.transport.primal import cautious

_MARGIN = 1e-9  # of each dual: more than the rounding of a bound, and than the masses' imbalance
_DAMPING = 0.2


class Chosen(NamedTuple):
    """The points of a cloud that have mass to move, and that mass."""

    cloud: Cloud
    rows: Any
    mass: Any


class Stored(NamedTuple):
    """An n × m matrix whose rows are padded to whole vectors, and a dual for each of its nodes."""

    n: int
    m: int
    cost: Any
    floor: Any  # of each source
    level: Any  # at each target, the potential by which the floors were set


@kernel(inline="always")
def choose(cloud: Cloud, whole: Any, rows: Any, mass: Any) -> Chosen:
    """List the points that have any of the masses `whole`. Writes one past the end of the lists."""
    count = 0
    for point in range(len(cloud.mass)):
        rows[count], mass[count] = point, whole[point]
        count += whole[point] > 0
    return Chosen(cloud, rows, mass)


@kernel(_nrt=False)
def measure(x: Chosen, y: Chosen, arcs: Stored, room: Any) -> float:
    """Set the costs to the distances between the chosen points, and return the longest.

    `room` holds d + 1 lines as wide as the matrix, whose padding repeats the last column.
    """
    n, m, width, longest = arcs.n, arcs.m, padded(arcs.m), splat(0.0)
    rows, table, d = x.rows, x.cloud.table, x.cloud.points.shape[1]
    if len(table):
        codes = offset(y.rows, m)
        for j in range(width):
            codes[j] = y.cloud.code[y.rows[min(j, m - 1)]]
        for i in range(n):
            row = offset(arcs.cost, i * width)
            line = offset(pointer(table), x.cloud.code[rows[i]] * table.shape[1])
            for j in range(width):
                row[j] = line[codes[j]]
        for k in range(0, n * width, LANES):
            longest = maximum(longest, load(arcs.cost, k))
        return -lane_min(-longest)
    sources = Points(pointer(x.cloud.points), d, rows, n)
    return fill_distances(sources, Points(pointer(y.cloud.points), d, y.rows, m), arcs.cost, room)


@kernel(_nrt=False)
def guess_levels(x: Chosen, y: Chosen, arcs: Stored, length: float, p: float, room: Any) -> None:
    """Set the levels that would be optimal if y were x shifted. `room` is for d numbers.

    For p = 2 this is centring. The spread damps it, as a small shift tells little of the plan.
    """
    width, d = padded(arcs.m), x.cloud.points.shape[1]
    for j in range(0, width, LANES):
        store(arcs.level, j, splat(0.0))
    if d == 1:  # a code, which is no position
        return
    shift, origin = room, offset(pointer(x.cloud.points), x.rows[0] * d)
    total = x_square = y_square = gap = 0.0
    for i in range(arcs.n):
        total += x.mass[i]
    whole = d & -LANES  # the features that fill vectors
    for k in range(0, whole, LANES):
        x_means, x_variances = _lane_moments(x, arcs.n, k, load(origin, k), total)
        y_means, y_variances = _lane_moments(y, arcs.m, k, load(origin, k), total)
        store(shift, k, y_means - x_means)
        gap += lane_sum(load(shift, k) * load(shift, k))
        x_square, y_square = x_square + lane_sum(x_variances), y_square + lane_sum(y_variances)
    for k in range(whole, d):
        x_mean, x_variance = _moments(x, arcs.n, k, origin[k], total)
        y_mean, y_variance = _moments(y, arcs.m, k, origin[k], total)
        shift[k] = y_mean - x_mean
        gap += shift[k] * shift[k]
        x_square, y_square = x_square + x_variance, y_square + y_variance
    steepness = slope(math.sqrt(gap + _DAMPING * (x_square + y_square)), length, p)
    if not steepness < HUGE:
        return
    for j in range(width):
        point, along = offset(pointer(y.cloud.points), y.rows[min(j, arcs.m - 1)] * d), 0.0
        if whole:
            sums = splat(0.0)
            for k in range(0, whole, LANES):
                sums = fma(load(shift, k), load(point, k) - load(origin, k), sums)
            along = lane_sum(sums)
        for k in range(whole, d):
            along += shift[k] * (point[k] - origin[k])
        arcs.level[j] = -steepness * along


@kernel(inline="always")
def _moments(side: Chosen, size: int, k: int, origin: float, total: float) -> tuple[float, float]:
    points, d = pointer(side.cloud.points), side.cloud.points.shape[1]
    first = second = 0.0
    for i in range(size):
        step = points[side.rows[i] * d + k] - origin
        first, second = first + side.mass[i] * step, second + side.mass[i] * step * step
    return first / total, abs(second - first * first / total) / total


@kernel(inline="always")
def _lane_moments(side: Chosen, size: int, k: int, origin: Lanes, total: float) -> tuple[Any, Any]:
    """Like `_moments`, for a vector of features from k on."""
    points, d = pointer(side.cloud.points), side.cloud.points.shape[1]
    first = second = splat(0.0)
    for i in range(size):
        step = load(points, side.rows[i] * d + k) - origin
        first, second = first + step * side.mass[i], second + step * step * side.mass[i]
    return first / total, fabs(second - first * first / total) / total


@inner
def raise_and_tighten(arcs: Stored, mass: Any, length: float, p: float) -> float:
    """Turn the distances into costs and `tighten`, reading a large matrix only once."""
    return _tighten(arcs, mass, (length, p))


@inner
def tighten(arcs: Stored, mass: Any) -> float:
    """Set the best floors for the levels, then the best levels for those floors.

    These duals are feasible. Return their objective less its rounding, which no plan undercuts.
    """
    return _tighten(arcs, mass, None)


@inner
def _tighten(arcs: Stored, mass: Any, power: tuple[float, float] | None) -> float:
    n, m, width, level = arcs.n, arcs.m, padded(arcs.m), arcs.level
    least, objective = offset(level, width), 0.0
    for j in range(0, width, LANES):
        store(least, j, splat(np.inf))
    for i in range(n):
        row, lowest = offset(arcs.cost, i * width), splat(np.inf)
        if power is not None:
            raise_line(row, width, power[0], power[1])
        for j in range(0, width, LANES):
            prefetch(row, width + j)
            lowest = minimum(lowest, load(row, j) + load(level, j))
        arcs.floor[i] = floor = lane_min(lowest)
        objective += mass[i] * (floor - _MARGIN * abs(floor))
        for j in range(0, width, LANES):
            store(least, j, minimum(load(least, j), load(row, j) - floor))
    for j in range(0, width, LANES):
        store(level, j, -load(least, j))
    for j in range(m):
        objective += mass[n + j] * (least[j] - _MARGIN * abs(least[j]))
    return objective


@inner
def rough_objective(arcs: Stored, mass: Any, potential: Any) -> float:
    """Add potentials for the float32 costs to the levels. Return about what `tighten` would."""
    n, m, objective = arcs.n, arcs.m, 0.0
    for i in range(n):
        objective += mass[i] * (arcs.floor[i] + potential[i] / COST_SCALE)
    for j in range(padded(m)):
        arcs.level[j] += potential[n + min(j, m - 1)] / COST_SCALE
    for j in range(m):
        objective -= mass[n + j] * arcs.level[j]
    return objective


@inner
def round_costs(costs: Costs, arcs: Stored) -> None:
    """Set the float32 costs to the reduced ones. For a large pair, memory sets the pace."""
    height, width = padded(arcs.n), padded(arcs.m)
    for top in range(0, arcs.n, LANES):
        for i in range(top, min(top + LANES, arcs.n)):
            floor = arcs.floor[i]
            for j in range(0, width, LANES):
                prefetch(arcs.cost, (i + 1) * width + j)
                prefetch(costs.by_source, (i + 1) * width + j)
                prefetch(costs.by_target, (j + i - top) * height + top)
                reduced = load(arcs.cost, i * width + j) - floor + load(arcs.level, j)
                store(costs.by_source, i * width + j, narrow(reduced * COST_SCALE))
        pad_and_transpose(costs, top, arcs.n, arcs.m)


@inner
def floors(arcs: Stored, potential: Any) -> Any:
    """Return each minⱼ (cost[i, j] + potential[j]), allowing for the potentials' rounding."""
    width, level = padded(arcs.m), arcs.level
    store(level, width - LANES, splat(np.inf))
    for j in range(arcs.m):
        level[j] = potential[j] = cautious(potential[j])
    for i in range(arcs.n):
        lowest = splat(np.inf)
        for j in range(0, width, LANES):
            prefetch(arcs.cost, (i + 1) * width + j)
            lowest = minimum(lowest, load(arcs.cost, i * width + j) + load(level, j))
        arcs.floor[i] = lane_min(lowest)
    return arcs.floor


@inner
def floor_target(arcs: Stored, i: int) -> int:
    """Return the target that gave source i its floor."""
    width = padded(arcs.m)
    for j in range(0, width, LANES):
        value = load(arcs.cost, i * width + j) + load(arcs.level, j)
        above = lanes_below(splat(arcs.floor[i]), value)
        if above != (1 << LANES) - 1:
            return min(j + lowest_bit(~above), arcs.m - 1)
    return 0


@inner
def arc_cost(arcs: Stored, i: int, j: int) -> float:
    """Return the cost from source i to target j."""
    return arcs.cost[i * padded(arcs.m) + j]
