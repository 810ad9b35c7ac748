"""Units as plain arrays."""

from typing import NamedTuple

import numpy as np


class PackedUnits(NamedTuple):
    """Unit u owns the rows offsets[u]:offsets[u + 1]. Weights are as given, not normalised."""

    samples: np.ndarray  # (rows, d) float64, C order
    weight: np.ndarray  # (rows,) float64
    offsets: np.ndarray  # (units + 1,) int64

    def unit(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Return one unit's samples and weights."""
        rows = slice(self.offsets[position], self.offsets[position + 1])
        return self.samples[rows], self.weight[rows]

    def take(self, positions: np.ndarray) -> "PackedUnits":
        """Return the chosen units, in the order given."""
        rows, offsets = rows_of(self.offsets, positions)
        return PackedUnits(self.samples.take(rows, axis=0), self.weight.take(rows), offsets)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Return where each unit's rows start, followed by the number of rows."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def rows_of(offsets: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row numbers of the chosen units, and the units' offsets among those rows."""
    sizes = offsets[positions + 1] - offsets[positions]
    starts = offsets_of(sizes)
    return np.repeat(offsets[positions] - starts[:-1], sizes) + np.arange(starts[-1]), starts
