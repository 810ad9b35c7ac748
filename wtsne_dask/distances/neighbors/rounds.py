"""True neighbours by a slow method, solving only the pairs that a quick bound cannot rule out.

Each unit walks through the others in order of the bound. In a round every unit proposes its
next few, the new pairs are solved and committed, and a unit stops once the bound passes its
k-th best distance. If the first round shows that the bound rules out little, the other pairs are
taken in a fixed order, which costs less.
"""

import math
from itertools import count

import numpy as np

from wtsne_dask.distances.neighbors.all_pairs import all_pairs
from wtsne_dask.distances.neighbors.best_so_far import BestSoFar
from wtsne_dask.distances.neighbors.bounds import PROPOSAL_SECONDS, bound_search, bounds_of
from wtsne_dask.distances.neighbors.query import NeighborQuery, NeighborResult
from wtsne_dask.distances.neighbors.quick_tiles import nearest_in_tiles
from wtsne_dask.distances.neighbors.search import Search
from wtsne_dask.distances.workload import task_seconds
from wtsne_dask.execution.dispatch import DISPATCH_SECONDS
from wtsne_dask.kernels.search.heaps import NOBODY

_CANDIDATES_PER_TASK = 2**19
_PROPOSALS_AT_ONCE = 2**22
_TRIED_PAIRS = 4096
_LISTING_SECONDS = 2e-7  # of a pair that is only tested against the bound
_SAVED_SHARE = 0.1  # of the undecided pairs, by taking the nearest first
_SOLVING_PER_OVERHEAD = 8
_FEW_CORES = 8  # up to here, the wait at the end of a round does not count


class _Frontier:
    """The last candidate that each unit proposed, as (bound, position).

    The bound has the same bits from both sides, so this tells whether a unit has proposed any
    given other, and no list of solved pairs has to be kept.
    """

    def __init__(self, is_member: np.ndarray) -> None:
        units = len(is_member)
        self.bound, self.position = np.full(units, -np.inf), np.zeros(units, np.int64)
        self.is_member = is_member

    def has_passed(self, unit: np.ndarray, other: np.ndarray, bound: np.ndarray) -> np.ndarray:
        edge = self.bound[unit]
        passed = (bound < edge) | ((bound == edge) & (other <= self.position[unit]))
        return passed & self.is_member[other]

    def advance(
        self, unit: np.ndarray, other: np.ndarray, bound: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Record proposals, sorted by unit and then bound. Returns the new pairs, smaller first."""
        old = self.has_passed(other, unit, bound)
        last = np.flatnonzero(np.diff(unit, append=-1))
        self.bound[unit[last]], self.position[unit[last]] = bound[last], other[last]
        new = ~old & ((unit < other) | ~self.has_passed(other, unit, bound))
        return np.minimum(unit, other)[new], np.maximum(unit, other)[new]


def nearest_in_rounds(query: NeighborQuery, members: np.ndarray) -> NeighborResult:
    """Answer the query, given those of its members that can be anybody's neighbours."""
    if found := nearest_in_tiles(query):
        return found
    best, k, cores = BestSoFar(query, members), query.k, query.cores
    if not any(query.method.bound().blend):
        for number, pairs in enumerate(all_pairs(query, members), 1):
            best.solve(*pairs, f"distances, round {number}")
        return best.result()
    search, pair_seconds = bound_search(query, members), query.pair_seconds
    frontier = _Frontier(best.is_member)
    waiting = DISPATCH_SECONDS * cores**2 if cores > _FEW_CORES else 0.0
    active, depth, step = search.near_together(np.asarray(query.queries)), 0, k
    query_seconds = search.trial_seconds(active, k) / len(active)
    for number in count(1):
        going_on, searching = [], 0.0
        parts = math.ceil(len(active) * step / _PROPOSALS_AT_ONCE)
        for some in np.array_split(active, min(parts, len(active))):
            reach = best.reach[some]
            size = task_seconds(query_seconds * len(some), cores) / query_seconds
            size = max(1, int(min(size, _CANDIDATES_PER_TASK / (depth + step))))
            starts = range(0, len(some), size)
            jobs = [(some[i : i + size], reach[i : i + size], depth, step) for i in starts]
            stage = f"bounds, round {number}"
            made = dict(query.run(_propose, jobs, stage=stage, shared=(search,)))
            columns = zip(*(made.pop(job) for job in range(len(jobs))), strict=True)
            unit, other, bound, more, seconds = map(np.concatenate, columns)
            best.solve(*frontier.advance(unit, other, bound), f"distances, round {number}")
            going_on.append(more)
            searching += seconds.sum()
        query_seconds, depth = searching / len(active), depth + step
        active = np.concatenate(going_on)
        if not len(active) or depth >= len(members):
            break
        if number == 1 and _bound_is_weak(query, search, best):
            _solve_the_rest(query, search, best, frontier)
            break
        # Small steps let the k-th best tighten, but a round must be worth what it costs to hold.
        overhead = _SOLVING_PER_OVERHEAD * (query_seconds + waiting / len(active))
        step = min(max(2, depth // 4, int(2 * overhead / pair_seconds)), len(members) - depth)
    return best.result()


def _bound_is_weak(query: NeighborQuery, search: Search, best: BestSoFar) -> bool:
    """Tell whether proposing pairs in the bound's order would cost more than that order saves."""
    rng = np.random.default_rng(0)
    first, second = (
        rng.integers(s.start, s.stop, _TRIED_PAIRS) for s in (query.queries, query.members)
    )
    bound = bounds_of(search.units, search.blend, first, second)
    undecided = np.mean(bound <= best.pair_reach(first, second))
    saved = _LISTING_SECONDS + search.pair_seconds + undecided * _SAVED_SHARE * query.pair_seconds
    return bool(query.pairs > _TRIED_PAIRS and undecided * PROPOSAL_SECONDS > saved)


def _solve_the_rest(
    query: NeighborQuery, search: Search, best: BestSoFar, frontier: _Frontier
) -> None:
    """Go through all pairs, and solve those that are undecided and that nobody has proposed."""
    members = np.flatnonzero(best.is_member)
    for number, (first, second) in enumerate(all_pairs(query, members), 2):
        bound = bounds_of(search.units, search.blend, first, second)
        old = frontier.has_passed(first, second, bound) | frontier.has_passed(second, first, bound)
        new = ~old & (bound <= best.pair_reach(first, second))
        best.solve(first[new], second[new], f"distances, round {number}")


def _propose(
    search: Search, queries: np.ndarray, reach: np.ndarray, depth: int, step: int
) -> tuple[np.ndarray, ...]:
    """Return the next candidates within reach, the queries that may have more, and the seconds."""
    index, bound, _, seconds = search.nearest(queries, depth + step)
    index, bound = index[:, depth:], bound[:, depth:]
    within = (bound <= reach[:, None]) & (index != NOBODY)
    unit, other = np.repeat(queries, within.sum(axis=1)), index[within].astype(np.int64)
    return unit, other, bound[within], queries[within[:, -1]], np.array([seconds])
