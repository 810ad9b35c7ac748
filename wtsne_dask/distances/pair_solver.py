"""Solve a list of pairs as tasks, except those that the store has, and store the new ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wtsne_dask.distances.cache import DistanceCache
from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.stored_bounds import StoredBounds
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.distances.workload import expected_cores, task_seconds
from wtsne_dask.execution.tasks import Runner, active_client, run_tasks
from wtsne_dask.kernels.transport import Solved
from wtsne_dask.store.distances import Journal

_VALUES_PER_BLOCK = 2**23
_SHORTEST_BATCH = 0.25  # seconds: each batch reads and prepares its units anew


@dataclass(frozen=True)
class PairSolver:
    """Solves pairs among some units, and counts that work."""

    units: Summaries
    method: Method
    cache: DistanceCache | None
    run: Runner = run_tasks
    cores: int = field(default_factory=expected_cores)
    counts: dict[str, int] = field(default_factory=lambda: {"pairs_solved": 0, "pot_fallbacks": 0})

    def resolve(
        self, first: np.ndarray, second: np.ndarray, stage: str, reach: np.ndarray | None = None
    ) -> np.ndarray:
        """Return shape² of the distinct pairs first < second.

        It may be infinite for a pair whose distance is proved to pass its `reach`.
        """
        units, cache = self.units, self.cache
        shape2 = np.full(len(first), np.nan) if cache is None else cache.look_up(first, second)
        if reach is not None and self._bounds is not None:
            shape2[np.isnan(shape2) & (self._bounds.look_up(first, second) > reach**2)] = np.inf
        batches = list(self._batches(first, second, np.flatnonzero(np.isnan(shape2))))

        def describe(number: int) -> str:
            chosen, sizes = batches[number][0], units.moments.count
            worst = chosen[np.argmax(sizes[first[chosen]] * sizes[second[chosen]])]
            return (
                f"the batch with units {units.ids[first[worst]]!r} and {units.ids[second[worst]]!r}"
            )

        # Appends from several hosts may overwrite each other, so on a cluster the client writes.
        journal = None if cache is None else cache.journal
        by_tasks, by_client = (journal, None) if active_client() is None else (None, journal)
        for number, solved in self.run(
            _solve_batch,
            [(first[c], second[c], None if reach is None else reach[c]) for c, _ in batches],
            stage=stage,
            shared=(units, self.method, by_tasks),
            costs=[seconds for _, seconds in batches],
            describe=describe,
        ):
            chosen, is_bound = batches[number][0], solved.squared < 0
            shape2[chosen] = np.where(is_bound, np.inf, solved.squared)
            if by_client is not None:
                _commit(by_client, first[chosen], second[chosen], solved.squared)
            if len(left := chosen[is_bound]) and self._bounds is not None:
                self._bounds.add(first[left], second[left], -solved.squared[is_bound])
            self.counts["pairs_solved"] += len(chosen) - len(left)
            self.counts["pot_fallbacks"] += int(solved.fallbacks)
        return shape2

    @cached_property
    def _bounds(self) -> StoredBounds | None:
        return None if self.cache is None else StoredBounds(self.cache)

    def _batches(
        self, first: np.ndarray, second: np.ndarray, todo: np.ndarray
    ) -> Iterator[tuple[np.ndarray, float]]:
        """Cut the pairs into tasks of like cost, each drawing on few stretches of the store."""
        if not len(todo):
            return
        sizes, d = self.units.moments.count, self.units.moments.mean.shape[1]
        block = np.cumsum(sizes) * d // _VALUES_PER_BLOCK
        stretch = block[first[todo]] * (block[-1] + 1) + block[second[todo]]
        todo = todo[np.argsort(stretch * len(sizes) + first[todo], kind="stable")]
        seconds = self.method.pair_seconds(sizes[first[todo]], sizes[second[todo]], d)
        whole, cores = seconds.sum(), self.cores
        tasks = math.ceil(whole / max(task_seconds(whole, cores), _SHORTEST_BATCH))
        if tasks > cores:  # equal tasks end together if each core gets as many
            tasks = cores * math.ceil(tasks / cores)
        cuts = np.flatnonzero(np.diff((np.cumsum(seconds) - seconds / 2) // (whole / tasks))) + 1
        for chosen, cost in zip(np.split(todo, cuts), np.split(seconds, cuts), strict=True):
            yield chosen, float(cost.sum())


def _solve_batch(
    units: Summaries,
    method: Method,
    journal: Journal | None,
    first: np.ndarray,
    second: np.ndarray,
    reach: np.ndarray | None,
) -> Solved:
    if reach is None:
        solved = method.solve_checked(units, first, second)
    else:
        solved = method.solve_within(units, first, second, reach)
    if journal is not None:
        _commit(journal, first, second, solved.squared)
    return solved


def _commit(journal: Journal, first: np.ndarray, second: np.ndarray, shape2: np.ndarray) -> None:
    is_value = shape2 >= 0
    journal.add(first[is_value], second[is_value], shape2[is_value])
