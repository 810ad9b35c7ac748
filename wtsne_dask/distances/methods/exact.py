"""Optimal transport between the units' samples."""

import numpy as np

from wtsne_dask.distances.catalog import Catalog
from wtsne_dask.distances.methods.base import Bound, Method
from wtsne_dask.errors import InputError
from wtsne_dask.kernels import transport
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.options.metric import Metric


class Exact(Method):
    """Solves each pair's linear programme."""

    def __init__(self, metric: Metric) -> None:
        if metric.covariance != "full":
            raise InputError(
                f"covariance {metric.covariance!r} is for the Gaussian method; exact compares "
                "whole samples and goes only with 'full'."
            )
        super().__init__(metric)

    def solve_pairs(self, units: Catalog, first: np.ndarray, second: np.ndarray) -> Solved:
        used, local = np.unique(np.concatenate([first, second]), return_inverse=True)
        first, second = np.split(local, 2)
        return transport.solve_pairs(units.rows.take(used), first, second, self.metric.p)

    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        return np.asarray(transport.pair_seconds(n, m, d, self.metric.p))

    def pair_bytes(self, n: int, m: int, d: int) -> float:
        return float(transport.pair_bytes(n, m, d, self.metric.p))

    def bound(self, moments: Moments) -> Bound:
        # Gelbrich: Gaussians with the plain covariances are no farther apart in W₂. W_p grows
        # with p, so that holds above 2 as well; below it only the means are left.
        p = self.metric.p
        return Bound(moments.factor, self.metric.weights if p == 2 else (1.0, float(p > 2)))
