"""The primal network simplex in float64: from a feasible tree to one that no arc improves."""

import numpy as np
from numba.extending import register_jitable

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.simd import inner, wide
from wtsne_dask.kernels.transport.tree import SpanningTree, exchange, trace_cycle

NOISE = 2.0**-48  # rounding of a reduced cost, as a share of the potentials at its ends
_BLOCK = 32  # arcs priced for one pivot


ARC = np.dtype([("source", np.int32), ("target", np.int32), ("cost", np.float64)])


@register_jitable
def pivot_limit(nodes: int) -> int:
    """Bound a solve's pivots, far above the usual few a node, so that cycling cannot hang it."""
    return 200 * nodes


@inner
def improve(tree: SpanningTree, arcs: np.ndarray, count: int, slack: float, limit: int) -> int:
    """Pivot until no listed reduced cost is below −slack; return the pivots, at most `limit`."""
    pivots = clean = start = 0
    while clean < count and pivots < limit:
        stop = min(start + _BLOCK, count)
        best, lowest = -1, -slack
        for k in range(start, stop):
            high, low = tree.potential[arcs[k].source], tree.potential[arcs[k].target]
            reduced = arcs[k].cost - high + low + NOISE * (abs(high) + abs(low))
            best, lowest = (k if reduced < lowest else best), min(reduced, lowest)
        clean += stop - start
        if best >= 0:
            i, j = wide(arcs[best].source), wide(arcs[best].target)
            stops = trace_cycle(tree, i, j)
            exchange(tree, i, j, arcs[best].cost, stops, _blocking(tree, stops))
            pivots, clean = pivots + 1, 0
        start = stop if stop < count else 0
    return pivots


@kernel(inline="always")
def _blocking(tree: SpanningTree, stops: tuple[int, int]) -> int:
    """Of the arcs that run dry first, choose the last along the cycle (Cunningham's rule)."""
    least, cut = np.inf, 0
    for k in range(0, stops[0], 2):
        flow = tree.flow[tree.scratch[k]]
        cut, least = (k if flow < least else cut), min(flow, least)
    for k in range(tree.nodes, stops[1], 2):
        flow = tree.flow[tree.scratch[k]]
        cut, least = (k if flow <= least else cut), min(flow, least)
    return cut
