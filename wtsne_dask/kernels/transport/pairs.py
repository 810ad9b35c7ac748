"""The two questions that the kernel answers: the distances of many pairs, and one pair's plan."""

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
from wtsne_dask.kernels.transport.general import solve_general
from wtsne_dask.kernels.transport.line import solve_on_line
from wtsne_dask.kernels.transport.quadratic import solve_quadratic
from wtsne_dask.units.packed import PackedUnits, offsets_of


class Solved(NamedTuple):
    """Squared distances, NaN where none could be certified, and how many POT had to take over."""

    squared: np.ndarray
    fallbacks: int


def solve_pairs(packed: PackedUnits, first: np.ndarray, second: np.ndarray, p: float) -> Solved:
    """Return Wₚ² between the units first[k] and second[k], centred if p = 2.

    A value depends on the two distributions alone, to the bit: not on which comes first, on the
    order of their rows or on the other pairs.
    """
    if len(first) == 0:
        return Solved(np.empty(0), 0)
    used, ends = np.unique(np.array([first, second], np.int64).ravel(), return_inverse=True)
    clouds = make_clouds(packed.take(used), centred=p == 2)
    first, second = orient(clouds, ends.reshape(2, -1))
    if packed.samples.shape[1] == 1:
        return Solved(solve_on_line(clouds, first, second, float(p)), 0)
    if p == 2:
        squared = solve_quadratic(clouds, first, second)
    else:
        squared = np.where(first == second, 0.0, np.nan)
    unsolved = np.flatnonzero(np.isnan(squared))
    for k in unsolved:
        squared[k] = _solve_by_pot(cloud_at(clouds, first[k]), cloud_at(clouds, second[k]), p)
    return Solved(squared, len(unsolved) if p == 2 else 0)


def _solve_by_pot(x: Cloud, y: Cloud, p: float) -> float:
    # Only centring rounds the points, and so blurs the smallest distances.
    spread = np.einsum("i,ij,ij->", x.mass, x.points, x.points) ** 0.5 if p == 2 else 0.0
    a, b = x.mass * y.total, y.mass * x.total
    found = solve_general(distances(x, y), a, b, p, RESOLUTION * spread)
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
    found = solve_general(cdist(x[rows], y[columns]), a[rows] * b.sum(), b[columns] * a.sum(), p)
    if found is None:
        raise ComputeError("No transport plan could be proved optimal.")
    plan, f, g = np.zeros((len(a), len(b))), np.empty(len(a)), np.empty(len(b))
    np.add.at(plan, (rows[found.source], columns[found.target]), found.share)
    f[rows], g[columns] = found.f * found.length**p, found.g * found.length**p
    # A sample without weight gets the largest dual that is feasible.
    f[a == 0] = (cdist(x[a == 0], y[columns]) ** p - g[columns]).min(axis=1)
    g[b == 0] = (cdist(y[b == 0], x) ** p - f).min(axis=1)
    return plan, f, g


def _scaled(weight: np.ndarray) -> np.ndarray:
    """Bring the sum between ½ and 1 by powers of two, which round nothing."""
    weight = np.ldexp(np.asarray(weight, np.float64), -np.frexp(np.max(weight))[1])
    return np.ldexp(weight, -np.frexp(weight.sum())[1])
