"""From distances to affinities: how strongly each neighbour attracts a unit on the map."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from wtsne_dask.distances.neighbors.lists import row_blocks
from wtsne_dask.kernels.tsne.bandwidths import fit_gaussians
from wtsne_dask.kernels.tsne.symmetric import add_transpose
from wtsne_dask.options.mapping import NEIGHBORS_PER_PERPLEXITY
from wtsne_dask.progress import bar

MOST_BY_BISECTION = 20_000  # above this many units, Newton's method finds the bandwidths
_PERPLEXITY_TOLERANCE = 0.05


def usable_perplexity(asked: float, neighbors: int) -> float:
    """Lower the perplexity to what so few neighbours can carry without all counting alike."""
    return float(min(asked, max(neighbors / NEIGHBORS_PER_PERPLEXITY, min(neighbors, 1.5))))


def conditional_affinities(distance: np.ndarray, perplexity: float) -> np.ndarray:
    """Return p(j | i): for each row of rising distances, a Gaussian of the given perplexity."""
    return fit_gaussians(_excess(distance), float(perplexity), True)[0]


def _excess(distance: np.ndarray) -> np.ndarray:
    """Return each row's squares, moved and scaled to run from 0 to 1.

    That changes no affinity, but the search for a bandwidth fails far from this range.
    """
    scaled = distance / np.where(distance[:, -1:] > 0, distance[:, -1:], 1.0)
    excess = (scaled - scaled[:, :1]) * (scaled + scaled[:, :1])
    return np.ascontiguousarray(excess / np.where(excess[:, -1:] > 0, excess[:, -1:], 1.0), float)


def neighbor_graph(index: np.ndarray, values: np.ndarray, columns: int) -> sparse.csr_array:
    """Return the sparse matrix with values[i, j] at (i, index[i, j])."""
    kind = _index_type(index)
    indptr = np.arange(0, index.size + 1, index.shape[1], dtype=kind)
    return sparse.csr_array(
        (values.ravel(), index.astype(kind, copy=False).ravel(), indptr), (len(index), columns)
    )


def _index_type(index: np.ndarray) -> type[np.signedinteger]:
    return np.int32 if 2 * index.size < 2**31 else np.int64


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
    columns, values = np.empty((2, n, k), np.int32), np.empty((2, n, k), np.float32)
    reached = np.empty(n)

    def fill(rows: slice) -> int:
        units = order[rows]
        excess = _excess(distance[units])
        conditional, entropy = fit_gaussians(excess, float(perplexity), n <= MOST_BY_BISECTION)
        reached[units] = np.exp(entropy)
        block = neighbor_graph(place[index[units]], conditional / (2 * n), n)
        block.sort_indices()
        columns[1, rows], values[1, rows] = block.indices.reshape(-1, k), block.data.reshape(-1, k)
        return len(units)

    with bar("affinities", n) as progress, ThreadPoolExecutor(threads) as pool:
        for done in pool.map(fill, row_blocks(n, 16 * k)):
            progress.update(done)
    tied = np.flatnonzero(np.abs(reached / perplexity - 1) > _PERPLEXITY_TOLERANCE)
    indptr = np.empty(n + 1, _index_type(index))
    add_transpose(columns.reshape(-1), values.reshape(-1), indptr)
    for array in (columns, values):  # mutual neighbours have left room at the end
        array.resize(indptr[-1], refcheck=False)
    return sparse.csr_array((values, columns, indptr), (n, n)), tied


def components_of(affinities: sparse.csr_array) -> tuple[int, np.ndarray]:
    """Return the number of connected components, and each unit's."""
    # SciPy would copy the graph to get float64 weights, which it then ignores.
    ones = np.broadcast_to(1.0, affinities.nnz)
    links = sparse.csr_array((ones, affinities.indices, affinities.indptr), affinities.shape)
    # The graph is symmetric, so its strong components are the weak ones, without a transpose.
    return connected_components(links, connection="strong")


def duplicate_groups(index: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Number the units so that those at distance zero from each other share a number."""
    units, ranks = np.nonzero(distance == 0)
    links = (np.ones(len(units), bool), (units, index[units, ranks]))
    return connected_components(sparse.csr_array(links, (len(index),) * 2), directed=False)[1]
