"""Squared Bures distances between covariances C = LLᵀ, from stacks of factors L.

A stack is (units, d, columns). Up to 30 features it is square; above, trailing columns of zeros
may be left out. `square` solves pairs of few features or of full rank, and `ranked` the others.
The way depends on the two factors alone, so a pair's value is the same to the bit in all three
functions, whichever unit comes first and whatever else is in the batch.
"""

import numpy as np

from wtsne_dask.kernels.bures import ranked, square
from wtsne_dask.kernels.bures.ranked import MOST_IN_LANES
from wtsne_dask.kernels.moments import FEW_FEATURES, column_counts

_MOST_SQUARE = 64  # up to here, lanes multiply triangles of full rank faster than BLAS


def bures_pairs(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Bures² of a[first[i]] and b[second[i]]."""
    a, b = square.plain(a), square.plain(b)
    first, second = square.plain(first, np.int64), square.plain(second, np.int64)
    if a.shape[1] <= FEW_FEATURES:
        return square.solve_pairs(a, b, first, second)
    squared, full = np.empty(len(first)), _is_full(a, first) & _is_full(b, second)
    for solve, pairs in ((square.solve_pairs, full), (ranked.solve_pairs, ~full)):
        if pairs.any():
            squared[pairs] = solve(a, b, first[pairs], second[pairs])
    return squared


def bures_tile(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Bures² of every factor in a with every factor in b."""
    a, b = square.plain(a), square.plain(b)
    if _suit_square(a, b):
        return square.solve_tile(a, b, mirrored=False)
    return bures_pairs(a, b, *np.indices((len(a), len(b))).reshape(2, -1)).reshape(len(a), len(b))


def bures_triangle(a: np.ndarray) -> np.ndarray:
    """Return the matrix of Bures² within a, solving each unordered pair once."""
    a = square.plain(a)
    if _suit_square(a):
        return square.solve_tile(a, a, mirrored=True)
    squared, (first, second) = np.zeros((len(a), len(a))), np.triu_indices(len(a), 1)
    squared[first, second] = squared[second, first] = bures_pairs(a, a, first, second)
    return squared


def pair_seconds(n: np.ndarray | int, m: np.ndarray | int, d: int) -> np.ndarray:
    """Estimate the time of pairs of full covariances, of units with n and m samples."""
    low, high = (np.clip(each(n, m) - 1.0, 1, d) for each in (np.minimum, np.maximum))
    by_square = 1e-8 + 1.5e-9 * d**2 + 1.6e-10 * d**3
    in_lanes = 1e-6 + 2e-10 * high**3
    by_lapack = 2e-5 + 4e-8 * low**2 + 2e-10 * low**2 * high
    by_rank = 5e-11 * d * (low + 8) * (high + 8) + np.where(
        high <= MOST_IN_LANES, in_lanes, by_lapack
    )
    return np.where((d <= FEW_FEATURES) | ((low == d) & (d <= _MOST_SQUARE)), by_square, by_rank)


def _is_full(factors: np.ndarray, units: np.ndarray) -> np.ndarray:
    d = factors.shape[1]
    if d > _MOST_SQUARE or factors.shape[2] < d:
        return np.zeros(len(units), bool)
    return column_counts(factors, units) == d


def _suit_square(*stacks: np.ndarray) -> bool:
    """Tell whether a whole tile can go to `square`, which is also quick with diagonal factors."""
    d = stacks[0].shape[1]
    return (
        d <= FEW_FEATURES
        or all(_is_full(each, np.arange(len(each))).all() for each in stacks)
        or all(each.shape[2] == d and square.all_diagonal(each) for each in stacks)
    )
