"""Optimal transport between the units' samples."""

import numpy as np

from wtsne_dask.distances.methods.base import Bound, Method, checked
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.errors import InputError
from wtsne_dask.kernels import transport
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.messages import Option
from wtsne_dask.options.metric import Blend, ExactOptions
from wtsne_dask.units.packed import PackedUnits


class Exact(Method):
    """Solves each pair's linear programme."""

    options = ExactOptions

    @property
    def gives_up(self) -> bool:
        # Where the distance splits, the Gaussians bound it well before a pair is begun.
        return not self.metric.splits

    def solve(
        self,
        units: Summaries,
        first: np.ndarray,
        second: np.ndarray,
        limit: np.ndarray | None = None,
    ) -> Solved:
        used, (a, b) = transport.renumbered(first, second)
        return transport.solve_pairs(self._rows(units, used), a, b, self.metric.p, limit)

    def solve_within(
        self, units: Summaries, first: np.ndarray, second: np.ndarray, reach: np.ndarray
    ) -> Solved:
        return checked(units, first, second, self.solve(units, first, second, reach**2))

    def solve_tile(self, units: Summaries, rows: range, columns: range) -> Solved:
        if not self._on_line(units):
            return super().solve_tile(units, rows, columns)
        used = np.asarray(rows) if rows == columns else np.r_[rows, columns]
        packed, left = self._rows(units, used), len(used) - len(columns)
        return Solved(transport.line_tile(packed, len(rows), left, self.metric.p), 0)

    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        return np.asarray(transport.pair_seconds(n, m, d, self.metric.p, self.metric.tabled))

    def tile_seconds(self, units: Summaries, sample: np.ndarray) -> float | None:
        if not self._on_line(units):
            return None
        return transport.line_seconds(units.rows.take(sample), self.metric.p)

    def pair_bytes(self, n: int, m: int, d: int) -> float:
        return float(transport.pair_bytes(n, m, d, self.metric.p, self.metric.tabled))

    def bound(self) -> Bound:
        if self.metric.tabled:  # the features say nothing of a table's costs
            return Bound(Blend(0.0, 0.0))
        # Gelbrich: Gaussians with the plain covariances are no farther apart in W₂. W_p grows
        # with p, so that holds above 2 as well; below it only the means are left.
        metric = self.metric
        return Bound(metric.blend if metric.splits else Blend(1.0, float(metric.p > 2)))

    def _on_line(self, units: Summaries) -> bool:
        return units.moments.mean.shape[1] == 1 and not self.metric.tabled

    def _rows(self, units: Summaries, used: np.ndarray) -> PackedUnits:
        """Read some units. Those of two sets keep a table of costs only if both have the same."""
        packed = units.rows.take(used)
        if self.metric.tabled != (transport.costs_of(packed) is not None):
            raise InputError(
                f"These units were not all read with the same table of {Option('costs')}, so no "
                "distance between them is defined. Read them with the same one."
            )
        return packed
