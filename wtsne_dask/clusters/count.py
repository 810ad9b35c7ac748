"""A given number of clusters, by searching for its resolution."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from wtsne_dask.clusters.leiden import leiden
from wtsne_dask.options.clusters import PAPER_RESOLUTION, ClusterOptions

_MOST_TRIES, _STRIDE = 24, 4


class Partition(NamedTuple):
    """Each unit's cluster, and the resolution behind them."""

    labels: np.ndarray
    resolution: float
    merged: bool = False  # that resolution gave more clusters, and some were joined

    @property
    def size(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1


def with_count(index: np.ndarray, options: ClusterOptions, wanted: int) -> Partition:
    """Return that many clusters, or more if the graph falls into more pieces.

    The count rises with the resolution, though in jumps and not strictly. Where it jumps over
    the one wanted, clusters from just above the jump are merged.
    """
    if wanted == 1:
        return Partition(np.zeros(len(index), np.int64), 0.0)
    # At this resolution, a single edge is enough to join any two clusters.
    lowest = 1 / index[:, : options.k].size
    below, above, resolution = 0.0, None, PAPER_RESOLUTION
    for _ in range(_MOST_TRIES):
        found = Partition(leiden(index, options.at(resolution)), resolution)
        if found.size == wanted:
            return found
        if found.size > wanted:
            above = found
        else:
            below = resolution
        if above is None:
            resolution *= _STRIDE
        elif above.resolution < max(lowest, 1.02 * below):
            break
        else:
            between = np.sqrt(below * above.resolution) if below else resolution / _STRIDE
            resolution = float(f"{between:.3g}")  # short enough to be typed again
    return _merged(index[:, : options.k], above or found, wanted)


def _merged(index: np.ndarray, found: Partition, wanted: int) -> Partition:
    """Join the two clusters with the most edges for their sizes, until `wanted` are left."""
    labels = found.labels
    for _ in range(found.size - wanted):
        one, other = np.sort([np.repeat(labels, index.shape[1]), labels[index].ravel()], axis=0)
        crossing = one != other
        if not crossing.any():
            break
        edges = coo_array((np.ones(crossing.sum()), (one[crossing], other[crossing])))
        edges.sum_duplicates()
        sizes = np.bincount(labels)
        best = np.argmax(edges.data / sizes[edges.row] / sizes[edges.col])
        labels = np.where(labels == edges.col[best], edges.row[best], labels)
    if labels is found.labels:
        return found
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return Partition(np.argsort(np.argsort(-sizes, kind="stable"))[labels], found.resolution, True)
