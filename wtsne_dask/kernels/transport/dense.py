"""The solver for small pairs and p = 2: a dual simplex in float32, proved in float64."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.memory import aligned_empty
from wtsne_dask.kernels.simd import LANES, offset, pointer, wide
from wtsne_dask.kernels.transport.certificate import GAP, RESOLUTION, certified_cost
from wtsne_dask.kernels.transport.clouds import Cloud, Clouds, cloud_at, squared_distance
from wtsne_dask.kernels.transport.crossing import Costs
from wtsne_dask.kernels.transport.dual import PIVOTS_PER_NODE, grow, make_feasible
from wtsne_dask.kernels.transport.gaussian_map import gaussian_potentials
from wtsne_dask.kernels.transport.primal import ARC, BLOCK, improve, pivot_limit
from wtsne_dask.kernels.transport.products import (
    Side,
    fill_costs,
    floor_target,
    lay_out,
    set_floors,
)
from wtsne_dask.kernels.transport.sinkhorn import SCRATCH_LINES, warm_potentials
from wtsne_dask.kernels.transport.tree import (
    SpanningTree,
    TreeMemory,
    set_flows,
    set_potentials,
    tree_in,
    tree_memory,
)

_ROUNDS = 100  # of pricing all arcs in float64; one is nearly always enough


class Memory(NamedTuple):
    """Everything that a solve writes to, allocated once for the largest pair of a call."""

    tree: TreeMemory
    matrices: np.ndarray  # the costs and their transpose
    lines: np.ndarray  # scratch for the warm start
    sides: np.ndarray
    mass: np.ndarray
    squares: np.ndarray  # scratch for the Gaussian map
    arcs: np.ndarray


def dense_memory(clouds: Clouds, first: np.ndarray, second: np.ndarray) -> Memory:
    """Allocate what `solve_dense` needs for any of these pairs."""
    sizes = -(-np.diff(clouds.offsets) // LANES) * LANES
    width, d = int(sizes[second].max()), clouds.points.shape[1]
    return Memory(
        tree_memory(2 * width),
        aligned_empty((2, int((sizes[first] * sizes[second]).max())), np.float32),
        aligned_empty((SCRATCH_LINES, width), np.float32),
        aligned_empty((2, (d + 2) * width), np.float64),
        np.empty(2 * width),
        np.empty(4 * min(d, width) ** 2),
        np.empty(8 * width, ARC),
    )


@kernel()
def solve_dense(
    clouds: Clouds, first: np.ndarray, second: np.ndarray, memory: Memory
) -> np.ndarray:
    """Return W₂² of each pair of centred clouds, smaller first, or NaN where the proof failed."""
    squared = np.zeros(len(first))
    mass, matrices = pointer(memory.mass), memory.matrices
    costs = Costs(pointer(matrices[0]), pointer(matrices[1]), pointer(memory.lines))
    for pair in range(len(first)):
        if first[pair] == second[pair]:
            continue
        source, target = cloud_at(clouds, first[pair]), cloud_at(clouds, second[pair])
        # Each side's masses times the other's total: whole-number weights then balance exactly.
        x, x_moment = lay_out(source, target.total, pointer(memory.sides[0]), mass)
        y, y_moment = lay_out(target, source.total, pointer(memory.sides[1]), offset(mass, x.size))
        n, m, moment, total = x.size, y.size, x_moment + y_moment, source.total * target.total
        if n == 1:
            squared[pair] = moment / total
            continue
        f, g = x.norm, y.norm
        if n > 2 * x.d and n * m > 40 * x.d * x.d:  # else the map costs more than it saves
            gaussian_potentials(x, y, pointer(memory.squares))
            f, g = x.dual, y.dual
        fill_costs(costs, x, y, f, g, 1 / moment)
        tree = tree_in(memory.tree, n, m)
        warm_potentials(costs, n, m, mass, tree.potential)
        grown = grow(tree, costs, mass)
        if grown and make_feasible(tree, costs, PIVOTS_PER_NODE * tree.nodes):
            squared[pair] = _prove(tree, source, target, x, y, moment, memory.arcs) / total
        else:
            squared[pair] = np.nan
    return squared


@kernel(inline="always")
def _prove(
    tree: SpanningTree,
    source: Cloud,
    target: Cloud,
    x: Side,
    y: Side,
    moment: float,
    arcs: np.ndarray,
) -> float:
    """Price a feasible tree in float64, and pivot until its cost is certified."""
    n, value = tree.n, 0.0
    set_flows(tree, x.mass)
    for k in range(1, tree.nodes):
        node = wide(tree.order[k])
        i, j = min(node, tree.parent[node]), max(node, tree.parent[node]) - n
        tree.flow[node] = max(tree.flow[node], 0.0)
        tree.cost[node] = squared_distance(source, i, target, j)
        value += tree.flow[node] * tree.cost[node]
    count, slack, limit = wide(0), GAP / 8 * value, pivot_limit(tree.nodes)
    for _ in range(_ROUNDS):
        set_potentials(tree)
        set_floors(x, y, offset(tree.potential, n))
        value = certified_cost(tree, x.mass, x.dual, moment * RESOLUTION**2)
        if not np.isnan(value):
            break
        if count + n > 4 * tree.nodes:
            count = 0
        for i in range(n):
            if x.dual[i] < tree.potential[i] - slack:
                j, arc = floor_target(x, i, y), arcs[count]
                arc.source, arc.target, arc.cost = i, n + j, squared_distance(source, i, target, j)
                count += 1
        pivots = improve(tree, arcs, count, slack, limit, wide(BLOCK))
        if pivots == 0:
            break
        limit -= pivots
    return value
