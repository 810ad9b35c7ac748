"""What a pair of n and m samples will cost, for ordering tasks and refusing the impossible."""

import numpy as np
from numpy.typing import ArrayLike


def pair_bytes(n: ArrayLike, m: ArrayLike, d: int, p: float) -> np.ndarray:
    """Estimate the peak memory of one pair, should it go to POT. Ours takes an eighth of that."""
    n, m = np.asarray(n, float), np.asarray(m, float)
    return (n + m) * (64 * d + 400) + (0 if d == 1 else 64) * n * m


def pair_seconds(n: ArrayLike, m: ArrayLike, d: int, p: float) -> np.ndarray:
    """Estimate the time of one pair on one core, mostly to within a factor of three."""
    n, m = np.asarray(n, float), np.asarray(m, float)
    if d == 1:
        return 1e-6 + 3e-8 * (n + m)
    if p == 2:
        return 5e-6 + (7e-9 + 3e-10 * d) * n * m * (1 + (n + m) / 2000)
    return 1e-3 + 1.5e-7 * n * m * (1 + (n + m) / 2000)
