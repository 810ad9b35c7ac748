"""The k nearest of a stream of candidates, equally near ones ordered by position."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel

NOBODY = np.iinfo(np.int32).max


class Heaps(NamedTuple):
    """One max-heap per row, so column 0 holds the k-th best so far."""

    position: np.ndarray  # (rows, k) int32
    distance: np.ndarray  # (rows, k) float64

    @classmethod
    def empty(cls, rows: int, k: int) -> "Heaps":
        """Return heaps that any candidate improves."""
        return cls(np.full((rows, k), NOBODY, np.int32), np.full((rows, k), np.inf))

    def offer(self, rows: np.ndarray, candidates: np.ndarray, distances: np.ndarray) -> None:
        """Offer candidates[i], at distances[i], to rows[i]. Offer none to a row twice."""
        rows, candidates = (np.ascontiguousarray(each, np.int64) for each in (rows, candidates))
        _offer(self.position, self.distance, rows, candidates, np.ascontiguousarray(distances))

    def offer_tile(self, tile: np.ndarray, top: int, left: int) -> None:
        """Offer each row its distances to the positions from `left` on, but for its own.

        The rows stand for the positions from `top` on.
        """
        _offer_tile(*self, np.ascontiguousarray(tile, np.float64), int(top), int(left))

    def absorb(self, start: int, other: "Heaps") -> None:
        """Offer the rows from `start` on all that the rows of `other` hold."""
        rows, k = other.position.shape
        self.offer(np.arange(start, start + rows).repeat(k), *(part.ravel() for part in other))

    def ascending(self) -> tuple[np.ndarray, np.ndarray]:
        """Sort the rows in place, which ends their use as heaps, and return both arrays."""
        _sort(self.position, self.distance)
        return self.position, self.distance


@kernel(inline="always")
def _before(distance: float, position: int, other_distance: float, other_position: int) -> bool:
    return distance < other_distance or (distance == other_distance and position < other_position)


@kernel(inline="always")
def _replace_top(
    positions: np.ndarray, distances: np.ndarray, row: int, size: int, position: int, value: float
) -> None:
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size:
            child += _before(
                distances[row, child],
                positions[row, child],
                distances[row, child + 1],
                positions[row, child + 1],
            )
        if not _before(value, position, distances[row, child], positions[row, child]):
            break
        positions[row, hole], distances[row, hole] = positions[row, child], distances[row, child]
        hole = child
    positions[row, hole], distances[row, hole] = position, value


@kernel()
def _offer(
    positions: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
    candidates: np.ndarray,
    values: np.ndarray,
) -> None:
    for i, row in enumerate(rows):
        if _before(values[i], candidates[i], distances[row, 0], positions[row, 0]):
            _replace_top(positions, distances, row, positions.shape[1], candidates[i], values[i])


@kernel()
def _offer_tile(
    positions: np.ndarray, distances: np.ndarray, tile: np.ndarray, top: int, left: int
) -> None:
    for row in range(len(tile)):
        for column in range(tile.shape[1]):
            value, other = tile[row, column], left + column
            if other != top + row and _before(value, other, distances[row, 0], positions[row, 0]):
                _replace_top(positions, distances, row, positions.shape[1], other, value)


@kernel()
def _sort(positions: np.ndarray, distances: np.ndarray) -> None:
    for row in range(len(positions)):
        for last in range(positions.shape[1] - 1, 0, -1):
            position, value = positions[row, last], distances[row, last]
            positions[row, last], distances[row, last] = positions[row, 0], distances[row, 0]
            _replace_top(positions, distances, row, last, position, value)
