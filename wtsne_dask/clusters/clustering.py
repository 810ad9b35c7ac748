"""Clusters from distances, with their agreement across seeds."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.clusters.count import Partition, with_count
from wtsne_dask.clusters.leiden import leiden
from wtsne_dask.distances.neighbors.lists import neighbor_lists
from wtsne_dask.errors import InputError
from wtsne_dask.messages import Option
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.options.keywords import with_keywords

MOST_REPEATED = 20_000  # above this many units, Leiden is not repeated with other seeds
_OTHER_SEEDS = 2
_POOR_AGREEMENT = 0.6


@with_keywords("k")
def cluster(distances: Any, *, options: ClusterOptions) -> xr.DataArray:
    """Cluster units by their distances, with the Leiden algorithm.

    Parameters
    ----------
    distances : xarray.DataArray, pandas.DataFrame, array or xarray.Dataset
        A square matrix of distances, or the result of `neighbors`.

    Returns
    -------
    xarray.DataArray
        Each unit's cluster, numbered from 0 by falling size. The attributes hold the options,
        `resolution_used`, `n_clusters`, `warnings` and `seed_agreement`: the mean adjusted Rand
        index with the clusters of two other seeds (None above 20,000 units).

    Examples
    --------
    >>> import wtsne_dask as wt
    >>> classes = [wt.UnitClass(mean=[x, 0], units=10) for x in (0, 20)]
    >>> units = wt.simulate_units(classes)
    >>> print(wt.cluster(wt.neighbors(units, 5)).values)
    [0 0 0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 1 1]
    """
    options.refuse_auto()
    ids, index, _, warnings, _ = neighbor_lists(distances, options.neighbors_needed)
    options.check_units(len(ids))
    if index.shape[1] < options.neighbors_needed(len(ids)):
        raise InputError(
            f"k is {options.k}, but only {index.shape[1]} neighbours per unit were given. "
            "Lower k, or find more neighbours."
        )
    found = partition(index, options)
    return described(ids, index, found, options, warnings + _not_as_asked(found, options))


def partition(index: np.ndarray, options: ClusterOptions) -> Partition:
    """Cluster lists of neighbours at a numeric resolution, or into `n_clusters`."""
    if options.n_clusters is not None:
        return with_count(index, options, options.n_clusters)
    return Partition(leiden(index, options), float(options.resolution))


def described(
    ids: np.ndarray,
    index: np.ndarray,
    found: Partition,
    options: ClusterOptions,
    warnings: list[str],
) -> xr.DataArray:
    """Return the clusters as `cluster` does, having tried them against other seeds."""
    agreement = _seed_agreement(index, found, options) if len(ids) <= MOST_REPEATED else None
    if found.size > 1 and agreement is not None and agreement < _POOR_AGREEMENT:
        warnings = [
            *warnings,
            f"Other seeds give other clusters (adjusted Rand index {agreement:.2f}), so their "
            "borders are largely arbitrary.",
        ]
    attrs = {
        "k": options.neighbors_needed(len(ids)),
        "resolution": found.resolution,
        "resolution_used": found.resolution,
        "seed": int(options.seed),
        "n_clusters": found.size,
        "seed_agreement": agreement,
        "warnings": warnings,
    }
    return xr.DataArray(found.labels, {"unit": ids}, "unit", name="cluster", attrs=attrs)


def adjusted_rand(one: np.ndarray, other: np.ndarray) -> float:
    """Return the adjusted Rand index of two clusterings that are numbered from 0.

    scikit-learn's takes a second to import, and longer to check its input than Leiden takes.
    """
    cells = np.unique(one.astype(np.int64) * (other.max() + 1) + other, return_counts=True)[1]
    both, first, second, pairs = (
        float(np.sum(sizes * (sizes - 1.0)))
        for sizes in (cells, np.bincount(one), np.bincount(other), np.array(len(one)))
    )
    chance = first * second / pairs
    return 1.0 if both == first == second else (both - chance) / ((first + second) / 2 - chance)


def _not_as_asked(found: Partition, options: ClusterOptions) -> list[str]:
    if options.n_clusters is None and found.size == 1:
        return [
            f"Leiden found a single cluster. Raise {Option('resolution')} (now "
            f"{found.resolution:g}; try 0.5 or 1) to split it."
        ]
    if options.n_clusters not in (None, found.size):
        return [
            f"There are {found.size:,} clusters, not {options.n_clusters:,}: no unit has any of "
            f"its {options.k} nearest in another. Raise {Option('k')} to join them."
        ]
    if found.merged:
        return [
            f"No resolution gives exactly {found.size:,} clusters, so the most closely linked of "
            f"those at {found.resolution:g} were merged."
        ]
    return []


def _seed_agreement(index: np.ndarray, found: Partition, options: ClusterOptions) -> float:
    seeds = [(int(options.seed) + 1 + step) % 2**31 for step in range(_OTHER_SEEDS)]
    others = [leiden(index, replace(options.at(found.resolution), seed=seed)) for seed in seeds]
    return float(np.mean([adjusted_rand(other, found.labels) for other in others]))
