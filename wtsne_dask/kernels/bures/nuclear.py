"""The sum of a matrix's singular values, in lanes, without finding any of them.

Reflections make the matrix M bidiagonal. With P(u) = det(I + u MᵀM) = Π (1 + u σ²),

    Σ σ = (2/π) ∫ cosh(y) P′(u)/P(u) dy  over y > 0, where u = sinh²(y).

On a bidiagonal matrix P and P′ are sums of positive terms, so nothing cancels, and one fixed
quadrature rule serves every σ from 0 to 1. There is no iteration and no branch, and singular
matrices are as accurate as any: an eigenvalue of MᵀM would lose half the digits of a small σ.
"""

import numpy as np

from wtsne_dask.kernels.bures.lanes import (
    Lanes,
    copysign,
    fma,
    if_greater,
    load,
    splat,
    sqrt,
    store,
)
from wtsne_dask.kernels.jit import kernel


def _quadrature(count: int = 72, reach: float = 38.0) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes u and weights w with |Σ w σ²/(1 + u σ²) − σ| < 1e-15 for 0 ≤ σ ≤ 1.

    It is the midpoint rule after a smooth, odd change of variable. The steps widen as y nears
    `reach`, because only a σ of about exp(−y) is sensitive to them.
    """
    t = (np.arange(count) + 0.5) / count
    rounded = np.hypot(t, 0.1) / np.hypot(1, 0.1)  # |t| without its corner
    root = np.sqrt(1 - rounded)
    y = reach * t / (1 + root)
    slope = y / t + y / (1 + root) * t * rounded / (t * t + 0.01) / (2 * root)
    return np.sinh(y) ** 2, 2 / np.pi * np.cosh(y) * slope / count


NODES, WEIGHTS = _quadrature()
LAST_NODE = NODES[-1]
SCALED_NODES, SCALED_WEIGHTS = NODES / LAST_NODE, WEIGHTS / LAST_NODE
# P grows by up to LAST_NODE with each dimension. Started from FLOOR, it fits a float64 until:
LARGEST_POLYNOMIAL = 18
FLOOR = 1e-280


def work_rows(d: int) -> int:
    """Return the rows that `nuclear_norm` needs: the matrix, its band and two polynomials."""
    return d * d + 4 * d + 2


@kernel()
def nuclear_norm(work: np.ndarray, d: int) -> Lanes:
    """Return Σ σ of the matrix in the first d² rows of `work`, given that no σ is above 1."""
    _bidiagonalise(work, d)
    if d <= LARGEST_POLYNOMIAL:
        return _integrate_polynomial(work, d)
    return _integrate_recurrence(work, d)


@kernel()
def _bidiagonalise(work: np.ndarray, d: int) -> None:
    """Write the squares of the band, from the top left to the bottom right, after the matrix."""
    band = d * d
    for k in range(d - 1):
        corner = k * d + k
        store(work, band + 2 * k, _reflect(work, corner, d - k, d, d - k - 1, 1))
        if k < d - 2:
            store(work, band + 2 * k + 1, _reflect(work, corner + 1, d - k - 1, 1, d - k - 1, d))
    for step, entry in ((2 * d - 3, band - 1 - d), (2 * d - 2, band - 1)):
        store(work, band + step, load(work, entry) * load(work, entry))


@kernel(inline="always")
def _reflect(
    work: np.ndarray, start: int, length: int, along: int, others: int, across: int
) -> Lanes:
    """Reflect a column (or row) onto its first entry, the next `others` with it; return ‖it‖²."""
    head = load(work, start)
    squared = head * head
    for i in range(1, length):
        entry = load(work, start + i * along)
        squared = fma(entry, entry, squared)
    norm = copysign(sqrt(squared), head)
    head += norm
    store(work, start, head)
    scale = if_greater(squared, splat(1e-200), splat(-1.0) / (norm * head), splat(0.0))
    for j in range(1, others + 1):
        other = start + j * across
        step = load(work, start) * load(work, other)
        for i in range(1, length):
            step = fma(load(work, start + i * along), load(work, other + i * along), step)
        step *= scale
        for i in range(length):
            at = other + i * along
            store(work, at, fma(load(work, start + i * along), step, load(work, at)))
    return squared


@kernel()
def _integrate_polynomial(work: np.ndarray, d: int) -> Lanes:
    """Expand P in powers of u / LAST_NODE and evaluate it by Horner's rule."""
    band = d * d
    # Over the band's squares b, P(k) = P(k − 1) + u b(k) P(k − 2); two polynomials take turns.
    newer, older = band + 2 * d, band + 3 * d + 1
    for power in range(d + 1):
        store(work, newer + power, splat(FLOOR if power == 0 else 0.0))
        store(work, older + power, splat(FLOOR if power == 0 else 0.0))
    for k in range(2 * d - 1):
        entry = load(work, band + k) * splat(LAST_NODE)
        for power in range(k // 2 + 1, 0, -1):
            lower = load(work, older + power - 1)
            store(work, older + power, fma(entry, lower, load(work, newer + power)))
        newer, older = older, newer

    # Each division waits in memory for one turn, so that it overlaps the next node's products.
    slope_row, value_row, total_row = older, older + 1, older + 2
    store(work, slope_row, splat(0.0))
    store(work, value_row, splat(1.0))
    store(work, total_row, splat(0.0))
    weight = 0.0
    for node in range(len(NODES) - 1, -1, -1):
        ratio = load(work, slope_row) / load(work, value_row)
        store(work, total_row, fma(ratio, splat(weight), load(work, total_row)))
        u, weight = splat(SCALED_NODES[node]), SCALED_WEIGHTS[node]
        slope = load(work, newer + d)
        value = fma(slope, u, load(work, newer + d - 1))
        for power in range(d - 2, -1, -1):
            slope = fma(slope, u, value)
            value = fma(value, u, load(work, newer + power))
        store(work, slope_row, slope)
        store(work, value_row, value)
    ratio = load(work, slope_row) / load(work, value_row)
    return fma(ratio, splat(weight), load(work, total_row))


@kernel()
def _integrate_recurrence(work: np.ndarray, d: int) -> Lanes:
    """Take P′/P from the pivots of I + u MᵀM, which cannot overflow but cost a division each."""
    band = d * d
    store(work, band + 2 * d - 1, splat(0.0))
    total = splat(0.0)
    for node in range(len(NODES) - 1, -1, -1):
        u = splat(NODES[node])
        rest, rest_slope, ratio = splat(1.0), splat(0.0), splat(0.0)  # slopes are u · d/du
        for k in range(d):
            diagonal = u * load(work, band + 2 * k)
            inverse = splat(1.0) / (rest + diagonal)
            ratio = fma(rest_slope + diagonal, inverse, ratio)
            passed = u * load(work, band + 2 * k + 1) * inverse
            rest_slope = fma(rest, rest, rest_slope * diagonal) * inverse * passed
            rest = fma(rest, passed, splat(1.0))
        total = fma(ratio, splat(WEIGHTS[node] / NODES[node]), total)
    return total
