"""From distances to affinities: how much each unit wants each neighbour close on the map."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.special import entr

from wtsne_dask.distances.neighbors.lists import row_blocks
from wtsne_dask.options.mapping import NEIGHBORS_PER_PERPLEXITY
from wtsne_dask.progress import bar

_PERPLEXITY_TOLERANCE = 0.05


def usable_perplexity(asked: float, neighbors: int) -> float:
    """Lower the perplexity to what so few neighbours can carry without all counting alike."""
    return float(min(asked, max(neighbors / NEIGHBORS_PER_PERPLEXITY, min(neighbors, 1.5))))


def conditional_affinities(distance: np.ndarray, perplexity: float, threads: int = 1) -> np.ndarray:
    """Return p(j | i): for each row of rising distances, a Gaussian of the given perplexity."""
    from openTSNE.affinity import joint_probabilities_nn

    # The result depends neither on a row's scale nor on a constant in its squares, but
    # openTSNE's search for the bandwidth fails when either is large.
    scaled = distance / np.where(distance[:, -1:] > 0, distance[:, -1:], 1.0)
    excess = (scaled - scaled[:, :1]) * (scaled + scaled[:, :1])
    excess /= np.where(excess[:, -1:] > 0, excess[:, -1:], 1.0)
    rows, k = distance.shape
    return joint_probabilities_nn(
        np.tile(np.arange(k), (rows, 1)),
        np.sqrt(excess),
        [perplexity],
        symmetrize=False,
        normalization="point-wise",
        n_reference_samples=k,
        n_jobs=threads,
    ).toarray()


def neighbor_graph(index: np.ndarray, values: np.ndarray, columns: int) -> sparse.csr_array:
    """Return the sparse matrix with values[i, j] at (i, index[i, j])."""
    kind = np.int32 if 2 * index.size < 2**31 else np.int64
    indptr = np.arange(0, index.size + 1, index.shape[1], dtype=kind)
    return sparse.csr_array(
        (values.ravel(), index.astype(kind, copy=False).ravel(), indptr), (len(index), columns)
    )


def local_order(index: np.ndarray) -> np.ndarray:
    """Return an order of the units that keeps neighbours close in memory."""
    nearest = index[:, :5]
    graph = neighbor_graph(nearest, np.ones(nearest.shape, np.int8), len(index))
    return reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)


def joint_affinities(
    index: np.ndarray, distance: np.ndarray, perplexity: float, order: np.ndarray, threads: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the symmetric affinities of the units taken in `order`, which add up to 1.

    Also returns the units at which ties kept the perplexity from being reached.
    """
    n, k = index.shape
    place = np.argsort(order).astype(np.int32)
    columns, values = np.empty((n, k), np.int32), np.empty((n, k), np.float32)
    reached = np.empty(n)
    with bar("affinities", n) as progress:
        for rows in row_blocks(n, 4 * k):
            conditional = conditional_affinities(distance[order[rows]], perplexity, threads)
            reached[order[rows]] = np.exp(entr(conditional).sum(axis=1))
            columns[rows], values[rows] = place[index[order[rows]]], conditional / (2 * n)
            progress.update(len(conditional))
    graph = neighbor_graph(columns, values, n)
    graph.sort_indices()
    return graph + graph.T, np.flatnonzero(np.abs(reached / perplexity - 1) > _PERPLEXITY_TOLERANCE)


def duplicate_groups(index: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Number the units so that those at distance zero from each other share a number."""
    units, ranks = np.nonzero(distance == 0)
    links = (np.ones(len(units), bool), (units, index[units, ranks]))
    return connected_components(sparse.csr_array(links, (len(index),) * 2), directed=False)[1]
