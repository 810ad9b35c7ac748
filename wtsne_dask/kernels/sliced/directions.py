"""The lines that samples are projected on, and the quantile bins along each. Both go by d alone.

Stored summaries depend on every number here.
"""

from functools import cache

import numpy as np
from scipy.special import betaincinv

_VECTOR_SIZE, _MOST_LINES = 2**15, 480
_FEWEST_BINS, _MOST_BINS = 32, 2**13
_TAIL = 0.4  # at 1 the bins would be equal
_ROUNDS, _MOST_SPREAD = 200, 32


def layout(d: int) -> tuple[int, int]:
    """Return the number of orthonormal bases and of bins.

    Few features need few lines, but many bins: their ties survive the projection.
    """
    bases = 1 if d == 1 else min(max(3 * d // 2, 12), -(-_MOST_LINES // d))
    return bases, min(max(_VECTOR_SIZE // (bases * d) // 8 * 8, _FEWEST_BINS), _MOST_BINS)


@cache
def bin_edges(bins: int) -> np.ndarray:
    """Return edges from 0 to 1 that close up in the tails, where quantiles change fastest."""
    return betaincinv(_TAIL, _TAIL, np.linspace(0, 1, bins + 1))


@cache
def directions(d: int) -> np.ndarray:
    """Return unit vectors as rows, in whole orthonormal bases that avoid one another."""
    count = layout(d)[0]
    if d <= 2:
        angles = (np.arange(count * d) + 0.5) * np.pi / (count * d)
        return np.column_stack([np.cos(angles), np.sin(angles)]) if d == 2 else np.ones((1, 1))
    # NumPy promises never to change this generator's stream.
    bases = _orthonormal(np.random.RandomState(d).standard_normal((count, d, d)))
    # A difference in spread is close to a quartic in the direction, so lines with the least
    # Σ cos⁴ between them average it best. With many features, random ones are as good.
    for _ in range(_ROUNDS if d <= _MOST_SPREAD else 0):
        lines = bases.reshape(-1, d)
        cosines = lines @ lines.T
        push = (cosines * cosines * cosines) @ lines
        step = 0.3 / np.einsum("ij,ij->", push, lines) * len(lines)
        bases = _orthonormal((lines - step * push).reshape(bases.shape))
    return bases.reshape(-1, d)


def _orthonormal(matrices: np.ndarray) -> np.ndarray:
    """Make the rows orthonormal, in a way that leaves LAPACK no choice of signs."""
    q, r = np.linalg.qr(matrices.transpose(0, 2, 1))
    return np.ascontiguousarray((q * np.sign(r.diagonal(0, 1, 2))[:, None]).transpose(0, 2, 1))
