"""Pairs of square factors, wholly in vector lanes.

`traces` solves nearly every pair, and `rotations` those for which its formula would cancel. Any
factors will do, but only lower triangular ones are fast.
"""

import numpy as np

from wtsne_dask.kernels.bures import rotations, traces
from wtsne_dask.kernels.bures.nuclear import work_rows
from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.memory import aligned_empty
from wtsne_dask.kernels.simd import BATCH


def solve_pairs(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Bures² of a[first[i]] and b[second[i]]."""
    first, second = plain(first, np.int64), plain(second, np.int64)
    d = a.shape[1]
    squared = np.empty(len(first))
    x, y = empty_rows(2, traces.pack_rows(d))
    traces.solve_pairs(a, b, first, second, x, y, empty_rows(work_rows(d)), squared)
    unsure = np.flatnonzero(squared == traces.UNSURE)
    squared[unsure] = _careful(a, b, first[unsure], second[unsure])
    return squared


def empty_rows(*shape: int) -> np.ndarray:
    """Return scratch with a last axis of lanes."""
    return aligned_empty((*shape, BATCH))


def plain(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Give the kernels one type of array, so that they are compiled once."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _careful(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squared = np.empty(len(first))
    x, y = empty_rows(2, a.shape[1] ** 2)
    rotations.solve_pairs(a, b, plain(first, np.int64), plain(second, np.int64), x, y, squared)
    return squared


def solve_tile(a: np.ndarray, b: np.ndarray, mirrored: bool) -> np.ndarray:
    """Return Bures² of all of a with all of b. If `mirrored`, a is b."""
    d = a.shape[1]
    if all_diagonal(a) and all_diagonal(b):
        return _diagonal_tile(
            plain(np.abs(a.diagonal(0, 1, 2))), plain(np.abs(b.diagonal(0, 1, 2)).T)
        )
    squared = aligned_empty((len(a), len(b)))
    x, packs = (
        empty_rows(traces.pack_rows(d)),
        empty_rows(-(-len(b) // BATCH), traces.pack_rows(d)),
    )
    flagged = np.zeros(len(a), bool)
    traces.solve_tile(a, b, mirrored, x, packs, empty_rows(work_rows(d)), squared, flagged)
    rows = np.flatnonzero(flagged)
    # In two dimensions, `nonzero` is slow enough to rival the kernel for d = 2.
    among, second = np.divmod(np.flatnonzero(squared[rows] == traces.UNSURE), len(b))
    first = rows[among]
    squared[first, second] = _careful(a, b, first, second)
    if mirrored:
        _mirror(squared)
    return squared


def all_diagonal(factors: np.ndarray) -> bool:
    """Tell whether all factors are zero off their diagonals."""
    return np.count_nonzero(factors) == np.count_nonzero(factors.diagonal(0, 1, 2))


@kernel()
def _diagonal_tile(spreads: np.ndarray, others_by_feature: np.ndarray) -> np.ndarray:
    squared = np.zeros((len(spreads), others_by_feature.shape[1]))
    for i in range(len(spreads)):
        for k in range(len(others_by_feature)):
            for j in range(squared.shape[1]):
                squared[i, j] += (spreads[i, k] - others_by_feature[k, j]) ** 2
    return squared


@kernel()
def _mirror(squared: np.ndarray) -> None:
    """Copy the upper triangle to the lower one, a cache line's width at a time."""
    n = len(squared)
    for start in range(0, n, 8):
        for j in range(min(start + 8, n)):
            for i in range(max(start, j), min(start + 8, n)):
                squared[i, j] = squared[j, i] if i > j else 0.0
