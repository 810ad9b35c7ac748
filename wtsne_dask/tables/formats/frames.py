"""Sources that are Python objects: pandas and Dask frames, and mappings of arrays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa

from wtsne_dask.errors import InputError
from wtsne_dask.tables.formats.table import Batch, Table, batch_rows, numbered
from wtsne_dask.units.keys import spell

_PARTITIONS_AT_ONCE = 4


def decoded(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return one contiguous array, with categories written out."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _arrow(values: pd.Series | pd.Index) -> pa.Array:
    try:
        cells = pa.array(values, from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):  # periods and intervals
            return decoded(cells)
    except (pa.ArrowException, OverflowError):
        pass  # mixed objects
    gaps = np.asarray(pd.isna(values))
    spelled = [None if gap else spell(value) for value, gap in zip(values, gaps, strict=True)]
    return pa.array(spelled, pa.string())


class Frame(Table):
    """A pandas frame. An index that says more than the row number counts as columns."""

    def __init__(self, frame: Any, title: str = "the frame") -> None:
        self.frame = frame
        index = self._example().index
        header = [str(name) for name in frame.columns]
        levels = [
            ("index" if index.nlevels == 1 else f"level_{level}") if name is None else str(name)
            for level, name in enumerate(index.names)
        ]
        if self._only_counts_rows(index):
            levels = []
        # A column that was kept beside the index made of it stands for that level.
        self.levels = {name: level for level, name in enumerate(levels) if name not in header}
        super().__init__(title, [*header, *self.levels])
        self.index = levels

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        own = [name for name in names if name not in self.levels]
        done = 0
        for part in self._parts([self.columns.position[name] for name in own], batch_rows(names)):
            cells = {name: _arrow(part.iloc[:, at]) for at, name in enumerate(own)}
            for name in self.levels.keys() & names:
                cells[name] = _arrow(part.index.get_level_values(self.levels[name]))
            if len(part):
                yield numbered(cells, done)
            done += len(part)

    def _example(self) -> pd.DataFrame:
        return self.frame

    def _only_counts_rows(self, index: pd.Index) -> bool:
        unnamed = index.nlevels == 1 and index.name is None
        return unnamed and index.dtype.kind in "iu" and index.is_unique

    def _parts(self, positions: list[int], step: int) -> Iterator[pd.DataFrame]:
        for start in range(0, len(self.frame), step):
            self.progress = min(1, (start + step) / len(self.frame))
            yield self.frame.iloc[start : start + step].iloc[:, positions]


class DaskFrame(Frame):
    """A Dask frame, computed a few partitions at a time on the active scheduler."""

    def _example(self) -> pd.DataFrame:
        return self.frame._meta

    def _parts(self, positions: list[int], step: int) -> Iterator[pd.DataFrame]:
        partitions = self.frame[list(self.frame.columns[positions])].to_delayed()
        for first in range(0, len(partitions), _PARTITIONS_AT_ONCE):
            self.progress = min(1, (first + _PARTITIONS_AT_ONCE) / len(partitions))
            for part in dask.compute(*partitions[first : first + _PARTITIONS_AT_ONCE]):
                for start in range(0, len(part), step):
                    yield part.iloc[start : start + step]


def stack_mapping(mapping: Mapping[Any, Any], names: Sequence[str]) -> Frame:
    """Stack id → rows into one frame. `names` name the columns of plain arrays, if they fit."""
    if not mapping:
        raise InputError("The mapping holds no units.")
    ids = pd.Index([spell(key) for key in mapping], name="unit", dtype=object)
    if not ids.is_unique:
        raise InputError(f"Two keys of the mapping both read {ids[ids.duplicated()][0]!r} as text.")
    first = next(iter(mapping.values()))
    named = isinstance(first, pd.DataFrame)
    columns = [name for name in first.columns if name != "unit"] if named else None
    arrays: list[np.ndarray] = []
    for unit, rows in zip(ids, mapping.values(), strict=True):
        if columns is not None and isinstance(rows, pd.DataFrame):
            if set(rows.columns) != set(first.columns):
                raise InputError(f"Units {ids[0]!r} and {unit!r} need the same columns.")
            rows = rows[columns]
        try:
            array = (
                np.ma.filled(rows.astype(float), np.nan) if np.ma.isMA(rows) else np.asarray(rows)
            )
        except ValueError:
            raise InputError(f"The rows of unit {unit!r} differ in length.") from None
        if array.ndim != 2 or not array.size or (arrays and array.shape[1] != arrays[0].shape[1]):
            raise InputError(
                f"Unit {unit!r} has shape {array.shape}. Every unit needs a 2-D array with at "
                "least one row, and the same number of columns."
            )
        arrays.append(array)
    if columns is None:
        columns = [f"x{number + 1}" for number in range(arrays[0].shape[1])]
        if len(names) == len(columns) and all(_is_new_name(name, columns) for name in names):
            columns = list(names)
    index = ids.repeat([len(array) for array in arrays])
    frame = pd.DataFrame(np.concatenate(arrays), index=index, columns=columns, copy=False)
    return _Stacked(frame, "the mapping")


def _is_new_name(name: str, columns: list[str]) -> bool:
    return name not in columns and not set(name) & set("=+*?")


class _Stacked(Frame):
    def locate(self, column: str, row: int) -> str:
        unit = self.frame.index[row - 1]
        start = int(np.argmax(self.frame.index == unit))
        return f"Column {column!r}, row {row - start:,} of unit {unit!r}"
