"""Turning maps so that they can be compared. Distances within a map never change."""

import numpy as np


def aligned(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Rotate, mirror and shift a map to fit another as well as it can."""
    centred, middle = points - points.mean(axis=0), target.mean(axis=0)
    left, _, right = np.linalg.svd(np.einsum("ui,uj->ij", centred, target - middle))
    return np.einsum("ui,ij->uj", centred, left @ right) + middle


def align_grid(maps: np.ndarray) -> None:
    """Align each of the maps (…, unit, axis), in place, to the one a step before it in the grid."""
    for cell in np.ndindex(maps.shape[:-2]):
        if any(cell):
            before = list(cell)
            before[np.flatnonzero(cell)[-1]] -= 1
            maps[cell] = aligned(maps[cell], maps[tuple(before)])
