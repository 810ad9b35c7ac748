"""Any order p and any conditioning, from a whole matrix of distances: POT, polished and proved."""

import warnings
from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.transport.certificate import DUST, GAP
from wtsne_dask.kernels.transport.primal import ARC, certify, pivot_limit, plant, polish
from wtsne_dask.kernels.transport.tree import TreeMemory, read_plan, tree_memory

_ROUNDS = 40
_HUGE = 1e290  # a cost that can still be added up


class Solution(NamedTuple):
    """A certified plan. Its cost and duals are in units of length to the power p."""

    length: float
    cost: float
    source: np.ndarray
    target: np.ndarray
    share: np.ndarray  # of all mass, on each arc
    f: np.ndarray
    g: np.ndarray


def solve_general(
    distance: np.ndarray, a: np.ndarray, b: np.ndarray, p: float, negligible: float = 0.0
) -> Solution | None:
    """Solve for positive masses with equal sums near 1, or return None if no proof is found.

    A plan whose Wₚ is at most `negligible` is accepted as it is.
    """
    n, mass, total = len(a), np.concatenate([a, b]), a.sum()
    length = float(distance.max()) or 1.0
    if not np.isfinite(length):
        return None
    memory, floor, arcs = tree_memory(len(mass)), np.empty(n), np.empty(4 * len(mass), ARC)
    cost = _powers(distance, length, p)
    if not (_start_from_pot(memory, mass, cost) or _start_from_corner(memory, mass, n)):
        return None
    best, headroom = np.inf, 4.0
    for attempt in range(_ROUNDS):
        source, target, flow, _ = _plan(memory, mass, n)
        used = distance[source, target]
        if attempt:
            # Duals as large as the dearest arcs (a missing-value code, a high p) drown the value
            # in rounding. Capped costs have small duals, which are feasible for the true costs too.
            longest = used[flow > 0].max() or 1.0
            reach = longest * (flow @ _powers(used, longest, p)) ** (1 / p)
            headroom *= 1 if reach < best * 0.5 ** (1 / p) else 8
            if reach < best:
                best, length = reach, longest
            cost = _powers(distance, length, p)
            budget = headroom * (best / length) ** p
            np.minimum(cost, budget / np.minimum.outer(a, b), out=cost)
        slack = GAP / 8 * min(flow @ cost[source, target], _powers(best, length, p))
        polish(memory, cost, slack, floor, arcs)
        source, target, flow, g = _plan(memory, mass, n)
        used = distance[source, target]
        price = _powers(used, length, p)
        value = certify(memory, mass, price, floor, total * _powers(negligible, length, p))
        if value > 1 / _HUGE or (value >= 0 and not used[flow > 0].any()):  # else it underflowed
            return Solution(length, value / total, source, target, flow / total, floor, g)
    return None


def _powers(distance: np.ndarray | float, length: float, p: float) -> np.ndarray:
    """Scale before raising: POT is silently wrong on tiny costs."""
    with np.errstate(over="ignore", under="ignore"):
        return np.minimum(np.divide(distance, length) ** p, _HUGE)


def _plan(memory: TreeMemory, mass: np.ndarray, n: int) -> tuple[np.ndarray, ...]:
    """Return the tree's sources, targets, flows without their dust, and the targets' duals."""
    tail, head, flow, potential = read_plan(memory, len(mass))
    flow = np.where(flow > DUST * np.minimum(mass[tail], mass[head]), flow, 0.0)
    return tail, head - n, flow, -potential[n:]


def _start_from_pot(memory: TreeMemory, mass: np.ndarray, cost: np.ndarray) -> bool:
    """Take only the arcs of POT's plan. Its flows, duals and verdict can all be wrong."""
    import ot

    n, m = cost.shape
    a, b = mass[:n] / mass[:n].sum(), mass[n:] / mass[n:].sum()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ot")
        flow, log = ot.emd(a, b, cost, numItermax=pivot_limit(n + m) * 100, log=True)
    if log["result_code"] != 1:
        return False
    carrying = np.flatnonzero(flow)
    tight = np.flatnonzero(cost - log["v"] <= log["u"][:, None] + 1e-15 * (n + m))
    spanning = np.concatenate([np.arange(n) * m + b.argmax(), a.argmax() * m + np.arange(m)])
    return plant(memory, mass, n, *np.divmod(np.concatenate([carrying, tight, spanning]), m))


def _start_from_corner(memory: TreeMemory, mass: np.ndarray, n: int) -> bool:
    """Match the samples from lightest to heaviest, so that no mass is lost beside a larger one."""
    rows, columns = np.argsort(mass[:n], kind="stable"), np.argsort(mass[n:], kind="stable")
    ends = np.concatenate([np.cumsum(mass[:n][rows])[:-1], np.cumsum(mass[n:][columns])[:-1]])
    next_row = np.argsort(ends, kind="stable") < n - 1
    i, j = np.cumsum(np.append(False, next_row)), np.cumsum(np.append(False, ~next_row))
    return plant(memory, mass, n, rows[i], columns[j])
