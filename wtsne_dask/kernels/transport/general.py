"""Any order p, from a whole matrix of distances, by POT."""

import warnings
from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.transport.certificate import Plan, certified_cost


class Solution(NamedTuple):
    value: float
    plan: Plan
    f: np.ndarray
    g: np.ndarray
    length: float


def solve_general(distance: np.ndarray, a: np.ndarray, b: np.ndarray, p: float) -> Solution | None:
    import ot

    length = distance.max() or 1.0
    cost = (distance / length) ** p
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        flow, log = ot.emd(a, b, cost, numItermax=10**8, log=True)
    i, j = np.nonzero(flow)
    plan = Plan(i.copy(), j.copy(), flow[i, j], cost[i, j])
    f = (cost - log["v"]).min(axis=1)
    value = certified_cost(plan, a, b, f, log["v"], 0.0)
    if log["result_code"] != 1 or np.isnan(value):
        return None
    return Solution(value, plan, f, log["v"], length)
