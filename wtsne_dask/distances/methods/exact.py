"""Optimal transport between the units' samples."""

import numpy as np

from wtsne_dask.distances.methods.base import Bound, Method
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.kernels import transport
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.options.metric import Blend, ExactOptions


class Exact(Method):
    """Solves each pair's linear programme."""

    options = ExactOptions

    def solve(self, units: Summaries, first: np.ndarray, second: np.ndarray) -> Solved:
        used, local = np.unique(np.concatenate([first, second]), return_inverse=True)
        first, second = np.split(local, 2)
        return transport.solve_pairs(units.rows.take(used), first, second, self.metric.p)

    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        return np.asarray(transport.pair_seconds(n, m, d, self.metric.p))

    def pair_bytes(self, n: int, m: int, d: int) -> float:
        return float(transport.pair_bytes(n, m, d, self.metric.p))

    def bound(self) -> Bound:
        # Gelbrich: Gaussians with the plain covariances are no farther apart in W₂. W_p grows
        # with p, so that holds above 2 as well; below it only the means are left.
        p = self.metric.p
        return Bound(self.metric.blend if p == 2 else Blend(1.0, float(p > 2)))
