"""How the matrix is cut into square tiles, and what each costs."""

import math
from dataclasses import dataclass

import numpy as np

from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.scanned import ScannedUnits

# Long enough for a task's few milliseconds of overhead to vanish, short enough to lose to a crash.
TASK_SECONDS = 1.0
# A long job gets longer tasks, or the scheduler could not hand them out fast enough to many cores.
_ENOUGH_TASKS, _LONGEST_SECONDS = 1000, 30.0
_SIDES = (4, 1000)  # a larger tile no longer stays in the cache


@dataclass(frozen=True)
class TileGrid:
    """Tiles of `side` units over a matrix of `units`."""

    units: int
    side: int

    @classmethod
    def choose(cls, source: ScannedUnits, method: Method, side: int | None) -> "TileGrid":
        """Pick a side from the data alone, so that it does not depend on the workers."""
        if side is None:
            sizes = typical_sizes(source.sizes)
            pair = method.pair_seconds(sizes[:, None], sizes, source.dimension).mean()
            side = side_for(len(source.ids), pair)
        return cls(len(source.ids), min(side, len(source.ids)))

    def __len__(self) -> int:
        return -(-self.units // self.side)

    @property
    def chunks(self) -> tuple[int, ...]:
        """The sizes of the blocks along one edge."""
        return tuple(len(self.span(block)) for block in range(len(self)))

    def span(self, block: int) -> range:
        """Return the positions of a block's units."""
        return range(block * self.side, min((block + 1) * self.side, self.units))

    def upper(self) -> list[tuple[int, int]]:
        """Return the tiles on and above the diagonal."""
        return [(row, column) for row in range(len(self)) for column in range(row, len(self))]

    def pairs(self, row: int, column: int) -> int:
        """Return the number of unordered pairs in a tile."""
        height, width = len(self.span(row)), len(self.span(column))
        return height * (height - 1) // 2 if row == column else height * width

    def seconds(self, source: ScannedUnits, method: Method, row: int, column: int) -> float:
        """Estimate a tile's time."""
        n, m = (
            source.sizes[s.start : s.stop : 1 + len(s) // 33] for s in map(self.span, (row, column))
        )
        return self.pairs(row, column) * method.pair_seconds(n[:, None], m, source.dimension).mean()


def side_for(units: int, pair_seconds: float) -> int:
    """Return the side that cuts a matrix evenly into tasks of a good length."""
    whole = pair_seconds * units**2 / 2
    seconds = np.clip(whole / _ENOUGH_TASKS, TASK_SECONDS, _LONGEST_SECONDS)
    most = np.clip(np.sqrt(seconds / pair_seconds), *_SIDES)
    side = math.ceil(units / math.ceil(units / most))
    return side if side % 128 else side + 8  # mirroring a tile of such a stride thrashes the cache


def typical_sizes(sizes: np.ndarray, count: int = 256) -> np.ndarray:
    """Return a few unit sizes that stand for all."""
    count = min(count, len(sizes))
    return np.sort(sizes)[((np.arange(count) + 0.5) * len(sizes) / count).astype(int)]
