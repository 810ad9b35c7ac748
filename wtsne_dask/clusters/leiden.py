"""Clusters by Leiden, on the directed graph of each unit's nearest units."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.distances.neighbors.lists import neighbor_lists
from wtsne_dask.errors import InputError
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.mapping import ClusterOptions
from wtsne_dask.progress import bar

MOST_REPEATED = 20_000  # above this many units, Leiden is not repeated with other seeds
_OTHER_SEEDS = 2
_PASSES = 2  # as in leidenalg.find_partition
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


def leiden(index: np.ndarray, options: ClusterOptions) -> np.ndarray:
    """Cluster by the first k columns of `index`. Clusters of one size go by their first unit."""
    import igraph
    import leidenalg

    nearest = index[:, : options.k]
    n, k = nearest.shape
    edges = zip(np.repeat(np.arange(n), k).tolist(), nearest.ravel().tolist(), strict=True)
    with bar("clusters", _PASSES) as progress:
        partition = leidenalg.RBConfigurationVertexPartition(
            igraph.Graph(n=n, edges=edges, directed=True),
            resolution_parameter=float(options.resolution),
        )
        optimiser = leidenalg.Optimiser()
        optimiser.set_rng_seed(int(options.seed))
        progress.update(0)  # a pass over a large graph is silent for minutes
        for _ in range(_PASSES):
            optimiser.optimise_partition(partition, n_iterations=1)
            progress.update()
    _, first, labels, sizes = np.unique(
        partition.membership, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[labels]


def _seed_agreement(index: np.ndarray, labels: np.ndarray, options: ClusterOptions) -> float:
    from sklearn.metrics import adjusted_rand_score

    seeds = [(int(options.seed) + 1 + step) % 2**31 for step in range(_OTHER_SEEDS)]
    others = [leiden(index, replace(options, seed=seed)) for seed in seeds]
    return float(np.mean([adjusted_rand_score(other, labels) for other in others]))
