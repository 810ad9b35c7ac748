"""One feature: the optimal plan matches quantiles, for every p ≥ 1."""

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.certificate import DUST
from wtsne_dask.kernels.transport.clouds import Cloud, Clouds, cloud_at


@kernel()
def solve_on_line(clouds: Clouds, first: np.ndarray, second: np.ndarray, p: float) -> np.ndarray:
    """Return Wₚ² of each pair."""
    squared = np.empty(len(first))
    flow, length = np.empty(2 * len(clouds.mass) + 2), np.empty(2 * len(clouds.mass) + 2)
    for pair in range(len(first)):
        x, y = cloud_at(clouds, first[pair]), cloud_at(clouds, second[pair])
        # Going from both ends to the median keeps rounding errors away from light, far tails.
        count = _match_half(x, y, 1, flow, length, 0)
        count = _match_half(x, y, -1, flow, length, count)
        longest = total = 0.0
        for k in range(count):
            longest = max(longest, length[k])
        if longest > 0:
            for k in range(count):
                share = length[k] / longest
                total += flow[k] * (share * share if p == 2 else share if p == 1 else share**p)
        squared[pair] = (total / (x.total * y.total)) ** (2 / p) * longest * longest
    return squared


@kernel()
def _match_half(
    x: Cloud, y: Cloud, step: int, flow: np.ndarray, length: np.ndarray, count: int
) -> int:
    """Append the arcs of the lower (step 1) or upper (step −1) half; return the new count."""
    n, m = len(x.mass), len(y.mass)
    i, j = (0, 0) if step > 0 else (n - 1, m - 1)
    wanted = x.total * y.total / 2
    sent = received = 0.0
    while wanted > 0 and 0 <= i < n and 0 <= j < m:
        a, b = x.mass[i] * y.total, y.mass[j] * x.total
        amount = min(a - sent, b - received)
        flow[count] = min(amount, wanted)
        length[count] = abs((x.points[i, 0] - y.points[j, 0]) + (x.residue[i, 0] - y.residue[j, 0]))
        count += 1
        wanted, sent, received = wanted - amount, sent + amount, received + amount
        if a - sent <= DUST * a:
            i, sent = i + step, 0.0
        if b - received <= DUST * b:
            j, received = j + step, 0.0
    return count
