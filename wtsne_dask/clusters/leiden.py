"""Clusters by Leiden, on the directed graph of each unit's nearest units."""

import numpy as np

from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.progress import bar

_PASSES = 2  # as in leidenalg.find_partition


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
