"""distance = √(a·mean² + b·shape²), the one place where λ acts.

Both kernels do the same operations in the same order, without fast-math, so a pair has the same
bits in a tile as in a list, and from either side.
"""

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.moments import Moments


def blend_tile(
    rows: Moments, columns: Moments, shape2: np.ndarray, blend: tuple[float, float]
) -> np.ndarray:
    """Turn a tile of shape² into distances, in place."""
    across = (np.ascontiguousarray(part.T) for part in (columns.mean, columns.mean_residual))
    _blend_tile(rows.mean, rows.mean_residual, *across, shape2, *blend)
    return shape2


def blend_pairs(
    moments: Moments,
    first: np.ndarray,
    second: np.ndarray,
    shape2: np.ndarray,
    blend: tuple[float, float],
) -> np.ndarray:
    """Return the distances of the pairs first[i], second[i]."""
    return _blend_pairs(moments.mean, moments.mean_residual, first, second, shape2, *blend)


@kernel()
def _blend_tile(
    mean: np.ndarray,
    residual: np.ndarray,
    mean_across: np.ndarray,
    residual_across: np.ndarray,
    tile: np.ndarray,
    mean_factor: float,
    shape_factor: float,
) -> None:
    squared, last = np.zeros(tile.shape[1]), mean.shape[1] - 1
    for i in range(tile.shape[0]):
        for f in range(last):
            high, low = mean[i, f], residual[i, f]
            for j in range(tile.shape[1]):
                gap = (high - mean_across[f, j]) + (low - residual_across[f, j])
                squared[j] += gap * gap
        # The last feature, and clearing for the next row, fit into the wait for the roots.
        high, low = mean[i, last], residual[i, last]
        for j in range(tile.shape[1]):
            gap = (high - mean_across[last, j]) + (low - residual_across[last, j])
            whole, squared[j] = squared[j] + gap * gap, 0.0
            tile[i, j] = np.sqrt(mean_factor * whole + shape_factor * tile[i, j])


@kernel()
def _blend_pairs(
    mean: np.ndarray,
    residual: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    shape2: np.ndarray,
    mean_factor: float,
    shape_factor: float,
) -> np.ndarray:
    distances = np.empty(len(first))
    for pair in range(len(first)):
        i, j, squared = first[pair], second[pair], 0.0
        for f in range(mean.shape[1]):
            gap = (mean[i, f] - mean[j, f]) + (residual[i, f] - residual[j, f])
            squared += gap * gap
        distances[pair] = np.sqrt(mean_factor * squared + shape_factor * shape2[pair])
    return distances
