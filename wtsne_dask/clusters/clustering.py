"""Clusters from distances, with a word on how far to trust them."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.clusters.leiden import leiden
from wtsne_dask.distances.neighbors.lists import neighbor_lists
from wtsne_dask.errors import InputError
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.options.keywords import with_keywords

MOST_REPEATED = 20_000  # above this many units, Leiden is not repeated with other seeds
_OTHER_SEEDS = 2
_POOR_AGREEMENT = 0.6


@with_keywords("k")
def cluster(distances: Any, *, options: ClusterOptions) -> xr.DataArray:
    """Return each unit's cluster, numbered from 0 by falling size, from a matrix or neighbours.

    Its attrs hold the options used, `n_clusters`, `warnings` and `seed_agreement`: the mean
    adjusted Rand index with the clusters of two other seeds (None above 20,000 units).
    """
    ids, index, _, warnings, _ = neighbor_lists(distances, options.neighbors_needed)
    k = options.neighbors_needed(len(ids))
    if index.shape[1] < k:
        raise InputError(
            f"k is {options.k}, but only {index.shape[1]} neighbours per unit were given. "
            "Lower k, or find more neighbours."
        )
    labels = leiden(index, options)
    agreement = _seed_agreement(index, labels, options) if len(ids) <= MOST_REPEATED else None
    if not labels.any():
        warnings.append(
            f"Leiden found a single cluster. Raise --resolution (now {options.resolution:g}; "
            "try 0.5 or 1) to split it."
        )
    elif agreement is not None and agreement < _POOR_AGREEMENT:
        warnings.append(
            f"Other seeds give other clusters (adjusted Rand index {agreement:.2f}), so their "
            "borders are largely arbitrary."
        )
    attrs = {
        "k": k,
        "resolution": float(options.resolution),
        "seed": int(options.seed),
        "n_clusters": int(labels.max()) + 1,
        "seed_agreement": agreement,
        "warnings": warnings,
    }
    return xr.DataArray(labels, {"unit": ids}, "unit", name="cluster", attrs=attrs)


def _seed_agreement(index: np.ndarray, labels: np.ndarray, options: ClusterOptions) -> float:
    from sklearn.metrics import adjusted_rand_score

    seeds = [(int(options.seed) + 1 + step) % 2**31 for step in range(_OTHER_SEEDS)]
    others = [leiden(index, replace(options, seed=seed)) for seed in seeds]
    return float(np.mean([adjusted_rand_score(other, labels) for other in others]))
