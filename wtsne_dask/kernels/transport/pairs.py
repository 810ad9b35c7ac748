"""The two questions that the kernel answers: the distances of many pairs, and one pair's plan."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from wtsne_dask.errors import ComputeError
from wtsne_dask.kernels.transport.certificate import RESOLUTION
from wtsne_dask.kernels.transport.clouds import (
    Cloud,
    check_samples,
    cloud_at,
    distances,
    make_clouds,
    orient,
)
from wtsne_dask.kernels.transport.dense import dense_memory, solve_dense
from wtsne_dask.kernels.transport.estimates import goes_dense, pair_seconds, suits_pot
from wtsne_dask.kernels.transport.line import solve_on_line
from wtsne_dask.kernels.transport.pot import solve_by_pot
from wtsne_dask.kernels.transport.sparse import solve_sparse
from wtsne_dask.progress import Report, reporter
from wtsne_dask.units.packed import PackedUnits, offsets_of

_STEP_SECONDS = 0.2  # of small pairs between two returns to Python


class Solved(NamedTuple):
    """Squared distances, NaN where none could be certified, and how many the dense solver left."""

    squared: np.ndarray
    fallbacks: int


def solve_pairs(packed: PackedUnits, first: np.ndarray, second: np.ndarray, p: float) -> Solved:
    """Return Wₚ² between the units first[k] and second[k], centred if p = 2.

    A value depends on the two distributions alone, to the bit: not on which comes first, on the
    order of their rows or on the other pairs.
    """
    if len(first) == 0:
        return Solved(np.empty(0), 0)
    report = reporter()
    used, ends = np.unique(np.array([first, second], np.int64).ravel(), return_inverse=True)
    clouds = make_clouds(packed.take(used), centred=p == 2)
    first, second = orient(clouds, ends.reshape(2, -1))
    d, sizes = packed.samples.shape[1], np.diff(clouds.offsets)
    if d == 1:
        return Solved(solve_on_line(clouds, first, second, float(p)), 0)
    n, m = sizes[first], sizes[second]
    seconds, dense = pair_seconds(n, m, d, p), goes_dense(n, m, d, p)
    progress = _Progress(report, seconds.sum())
    squared = np.where(first == second, 0.0, np.nan)
    if len(pairs := np.flatnonzero(dense)):
        memory = dense_memory(clouds, first[pairs], second[pairs])
        steps = np.cumsum(seconds[pairs]) // _STEP_SECONDS
        for step in np.split(pairs, np.flatnonzero(np.diff(steps)) + 1):
            squared[step] = solve_dense(clouds, first[step], second[step], memory)
            progress.add(seconds[step][~np.isnan(squared[step])].sum())
        del memory
    unsolved = np.flatnonzero(np.isnan(squared))
    for k in unsolved:
        x, y = cloud_at(clouds, first[k]), cloud_at(clouds, second[k])
        squared[k] = _solve_alone(x, y, float(p), progress.pulse_of(seconds[k]))
        progress.add(seconds[k])
    return Solved(squared, int(dense[unsolved].sum()))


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


def _solve_alone(x: Cloud, y: Cloud, p: float, pulse: Callable[[], None]) -> float:
    # Only centring rounds the points, and so blurs the smallest distances.
    spread = np.einsum("i,ij,ij->", x.mass, x.points, x.points) ** 0.5 if p == 2 else 0.0
    x, y = x._replace(mass=x.mass * y.total), y._replace(mass=y.mass * x.total)
    if suits_pot(len(x.mass), len(y.mass)):
        found = solve_by_pot(distances(x, y), x.mass, y.mass, p, RESOLUTION * spread)
    else:
        found = solve_sparse(x, y, p, RESOLUTION * spread, pulse)
    return np.square(found.length * found.cost ** (1 / p)) if found else np.nan


def optimal_plan(
    x: np.ndarray, a: np.ndarray, y: np.ndarray, b: np.ndarray, p: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return an optimal plan for the cost ‖xᵢ − yⱼ‖ᵖ, which sums to 1, and its duals f and g.

    The weights a and b need not be normalised. Rows are neither merged nor centred.
    """
    from scipy.spatial.distance import cdist

    check_samples(
        np.concatenate([x, y]), np.concatenate([a, b]), offsets_of(np.array([len(a), len(b)]))
    )
    a, b = _scaled(a), _scaled(b)
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    sources = _as_given(x[rows], a[rows] * b.sum())
    targets = _as_given(y[columns], b[columns] * a.sum())
    if suits_pot(len(rows), len(columns)):
        found = solve_by_pot(cdist(x[rows], y[columns]), sources.mass, targets.mass, p)
    else:
        found = solve_sparse(sources, targets, float(p), 0.0, partial(reporter(), 0.0))
    if found is None:
        raise ComputeError("No transport plan could be proved optimal.")
    plan, f, g = np.zeros((len(a), len(b))), np.empty(len(a)), np.empty(len(b))
    np.add.at(plan, (rows[found.source], columns[found.target]), found.share)
    f[rows], g[columns] = found.f * found.length**p, found.g * found.length**p
    # A sample without weight gets the largest dual that is feasible.
    f[a == 0] = (cdist(x[a == 0], y[columns]) ** p - g[columns]).min(axis=1)
    g[b == 0] = (cdist(y[b == 0], x) ** p - f).min(axis=1)
    return plan, f, g


def _as_given(points: np.ndarray, mass: np.ndarray) -> Cloud:
    return Cloud(np.ascontiguousarray(points, float), np.zeros(points.shape), mass, mass.sum())


def _scaled(weight: np.ndarray) -> np.ndarray:
    """Bring the sum between ½ and 1 by powers of two, which round nothing."""
    weight = np.ldexp(np.asarray(weight, np.float64), -np.frexp(np.max(weight))[1])
    return np.ldexp(weight, -np.frexp(weight.sum())[1])
