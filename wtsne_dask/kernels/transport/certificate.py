"""The proof of optimality that every value needs, whichever solver found it."""

from typing import Any

import numpy as np

from wtsne_dask.kernels.simd import inner
from wtsne_dask.kernels.transport.tree import SpanningTree

EPSILON = 2.0**-53
RESOLUTION = 16 * EPSILON  # a distance this small beside the units' spread is lost in centring
GAP = 2e-10  # largest duality gap, as a share of the value
IMBALANCE = 1e-10  # largest error of a plan's marginal, as a share of that sample's own mass
DUST = 2.0**-46  # a flow this small beside the masses at both ends is a rounding error


@inner
def certified_cost(tree: SpanningTree, mass: Any, floor: Any, negligible: float) -> float:
    """Return the cost of the tree's plan if it is provably optimal, else NaN.

    The duals are −potential at the targets and `floor` at the sources, which the caller makes
    feasible: floor[i] ≤ cost[i, j] + potential[n + j] for every target j. No cost is negative,
    so a plan that costs at most `negligible` needs no duals.
    """
    n, error = tree.n, tree.scratch_floats
    for node in range(tree.nodes):
        error[node] = mass[node]
    value = gap = 0.0
    for k in range(1, tree.nodes):
        node = tree.order[k]
        i, j = min(node, tree.parent[node]), max(node, tree.parent[node])
        flow = tree.flow[node] * (tree.flow[node] > DUST * min(mass[i], mass[j]))
        error[i] -= flow
        error[j] -= flow
        value += flow * tree.cost[node]
        gap += flow * abs(tree.cost[node] - floor[i] + tree.potential[j])
    for node in range(tree.nodes):
        if not abs(error[node]) <= IMBALANCE * mass[node]:
            return np.nan
        dual = floor[node] if node < n else tree.potential[node]
        gap += (abs(error[node]) + 4 * EPSILON * mass[node]) * abs(dual)
    return value if value <= negligible or gap <= GAP * value < np.inf else np.nan
