"""What a pair of n and m samples will cost, for ordering tasks and refusing the impossible."""

import numpy as np
from numpy.typing import ArrayLike


def pair_bytes(n: ArrayLike, m: ArrayLike, d: int, p: float) -> np.ndarray:
    """Estimate the peak memory of one pair."""
    n, m = np.asarray(n, float), np.asarray(m, float)
    return (n + m) * (64 * d + 400) + (0 if d == 1 else 64) * n * m


def pair_seconds(n: ArrayLike, m: ArrayLike, d: int, p: float) -> np.ndarray:
    """Estimate the time of one pair on one core, to within a factor of about three."""
    n, m = np.asarray(n, float), np.asarray(m, float)
    if d == 1:
        return 1e-8 * (n + m)
    return (1e-5 + 1.5e-8 * n * m) * (1 if p == 2 else 10)
