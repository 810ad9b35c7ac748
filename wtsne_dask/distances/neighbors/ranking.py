"""Each unit's nearest units, read off a matrix."""

from typing import Any

import dask
import numpy as np

from wtsne_dask.kernels.search.heaps import Heaps

_ENTRIES_PER_STRIP = 2**23


def nearest_in_matrix(matrix: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and distances of the k nearest, self left out and ties by position."""
    n = len(matrix)
    height = max(1, _ENTRIES_PER_STRIP // n)
    if not dask.is_dask_collection(matrix):
        strips = [_rank(matrix[top : top + height], top, 0, k) for top in range(0, n, height)]
    else:
        # One graph, so that a lazy matrix solves no tile twice, and no task holds a whole row.
        tops, lefts = (np.cumsum([0, *sides[:-1]]) for sides in matrix.chunks)
        graphs = []
        for top, tiles in zip(tops, matrix.to_delayed(), strict=True):
            ranked = [
                dask.delayed(_rank)(t, top, at, k) for t, at in zip(tiles, lefts, strict=True)
            ]
            while len(ranked) > 1:
                ranked = [dask.delayed(_merge)(ranked[i : i + 8]) for i in range(0, len(ranked), 8)]
            graphs.append(ranked[0])
        strips = dask.compute(*graphs)
    index, distance = (np.concatenate(part) for part in zip(*strips, strict=True))
    return index, distance


def _rank(tile: np.ndarray, top: int, left: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    # One more than k, in case the unit itself is among them.
    last = min(k, tile.shape[1] - 1)
    cutoff = np.partition(tile, last, axis=1)[:, last, None]
    rows, columns = np.nonzero(tile <= cutoff)
    other = rows + top != columns + left
    rows, columns = rows[other], columns[other]
    heaps = Heaps.empty(len(tile), k)
    heaps.offer(rows, columns + left, tile[rows, columns].astype(float))
    return heaps.ascending()


def _merge(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    height, k = parts[0][0].shape
    heaps = Heaps.empty(height, k)
    for index, distance in parts:
        heaps.offer(np.repeat(np.arange(height), k), index.ravel(), distance.ravel())
    return heaps.ascending()
