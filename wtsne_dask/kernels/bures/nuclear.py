"""The sum of a matrix's singular values, in lanes, without finding any of them.

Reflections make the matrix M bidiagonal. With P(u) = det(I + u MᵀM) = Π (1 + u σ²),

    Σ σ = (2/π) ∫ cosh(y) P′(u)/P(u) dy  over y > 0, where u = sinh²(y).

On a bidiagonal matrix P and P′ are sums of positive terms, so nothing cancels, and one fixed
quadrature rule serves every σ from 0 to 1. There is no iteration, and singular matrices are as
accurate as any: an eigenvalue of MᵀM would lose half the digits of a small σ.
"""

from itertools import product

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import (
    Lanes,
    batch,
    copysign,
    fma,
    if_greater,
    lanes_above,
    load,
    sqrt,
    store,
)

SHORT_FROM = 1e-3


def full_rule(count: int = 72, reach: float = 38.0) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes u and weights w for which Σ w σ²/(1 + u σ²) is σ to 1e-15, for 0 ≤ σ ≤ 1.

    It is the midpoint rule after a smooth, odd change of variable. The steps widen as y nears
    `reach`, because only a σ of about exp(−y) is sensitive to them.
    """
    t = (np.arange(count) + 0.5) / count
    rounded = np.hypot(t, 0.1) / np.hypot(1, 0.1)  # |t| without its corner
    root = np.sqrt(1 - rounded)
    y = reach * t / (1 + root)
    slope = y / t + y / (1 + root) * t * rounded / (t * t + 0.01) / (2 * root)
    return np.sinh(y) ** 2, 2 / np.pi * np.cosh(y) * slope / count


def short_rule(count: int = 32) -> tuple[np.ndarray, np.ndarray]:
    """Return Zolotarev's rule for SHORT_FROM ≤ σ ≤ 1.

    It is the midpoint rule for σ = (2/π) ∫ σ²/(t² + σ²) dt, with t the elliptic function sc(y).
    The nome is so small that that function's product formula is done after three terms.
    """
    end = np.log(4 / SHORT_FROM)
    y = (np.arange(count) + 0.5) * end / count
    t, log_slope = SHORT_FROM * np.sinh(y), 1 / np.tanh(y)
    for term, sign in product((1, 2, 3), (1, -1)):
        exponent, power = 2 * (sign * y - term * end), (-1) ** term
        t *= (-np.expm1(exponent)) ** power
        log_slope -= 2 * sign * power / np.expm1(-exponent)
    return t**-2, 2 / np.pi * log_slope / t * end / count


NODES, WEIGHTS = full_rule()
LAST_NODE = NODES[-1]
# Rows of (u, w) / LAST_NODE: the full rule with its smallest terms first, then the short one.
RULES = np.hstack([np.array([NODES, WEIGHTS])[:, ::-1], short_rule()]).T.copy() / LAST_NODE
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
    for k in range(d - 2):
        corner = k * d + k
        store(work, band + 2 * k, _reflect(work, corner, d - k, d, d - k - 1, 1))
        store(work, band + 2 * k + 1, _reflect(work, corner + 1, d - k - 1, 1, d - k - 1, d))
    # The last 2 × 2 block takes a rotation, whose squares need no root.
    a, b = load(work, band - d - 2), load(work, band - d - 1)
    c, e = load(work, band - 2), load(work, band - 1)
    squared, tiny = fma(a, a, c * c), batch(1e-200)
    inverse, above, below = batch(1.0) / squared, fma(a, b, c * e), fma(a, e, -(b * c))
    store(work, band + 2 * d - 4, squared)
    store(work, band + 2 * d - 3, if_greater(squared, tiny, above * inverse * above, b * b))
    store(work, band + 2 * d - 2, if_greater(squared, tiny, below * inverse * below, e * e))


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
    scale = if_greater(squared, batch(1e-200), batch(-1.0) / (norm * head), batch(0.0))
    # Loads are the bottleneck, so two at a time share those of the mirror.
    for j in range(1, others, 2):
        one, two = start + j * across, start + (j + 1) * across
        step, next_step = head * load(work, one), head * load(work, two)
        for k in range(1, length):
            i = k * along
            entry = load(work, start + i)
            step = fma(entry, load(work, one + i), step)
            next_step = fma(entry, load(work, two + i), next_step)
        step, next_step = step * scale, next_step * scale
        for k in range(length):
            i = k * along
            entry = load(work, start + i)
            store(work, one + i, fma(entry, step, load(work, one + i)))
            store(work, two + i, fma(entry, next_step, load(work, two + i)))
    if others % 2:
        last = start + others * across
        step = head * load(work, last)
        for k in range(1, length):
            i = k * along
            step = fma(load(work, start + i), load(work, last + i), step)
        step *= scale
        for k in range(length):
            i = k * along
            store(work, last + i, fma(load(work, start + i), step, load(work, last + i)))
    return squared


@kernel()
def _integrate_polynomial(work: np.ndarray, d: int) -> Lanes:
    """Expand P in powers of u / LAST_NODE and evaluate it by Horner's rule."""
    band = d * d
    # Over the band's squares b, P(k) = P(k − 1) + u b(k) P(k − 2); two polynomials take turns.
    newer, older = band + 2 * d, band + 3 * d + 1
    for power in range(d + 1):
        store(work, newer + power, batch(FLOOR if power == 0 else 0.0))
        store(work, older + power, batch(FLOOR if power == 0 else 0.0))
    for k in range(2 * d - 1):
        entry = load(work, band + k) * batch(LAST_NODE)
        for power in range(k // 2 + 1, 0, -1):
            lower = load(work, older + power - 1)
            store(work, older + power, fma(entry, lower, load(work, newer + power)))
        newer, older = older, newer

    # The two highest coefficients are in the ratio Σ 1/σ², which bounds the smallest σ. Each lane
    # takes the rule that it needs itself, so that its result does not depend on the others.
    top = load(work, newer + d)
    enough = fma(load(work, newer + d - 1), batch(SHORT_FROM**2 * LAST_NODE), batch(FLOOR))
    short = full = batch(0.0)
    if lanes_above(top, enough):
        short = _apply_rule(work, newer, d, len(NODES), len(RULES))
    if lanes_above(if_greater(top, enough, batch(0.0), batch(1.0)), batch(0.0)):
        full = _apply_rule(work, newer, d, 0, len(NODES))
    return if_greater(top, enough, short, full)


@kernel(inline="always")
def _apply_rule(work: np.ndarray, polynomial: int, d: int, start: int, stop: int) -> Lanes:
    """Return Σ w P′(u)/P(u) over RULES[start:stop], two nodes to each load of a coefficient."""
    total = batch(0.0)
    for node in range(start, stop, 2):
        u, v = batch(RULES[node, 0]), batch(RULES[node + 1, 0])
        u_slope = v_slope = load(work, polynomial + d)
        term = load(work, polynomial + d - 1)
        u_value, v_value = fma(u_slope, u, term), fma(v_slope, v, term)
        for power in range(d - 2, -1, -1):
            term = load(work, polynomial + power)
            u_slope, v_slope = fma(u_slope, u, u_value), fma(v_slope, v, v_value)
            u_value, v_value = fma(u_value, u, term), fma(v_value, v, term)
        total = fma(u_slope / u_value, batch(RULES[node, 1]), total)
        total = fma(v_slope / v_value, batch(RULES[node + 1, 1]), total)
    return total


@kernel()
def _integrate_recurrence(work: np.ndarray, d: int) -> Lanes:
    """Take P′/P from the pivots of I + u MᵀM, which cannot overflow but cost a division each."""
    band = d * d
    store(work, band + 2 * d - 1, batch(0.0))
    total = batch(0.0)
    for node in range(len(NODES) - 1, -1, -1):
        u = batch(NODES[node])
        rest, rest_slope, ratio = batch(1.0), batch(0.0), batch(0.0)  # slopes are u · d/du
        for k in range(d):
            diagonal = u * load(work, band + 2 * k)
            inverse = batch(1.0) / (rest + diagonal)
            ratio = fma(rest_slope + diagonal, inverse, ratio)
            passed = u * load(work, band + 2 * k + 1) * inverse
            rest_slope = fma(rest, rest, rest_slope * diagonal) * inverse * passed
            rest = fma(rest, passed, batch(1.0))
        total = fma(ratio, batch(WEIGHTS[node] / NODES[node]), total)
    return total
