"""One pass over the samples, shared by all stages of a run."""

import hashlib
import json
from functools import cached_property
from itertools import pairwise

import numpy as np
import xarray as xr

from wtsne_dask.distances.catalog import Catalog, checked_moments, join_moments
from wtsne_dask.distances.tasks import gather_tasks
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.kernels.ragged import Ragged, offsets_of
from wtsne_dask.store.layout import check_layout
from wtsne_dask.store.rows import MemoryRows, Rows, StoredRows, rows_handle

_VALUES_PER_TASK = 2**21


class UnitSource:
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

    @cached_property
    def rows(self) -> MemoryRows | StoredRows:
        """The samples, for tasks."""
        return rows_handle(self.dataset)

    @property
    def moments(self) -> Moments:
        """Each unit's mean and covariance factor."""
        return self._scan[0]

    @property
    def digests(self) -> np.ndarray:
        """A hash of each unit's rows."""
        return self._scan[1]

    @cached_property
    def catalog(self) -> Catalog:
        """Ids, moments and samples, for tasks."""
        return Catalog(self.ids, self.moments, self.rows)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids, samples and weights."""
        whole = hashlib.sha256(json.dumps([self.dimension, *map(str, self.ids)]).encode())
        whole.update(self.digests.data)
        return whole.hexdigest()

    def moved_to(self, dataset: xr.Dataset) -> "UnitSource":
        """Return the same units at another place, without reading them again."""
        moved = UnitSource(dataset)
        moved._scan = self._scan
        return moved

    def _blocks(self, values: int) -> np.ndarray:
        """Return the edges of runs of whole units that hold about this many values each."""
        block_of = offsets_of(self.sizes)[:-1] * self.dimension // values
        return np.append(np.flatnonzero(np.diff(block_of, prepend=-1)), len(self.sizes))

    @cached_property
    def _scan(self) -> tuple[Moments, np.ndarray]:
        jobs = [(a, self.ids[a:b]) for a, b in pairwise(self._blocks(_VALUES_PER_TASK))]
        parts = gather_tasks(_scan_block, jobs, stage="moments", shared=(self.rows,))
        moments, digests = zip(*parts, strict=True)
        return join_moments(moments), np.concatenate(digests)


def as_source(units: xr.Dataset | UnitSource) -> UnitSource:
    """Check units on entry to a stage. A source passes through with all it knows."""
    return units if isinstance(units, UnitSource) else UnitSource(units)


def _scan_block(rows: Rows, start: int, ids: np.ndarray) -> tuple[Moments, np.ndarray]:
    ragged = rows.take(np.arange(start, start + len(ids)))
    return checked_moments(ragged, ids), unit_digests(ragged)


def unit_digests(ragged: Ragged) -> np.ndarray:
    """Return a 256-bit hash of each unit's rows, as four integers."""
    table = np.column_stack([ragged.samples, ragged.weight])
    hashes = (
        hashlib.sha256(table[a:b].data).digest() for a, b in pairwise(ragged.offsets.tolist())
    )
    return np.frombuffer(b"".join(hashes), np.uint64).reshape(-1, 4)
