"""The nearest units by a distance between Gaussians, without a matrix."""

from dataclasses import dataclass

import numpy as np

from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.kernels.bures import bures_pairs
from wtsne_dask.kernels.search.heaps import Heaps
from wtsne_dask.kernels.search.tree import SearchTree, build_tree, find_candidates, root_coordinates
from wtsne_dask.options.metric import Blend

_VALUES_PER_PASS = 2**21


@dataclass(frozen=True, eq=False)
class Search:
    """An index of some of the units, which any of them can query."""

    units: Summaries
    blend: Blend
    points: np.ndarray
    tree: SearchTree

    @classmethod
    def build(cls, units: Summaries, blend: Blend, members: np.ndarray) -> "Search":
        """Index the units at the positions `members`."""
        points, share = _points(units, blend)
        tree = build_tree(points, members, share)
        if units.doubt is not None:
            # A query's doubt lies along another axis than the members', so that both add up.
            points[:, -2:] = points[:, :-3:-1].copy()
        return cls(units.between(range(len(units))), blend, points, tree)

    def near_together(self, queries: np.ndarray) -> np.ndarray:
        """Order queries so that successive ones visit the same leaves, which stay in cache."""
        members = self.tree.members[self.tree.members >= 0]
        rank = np.zeros(len(self.points), np.int64)
        rank[members] = np.arange(len(members))
        return queries[np.argsort(rank[queries], kind="stable")]

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Return each query's k nearest members, their distances, and the pairs measured."""
        factors, blend = self.units.moments.factor, self.blend
        heaps, done, measured = Heaps.empty(len(queries), k), 0, 0
        while done < len(queries):
            served, asked, second = find_candidates(self.tree, self.points, queries[done:], k)
            asked += done
            first = queries[asked]
            if blend.shape:
                shape2 = bures_pairs(factors, factors, first, second)
                measured += len(first)
            else:
                shape2 = np.zeros(len(first))
            heaps.offer(asked, second, self.units.pair_distances(first, second, shape2, blend))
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


def _points(units: Summaries, blend: Blend) -> tuple[np.ndarray, np.ndarray]:
    """Return points whose squared distances bound the units' from above, and the tree's shares."""
    moments, factors, (mean_factor, shape_factor) = units.moments, units.moments.factor, blend
    n, d = moments.mean.shape
    diagonal = np.count_nonzero(factors) == np.count_nonzero(factors.diagonal(0, 1, 2))
    means = d if mean_factor else 0
    shapes = (d if diagonal else d * (d + 1) // 2) if shape_factor else 0
    doubts = 0 if units.doubt is None else 2
    points = np.zeros((n, 3 * max(1, -(-(means + shapes + doubts) // 3))))
    if doubts:
        points[:, -1] = np.sqrt(units.surcharge(blend))
    if means:
        centred = moments.mean - np.median(moments.mean, axis=0) + moments.mean_residual
        points[:, :d] = np.sqrt(mean_factor) * centred
    step = max(1, _VALUES_PER_PASS // d**2)
    for start in range(0, n if shapes else 0, step):
        part = factors[start : start + step]
        roots = np.abs(part.diagonal(0, 1, 2)) if diagonal else root_coordinates(part)
        points[start : start + step, means : means + shapes] = np.sqrt(shape_factor) * roots
    share = np.ones(points.shape[1])
    # Diagonal covariances commute, and then the upper bound is the distance itself.
    share[means : means + shapes] = 1 if diagonal else 0.5
    return points, share
