"""A distance as checks and findings use it: what kind it is, what it costs, and its values."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from wtsne_dask.distances.methods import method_for, metric_for
from wtsne_dask.distances.methods.base import Method
from wtsne_dask.distances.methods.shrinkage import Prior
from wtsne_dask.distances.neighbors.nearest import find_nearest
from wtsne_dask.distances.neighbors.query import NeighborQuery
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.distances.summaries import NO_SAMPLES, Summaries, cut_moments
from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.kernels.moments import unit_moments
from wtsne_dask.kernels.transport import renumbered
from wtsne_dask.options.metric import Blend, Metric
from wtsne_dask.sampling.effects import DesignEffects
from wtsne_dask.schema import RunRecord
from wtsne_dask.store.digests import unit_digests
from wtsne_dask.store.readers import MemoryReader
from wtsne_dask.units.packed import PackedUnits


@dataclass(frozen=True)
class FittedDistance:
    """A method with what it has learnt. It measures within one process, so tasks may use it."""

    method: Method
    effects: DesignEffects | None = None  # of the units that it will be given, in their order

    @classmethod
    def of(cls, scanned: ScannedUnits, metric: Metric) -> "FittedDistance":
        """Fit the metric's method to these units."""
        method = scanned.fitted(metric)
        return cls(method, scanned.plain_for(method).effects)

    @classmethod
    def unfitted(cls, metric: Metric, units: xr.Dataset | None = None) -> "FittedDistance":
        """Read no rows. A shrunk distance can then be described and priced, but not measured."""
        return cls(method_for(metric if units is None else metric_for(units, metric)))

    @classmethod
    def described_by(cls, run: xr.Dataset) -> "FittedDistance":
        """Return the distance of a run, `unfitted`."""
        return cls.unfitted(RunRecord.of(run).options(Metric), run)

    @property
    def metric(self) -> Metric:
        return self.method.metric

    @property
    def mean_weight(self) -> float:
        """How much the squared distance of the means counts, apart from the shapes."""
        return self.metric.blend[0]

    @property
    def shape_weight(self) -> float:
        """How much shape² counts. Where the distance does not split, that is all of it."""
        return self.metric.blend[1]

    @property
    def is_gaussian(self) -> bool:
        """Whether it sees nothing but means and covariances."""
        return self.method.bound().is_gaussian

    @property
    def gaussian_bound(self) -> Blend:
        """The weights of a distance between the units' Gaussians that never exceeds this one."""
        return self.method.bound().blend

    @property
    def bounds_shape(self) -> bool:
        """Whether the Gaussians' shapes are a part of it, so that the rest is non-Gaussian."""
        return self.gaussian_bound[1] > 0

    @property
    def solves_pairs(self) -> bool:
        """Whether each pair is a transport problem of its own, and so worth avoiding."""
        return self.method.cache_pairs and self.shape_weight > 0

    @property
    def can_shrink(self) -> bool:
        """Whether shrinkage is on offer and not in use."""
        return hasattr(self.method.options, "shrink") and not self.metric.shrink

    def unshrunk(self) -> "FittedDistance":
        """Return the distance between the samples themselves."""
        return FittedDistance(method_for(replace(self.metric, shrink=False)))

    def as_gaussian(self) -> "FittedDistance":
        """Return the Gaussian distance of the same λ. Under costs, the means say everything."""
        return FittedDistance(method_for(Metric(lam=0 if self.metric.tabled else self.metric.lam)))

    def parts(self) -> dict[str, "FittedDistance"]:
        """Return the whole `distance` and, where it splits, those of `mean` and `shape` alone."""
        ends = {"mean": 0, "shape": 1} if self.metric.splits else {}
        return {"distance": self} | {
            part: replace(
                self, method=method_for(replace(self.metric, lam=lam), self.method.learnt)
            )
            for part, lam in ends.items()
        }

    def among(self, units: np.ndarray) -> "FittedDistance":
        """Return the distance for these units alone, in this order."""
        return replace(self, effects=self.effects and self.effects.take(units))

    def refitted(self, packed: PackedUnits) -> "FittedDistance":
        """Learn again, from these rows of the same units."""
        if not self.method.learns:
            return self
        return replace(self, method=self.method.fit(self._plain(packed)))

    def shrunk_means(self, scanned: ScannedUnits) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the posterior mean and variance of each unit's mean, if this distance has any."""
        if self.method.learnt is None:
            return None
        prior, plain = Prior.from_vector(self.method.learnt), scanned.plain_for(self.method)
        with one_blas_thread():
            return prior.populations(plain).moments.mean, prior.mean_variances(plain)

    def pairs(self, packed: PackedUnits, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the distances between the units first[i] and second[i]."""
        return self._measure(self._plain(packed), first, second)

    def from_moments(
        self, scanned: ScannedUnits, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        """Like `pairs`, for a Gaussian distance between units that have been scanned."""
        used, ends = renumbered(first, second)
        with one_blas_thread():
            moments = cut_moments(scanned.moments, used)
            return self._measure(Summaries(scanned.ids[used], moments, NO_SAMPLES), *ends)

    def neighbors(self, packed: PackedUnits, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and distances of each unit's k nearest."""
        summaries = self.method.summarise(self._plain(packed))
        everyone = range(len(summaries))
        query = NeighborQuery(summaries, self.method, everyone, everyone, k)
        found = find_nearest(query, unit_digests(packed))
        return found.index, found.distance

    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        """Estimate the time of pairs with n and m rows, on one core."""
        return self.method.pair_seconds(n, m, d) * (self.shape_weight > 0)

    def summary_seconds(self, n: np.ndarray, d: int) -> np.ndarray:
        """Estimate the time that units of n rows take before any of their pairs is measured."""
        return self.method.vector_seconds(n, d) * (self.shape_weight > 0)

    def matrix_seconds(self, n_units: int, sizes: np.ndarray, d: int) -> float:
        """Estimate the time of all pairs of so many units, whose sizes are like these."""
        pairs = self.method.mean_pair_seconds(sizes, d) * (n_units - 1) / 2
        per_unit = self.method.vector_seconds(sizes, d).mean() + pairs
        return float(n_units * per_unit) if self.shape_weight else 0.0

    def summary_size(self, d: int) -> int:
        """Return how many numbers are kept of each unit, beside its moments."""
        return self.method.vector_size(d) if self.shape_weight else 0

    def _measure(self, plain: Summaries, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        summaries = self.method.summarise(plain)
        first, second = (np.ascontiguousarray(side, np.int64) for side in (first, second))
        shape2 = np.zeros(len(first))
        if self.shape_weight:
            shape2 = self.method.solve_checked(summaries, first, second).squared
        return summaries.pair_distances(first, second, shape2, self.metric.blend)

    def _plain(self, packed: PackedUnits) -> Summaries:
        ids = np.arange(len(packed.offsets) - 1)
        return Summaries(ids, unit_moments(packed), MemoryReader(packed), effects=self.effects)
