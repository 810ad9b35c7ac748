"""The solver for p = 2: a dual simplex in float32, finished and proved in float64."""

from typing import Any, NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.certificate import EPSILON, GAP, RESOLUTION, certified_cost
from wtsne_dask.kernels.transport.clouds import Cloud, Clouds, cloud_at, squared_distance
from wtsne_dask.kernels.transport.dual import FAR, Costs, grow, make_feasible
from wtsne_dask.kernels.transport.gaussian_map import gaussian_potentials
from wtsne_dask.kernels.transport.primal import ARC, improve, pivot_limit
from wtsne_dask.kernels.transport.simd import (
    LANES,
    inner,
    lane_min,
    lanes_below,
    load,
    lowest_bit,
    minimum,
    narrow,
    offset,
    padded,
    pointer,
    splat,
    store,
    transpose_block,
)
from wtsne_dask.kernels.transport.sinkhorn import SCRATCH_LINES, warm_potentials
from wtsne_dask.kernels.transport.tree import set_flows, set_potentials, tree_in, tree_memory


class Memory(NamedTuple):
    """Everything that a solve writes to, allocated once for the largest pair of a call."""

    tree: tuple[np.ndarray, np.ndarray]
    matrices: np.ndarray  # (2, entries) float32
    lines: np.ndarray  # float32 rows for the warm start
    points: np.ndarray  # (2, d · width), feature by feature
    vectors: np.ndarray  # (7, 2 · width)
    square: np.ndarray
    arcs: np.ndarray


def solve_quadratic(clouds: Clouds, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return W₂² of each pair of centred clouds, or NaN where the proof failed."""
    sizes = -(-np.diff(clouds.offsets) // LANES) * LANES
    width, d = int(sizes.max()), clouds.points.shape[1]
    memory = Memory(
        tree_memory(2 * width),
        _aligned((2, int((sizes[first] * sizes[second]).max())), np.float32),
        _aligned((SCRATCH_LINES, width), np.float32),
        _aligned((2, d * width), np.float64),
        _aligned((7, 2 * width + LANES), np.float64),
        np.empty(4 * min(d, width) ** 2),
        np.empty(8 * width, ARC),
    )
    return _solve_all(clouds, first, second, memory)


def _aligned(shape: tuple[int, int], dtype: type) -> np.ndarray:
    """Allocate zeros that start on a cache line, so that no vector straddles two."""
    count = shape[0] * shape[1]
    spare: np.ndarray = np.zeros(count + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + count].reshape(shape)


@kernel()
def _solve_all(clouds: Clouds, first: np.ndarray, second: np.ndarray, memory: Memory) -> np.ndarray:
    squared = np.zeros(len(first))
    for pair in range(len(first)):
        x, y = cloud_at(clouds, first[pair]), cloud_at(clouds, second[pair])
        if first[pair] != second[pair]:
            squared[pair] = _solve(x, y, memory)
    return squared


@inner
def _solve(x: Cloud, y: Cloud, memory: Memory) -> float:
    n, m, d = len(x.mass), len(y.mass), x.points.shape[1]
    tree = tree_in(memory.tree, n, m)
    xs, ys = pointer(memory.points[0]), pointer(memory.points[1])
    mass, f, g = pointer(memory.vectors[0]), pointer(memory.vectors[1]), pointer(memory.vectors[2])
    x_norm, y_norm = pointer(memory.vectors[3]), pointer(memory.vectors[4])
    total = x.total * y.total
    variance = _lay_out(x, y.total, xs, mass, x_norm) + _lay_out(
        y, x.total, ys, offset(mass, n), y_norm
    )
    if n == 1:
        return variance / total
    costs = Costs(pointer(memory.matrices[0]), pointer(memory.matrices[1]), pointer(memory.lines))
    if n > 2 * d and n * m > 40 * d * d:
        gaussian_potentials(xs, ys, n, m, d, mass, pointer(memory.square), f, g)
        _fill(costs, xs, ys, n, m, d, f, g, 1 / variance)
    else:
        _fill(costs, xs, ys, n, m, d, x_norm, y_norm, 1 / variance)
    warm_potentials(costs.by_source, n, m, mass, costs.line, tree.potential)
    limit = pivot_limit(n + m)
    if not grow(tree, costs, mass):
        return np.nan
    piv = make_feasible(tree, costs, 16 * EPSILON, limit)
    if piv < 0:
        return np.nan
    set_flows(tree, mass)
    value = 0.0
    for node in range(n + m):
        above = tree.parent[node]
        tree.flow[node] = max(tree.flow[node], 0.0)
        if above != node:
            tree.cost[node] = squared_distance(x, min(node, above), y, max(node, above) - n)
            value += tree.flow[node] * tree.cost[node]
    arcs = memory.arcs
    count, slack = 0, GAP / 8 * value
    negligible = variance * RESOLUTION**2
    for _ in range(100):
        set_potentials(tree)
        _floors(xs, ys, n, m, d, x_norm, y_norm, tree.potential, g, f)
        value = certified_cost(tree, mass, f, negligible)
        if not np.isnan(value):
            return value / total
        if count + n > 8 * m:
            count = 0
        for i in range(n):
            if f[i] < tree.potential[i] - slack:
                j = _cheapest_target(xs, ys, n, m, d, i, g, pointer(memory.vectors[5]))
                arc = arcs[count]
                arc.source, arc.target, arc.cost = i, n + j, squared_distance(x, i, y, j)
                count += 1
        pivots = improve(tree, arcs, count, slack, limit)
        limit -= pivots
        if pivots == 0:
            break
    return np.nan


@inner
def _lay_out(cloud: Cloud, factor: float, points: Any, mass: Any, norm: Any) -> float:
    """Copy a cloud feature by feature, padded with zeros; return the sum of mass · norm²."""
    count, d = cloud.points.shape
    width, given, moment = padded(count), pointer(cloud.points), 0.0
    for k in range(d):
        store(points, (k + 1) * width - LANES, splat(0.0))
    store(norm, width - LANES, splat(0.0))
    store(mass, width - LANES, splat(0.0))
    for i in range(count):
        square = 0.0
        for k in range(d):
            points[k * width + i] = given[i * d + k]
            square += given[i * d + k] ** 2
        mass[i], norm[i] = cloud.mass[i] * factor, square
        moment += mass[i] * square
    return moment


@kernel(inline="always")
def _four_rows(x: Any, height: int, y: Any, width: int, d: int, start: Any) -> Any:
    """Return start − x·y for four sources and a vector of targets."""
    a = b = c = e = start
    for k in range(d):
        targets, at = load(y, k * width), k * height
        a, b = a - targets * x[at], b - targets * x[at + 1]
        c, e = c - targets * x[at + 2], e - targets * x[at + 3]
    return a, b, c, e


@inner
def _fill(
    costs: Costs, x: Any, y: Any, n: int, m: int, d: int, f: Any, g: Any, scale: float
) -> None:
    """Set the costs to scale · (fᵢ + gⱼ − 2xᵢ·yⱼ) / 2, rounding after the terms cancel."""
    height, width, matrix = padded(n), padded(m), costs.by_source
    for top in range(0, height, LANES):
        for i in range(top, top + LANES, 4):
            fa, fb, fc, fe = f[i] / 2, f[i + 1] / 2, f[i + 2] / 2, f[i + 3] / 2
            for j in range(0, width, LANES):
                a, b, c, e = _four_rows(
                    offset(x, i), height, offset(y, j), width, d, load(g, j) * 0.5
                )
                store(matrix, i * width + j, narrow((a + fa) * scale))
                store(matrix, (i + 1) * width + j, narrow((b + fb) * scale))
                store(matrix, (i + 2) * width + j, narrow((c + fc) * scale))
                store(matrix, (i + 3) * width + j, narrow((e + fe) * scale))
        for i in range(top, top + LANES):
            for j in range(m if i < n else 0, width):
                matrix[i * width + j] = FAR
        for j in range(0, width, LANES):
            transpose_block(
                matrix, top * width + j, width, costs.by_target, j * height + top, height
            )


@inner
def _floors(
    x: Any,
    y: Any,
    n: int,
    m: int,
    d: int,
    x_norm: Any,
    y_norm: Any,
    potential: Any,
    level: Any,
    floor: Any,
) -> None:
    """Set floor[i] to a lower bound, rounding included, of minⱼ (‖xᵢ − yⱼ‖² + potential[n + j])."""
    height, width, rounding = padded(n), padded(m), (3 * d + 12) * EPSILON
    for j in range(m):
        level[j] = (
            y_norm[j] + potential[n + j] - rounding * (y_norm[j] + abs(potential[n + j]))
        ) / 2
    for j in range(m, width):
        level[j] = np.inf
    for i in range(0, n, 4):
        la = lb = lc = le = splat(np.inf)
        for j in range(0, width, LANES):
            a, b, c, e = _four_rows(offset(x, i), height, offset(y, j), width, d, load(level, j))
            la, lb, lc, le = minimum(la, a), minimum(lb, b), minimum(lc, c), minimum(le, e)
        floor[i], floor[i + 1] = lane_min(la), lane_min(lb)
        floor[i + 2], floor[i + 3] = lane_min(lc), lane_min(le)
    for i in range(n):
        floor[i] = 2 * floor[i] + (1 - rounding) * x_norm[i]


@inner
def _cheapest_target(x: Any, y: Any, n: int, m: int, d: int, i: int, level: Any, row: Any) -> int:
    height, width = padded(n), padded(m)
    best, least = 0, np.inf
    for j in range(0, width, LANES):
        value = load(level, j)
        for k in range(d):
            value = value - load(y, k * width + j) * x[k * height + i]
        if lanes_below(value, splat(least)):
            least = lane_min(value)
            best = j + lowest_bit(~lanes_below(splat(least), value))
    return min(best, m - 1)
