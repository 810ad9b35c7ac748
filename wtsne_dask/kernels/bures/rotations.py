"""The careful way: Bures² as the smallest ‖L₁U − L₂V‖² over rotations U and V.

A sum of squared differences does not cancel. Two-sided Jacobi rotations turn the columns of both
factors until L₁ᵀL₂ is diagonal. Its entries are taken afresh from the columns each time, so that
small features count as soon as a huge one has been turned out of their way.
"""

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import (
    BATCH,
    Lanes,
    batch,
    copysign,
    fabs,
    fma,
    if_greater,
    lanes_above,
    load,
    sqrt,
    store,
)

MOST_SWEEPS = 60  # about ten are needed; beyond them, only rounding errors are being turned


@kernel()
def solve_pairs(
    a: np.ndarray,
    b: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    squared: np.ndarray,
) -> None:
    """Fill `squared` for listed pairs of any factors. x and y are scratch of d² rows."""
    d = a.shape[1]
    waiting = np.empty(BATCH, np.int64)
    count = 0
    for pair in range(len(first)):
        one, other = a[first[pair]], b[second[pair]]
        order = _compare(one, other)
        if order == 0:
            squared[pair] = 0.0
        elif _is_diagonal(one) and _is_diagonal(other):
            squared[pair] = 0.0
            for k in range(d):
                squared[pair] += (abs(one[k, k]) - abs(other[k, k])) ** 2
        else:
            if order < 0:
                one, other = other, one
            for i in range(d):
                for j in range(d):
                    x[j * d + i, count], y[j * d + i, count] = one[i, j], other[i, j]
            waiting[count] = pair
            count += 1
        if count == BATCH or (count > 0 and pair == len(first) - 1):
            for row in range(d * d):
                for lane in range(count, BATCH):
                    x[row, lane] = y[row, lane] = 0.0
            store(x, 0, _align(x, y, d))
            for lane in range(count):
                squared[waiting[lane]] = x[0, lane]
            count = 0


@kernel()
def _is_diagonal(factor: np.ndarray) -> bool:
    """Tell whether a factor is zero off its diagonal."""
    for i in range(len(factor)):
        for j in range(i):
            if factor[i, j] != 0 or factor[j, i] != 0:
                return False
    return True


@kernel()
def _compare(one: np.ndarray, other: np.ndarray) -> int:
    """Order two factors by their first unequal entry."""
    for i in range(len(one)):
        for j in range(len(one)):
            if one[i, j] != other[i, j]:
                return 1 if one[i, j] > other[i, j] else -1
    return 0


@kernel()
def _align(x: np.ndarray, y: np.ndarray, d: int) -> Lanes:
    """Sweep until no lane gains. A lane that is done is left as it is while the others go on."""
    gap = _gap(x, y, d)
    for _ in range(MOST_SWEEPS):
        turned = False
        for p in range(d):
            for q in range(p + 1, d):
                turned |= _turn(x, y, p * d, q * d, d, gap)
        if not turned:
            break
        gap = _gap(x, y, d)
    return gap


@kernel()
def _gap(x: np.ndarray, y: np.ndarray, d: int) -> Lanes:
    """Return ‖X − Y‖², with the better sign for each column of Y."""
    total = batch(0.0)
    for column in range(d):
        kept = flipped = batch(0.0)
        for row in range(column * d, column * d + d):
            minus, plus = load(x, row) - load(y, row), load(x, row) + load(y, row)
            kept, flipped = fma(minus, minus, kept), fma(plus, plus, flipped)
        total += if_greater(kept, flipped, flipped, kept)
    return total


@kernel()
def _turn(x: np.ndarray, y: np.ndarray, p: int, q: int, d: int, gap: Lanes) -> bool:
    """Make diagonal the 2 × 2 block of XᵀY whose columns start at rows p and q."""
    zero, one = batch(0.0), batch(1.0)
    pp = pq = qp = qq = zero
    for i in range(d):
        pp, pq = fma(load(x, p + i), load(y, p + i), pp), fma(load(x, p + i), load(y, q + i), pq)
        qp, qq = fma(load(x, q + i), load(y, p + i), qp), fma(load(x, q + i), load(y, q + i), qq)
    # Turning gains at most off²/size. That must matter, and be more than a rounding error.
    off = fabs(pq) + fabs(qp)
    size = fabs(pp) + fabs(qq) + off + batch(1e-300)
    gain, least = off / size * off, fma(batch(1e-15 / d), gap, batch(2e-31) * size)
    if not lanes_above(gain, least):
        return False

    # Flip columns of Y to make the diagonal positive, and turn Y to make the block symmetric.
    sign_p, sign_q = copysign(one, pp), copysign(one, qq)
    pp, qp = pp * sign_p / size, qp * sign_p / size
    pq, qq = pq * sign_q / size, qq * sign_q / size
    along, across = pp + qq + batch(1e-100), qp - pq
    length = sqrt(fma(along, along, across * across))
    cos_y, sin_y = along / length, across / length
    pp, pq, qq = cos_y * pp - sin_y * pq, sin_y * pp + cos_y * pq, sin_y * qp + cos_y * qq
    # Then turn both by the smaller of the angles that make it diagonal.
    half = (qq - pp) * batch(0.5)
    tan = pq / (half + copysign(sqrt(fma(half, half, pq * pq)) + batch(1e-100), half))
    cos = one / sqrt(fma(tan, tan, one))
    sin = tan * cos
    cos_y, sin_y = cos_y * cos - sin_y * sin, sin_y * cos + cos_y * sin

    cos, sin = if_greater(gain, least, cos, one), if_greater(gain, least, sin, zero)
    _combine(x, p, q, d, cos, -sin, sin, cos)
    cos, sin = if_greater(gain, least, cos_y, one), if_greater(gain, least, sin_y, zero)
    sign_p, sign_q = if_greater(gain, least, sign_p, one), if_greater(gain, least, sign_q, one)
    _combine(y, p, q, d, cos * sign_p, -sin * sign_q, sin * sign_p, cos * sign_q)
    return True


@kernel()
def _combine(
    x: np.ndarray, p: int, q: int, d: int, pp: Lanes, pq: Lanes, qp: Lanes, qq: Lanes
) -> None:
    for i in range(d):
        old_p, old_q = load(x, p + i), load(x, q + i)
        store(x, p + i, fma(pp, old_p, pq * old_q))
        store(x, q + i, fma(qp, old_p, qq * old_q))
