"""What the matrix and the neighbour search ask of a method."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from wtsne_dask.distances.catalog import Catalog
from wtsne_dask.errors import ComputeError
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.options.metric import Metric


class Bound(NamedTuple):
    """A distance between Gaussians that never exceeds the method's own."""

    factors: np.ndarray
    weights: tuple[float, float]


class Method(ABC):
    """Measures shape², the part of a distance that does not depend on λ."""

    # Whether the bound is the distance itself, so that neighbours need nothing solved.
    closed_form: ClassVar[bool] = False

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    @abstractmethod
    def solve_pairs(self, units: Catalog, first: np.ndarray, second: np.ndarray) -> Solved:
        """Return shape² of each pair, with the same bits from either side and in any company."""

    @abstractmethod
    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        """Estimate the time of pairs with n and m samples."""

    def pair_bytes(self, n: int, m: int, d: int) -> float:
        """Estimate the memory of a pair with n and m distinct samples."""
        return 0.0

    def bound(self, moments: Moments) -> Bound:
        """Return the tightest bound known. This one rules out no pair."""
        return Bound(moments.factor, (0.0, 0.0))

    def solve_tile(self, units: Catalog, rows: range, columns: range) -> Solved:
        """Return shape² of a tile. One on the diagonal has equal `rows` and `columns`."""
        return self.complete_tile(units, rows, columns, np.full((len(rows), len(columns)), np.nan))

    def complete_tile(
        self, units: Catalog, rows: range, columns: range, tile: np.ndarray
    ) -> Solved:
        """Solve the pairs that are NaN in `tile`, each unordered pair once."""
        missing = np.isnan(tile)
        i, j = np.nonzero(np.triu(missing, 1) if rows == columns else missing)
        tile[i, j], fallbacks = self.solve_checked(units, i + rows.start, j + columns.start)
        if rows == columns:
            tile = np.triu(tile, 1)
            tile = tile + tile.T
        return Solved(tile, fallbacks)

    def solve_checked(self, units: Catalog, first: np.ndarray, second: np.ndarray) -> Solved:
        """Like `solve_pairs`, but a pair that failed is an error, never a value."""
        if not len(first):
            return Solved(np.empty(0), 0)
        solved = self.solve_pairs(units, first, second)
        failed = np.flatnonzero(~np.isfinite(solved.squared))
        if len(failed):
            a, b = units.ids[first[failed[0]]], units.ids[second[failed[0]]]
            raise ComputeError(
                f"No solver could certify the distance between {a!r} and {b!r}. Look for values "
                "far beyond the rest, such as undeclared missing codes"
            )
        return solved
