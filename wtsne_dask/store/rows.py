"""Handles through which a task, on any worker, gets the samples of the units it needs."""

from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

from wtsne_dask.kernels.ragged import Ragged, offsets_of, rows_of
from wtsne_dask.store.format import read_attrs
from wtsne_dask.store.layout import load_ragged
from wtsne_dask.store.units import WRITE_KEY, read_rows


class Rows(ABC):
    """The samples of some units."""

    @abstractmethod
    def take(self, positions: np.ndarray) -> Ragged:
        """Return the chosen units, in the order given."""

    def first(self, count: int) -> Ragged:
        """Return the first units, to be read only."""
        return self.take(np.arange(count))


class MemoryRows(Rows):
    """Samples that travel with the handle."""

    def __init__(self, ragged: Ragged) -> None:
        self.ragged = ragged

    def take(self, positions: np.ndarray) -> Ragged:
        return self.ragged.take(np.asarray(positions))

    def first(self, count: int) -> Ragged:
        return self.between(0, count).ragged

    def between(self, start: int, stop: int) -> "MemoryRows":
        """Return a handle that carries only the units start:stop."""
        samples, weight, offsets = self.ragged
        rows = slice(offsets[start], offsets[stop])
        return MemoryRows(
            Ragged(samples[rows], weight[rows], offsets[start : stop + 1] - rows.start)
        )


class StoredRows(Rows):
    """Samples that each worker reads from the store, a chunk at a time."""

    def __init__(self, path: Path, write: str, offsets: np.ndarray) -> None:
        self.path, self.write, self.offsets = path, write, offsets

    def take(self, positions: np.ndarray) -> Ragged:
        rows, offsets = rows_of(self.offsets, np.asarray(positions))
        samples, weight = (
            read_rows(self.path, self.write, partial(self._read, name, rows))
            for name in ("samples", "weight")
        )
        return Ragged(samples, weight, offsets)

    def between(self, start: int, stop: int) -> "StoredRows":
        """Return a handle on the units start:stop."""
        return StoredRows(self.path, self.write, self.offsets[start : stop + 1])

    def _read(self, name: str, rows: np.ndarray) -> np.ndarray:
        array = zarr.open_array(self.path / name, mode="r", zarr_format=3)
        side = array.chunks[0]
        values = np.empty((len(rows), *array.shape[1:]))
        order = np.argsort(rows, kind="stable")
        chunk_of = rows[order] // side
        for part in np.split(order, np.flatnonzero(np.diff(chunk_of)) + 1) if len(rows) else ():
            start = rows[part[0]] // side * side
            values[part] = np.asarray(array[start : start + side]).take(rows[part] - start, axis=0)
        return values


class JoinedRows(Rows):
    """The `count` units of one handle, followed by those of another."""

    def __init__(self, head: Rows, count: int, tail: Rows) -> None:
        self.head, self.count, self.tail = head, count, tail

    def take(self, positions: np.ndarray) -> Ragged:
        late = positions >= self.count
        head, tail = self.head.take(positions[~late]), self.tail.take(positions[late] - self.count)
        both = Ragged(
            np.concatenate([head.samples, tail.samples]),
            np.concatenate([head.weight, tail.weight]),
            np.concatenate([head.offsets, head.offsets[-1] + tail.offsets[1:]]),
        )
        return both.take(np.argsort(np.argsort(late, kind="stable")))


def rows_handle(units: xr.Dataset) -> MemoryRows | StoredRows:
    """Read from the store when the samples are exactly what it holds, else from memory."""
    store = units["samples"].encoding.get("store")
    write = read_attrs(store).get(WRITE_KEY) if store else None
    # Any operation on a Dask array renames it.
    names = {name: getattr(units[name].data, "name", None) for name in ("samples", "weight")}
    if store and write and all(found == f"{name}-{write}" for name, found in names.items()):
        return StoredRows(Path(store), write, offsets_of(units["row_size"].values))
    return MemoryRows(load_ragged(units))
