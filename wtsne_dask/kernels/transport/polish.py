"""Our primal simplex on a whole float64 cost matrix: it finishes and proves what POT began."""

from typing import Any

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.certificate import DUST, certified_cost
from wtsne_dask.kernels.transport.primal import NOISE, improve, pivot_limit
from wtsne_dask.kernels.transport.simd import inner, pointer, wide
from wtsne_dask.kernels.transport.tree import (
    SpanningTree,
    TreeMemory,
    hang,
    list_arcs,
    set_flows,
    set_potentials,
    tree_in,
)


@kernel()
def plant(
    memory: TreeMemory, mass: np.ndarray, n: int, source: np.ndarray, target: np.ndarray
) -> bool:
    """Span a tree with these arcs, earliest first. Return whether its plan is feasible."""
    nodes = len(mass)
    tree = tree_in(memory, n, nodes - n)
    leader, joined = tree.parent, 0
    for node in range(nodes):
        leader[node] = node
    for k in range(len(source)):
        i, j = _find(leader, source[k]), _find(leader, n + target[k])
        if i != j:
            leader[i], tree.tail[joined], tree.head[joined] = j, source[k], n + target[k]
            joined += 1
    if joined < nodes - 1:
        return False
    hang(tree, pointer(mass))
    set_flows(tree, pointer(mass))
    list_arcs(tree)
    for node in range(nodes):
        if tree.flow[node] < -DUST * min(mass[node], mass[tree.parent[node]]):
            return False
        tree.flow[node] = max(tree.flow[node], 0.0)
    return True


@inner
def _find(leader: Any, node: int) -> int:
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


@kernel()
def polish(
    memory: TreeMemory, cost: np.ndarray, slack: float, floor: np.ndarray, arcs: np.ndarray
) -> None:
    """Pivot until no reduced cost is below −slack, and set the floors for the certificate."""
    n, m = cost.shape
    tree = tree_in(memory, n, m)
    for node in range(n + m):
        tree.cost[node] = cost[tree.tail[node], tree.head[node] - n]
    count, limit, pivots = wide(0), pivot_limit(n + m), 1
    while pivots:
        set_potentials(tree)
        if count + n > len(arcs):
            count = 0
        for i in range(n):
            j = _price_row(tree, i, pointer(cost[i]), slack, pointer(floor))
            if j >= 0:
                arc = arcs[count]
                arc.source, arc.target, arc.cost = i, n + j, cost[i, j]
                count += 1
        pivots = improve(tree, arcs, count, slack, limit)
        limit -= pivots
    for j in range(n, n + m):
        tree.potential[j] = _cautious(tree.potential[j])
    list_arcs(tree)


@inner
def _cautious(potential: float) -> float:
    """Give up a dual's rounding, lest a light, far target lower the floor of a heavy source."""
    return potential + NOISE * abs(potential)


@inner
def _price_row(tree: SpanningTree, i: int, cost: Any, slack: float, floor: Any) -> int:
    """Set floor[i], and return the target that would gain most, or −1."""
    best, least = -1, np.inf
    lowest = tree.potential[i] - NOISE * abs(tree.potential[i]) - slack
    for j in range(tree.nodes - tree.n):
        level = cost[j] + _cautious(tree.potential[tree.n + j])
        least = min(least, level)
        if level < lowest:
            best, lowest = j, level
    floor[i] = least
    return best


@kernel()
def certify(
    memory: TreeMemory, mass: np.ndarray, cost: np.ndarray, floor: np.ndarray, negligible: float
) -> float:
    """Return the plan's cost, given each arc's true cost, or NaN if it is not proved optimal."""
    tree = tree_in(memory, len(floor), len(mass) - len(floor))
    for node in range(len(mass)):
        tree.cost[node] = cost[node]
    return certified_cost(tree, pointer(mass), pointer(floor), negligible)
