"""Choose the solver for each pair."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.errors import ComputeError
from wtsne_dask.kernels.ragged import Ragged
from wtsne_dask.kernels.transport.clouds import cloud_at, compare, make_clouds
from wtsne_dask.kernels.transport.general import solve_general
from wtsne_dask.kernels.transport.line import solve_on_line


class Solved(NamedTuple):
    squared: np.ndarray
    fallbacks: int


def solve_pairs(ragged: Ragged, first: np.ndarray, second: np.ndarray, p: float) -> Solved:
    from scipy.spatial.distance import cdist

    used, inverse = np.unique(np.concatenate([first, second]).astype(np.int64), return_inverse=True)
    first, second = inverse.reshape(2, -1)
    clouds = make_clouds(ragged.take(used), centred=p == 2)
    if ragged.samples.shape[1] == 1:
        return Solved(solve_on_line(clouds, first, second, float(p)), 0)
    squared = np.zeros(len(first))
    for k in range(len(first)):
        x, y = cloud_at(clouds, first[k]), cloud_at(clouds, second[k])
        if order := compare(x, y):
            x, y = (x, y) if order < 0 else (y, x)
            s = solve_general(cdist(x.points, y.points), x.mass / x.total, y.mass / y.total, p)
            squared[k] = s.value ** (2 / p) * s.length**2 if s else np.nan
    return Solved(squared, 0)


def optimal_plan(
    x: np.ndarray, a: np.ndarray, y: np.ndarray, b: np.ndarray, p: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from scipy.spatial.distance import cdist

    s = solve_general(cdist(x, y), a / a.sum(), b / b.sum(), p)
    if s is None:
        raise ComputeError("No transport plan could be certified as optimal.")
    plan = np.zeros((len(a), len(b)))
    plan[s.plan.source, s.plan.target] = s.plan.flow
    return plan, s.f * s.length**p, s.g * s.length**p
