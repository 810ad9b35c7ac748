"""Finished distance work on disk: tiles of shape², and batches of pairs or of neighbours.

A chunk is its own record of completion. It appears by one rename, carries a checksum, and reads
as NaN while it is missing, so there is no separate ledger that could disagree with it.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

from wtsne_dask.store.format import DAMAGE, create_array, ensure_group, unseen, write_dataset


@dataclass(frozen=True)
class Tiles:
    """The square array shape2(unit, other), with one chunk per tile."""

    array: zarr.Array
    path: Path

    @classmethod
    def find(cls, folder: Path) -> "Tiles | None":
        """Open the tiles under `folder`, if there are any."""
        path = folder / "matrix" / "shape2"
        try:
            array = zarr.open_array(path, mode="r+", zarr_format=3)
        except DAMAGE:
            return None
        return cls(array, path)

    @classmethod
    def create(cls, folder: Path, ids: np.ndarray, side: int) -> "Tiles":
        """Start an empty matrix."""
        write_dataset(xr.Dataset(coords={"unit": ids, "other": ids}), folder / "matrix")
        path, n = folder / "matrix" / "shape2", len(ids)
        return cls(create_array(path, ("unit", "other"), (n, n), (min(side, n),) * 2, float), path)

    @property
    def side(self) -> int:
        """Units per tile."""
        return self.array.chunks[0]

    def read(self, row: int, column: int) -> np.ndarray | None:
        """Return a tile, or None if it is missing or damaged."""
        if not (self.path / "c" / str(row) / str(column)).exists():
            return None
        try:
            tile = np.asarray(self.array.blocks[row, column])
        except DAMAGE:
            return None
        return None if np.isnan(tile).any() else np.ascontiguousarray(tile)

    def read_either(self, row: int, column: int) -> np.ndarray | None:
        """Return a tile, from its mirror image if need be."""
        if (tile := self.read(row, column)) is None and row != column:
            mirror = self.read(column, row)
            return None if mirror is None else np.ascontiguousarray(mirror.T)
        return tile

    def mend(self, row: int, column: int) -> bool:
        """Return whether a tile is finished, restoring either half from the other."""
        tile = self.read(row, column)
        mirror = tile if row == column else self.read(column, row)
        if tile is None and mirror is not None:
            self.write(column, row, mirror)
        elif mirror is None and tile is not None:
            self.write(row, column, tile)
        return tile is not None or mirror is not None

    def write(self, row: int, column: int, tile: np.ndarray) -> None:
        """Write a tile and its mirror image. Writing it again, from anywhere, does no harm."""
        if not self.path.exists():
            raise unseen(self.path)
        for at, values in {(column, row): tile.T, (row, column): tile}.items():
            self.array.blocks[at] = values


@dataclass(frozen=True)
class Batches:
    """Immutable tables of numbers, one array each, that workers add to independently."""

    path: Path

    @classmethod
    def open(cls, folder: Path, name: str) -> "Batches":
        """Open or start the batches called `name`."""
        return cls(ensure_group(folder / name))

    def add(self, table: np.ndarray) -> None:
        """Commit a table."""
        if not self.path.exists():
            raise unseen(self.path)
        name = uuid.uuid4().hex
        dims = (f"row_{name}", f"column_{name}")
        create_array(self.path / name, dims, table.shape, table.shape, float)[:] = table

    def __iter__(self) -> Iterator[np.ndarray]:
        """Yield the tables that are whole. The work of the others is simply done again."""
        for entry in sorted(self.path.glob("*/zarr.json")):
            try:
                table = np.asarray(zarr.open_array(entry.parent, mode="r", zarr_format=3)[:])
            except DAMAGE:
                continue
            if not np.isnan(table).any():
                yield table
