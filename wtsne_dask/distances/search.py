"""The nearest units by a distance between Gaussians, without a matrix."""

from dataclasses import dataclass

import numpy as np

from wtsne_dask.distances.methods.base import Bound
from wtsne_dask.kernels.blend import blend_pairs
from wtsne_dask.kernels.bounds import Tree, build_tree, find_candidates, root_coordinates
from wtsne_dask.kernels.bures import bures_pairs
from wtsne_dask.kernels.heaps import Heaps
from wtsne_dask.kernels.moments import Moments

_VALUES_PER_PASS = 2**21


@dataclass(frozen=True, eq=False)
class Search:
    """An index of some of the units, which any of them can query."""

    moments: Moments
    bound: Bound
    points: np.ndarray
    tree: Tree

    @classmethod
    def build(cls, moments: Moments, bound: Bound, members: np.ndarray) -> "Search":
        """Index the units at the positions `members`."""
        points, share = _points(moments, bound)
        means = moments._replace(factor=np.empty(0))  # the bound has the factors that count
        return cls(means, bound, points, build_tree(points, members, share))

    def near_together(self, queries: np.ndarray) -> np.ndarray:
        """Order queries so that successive ones visit the same leaves, which stay in cache."""
        members = self.tree.members[self.tree.members >= 0]
        rank = np.zeros(len(self.points), np.int64)
        rank[members] = np.arange(len(members))
        return queries[np.argsort(rank[queries], kind="stable")]

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Return each query's k nearest members, their distances, and the pairs measured."""
        factors, weights = self.bound
        heaps, done, measured = Heaps.empty(len(queries), k), 0, 0
        while done < len(queries):
            served, asked, second = find_candidates(self.tree, self.points, queries[done:], k)
            asked += done
            first = queries[asked]
            if weights[1]:
                shape2 = bures_pairs(factors, factors, first, second)
                measured += len(first)
            else:
                shape2 = np.zeros(len(first))
            heaps.offer(asked, second, blend_pairs(self.moments, first, second, shape2, weights))
            done += served
        return *heaps.ascending(), measured


def first_copies(keys: list[np.ndarray], among: np.ndarray, most: int) -> np.ndarray:
    """Return `among`, less the units that follow `most` others with the same 64-bit keys.

    Ties go by position, so later copies are nobody's neighbours. Leaving them out keeps a table
    with many identical units from taking quadratic time.
    """
    tables = [key.reshape(len(key), -1).view(np.uint64) for key in keys]
    mixed = np.zeros(len(tables[0]), np.uint64)
    for column in (column for table in tables for column in table.T):
        mixed = ((mixed >> np.uint64(29)) ^ mixed ^ column) * np.uint64(0x9E3779B97F4A7C15)
    order = among[np.argsort(mixed[among], kind="stable")]
    repeats = np.flatnonzero(mixed[order[1:]] == mixed[order[:-1]]) + 1
    for table in tables:
        repeats = repeats[(table[order[repeats]] == table[order[repeats - 1]]).all(axis=1)]
    run_start = np.arange(len(order))
    run_start[repeats] = 0
    return np.sort(order[np.arange(len(order)) - np.maximum.accumulate(run_start) < most])


def _points(moments: Moments, bound: Bound) -> tuple[np.ndarray, np.ndarray]:
    """Return points whose squared distances bound the units' from above, and the tree's shares."""
    factors, (mean_weight, shape_weight) = bound
    n, d = moments.mean.shape
    diagonal = np.count_nonzero(factors) == np.count_nonzero(factors.diagonal(0, 1, 2))
    means = d if mean_weight else 0
    shapes = (d if diagonal else d * (d + 1) // 2) if shape_weight else 0
    points = np.zeros((n, 3 * max(1, -(-(means + shapes) // 3))))
    if means:
        centred = moments.mean - np.median(moments.mean, axis=0) + moments.mean_residual
        points[:, :d] = np.sqrt(mean_weight) * centred
    step = max(1, _VALUES_PER_PASS // d**2)
    for start in range(0, n if shapes else 0, step):
        part = factors[start : start + step]
        roots = np.abs(part.diagonal(0, 1, 2)) if diagonal else root_coordinates(part)
        points[start : start + step, means : means + shapes] = np.sqrt(shape_weight) * roots
    share = np.ones(points.shape[1])
    # Diagonal covariances commute, and then the upper bound is the distance itself.
    share[means:] = 1 if diagonal else 0.5
    return points, share
