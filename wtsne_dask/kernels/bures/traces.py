"""The quick way: Bures² = tr C₁ + tr C₂ − 2 Σ σ(L₁ᵀL₂), for BATCH pairs at a time.

A pack holds one factor per lane: the lower triangle column by column, then the trace, its root
and a key. The pairs that this way cannot get right come out as UNSURE.
"""

import numpy as np

from wtsne_dask.kernels.bures.nuclear import nuclear_norm
from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import (
    BATCH,
    Lanes,
    batch,
    fabs,
    fma,
    if_greater,
    lanes_above,
    load,
    pointer,
    sqrt,
    store,
)

UNSURE = -1.0
# Each singular value is right to 1e-15 of the traces. A result above d · CANCELLATION of the
# traces is therefore right to 1e-11 at worst.
CANCELLATION = 1e-4
UNDERFLOW = 1e-130  # below it, products of four entries may have vanished


def pack_rows(d: int) -> int:
    """Return the number of rows in a pack."""
    return d * (d + 1) // 2 + 3


@kernel()
def solve_pairs(
    a: np.ndarray,
    b: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    work: np.ndarray,
    squared: np.ndarray,
) -> None:
    """Fill `squared` for listed pairs. The packs x and y and `work` are scratch."""
    d = a.shape[1]
    for start in range(0, len(first), BATCH):
        for lane in range(BATCH):
            pair = min(start + lane, len(first) - 1)
            if start == 0 or first[pair] != first[start + lane - BATCH]:  # lists come in runs
                _gather(a, first[pair], x, lane)
            _gather(b, second[pair], y, lane)
        _describe(x, d)
        _describe(y, d)
        store(work, 0, _solve(x, y, work, d))
        for lane in range(min(BATCH, len(first) - start)):
            squared[start + lane] = work[0, lane]


@kernel(_nrt=False)  # counting references to the packs would take as long as a pair of d = 2
def solve_tile(
    a: np.ndarray,
    b: np.ndarray,
    mirrored: bool,
    x: np.ndarray,
    packs: np.ndarray,
    work: np.ndarray,
    squared: np.ndarray,
    flagged: np.ndarray,
) -> None:
    """Fill `squared` for all of a with all of b, and flag the rows that hold an UNSURE.

    If `mirrored`, a is b, and only the entries above the diagonal are filled.
    """
    d = a.shape[1]
    for block in range(len(packs)):
        for lane in range(BATCH):
            _gather(b, min(block * BATCH + lane, len(b) - 1), packs[block], lane)
        _describe(packs[block], d)
    for i in range(len(a)):
        _gather(a, i, x, 0)
        for row in range(len(x)):
            store(x, row, batch(x[row, 0]))
        _describe(x, d)
        begin = i + 1 if mirrored else 0
        for block in range(begin // BATCH, len(packs)):
            result = _solve(x, packs[block], work, d)
            start = block * BATCH
            if begin <= start <= len(b) - BATCH and not lanes_above(batch(0.0), result):
                store(pointer(squared), i * len(b) + start, result)
                continue
            store(work, 0, result)
            for j in range(max(start, begin), min(start + BATCH, len(b))):
                squared[i, j] = work[0, j - start]
                flagged[i] |= squared[i, j] == UNSURE


@kernel(inline="always")
def _gather(factors: np.ndarray, unit: int, pack: np.ndarray, lane: int) -> None:
    """Copy a factor's lower triangle into a lane. If there is more to it, poison the lane."""
    d = factors.shape[1]
    row, triangular = 0, True
    for j in range(d):
        pack[row, lane] = factors[unit, j, j]
        for i in range(j + 1, d):
            pack[row + i - j, lane] = factors[unit, i, j]
            triangular &= factors[unit, j, i] == 0
        row += d - j
    if not triangular:
        pack[0, lane] = np.nan


@kernel()
def _describe(pack: np.ndarray, d: int) -> None:
    """Add the trace, its root and the key: a blend of the entries below the diagonal."""
    trace = key = batch(0.0)
    row = 0
    for j in range(d):
        for i in range(j, d):
            trace = fma(load(pack, row), load(pack, row), trace)
            if i > j:
                key = fma(load(pack, row), batch(row + np.pi), key)
            row += 1
    store(pack, row, trace)
    store(pack, row + 1, sqrt(trace))
    store(pack, row + 2, key)


@kernel(inline="always")
def _solve(x: np.ndarray, y: np.ndarray, work: np.ndarray, d: int) -> Lanes:
    """Return Bures² of two packs, the same to the bit if they trade places."""
    size = len(x) - 3
    # Equal keys cannot orient a pair; mostly the factors are equal, or both diagonal.
    keys_apart = fabs(load(x, size + 2) - load(y, size + 2))
    if not lanes_above(keys_apart, batch(0.0)):  # always so for d = 1
        return batch(UNSURE)
    if d == 2:  # Σ σ is the largest trace of the product times a rotation or a reflection
        even = fma(load(x, 0), load(y, 0), load(x, 1) * load(y, 1))
        last = load(x, 2) * load(y, 2)
        upper, lower = load(x, 1) * load(y, 2), load(x, 2) * load(y, 1)
        turned = fma(even + last, even + last, (upper - lower) * (upper - lower))
        flipped = fma(even - last, even - last, (upper + lower) * (upper + lower))
        shared = sqrt(if_greater(turned, flipped, turned, flipped))
    else:
        norms = load(x, size + 1) * load(y, size + 1) + batch(1e-300)
        _multiply(x, y, batch(1.0) / norms, work, d)
        shared = nuclear_norm(work, d) * norms
    traces = load(x, size) + load(y, size)
    squared = fma(batch(-2.0), shared, traces)
    least = fma(traces, batch(d * CANCELLATION), batch(UNDERFLOW))
    squared = if_greater(squared, least, squared, batch(UNSURE))
    return if_greater(keys_apart, batch(0.0), squared, batch(UNSURE))


@kernel()
def _multiply(x: np.ndarray, y: np.ndarray, scale: Lanes, work: np.ndarray, d: int) -> None:
    """Write scale · XᵀY or its transpose, so that the factor with the larger key comes first."""
    lead, zero = load(x, len(x) - 1) - load(y, len(x) - 1), batch(0.0)
    column_i = 0  # entry (k, i) of a factor is row column_i + k of its pack
    for i in range(d):
        column_j = 0
        x_head, y_head = load(x, column_i + i), load(y, column_i + i)
        for j in range(i):
            one, other = x_head * load(y, column_j + i), y_head * load(x, column_j + i)
            for k in range(i + 1, d):
                one = fma(load(x, column_i + k), load(y, column_j + k), one)
                other = fma(load(y, column_i + k), load(x, column_j + k), other)
            store(work, i * d + j, if_greater(lead, zero, one, other) * scale)
            store(work, j * d + i, if_greater(lead, zero, other, one) * scale)
            column_j += d - 1 - j
        own = x_head * y_head
        for k in range(i + 1, d):
            own = fma(load(x, column_i + k), load(y, column_i + k), own)
        store(work, i * d + i, own * scale)
        column_i += d - 1 - i
