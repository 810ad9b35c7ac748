"""Pairs of many features, at the cost of their ranks: Bures² = tr C₁ + tr C₂ − 2 Σ σ(L₁ᵀL₂).

With r₁ and r₂ columns in use, the product is only r₁ × r₂. BLAS forms it. Small products then go
through the vector lanes, sixteen of one size at a time, and large ones to LAPACK.
"""

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  numba's BLAS, which must be loaded to be limited

from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.kernels.bures.nuclear import nuclear_norm, work_rows
from wtsne_dask.kernels.bures.square import empty_rows, plain
from wtsne_dask.kernels.bures.traces import CANCELLATION, UNDERFLOW
from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.moments import column_counts
from wtsne_dask.kernels.simd import BATCH, store

MOST_IN_LANES = 96  # columns; sixteen larger products no longer fit the cache
_FEWEST_IN_LANES = 3
_PAIRS_PER_CALL = 1024  # so that Ctrl-C is seen


def solve_pairs(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Bures² of a[first[i]] and b[second[i]]."""
    ranks = np.column_stack([column_counts(a, first), column_counts(b, second)])
    (trace_a, diagonal_a), (trace_b, diagonal_b) = _described(a, first), _described(b, second)
    traces, norms = trace_a + trace_b, np.sqrt(trace_a) * np.sqrt(trace_b)
    sizes, shared = np.maximum(ranks.max(axis=1), _FEWEST_IN_LANES), np.zeros(len(first))
    diagonal = diagonal_a & diagonal_b
    # The rounding of a product depends on which factor leads.
    lead = _compare(a, b, plain(first, np.int64), plain(second, np.int64), ranks)

    def factors(pair: int) -> tuple[np.ndarray, np.ndarray]:
        one, other = a[first[pair], :, : ranks[pair, 0]], b[second[pair], :, : ranks[pair, 1]]
        one, other = np.ascontiguousarray(one), np.ascontiguousarray(other)
        return (one, other) if lead[pair] > 0 else (other, one)

    needed = (lead != 0) & ~diagonal & (norms > 0)
    # Lanes work on squares, which is wasteful for a thin product.
    in_lanes = needed & (sizes <= MOST_IN_LANES) & (sizes <= 20 + 3 * ranks.min(axis=1))
    with one_blas_thread():
        for size in np.unique(sizes[in_lanes]):
            alike, work = np.flatnonzero(in_lanes & (sizes == size)), empty_rows(work_rows(size))
            for pairs in np.split(alike, range(_PAIRS_PER_CALL, len(alike), _PAIRS_PER_CALL)):
                about = (each[pairs] for each in (first, second, ranks, lead, norms))
                shared[pairs] = _nuclear_norms(a, b, *about, size, work)
        for pair in np.flatnonzero(needed & ~in_lanes).tolist():
            one, other = factors(pair)
            shared[pair] = np.linalg.svd(one.T @ other, compute_uv=False).sum()
        squared = np.where(lead == 0, 0.0, traces - 2 * shared)
        cancelled = needed & (squared <= traces * sizes * CANCELLATION + UNDERFLOW)
        for pair in np.flatnonzero(cancelled).tolist():
            squared[pair] = _aligned_gap(*factors(pair))
    squared[diagonal] = _diagonal_gaps(a, b, first[diagonal], second[diagonal])
    return squared


def _aligned_gap(one: np.ndarray, other: np.ndarray) -> float:
    """Return the smallest ‖L₁U − L₂V‖² over rotations U and V, which does not cancel.

    An SVD aligns only the directions that stand clear of the rounding errors of the largest. So
    those are set aside, and the rest is aligned afresh, until what is left cannot matter.
    """
    scale = max(np.abs(one).max(), np.abs(other).max())
    scale = 2.0 ** np.frexp(scale)[1]  # exact, and keeps products of four entries in range
    x, y = np.zeros((2, len(one), max(one.shape[1], other.shape[1])))
    x[:, : one.shape[1]], y[:, : other.shape[1]] = one / scale, other / scale
    settled, floor = 0.0, 1e-32 * (x * x).sum()
    while True:
        left, sigma, right = np.linalg.svd(x.T @ y)
        x, y = x @ left, y @ right.T
        gaps = ((x - y) ** 2).sum(axis=0)
        total = settled + gaps.sum()
        # Aligning a direction afresh gains about (10⁻¹⁶ σ₁)²/σ, and never more than its gap.
        clear = np.count_nonzero(
            sigma >= sigma[0] * min(1e-2, 1e-18 * sigma[0] / (total + floor + 1e-300))
        )
        if gaps[clear:].sum() <= 1e-14 * total + floor:
            return float(total * scale * scale)
        settled += gaps[:clear].sum()
        x, y = x[:, clear:], y[:, clear:]


def _described(factors: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the units' traces, and whether their factors are diagonal."""
    distinct, again = np.unique(units, return_inverse=True)
    trace, diagonal = _describe(factors, distinct)
    return trace[again], diagonal[again]


@kernel()
def _describe(factors: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    trace, diagonal = np.zeros(len(units)), np.empty(len(units), np.bool_)
    for at, unit in enumerate(units):
        beside = False
        for i in range(factors.shape[1]):
            variance = 0.0  # in a fixed order, to which columns of zeros make no difference
            for j in range(factors.shape[2]):
                variance += factors[unit, i, j] ** 2
                beside |= (i != j) & (factors[unit, i, j] != 0)
            trace[at] += variance
        diagonal[at] = not beside
    return trace, diagonal


@kernel()
def _compare(
    a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """Order each pair by rank, then by the first unequal entry. Equal factors get 0."""
    lead = ranks[:, 0] - ranks[:, 1]
    for pair in range(len(first)):
        for i in range(a.shape[1]):
            if lead[pair]:
                break
            for j in range(ranks[pair, 0]):
                one, other = a[first[pair], i, j], b[second[pair], i, j]
                if one != other:
                    lead[pair] = 1 if one > other else -1
                    break
    return lead


@kernel()
def _diagonal_gaps(
    a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    squared = np.zeros(len(first))
    for pair in range(len(first)):
        for k in range(a.shape[1]):
            one = abs(a[first[pair], k, k]) if k < a.shape[2] else 0.0
            other = abs(b[second[pair], k, k]) if k < b.shape[2] else 0.0
            squared[pair] += (one - other) ** 2
    return squared


@kernel()
def _nuclear_norms(
    a: np.ndarray,
    b: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    ranks: np.ndarray,
    lead: np.ndarray,
    norms: np.ndarray,
    size: int,
    work: np.ndarray,
) -> np.ndarray:
    """Return Σ σ of products that fit a square of this size."""
    shared = np.empty(len(first))
    for start in range(0, len(first), BATCH):
        count = min(BATCH, len(first) - start)
        work[: size * size] = 0.0
        for lane in range(count):
            pair = start + lane
            one = _columns(a[first[pair]], ranks[pair, 0])
            other = _columns(b[second[pair]], ranks[pair, 1])
            if lead[pair] < 0:
                one, other = other, one
            product, scale = np.dot(one.T, other), 1 / norms[pair]
            for i in range(product.shape[0]):
                for j in range(product.shape[1]):
                    work[i * size + j, lane] = product[i, j] * scale
        store(work, 0, nuclear_norm(work, size))
        for lane in range(count):
            shared[start + lane] = work[0, lane] * norms[start + lane]
    return shared


@kernel()
def _columns(factor: np.ndarray, count: int) -> np.ndarray:
    """Return the first columns as a contiguous array, for BLAS."""
    if count == factor.shape[1]:
        return factor
    kept = np.empty((len(factor), count))
    for i in range(len(factor)):
        for j in range(count):
            kept[i, j] = factor[i, j]
    return kept
