"""Distances within one process, for code that already runs as a task."""

import numpy as np

from wtsne_dask.distances.catalog import Catalog
from wtsne_dask.distances.methods import method_for
from wtsne_dask.distances.neighbors import find_nearest
from wtsne_dask.distances.source import unit_digests
from wtsne_dask.distances.tasks import run_inline
from wtsne_dask.kernels.blend import blend_pairs
from wtsne_dask.kernels.moments import unit_moments
from wtsne_dask.kernels.ragged import Ragged
from wtsne_dask.options.metric import Metric
from wtsne_dask.store.rows import MemoryRows


def pair_distances(
    ragged: Ragged, first: np.ndarray, second: np.ndarray, metric: Metric
) -> np.ndarray:
    """Return the distances between the units first[i] and second[i]."""
    units = _catalog(ragged)
    first, second = (np.ascontiguousarray(side, np.int64) for side in (first, second))
    shape2 = np.zeros(len(first))
    if metric.weights[1]:
        shape2 = method_for(metric).solve_checked(units, first, second).squared
    return blend_pairs(units.moments, first, second, shape2, metric.weights)


def local_neighbors(ragged: Ragged, k: int, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and distances of each unit's k nearest."""
    units = _catalog(ragged)
    everyone = np.arange(len(units))
    index, distance, _ = find_nearest(
        units, unit_digests(ragged), method_for(metric), everyone, everyone, k, None, run_inline
    )
    return index, distance


def _catalog(ragged: Ragged) -> Catalog:
    return Catalog(np.arange(len(ragged.offsets) - 1), unit_moments(ragged), MemoryRows(ragged))
