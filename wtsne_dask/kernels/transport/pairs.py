"""The distances of many pairs: which solver takes each, and which takes over if it fails."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.transport.certificate import RESOLUTION
from wtsne_dask.kernels.transport.clouds import (
    Cloud,
    Clouds,
    cloud_at,
    costs_of,
    make_clouds,
    orient,
)
from wtsne_dask.kernels.transport.dense import dense_memory, solve_quadratic, solve_stored
from wtsne_dask.kernels.transport.estimates import goes_dense, pair_seconds, suits_pot
from wtsne_dask.kernels.transport.finish import Solution
from wtsne_dask.kernels.transport.ground import distances, is_quadratic
from wtsne_dask.kernels.transport.line import line_pairs
from wtsne_dask.kernels.transport.pot import solve_by_pot
from wtsne_dask.kernels.transport.shared import is_metric, sizes_left, without_shared
from wtsne_dask.kernels.transport.sparse import solve_sparse
from wtsne_dask.kernels.transport.support import tabulated
from wtsne_dask.kernels.transport.twins import centred, mark_like_masses, squared_shifts
from wtsne_dask.progress import Report, reporter
from wtsne_dask.units.packed import PackedUnits

_STEP_SECONDS = 0.2  # of small pairs between two returns to Python


class Solved(NamedTuple):
    """Squared distances, NaN where none could be certified, and how many the dense solver left."""

    squared: np.ndarray
    fallbacks: int


def renumbered(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the units that the pairs use, and the pairs' two ends as positions among those."""
    ends = np.array([first, second], np.int64)
    is_used = np.zeros(ends.max(initial=0) + 1, bool)
    is_used[ends] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[ends]


def solve_pairs(
    packed: PackedUnits,
    first: np.ndarray,
    second: np.ndarray,
    p: float,
    limit: np.ndarray | None = None,
) -> Solved:
    """Return Wₚ² between the units first[k] and second[k], centred if the cost is ‖x − y‖².

    A value depends on the two distributions alone, to the bit: not on which comes first, on the
    order of their rows or on the other pairs. A pair that is proved to pass its `limit` may get,
    in place of its value, a lower bound of it with a minus sign.
    """
    if len(first) == 0:
        return Solved(np.empty(0), 0)
    report, p, costs = reporter(), float(p), costs_of(packed)
    used, ends = renumbered(first, second)
    if len(used) < len(packed.offsets) - 1:
        packed = packed.take(used)
    d, tabled = packed.samples.shape[1], costs is not None
    quadratic, metric = is_quadratic(p, tabled), is_metric(p, costs)
    clouds = make_clouds(packed, centred=quadratic)
    if d == 1 and not tabled:
        return Solved(line_pairs(clouds, ends[0], ends[1], p), 0)
    orient(clouds, ends)
    n, m = sizes = np.diff(clouds.offsets)[ends]
    if metric and len(large := np.flatnonzero(~goes_dense(n, m, d, p, tabled))):
        sizes[:, large] = sizes_left(clouds, ends[0, large], ends[1, large], metric)
    seconds = pair_seconds(n, m, d, p, tabled)
    limits = np.full(len(n), np.inf) if limit is None else limit.astype(float)
    batch = _Batch(packed, clouds, ends, sizes, seconds, _Progress(report, seconds.sum()))
    dense = goes_dense(n, m, d, p, tabled)
    if quadratic:
        batch.solve_centred(dense)
    else:
        batch.solve_uncentred(dense, p, metric, limits)
    return Solved(batch.squared, int((dense & batch.alone).sum()))


@dataclass(frozen=True)
class _Batch:
    """Oriented pairs, whose values one solver after another fills in."""

    packed: PackedUnits
    clouds: Clouds
    ends: np.ndarray
    sizes: np.ndarray  # how many points of either end have mass to move
    seconds: np.ndarray
    progress: "_Progress"

    @cached_property
    def squared(self) -> np.ndarray:
        return np.where(self.ends[0] == self.ends[1], 0.0, np.nan)

    @cached_property
    def alone(self) -> np.ndarray:
        """Marks the pairs that went to POT or to the sparse solver."""
        return np.zeros(len(self.seconds), bool)

    def solve_uncentred(
        self, dense: np.ndarray, p: float, metric: bool, limits: np.ndarray
    ) -> None:
        if len(pairs := self._unsolved(dense)):
            n, m = self.sizes[:, pairs]
            memory = dense_memory(self.clouds, n, m, quadratic=False)
            priced = tabulated(self.clouds, self.packed, n @ m)
            for step in self._steps(pairs):
                found, (first, second) = limits[step], self._ends(step)
                solve_stored(priced, first, second, p, metric, memory, found)
                self.squared[step] = found
            del memory, priced
        for k, pulse in self._one_by_one():
            self.squared[k] = _solve_moving(self.clouds, self.ends[:, k], p, metric, pulse)

    def solve_centred(self, dense: np.ndarray) -> None:
        small, alike = dense & suits_pot(*self.sizes), np.empty(len(dense), bool)
        mark_like_masses(self.clouds, self.ends, alike)
        self._solve_near_twins(small & alike)
        if len(pairs := self._unsolved(dense)):
            n, m = self.sizes[:, pairs]
            memory = dense_memory(self.clouds, n, m, quadratic=True)
            for step in self._steps(pairs):
                found = np.empty(len(step))
                solve_quadratic(self.clouds, *self._ends(step), memory, found)
                self.squared[step] = found
            del memory
        self._solve_near_twins(small & ~alike)
        for k, pulse in self._one_by_one():
            shift = squared_shifts(self._uncentred, *self._ends(np.array([k])))
            if not np.isnan(shift[0]):
                whole = _solve_moving(self._uncentred, self.ends[:, k], 2.0, False, pulse)
                self.squared[k] = centred(np.array([whole]), shift)[0]
            if np.isnan(self.squared[k]):
                self.squared[k] = _solve_centred(self.clouds, self.ends[:, k], pulse)

    def _solve_near_twins(self, chosen: np.ndarray) -> None:
        """Give the dense solver those of the chosen pairs that are near twins."""
        if not len(pairs := self._unsolved(chosen)):
            return
        shifts = np.full(len(chosen), np.nan)
        shifts[pairs] = squared_shifts(self._uncentred, *self._ends(pairs))
        if len(pairs := np.flatnonzero(~np.isnan(shifts))):
            n, m = self.sizes[:, pairs]
            memory = dense_memory(self._uncentred, n, m, quadratic=False)
            for step in self._steps(pairs):
                whole = np.full(len(step), np.inf)
                solve_stored(self._uncentred, *self._ends(step), 2.0, False, memory, whole)
                self.squared[step] = centred(whole, shifts[step])

    @cached_property
    def _uncentred(self) -> Clouds:
        return make_clouds(self.packed, centred=False)

    def _unsolved(self, chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(chosen & np.isnan(self.squared))

    def _ends(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.ends[0, pairs], self.ends[1, pairs]

    def _steps(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        """Cut small pairs into steps, and report what each step solved."""
        steps = np.floor(np.cumsum(self.seconds[pairs]) / _STEP_SECONDS)
        for step in np.split(pairs, np.flatnonzero(np.diff(steps)) + 1):
            yield step
            self.progress.add(self.seconds[step][~np.isnan(self.squared[step])].sum())

    def _one_by_one(self) -> Iterator[tuple[int, Callable[[], None]]]:
        """Yield each pair that is still unsolved, with the function that reports its progress."""
        self.alone[:] = np.isnan(self.squared)
        for k in np.flatnonzero(self.alone):
            yield int(k), self.progress.pulse_of(self.seconds[k])
            self.progress.add(self.seconds[k])


class _Progress:
    """Reports the share done of a call's estimated seconds."""

    def __init__(self, report: Report, total: float) -> None:
        self.report, self.total, self.done = report, total, 0.0

    def add(self, seconds: float) -> None:
        self.done += seconds
        self.report(min(self.done / self.total, 1.0))

    def pulse_of(self, seconds: float) -> Callable[[], None]:
        """Follow one pair by the clock, slowing down so as never to pass its estimate."""
        start = time.thread_time()

        def pulse() -> None:
            spent = (time.thread_time() - start) / seconds
            self.report((self.done + seconds * spent / (1 + spent**4) ** 0.25) / self.total)

        return pulse


def solve_alone(
    x: Cloud, y: Cloud, p: float, negligible: float, pulse: Callable[[], None]
) -> Solution | None:
    """Solve one pair, whose masses have equal sums near 1, without the dense solver."""
    if suits_pot(len(x.mass), len(y.mass)):
        return solve_by_pot(distances(x, y), x.mass, y.mass, p, negligible)
    return solve_sparse(x, y, p, negligible, pulse)


def _solve_moving(
    clouds: Clouds, ends: np.ndarray, p: float, metric: bool, pulse: Callable[[], None]
) -> float:
    """Return Wₚ² from the share of the mass that may have to move."""
    x, y, share = without_shared(cloud_at(clouds, ends[0]), cloud_at(clouds, ends[1]), metric)
    if not (len(x.mass) and len(y.mass)):
        return np.nan if len(x.mass) or len(y.mass) else 0.0
    found = solve_alone(x, y, p, 0.0, pulse)
    return np.square(found.length * found.cost ** (1 / p) * share ** (1 / p)) if found else np.nan


def _solve_centred(clouds: Clouds, ends: np.ndarray, pulse: Callable[[], None]) -> float:
    x, y = cloud_at(clouds, ends[0]), cloud_at(clouds, ends[1])
    # Only centring rounds the points, which makes the smallest distances uncertain.
    spread = np.einsum("i,ij,ij->", x.mass, x.points, x.points) ** 0.5
    x, y = x._replace(mass=x.mass * y.total), y._replace(mass=y.mass * x.total)
    found = solve_alone(x, y, 2.0, RESOLUTION * spread, pulse)
    return np.square(found.length * found.cost**0.5) if found else np.nan
