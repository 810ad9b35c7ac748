"""Clusters by Leiden, on the directed graph of each unit's nearest units."""

import random
import threading
from typing import Any

import numpy as np

from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.progress import bar

MOST_FOR_LEIDENALG = 20_000  # the paper's library; igraph's own is many times as fast
_PASSES = 2  # as in leidenalg.find_partition
_IGRAPH_GENERATOR = threading.Lock()


def leiden(index: np.ndarray, options: ClusterOptions) -> np.ndarray:
    """Cluster by the first k columns of `index`. Clusters of one size go by their first unit."""
    optimise = _by_leidenalg if len(index) <= MOST_FOR_LEIDENALG else _by_igraph
    membership = optimise(
        directed_graph(index[:, : options.k]), float(options.resolution), int(options.seed)
    )
    _, first, labels, sizes = np.unique(
        membership, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[labels]


def directed_graph(nearest: np.ndarray) -> Any:
    """Return igraph's graph with an edge from each unit to each of its nearest."""
    import igraph

    n, k = nearest.shape
    edges = zip(np.repeat(np.arange(n), k).tolist(), nearest.ravel().tolist(), strict=True)
    return igraph.Graph(n=n, edges=edges, directed=True)


def _by_leidenalg(graph: Any, resolution: float, seed: int) -> list[int]:
    import leidenalg

    with bar("clusters", _PASSES) as progress:
        partition = leidenalg.RBConfigurationVertexPartition(graph, resolution_parameter=resolution)
        optimiser = leidenalg.Optimiser()
        optimiser.set_rng_seed(seed)
        for _ in range(_PASSES):
            optimiser.optimise_partition(partition, n_iterations=1)
            progress.update()
    return partition.membership


def _by_igraph(graph: Any, resolution: float, seed: int) -> list[int]:
    """Optimise the same objective. igraph has one generator for the process, which we borrow."""
    import igraph

    with bar("clusters", 1) as progress, _IGRAPH_GENERATOR:
        progress.update(0)
        igraph.set_random_number_generator(random.Random(seed))
        try:
            found = graph.community_leiden(
                "modularity", resolution=resolution, n_iterations=_PASSES
            )
        finally:
            igraph.set_random_number_generator(random)  # its default
        progress.update()
    return found.membership
