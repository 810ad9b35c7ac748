"""The Bures distance between the units' covariances."""

import numpy as np

from wtsne_dask.distances.catalog import Catalog, cut_moments
from wtsne_dask.distances.methods.base import Bound, Method
from wtsne_dask.errors import InputError
from wtsne_dask.kernels.bures import bures_pairs, bures_tile, bures_triangle
from wtsne_dask.kernels.moments import Moments, covariance_factors
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.options.metric import Metric


class Gaussian(Method):
    """Treats each unit as the Gaussian with its mean and covariance."""

    closed_form = True

    def __init__(self, metric: Metric) -> None:
        if metric.p != 2:
            raise InputError(
                f"The Gaussian method has only p = 2. For p = {metric.p:g}, use exact."
            )
        super().__init__(metric)

    def solve_pairs(self, units: Catalog, first: np.ndarray, second: np.ndarray) -> Solved:
        factors = self._factors(units.moments)
        return Solved(bures_pairs(factors, factors, first, second), 0)

    def solve_tile(self, units: Catalog, rows: range, columns: range) -> Solved:
        a, b = (
            self._factors(cut_moments(units.moments, slice(span.start, span.stop)))
            for span in (rows, columns)
        )
        return Solved(bures_triangle(a) if rows == columns else bures_tile(a, b), 0)

    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        return np.full(np.broadcast(n, m).shape, 1e-8 + 1.5e-9 * d**2 + 1.6e-10 * d**3)

    def bound(self, moments: Moments) -> Bound:
        return Bound(self._factors(moments), self.metric.weights)

    def _factors(self, moments: Moments) -> np.ndarray:
        return covariance_factors(moments, self.metric.covariance)
