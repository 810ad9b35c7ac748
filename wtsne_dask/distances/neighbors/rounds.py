"""True neighbours by a dear method, solving only the pairs that a cheap bound leaves in doubt.

Each unit walks through the others in order of the bound. In a round every unit proposes its
next few, the new pairs are solved and committed, and a unit stops once the bound passes its
k-th best distance. The rounds depend on the data alone, so a repeated call proposes the same
pairs and finds them in the store.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from wtsne_dask.distances.ledger import Ledger
from wtsne_dask.distances.matrix.tiling import TASK_SECONDS
from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.neighbors.search import Search
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.execution.tasks import Runner
from wtsne_dask.kernels.search.heaps import NOBODY, Heaps
from wtsne_dask.kernels.search.tree import ABSOLUTE_MARGIN, RELATIVE_MARGIN
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.store.distances import Batches

_CANDIDATES_PER_TASK = 2**19
_PROPOSALS_PER_ROUND = 2**22
_VALUES_PER_BLOCK = 2**23


class _Frontier:
    """The last candidate that each unit proposed, as (bound, position).

    The bound has the same bits from both sides, so this tells whether a unit has proposed any
    given other, and no list of solved pairs has to be kept.
    """

    def __init__(self, units: int, members: np.ndarray) -> None:
        self.bound, self.position = np.full(units, -np.inf), np.zeros(units, np.int64)
        self.is_member = np.zeros(units, bool)
        self.is_member[members] = True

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


def nearest_in_rounds(
    units: Summaries,
    method: Method,
    members: np.ndarray,
    queries: np.ndarray,
    k: int,
    ledger: Ledger | None,
    run: Runner,
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """Return the queries' k nearest among `members`, and a count of the work."""
    search = Search.build(units, method.bound().blend, members)
    frontier, heaps = _Frontier(len(units), members), Heaps.empty(len(units), k)
    slack = ABSOLUTE_MARGIN * np.linalg.norm(units.moments.factor, axis=(1, 2))
    counts = {"pairs_solved": 0, "pot_fallbacks": 0}
    active, depth, step = search.near_together(queries), 0, k
    for number in count(1):
        reach = heaps.distance[active, 0] * (1 + RELATIVE_MARGIN) + slack[active]
        size = max(1, _CANDIDATES_PER_TASK // (depth + step))
        jobs = [
            (active[i : i + size], reach[i : i + size], depth, step)
            for i in range(0, len(active), size)
        ]
        made = dict(run(_propose, jobs, stage=f"bounds, round {number}", shared=(search,)))
        proposals = [made.pop(job) for job in range(len(jobs))]
        unit, other, bound, active = (np.concatenate(part) for part in zip(*proposals, strict=True))
        first, second = frontier.advance(unit, other, bound)
        stage = f"distances, round {number}"
        shape2 = _resolve(units, method, first, second, ledger, run, stage, counts)
        distances = units.pair_distances(first, second, shape2, method.metric.blend)
        for near, far in ((first, second), (second, first)):
            counted = frontier.is_member[far]
            heaps.offer(near[counted], far[counted], distances[counted])
        if not len(active):
            break
        # Small steps let the k-th best tighten; growing ones keep the rounds few.
        depth += step
        step = min(max(2, depth // 4), max(k, _PROPOSALS_PER_ROUND // len(active)))
    index, distance = heaps.ascending()
    return index[queries], distance[queries], counts


def _propose(
    search: Search, queries: np.ndarray, reach: np.ndarray, depth: int, step: int
) -> tuple[np.ndarray, ...]:
    """Return the next candidates within reach, and the queries that may have more."""
    index, bound, _ = search.nearest(queries, depth + step)
    index, bound = index[:, depth:], bound[:, depth:]
    within = (bound <= reach[:, None]) & (index != NOBODY)
    unit = np.repeat(queries, within.sum(axis=1))
    return unit, index[within].astype(np.int64), bound[within], queries[within[:, -1]]


def _resolve(
    units: Summaries,
    method: Method,
    first: np.ndarray,
    second: np.ndarray,
    ledger: Ledger | None,
    run: Runner,
    stage: str,
    counts: dict[str, int],
) -> np.ndarray:
    """Return shape² of the pairs, from the store where it has them, and add to `counts`."""
    shape2 = np.full(len(first), np.nan) if ledger is None else ledger.look_up(first, second)
    batches = list(_batches(units, method, first, second, np.flatnonzero(np.isnan(shape2))))

    def describe(number: int) -> str:
        chosen, sizes = batches[number][0], units.moments.count
        worst = chosen[np.argmax(sizes[first[chosen]] * sizes[second[chosen]])]
        return f"the batch with units {units.ids[first[worst]]!r} and {units.ids[second[worst]]!r}"

    results = run(
        _solve_batch,
        [(first[chosen], second[chosen]) for chosen, _ in batches],
        stage=stage,
        shared=(units, method, ledger and ledger.pairs),
        costs=[seconds for _, seconds in batches],
        describe=describe,
    )
    for number, solved in results:
        chosen = batches[number][0]
        shape2[chosen] = solved.squared
        counts["pairs_solved"] += len(chosen)
        counts["pot_fallbacks"] += int(solved.fallbacks)
    return shape2


def _batches(
    units: Summaries, method: Method, first: np.ndarray, second: np.ndarray, todo: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Cut the pairs into tasks of like cost, each drawing on few stretches of the store."""
    if not len(todo):
        return
    sizes, d = units.moments.count, units.moments.mean.shape[1]
    block = np.cumsum(sizes) * d // _VALUES_PER_BLOCK
    todo = todo[np.lexsort((first[todo], block[second[todo]], block[first[todo]]))]
    seconds = method.pair_seconds(sizes[first[todo]], sizes[second[todo]], d)
    length = np.clip(seconds.sum() / 8, TASK_SECONDS / 4, TASK_SECONDS)
    cuts = np.flatnonzero(np.diff(np.cumsum(seconds) // length)) + 1
    for chosen, cost in zip(np.split(todo, cuts), np.split(seconds, cuts), strict=True):
        yield chosen, float(cost.sum())


def _solve_batch(
    units: Summaries, method: Method, kept: Batches | None, first: np.ndarray, second: np.ndarray
) -> Solved:
    solved = method.solve_checked(units, first, second)
    if kept is not None:
        kept.add(np.column_stack([first, second, solved.squared]))
    return solved
