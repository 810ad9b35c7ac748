"""The Kullback–Leibler divergence of q-SNE and its gradient, on several threads."""

from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np
from scipy import sparse

from wtsne_dask.errors import ComputeError
from wtsne_dask.kernels.tsne.forces import attract, log_ratio, repel, tail_of
from wtsne_dask.kernels.tsne.tree import build_tree, leaves_of

MOST_EXACT = 1000  # above this many units, repulsion is summed by Barnes–Hut
_THETA = 0.7  # measured from the edge of a leaf, so forces are right to about 0.5%
_UNITS_PER_JOB = 1500


def opening_angle(n: int) -> float:
    """Return Barnes–Hut's theta for a map of n units."""
    return 0.0 if n <= MOST_EXACT else _THETA


class Objective:
    """Works in the coordinates of `kernels.tsne.forces`: the paper's, divided by √(3 − q)."""

    def __init__(self, affinities: sparse.csr_array, q: float, pool: Executor | None) -> None:
        n = affinities.shape[0]
        self._edges = (affinities.indptr, affinities.indices, affinities.data)
        self._tail = tail_of(q)
        self._order = np.arange(n)
        self._jobs = min(64, n // _UNITS_PER_JOB) if pool else 0
        self._pool = pool

    def gradient(self, points: np.ndarray, exaggeration: float = 1) -> np.ndarray:
        """Return a quarter of the gradient, which is openTSNE's convention."""
        push = self._repulsion(points)
        pull = np.empty_like(points)
        self._share(
            lambda start, stop: attract(
                *self._edges, points, points, self._tail, pull, start, stop
            ),
            len(points),
        )
        pull *= exaggeration
        pull -= push[:, : points.shape[1]] / push[:, 3].sum()
        return pull

    def divergence(self, points: np.ndarray) -> float:
        """Return KL(P ‖ Q)."""
        total = self._repulsion(points)[:, 3].sum()
        return max(0.0, float(log_ratio(*self._edges, points, self._tail) + np.log(total)))

    def _repulsion(self, points: np.ndarray) -> np.ndarray:
        if not np.isfinite(points).all():
            raise ComputeError("The map diverged. Try the schedule 'auto', or a q nearer to 2")
        tree = build_tree(points, self._order)
        leaves, theta = leaves_of(tree), opening_angle(len(points))
        push = np.empty((len(points), 4))
        self._share(
            lambda start, stop: repel(tree, leaves[start:stop], self._tail, theta, push),
            len(leaves),
        )
        return push

    def _share(self, work: Callable[[int, int], None], count: int) -> None:
        if self._pool is None or self._jobs < 2:
            work(0, count)
            return
        edges = [count * job // self._jobs for job in range(self._jobs + 1)]
        for job in [self._pool.submit(work, start, stop) for start, stop in pairwise(edges)]:
            job.result()
