"""The dual network simplex on float32 costs: from rough potentials to a feasible tree.

Its tree is optimal to float32's precision. Only the tree is kept, so no rounding here can reach
a result.
"""

from typing import Any, NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import (
    LANES,
    inner,
    lane_min,
    lanes_below,
    lanes_equal,
    load,
    lowest_bit,
    minimum,
    narrow,
    offset,
    padded,
    splat,
    store,
    wide,
)
from wtsne_dask.kernels.transport.tree import SpanningTree, exchange, hang, set_flows, trace_cycle

FAR = np.float32(1e30)  # the cost in padding
_ROUNDING = 2.0**-49  # of a flow, when all masses sum to about 1
_PIVOTS_PER_NODE = 10  # the usual number is below ½


class Costs(NamedTuple):
    """A float32 matrix and its transpose, both padded to whole vectors, as raw pointers."""

    by_source: Any
    by_target: Any
    line: Any  # scratch for a row of either


@inner
def grow(tree: SpanningTree, costs: Costs, mass: Any) -> bool:
    """Build a dual feasible tree from feasible potentials, by joining parts, smallest first.

    A part with mass to spare raises its potentials until an arc out of it is tight, and a part
    in want lowers them, so each join also improves the dual objective.
    """
    n, nodes = tree.n, tree.nodes
    part, following, size, spare = tree.parent, tree.place, tree.size, tree.flow
    members = tree.order
    for node in range(nodes):
        part[node], following[node], size[node] = node, node, 1
        spare[node] = mass[node] if node < n else -mass[node]
    joined, largest = 0, 1
    while joined < nodes - 1:
        for leader in range(nodes):
            count = wide(size[leader])
            if not 0 < count <= min(largest, nodes - 1):
                continue
            node = leader
            for k in range(count):
                members[k], node = node, following[node]
            outward = spare[leader] > 0
            i, j = _cheapest_crossing(tree, costs, wide(0), count, count, outward)
            if i < 0:
                return False
            shift = _cost(tree, costs, i, j) - tree.potential[i] + tree.potential[j]
            other = part[j if outward else i]
            for k in range(count):
                tree.potential[members[k]] += shift if outward else -shift
                part[members[k]] = other
            following[leader], following[other] = following[other], following[leader]
            size[other], size[leader] = size[other] + count, 0
            spare[other] += spare[leader]
            tree.tail[joined], tree.head[joined] = i, j
            joined += 1
        largest *= 2
    hang(tree, mass)
    set_flows(tree, mass)
    return True


@inner
def make_feasible(tree: SpanningTree, costs: Costs) -> bool:
    """Pivot until no flow is negative. Return False if that takes suspiciously long."""
    for _ in range(_PIVOTS_PER_NODE * tree.nodes):
        top = _worst_arc(tree)
        if top < 0:
            return True
        # A negative flow from a source means that its subtree wants mass, and the reverse.
        start, count = wide(tree.place[top]), wide(tree.size[top])
        outward = top >= tree.n
        if 2 * count <= tree.nodes:
            i, j = _cheapest_crossing(tree, costs, start, count, tree.nodes, outward)
        else:
            rest = tree.nodes - count
            i, j = _cheapest_crossing(tree, costs, start + count, rest, tree.nodes, not outward)
        if i < 0:
            break
        stops = trace_cycle(tree, i, j)
        cut = (not outward) * tree.nodes
        while tree.scratch[cut] != top:
            cut += 1
        exchange(tree, i, j, _cost(tree, costs, i, j), stops, cut)
    return False


@kernel(inline="always")
def _cost(tree: SpanningTree, costs: Costs, i: int, j: int) -> float:
    return np.float64(costs.by_source[i * padded(tree.nodes - tree.n) + j - tree.n])


@inner
def _worst_arc(tree: SpanningTree) -> int:
    """Find the steepest edge: the most negative flow per root of the nodes that would move."""
    nodes, steepest, zero = tree.nodes, splat(np.float32(0)), splat(np.float32(0))
    for k in range(nodes, padded(nodes)):
        tree.flow[k], tree.size[k] = 0.0, 1
    top = -1
    for k in range(0, nodes, LANES):
        lack = minimum(narrow(load(tree.flow, k) + _ROUNDING), zero)
        size = narrow(load(tree.size, k))
        slope = lack * lack / minimum(size, (nodes + 1) - size)
        if lanes_below(steepest, slope):
            steepest = splat(-lane_min(zero - slope))
            top = k + lowest_bit(~lanes_below(slope, steepest))
    return top


@inner
def _cheapest_crossing(
    tree: SpanningTree, costs: Costs, start: int, count: int, wrap: int, outward: bool
) -> tuple[int, int]:
    """Find the arc of least reduced cost out of, or into, `count` nodes from order[start] on."""
    n, line = tree.n, costs.line
    near, far = tree.scratch, offset(tree.scratch, tree.nodes + 4)
    rows = columns = 0
    for k in range(start, start + count):
        node = tree.order[k if k < wrap else k - wrap]
        near[rows] = far[columns] = node
        ours = (node < n) == outward
        rows, columns = rows + ours, columns + 1 - ours
    if outward:
        matrix, first, base, length, sign = costs.by_source, 0, n, tree.nodes - n, 1.0
    else:
        matrix, first, base, length, sign = costs.by_target, n, 0, n, -1.0
    if rows == 0 or columns == length:
        return -1, -1
    width = padded(length)
    matrix = offset(matrix, -first * width)

    a, b = near[0], near[min(1, rows - 1)]  # most sets have no more, while the tree grows
    pa, pb = np.float32(sign * tree.potential[a]), np.float32(sign * tree.potential[b])
    for j in range(0, width, LANES):
        store(line, j, minimum(load(matrix, a * width + j) - pa, load(matrix, b * width + j) - pb))
    near[rows] = near[rows + 1] = near[rows + 2] = near[rows - 1]
    for k in range(2, rows, 4):
        a, b, c, d = near[k], near[k + 1], near[k + 2], near[k + 3]
        pa, pb = np.float32(sign * tree.potential[a]), np.float32(sign * tree.potential[b])
        pc, pd = np.float32(sign * tree.potential[c]), np.float32(sign * tree.potential[d])
        for j in range(0, width, LANES):
            ab = minimum(load(matrix, a * width + j) - pa, load(matrix, b * width + j) - pb)
            cd = minimum(load(matrix, c * width + j) - pc, load(matrix, d * width + j) - pd)
            store(line, j, minimum(minimum(ab, cd), load(line, j)))
    for k in range(columns):
        line[far[k] - base] = np.inf
    lowest = splat(FAR)
    for j in range(0, width, LANES):
        reduced = load(line, j) + narrow(load(tree.potential, base + j)) * sign
        store(line, j, reduced)
        lowest = minimum(reduced, lowest)
    least = lane_min(lowest)
    if not least < FAR / 2:
        return -1, -1
    column = 0
    while column < width and not lanes_equal(splat(least), load(line, column)):
        column += LANES
    column += lowest_bit(lanes_equal(splat(least), load(line, column)) | 1 << LANES)
    if column >= length:
        return -1, -1
    row, cheapest = wide(near[0]), np.inf
    for k in range(rows):
        price = matrix[near[k] * width + column] - sign * tree.potential[near[k]]
        row, cheapest = (near[k] if price < cheapest else row), min(price, cheapest)
    return (row, base + column) if outward else (column, row)
