"""The proof of optimality that every value needs, whichever solver found it."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel

EPSILON = 2.0**-53
GAP = 2e-10  # largest duality gap, as a share of the value
IMBALANCE = 1e-12  # largest error of a plan's marginal, as a share of that sample's own mass
DUST = 2.0**-46  # a flow this small beside the masses at both ends is a rounding error


class Plan(NamedTuple):
    """Arc k carries flow[k] from sample source[k] to sample target[k], at cost[k] a unit."""

    source: np.ndarray
    target: np.ndarray
    flow: np.ndarray
    cost: np.ndarray


@kernel()
def certified_cost(
    plan: Plan, a: np.ndarray, b: np.ndarray, f: np.ndarray, g: np.ndarray, negligible: float
) -> float:
    """Return the plan's cost if it is provably optimal for the masses a and b, else NaN.

    The caller makes the duals feasible, by taking f[i] = minⱼ (cost[i, j] − g[j]) over all j.
    No cost is negative, so a plan that costs at most `negligible` needs no duals.
    """
    unsent, unmet = a.copy(), b.copy()
    value = gap = 0.0
    for k in range(len(plan.flow)):
        i, j, flow = plan.source[k], plan.target[k], plan.flow[k]
        if not flow >= 0:
            return np.nan
        if flow > DUST * min(a[i], b[j]):
            unsent[i] -= flow
            unmet[j] -= flow
            value += flow * plan.cost[k]
            gap += flow * abs(plan.cost[k] - f[i] - g[j])
    for mass, error, dual in ((a, unsent, f), (b, unmet, g)):
        for i in range(len(mass)):
            if not abs(error[i]) <= IMBALANCE * mass[i]:
                return np.nan
            gap += (abs(error[i]) + 4 * EPSILON * mass[i]) * abs(dual[i])
    return value if value <= negligible or gap <= GAP * value < np.inf else np.nan
