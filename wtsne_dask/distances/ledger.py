"""What a store already knows about the distances of these units."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from wtsne_dask.distances.methods.base import Method
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.execution.tasks import check_shared
from wtsne_dask.store.distances import Batches, Tiles
from wtsne_dask.store.format import StorePath, ensure_group, writing


class Ledger:
    """The folder of finished work for one set of units and one metric, at any λ."""

    def __init__(self, root: Path, source: ScannedUnits, method: Method) -> None:
        recipe = f"{source.fingerprint} {method.metric.recipe}"
        if method.learnt is not None:
            recipe += hashlib.sha256(method.learnt.tobytes()).hexdigest()
        name = f"{method.metric.method}-{hashlib.sha256(recipe.encode()).hexdigest()[:32]}"
        self.folder = ensure_group(ensure_group(root / "distances") / name)
        self.units = len(source.ids)

    @cached_property
    def pairs(self) -> Batches:
        """Tables of (i, j, shape²), i < j."""
        return Batches.open(self.folder, "pairs")

    @cached_property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that earlier calls committed, as sorted keys i·n + j, and their shape²."""
        table = np.concatenate([np.empty((0, 3)), *self.pairs])
        keys = table[:, 0].astype(np.int64) * self.units + table[:, 1].astype(np.int64)
        keys, first = np.unique(keys, return_index=True)
        return keys, table[first, 2]

    def look_up(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return shape² of the pairs first < second, from batches or tiles; NaN if unknown."""
        shape2 = np.full(len(first), np.nan)
        keys, values = self.listed
        if len(keys):
            wanted = first * self.units + second
            at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            shape2 = np.where(keys[at] == wanted, values[at], shape2)
        if (tiles := Tiles.find(self.folder)) is not None:
            for (row, column), inside in by_tile(first, second, tiles.side):
                if (tile := tiles.read_either(row, column)) is not None:
                    shape2[inside] = tile[first[inside] % tiles.side, second[inside] % tiles.side]
        return shape2


@contextmanager
def open_ledger(
    store: StorePath | None, source: ScannedUnits, method: Method
) -> Iterator[Ledger | None]:
    """Hold the store, if there is one, and yield its ledger for these units."""
    if store is None:
        yield None
        return
    with writing(store) as root:
        check_shared(root)
        yield Ledger(root, source, method)


def by_tile(
    first: np.ndarray, second: np.ndarray, side: int
) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """Yield each tile that holds some of the pairs, with the numbers of those pairs."""
    tile = (first // side << 32) + second // side
    order = np.argsort(tile, kind="stable")
    for inside in np.split(order, np.flatnonzero(np.diff(tile[order])) + 1) if len(order) else ():
        yield (int(first[inside[0]] // side), int(second[inside[0]] // side)), inside
