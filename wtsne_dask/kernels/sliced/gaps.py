"""Squared distances between long vectors.

A tile is blocked like a matrix product, but multiplies differences. ‖a‖² + ‖b‖² − 2a·b would
cancel for near-identical units, and BLAS would round a pair differently at each place in a tile.
Both kernels add the same terms in the same order, without fast-math, so a pair has the same bits
in a tile as in a list, and from either side.
"""

import numpy as np

from wtsne_dask.kernels.jit import kernel

_GROUP = 8  # entries that are added up before they join a pair's total
_DEPTH, _WIDTH = 32, 128  # a panel of columns, which stays in the first-level cache


def gap_tile(rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
    """Return ‖a − b‖² for every a in `rows` and b in `columns`, or else in `rows` again."""
    if columns is not None:
        return _tile(rows, columns, False)
    upper = np.triu(_tile(rows, rows, True))
    return upper + upper.T


@kernel(inline="always")
def _squares(
    a: float, b: float, c: float, d: float, e: float, f: float, g: float, h: float
) -> float:
    return ((a * a + b * b) + (c * c + d * d)) + ((e * e + f * f) + (g * g + h * h))


@kernel()
def gap_pairs(vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return ‖vectors[first[i]] − vectors[second[i]]‖². Their length is a multiple of eight."""
    squared = np.empty(len(first))
    for pair in range(len(first)):
        total = 0.0
        for f in range(0, vectors.shape[1], _GROUP):
            x, y = vectors[first[pair], f:], vectors[second[pair], f:]
            total += _squares(
                x[0] - y[0], x[1] - y[1], x[2] - y[2], x[3] - y[3],
                x[4] - y[4], x[5] - y[5], x[6] - y[6], x[7] - y[7],
            )  # fmt: skip
        squared[pair] = total
    return squared


@kernel()
def _tile(rows: np.ndarray, columns: np.ndarray, upper: bool) -> np.ndarray:
    tile, panel = np.empty((len(rows), len(columns))), np.empty((_DEPTH, _WIDTH))
    for left in range(0, len(columns), _WIDTH):
        width = min(_WIDTH, len(columns) - left)
        height = left + width if upper else len(rows)
        totals = np.zeros((height, _WIDTH))
        for start in range(0, rows.shape[1], _DEPTH):
            depth = min(_DEPTH, rows.shape[1] - start)
            for j in range(width):
                for f in range(depth):
                    panel[f, j] = columns[left + j, start + f]
            for i in range(height):
                for f in range(0, depth, _GROUP):
                    x, y, total = rows[i, start + f :], panel[f:], totals[i]
                    a, b, c, d, e, g, h, k = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
                    for j in range(width):
                        total[j] += _squares(
                            a - y[0, j], b - y[1, j], c - y[2, j], d - y[3, j],
                            e - y[4, j], g - y[5, j], h - y[6, j], k - y[7, j],
                        )  # fmt: skip
        tile[:height, left : left + width] = totals[:, :width]
    return tile
