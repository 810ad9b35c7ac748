"""Nodes u and weights w for which Σ w σ²/(1 + u σ²) is σ to within 1e-15."""

from itertools import product

import numpy as np

SHORT_FROM = 1e-3


def full_rule(count: int = 72, reach: float = 38.0) -> tuple[np.ndarray, np.ndarray]:
    """Return a rule for 0 ≤ σ ≤ 1.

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
