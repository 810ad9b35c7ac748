"""One pass over the samples, shared by all stages of a run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.distances.cache import DistanceCache, open_cache
from wtsne_dask.distances.methods import method_for, metric_for
from wtsne_dask.distances.methods.base import Method
from wtsne_dask.distances.summaries import NO_SAMPLES, Summaries, checked_moments, join_moments
from wtsne_dask.distances.vector_summaries import check_vectors_fit, unit_vectors
from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.execution.tasks import gather_tasks
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.options.metric import Metric
from wtsne_dask.sampling.design import SamplingDesign
from wtsne_dask.schema import RunRecord
from wtsne_dask.store.digests import UnitSet, fingerprint_of, unit_blocks, unit_digests
from wtsne_dask.store.files import StorePath
from wtsne_dask.store.readers import MemoryReader, SampleReader, StoreReader, reader_of
from wtsne_dask.units.layout import check_layout

_VALUES_PER_TASK, _TASK_SECONDS = 2**21, 0.1


class ScannedUnits:
    """Checked units, with what has been worked out about them so far.

    These results are kept here rather than in the dataset, where they would outlive a change
    to the samples.
    """

    def __init__(self, dataset: xr.Dataset) -> None:
        check_layout(dataset)
        self.dataset = dataset
        self.ids: np.ndarray = dataset["unit"].values.astype(object)
        self.sizes: np.ndarray = dataset["row_size"].values
        self.dimension: int = dataset.sizes["feature"]
        self._learnt: dict[tuple[str, str], np.ndarray | None] = {}
        self._with_vectors: dict[tuple[str, str], Summaries] = {}

    @classmethod
    def of_run(cls, run: xr.Dataset) -> "ScannedUnits":
        """Return the units of a run, which keep to what its method learnt, even as a subset."""
        units, metric = cls(run), RunRecord.of(run).options(Metric)
        if "method_fit" in run:
            units._learnt[metric.method, metric.recipe] = run["method_fit"].values
        return units

    @cached_property
    def rows(self) -> MemoryReader | StoreReader:
        """The samples, for tasks."""
        return reader_of(self.dataset)

    @property
    def moments(self) -> Moments:
        """Each unit's mean and covariance factor."""
        return self._scan[0]

    @property
    def digests(self) -> np.ndarray:
        """A hash of each unit's rows."""
        return self._scan[1]

    @cached_property
    def design(self) -> SamplingDesign:
        """How the rows were sampled."""
        return SamplingDesign(self.dataset, lambda: self.rows, lambda: self.moments)

    @cached_property
    def plain(self) -> Summaries:
        """Ids, moments and samples, as no method has summarised them."""
        return Summaries(self.ids, self.moments, self.rows)

    def plain_for(self, method: Method) -> Summaries:
        """Like `plain`, with the design effects if the method allows for sampling noise."""
        return replace(self.plain, effects=self.design.effects) if method.learns else self.plain

    def fitted(self, metric: Metric) -> Method:
        """Return the metric's method, fitted to these units once for every λ."""
        metric = metric_for(self.dataset, metric)
        method, key = method_for(metric), (metric.method, metric.recipe)
        if method.learns and key not in self._learnt:
            with one_blas_thread():
                self._learnt[key] = method.fit(self.plain_for(method)).learnt
        return method_for(metric, self._learnt.get(key))

    def summarised(self, method: Method, cache: DistanceCache | None = None) -> Summaries:
        """Return the units as a fitted method solves them. The cache keeps its vectors."""
        units, key = self.plain_for(method), (method.metric.method, method.metric.recipe)
        if method.vector_size(self.dimension) and method.metric.blend.shape_weight:
            if key not in self._with_vectors:
                check_vectors_fit(len(units), self.dimension, method)
                if cache is None and isinstance(self.rows, StoreReader):
                    cache = DistanceCache(self.rows.path, self.identity, method)  # to be read only
                self._with_vectors[key] = replace(units, vectors=unit_vectors(units, method, cache))
            units = self._with_vectors[key]
        with one_blas_thread():
            units = method.summarise(units)
        return units if method.needs_rows else replace(units, rows=NO_SAMPLES)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids, samples and weights."""
        return fingerprint_of(self.ids, self.dimension, self.digests)

    @property
    def identity(self) -> UnitSet:
        """What stored distances are filed under."""
        return UnitSet(self.fingerprint, self.dimension, self.digests)

    @contextmanager
    def cache(self, store: StorePath | None, method: Method) -> Iterator[DistanceCache | None]:
        """Hold the store, if there is one, and yield what it knows of these units' distances."""
        with nullcontext() if store is None else open_cache(store, self.identity, method) as cache:
            yield cache

    def moved_to(self, dataset: xr.Dataset) -> "ScannedUnits":
        """Return the same units at another place, without reading them again."""
        moved = ScannedUnits(dataset)
        moved._scan = self._scan
        return moved

    @cached_property
    def _scan(self) -> tuple[Moments, np.ndarray]:
        blocks = unit_blocks(self.sizes, _VALUES_PER_TASK / self.dimension)
        jobs = [(a, self.ids[a:b]) for a, b in blocks]
        parts = gather_tasks(
            _scan_block, jobs, stage="moments", shared=(self.rows,), job_seconds=_TASK_SECONDS
        )
        moments, digests = zip(*parts, strict=True)
        return join_moments(moments), np.concatenate(digests)


def as_scanned(units: xr.Dataset | ScannedUnits) -> ScannedUnits:
    """Check units on entry to a stage. Scanned ones pass through with all they know."""
    return units if isinstance(units, ScannedUnits) else ScannedUnits(units)


def _scan_block(rows: SampleReader, start: int, ids: np.ndarray) -> tuple[Moments, np.ndarray]:
    packed = rows.take(np.arange(start, start + len(ids)))
    return checked_moments(packed, ids), unit_digests(packed)


def copies(units: ScannedUnits, among: ScannedUnits, method: Method) -> dict[str, Any]:
    """Return the coordinate `same_as`: the first position in `among` with the same rows, or −1.

    Shrunk distances add each unit's posterior variance, so identical units are not at distance 0.
    The map still gives them one point.
    """
    if not method.learns:
        return {}
    both = np.concatenate([among.digests[:, 0], units.digests[:, 0]])
    _, first, group = np.unique(both, return_index=True, return_inverse=True)
    position = first[group[len(among.ids) :]]
    return {"same_as": ("unit", np.where(position < len(among.ids), position, -1))}
