"""xarray data and 3-D arrays: a row for every cell, streamed a block at a time."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from wtsne_dask.errors import InputError
from wtsne_dask.tables.formats.frames import to_arrow
from wtsne_dask.tables.formats.mapping import array_columns
from wtsne_dask.tables.formats.table import Batch, Table, batch_rows, reading
from wtsne_dask.units.keys import ids_of, spell
from wtsne_dask.units.layout import is_units

BLOCK_VALUES = 2**24
_FEATURE_DIMS = ("feature", "variable")  # ours, and that of Dataset.to_dataarray
_BROKEN = (ValueError, RuntimeError, KeyError)

Sizes = Mapping[Hashable, int]
Block = dict[Hashable, slice]


class Grid(Table):
    """Dimensions, coordinates and variables are the columns.

    The rows are the cells of all dimensions that the columns in use have.
    """

    gaps_expected = True

    def __init__(
        self, data: xr.Dataset, title: str, unit: Sequence[str], path: Path | None = None
    ) -> None:
        if is_units(data):
            raise InputError(f"{title} holds units already. Pass it to run or open_units.")
        self.path = path
        for name in unit:
            if "." in name and name not in data.variables:  # a part of a date, as in time.month
                with suppress(KeyError, AttributeError, TypeError):
                    data = data.assign_coords({name: data[name].variable})
        bounds = {each.attrs.get("bounds") for each in data.variables.values()}
        values = [name for name, each in data.data_vars.items() if each.ndim and name not in bounds]
        dims = dict.fromkeys(dim for name in values for dim in data[name].dims)
        coords = [name for name in data.coords if {*data[name].dims} <= {*dims}]
        fields = list(dict.fromkeys([*dims, *coords, *values]))
        if not values:
            raise InputError(f"{title} has no variable with a dimension.")
        super().__init__(title, fields)
        self.data = data
        self.variables = {
            name: _variable(data, field)
            for name, field in zip(self.columns.names, fields, strict=True)
        }
        self.index = ["unit"] if "unit" in dims else []
        keys = [self.variables[key] for key in map(self.columns.get, unit or self.index) if key]
        self.unit_dims = {key.dims[0] for key in keys if key.ndim == 1 and _is_unique(key)}
        # Default features are the variables of the main grid: not its masks, nor other grids.
        measured = {name: self.variables[name] for name in self.columns.names[-len(values) :]}
        key_dims = {dim for key in keys for dim in key.dims}
        main = max(measured.values(), key=lambda each: (len(key_dims & {*each.dims}), each.size))
        self.measured = [name for name, each in measured.items() if each.sizes == main.sizes]
        self.questions = {
            name: str(each.attrs["long_name"])
            for name, each in self.variables.items()
            if each.attrs.get("long_name")
        }
        self.format["dimensions"] = {str(dim): data.sizes[dim] for dim in dims}
        self.sizes: Sizes = main.sizes  # of the latest pass

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        used = {name: self.variables[name] for name in names}
        largest_first = sorted(used.values(), key=lambda each: -each.ndim)
        self.sizes = sizes = {dim: n for each in largest_first for dim, n in each.sizes.items()}
        if not any(sizes.keys() <= {*each.dims} for each in self.variables.values()):
            raise self._unrelated(used)
        chunks = _chunks(largest_first)
        large = sum(each.ndim == largest_first[0].ndim for each in largest_first)
        room = max(BLOCK_VALUES // large, math.prod(chunks.values()))
        done = 0
        for block in _blocks(sizes, self.unit_dims, chunks, room):
            loaded = self._load(used, block)
            inner = {dim: cut.stop - cut.start for dim, cut in block.items()}
            for part in _blocks(inner, self.unit_dims, {}, batch_rows(names)):
                shape = {dim: cut.stop - cut.start for dim, cut in part.items()}
                cells = {name: _column(_cut(each, part), shape) for name, each in loaded.items()}
                axes = [block[dim].start + np.arange(at.start, at.stop) for dim, at in part.items()]
                rows = np.ravel(np.ravel_multi_index(np.ix_(*axes), tuple(sizes.values())))
                done += len(rows)
                self.progress = done / math.prod(sizes.values())
                yield Batch(cells, rows)
        if self.path is not None:
            self.data.close()  # it opens again when it is needed

    def passes(self, names: Sequence[str]) -> list[list[str]]:
        groups: dict[frozenset[Hashable], list[str]] = {}
        for name in names:
            groups.setdefault(frozenset(self.variables[name].dims), []).append(name)
        return list(groups.values())

    def dtype(self, column: str) -> Any:
        kind = self.variables[column].dtype
        return None if isinstance(kind, np.dtype) else kind

    def locate(self, column: str, row: int) -> str:
        cell = zip(self.sizes, np.unravel_index(row, tuple(self.sizes.values())), strict=True)
        place = ", ".join(f"{dim} {spell(self.data[dim].values[at])}" for dim, at in cell)
        return f"Variable {column!r} of {self.title} at {place}"

    def _unrelated(self, used: Mapping[str, xr.Variable]) -> InputError:
        """Pairing every cell of one grid with every cell of another would invent rows."""
        spans = ", ".join(f"{name}({', '.join(map(str, v.dims))})" for name, v in used.items())
        return InputError(
            f"These lie on different grids of {self.title}: {spans}. Choose variables of one "
            "grid, or broadcast them first."
        )

    def _load(self, used: Mapping[str, xr.Variable], block: Block) -> dict[str, xr.Variable]:
        """Compute the variables together, as their Dask graphs may share work."""
        cut = xr.Dataset({f"{at}.": _cut(each, block) for at, each in enumerate(used.values())})
        with reading(self.path, "a grid", *_BROKEN) if self.path else nullcontext():
            return dict(zip(used, cut.compute().variables.values(), strict=True))


def open_grid(path: Path, unit: Sequence[str]) -> Grid:
    """Open a netCDF file or a zarr store, without loading its variables."""
    with reading(path, "zarr" if path.is_dir() else "netCDF", *_BROKEN):
        if path.is_dir():
            data = xr.open_dataset(path, engine="zarr", cache=False, consolidated=False)
            data = data[sorted(data.data_vars, key=str)]  # a store lists them in any order
        else:
            data = xr.open_dataset(path, engine="netcdf4", cache=False)
        with data:
            return Grid(data, path.name, unit, path)


def grid_of_array(array: Any, unit: Sequence[str], features: Sequence[str]) -> Grid:
    """Open a DataArray, or an array of units × samples × features."""
    labelled = isinstance(array, xr.DataArray)
    if not labelled:
        array = xr.DataArray(array, dims=("unit", "sample", "feature"))
    across = next((dim for dim in array.dims if dim in _FEATURE_DIMS and dim not in unit), None)
    by_position = array.ndim == 3 and not unit and across in (None, array.dims[2])
    across = array.dims[2] if by_position else across
    if across is None:
        data = array.to_dataset(name="value" if array.name in (None, *array.coords) else array.name)
    else:
        names = list(ids_of(array[across].values))
        names = names if across in array.coords else array_columns(len(names), features)
        if len(set(names)) < len(names) or {*names} & {*array.dims, *array.coords}:
            raise InputError(f"The features along {across!r} need names of their own.")
        array = array.drop_vars([name for name in array.coords if across in array[name].dims])
        data = xr.Dataset({name: array.isel({across: at}) for at, name in enumerate(names)})
    by_position &= "unit" not in data.dims
    grid = Grid(data, "the array", [str(array.dims[0])] if by_position else unit)
    if by_position:
        grid.index = [str(array.dims[0])]
        grid.warnings.append(
            f"The dimensions {', '.join(map(str, array.dims))} were read as units, samples and "
            "features. If the array is one variable on a grid, name its units with --unit."
        )
    return grid


def _variable(data: xr.Dataset, name: Hashable) -> xr.Variable:
    index = data.indexes.get(name) if name in data.dims else None
    if isinstance(index, pd.MultiIndex):  # a stacked dimension
        return xr.Variable([name], ids_of(index))
    return data[name].variable.to_base_variable()


def _is_unique(key: xr.Variable) -> bool:
    return pd.Index(key.values).is_unique


def _chunks(variables: Sequence[xr.Variable]) -> dict[Hashable, int]:
    """Return the extent of the pieces that the largest variable is stored or computed in."""
    for each in variables:
        if each.ndim == variables[0].ndim:
            chunks = each.chunksizes or each.encoding.get("preferred_chunks", {})
            if chunks:
                return {d: min(int(np.max(chunks.get(d, 1))), n) for d, n in each.sizes.items()}
    return {}


def _blocks(sizes: Sizes, unit_dims: set[Hashable], chunks: Sizes, room: int) -> Iterator[Block]:
    """Tile a grid with blocks of up to `room` cells, made of whole chunks where that can be.

    Along the dimensions that tell units apart any tiling will do. The others are cut from the
    first on, so that a unit's samples come in the same order however the data are chunked.
    """
    if not all(sizes.values()):
        return
    extent = {dim: chunks.get(dim, 1) if dim in unit_dims else 1 for dim in sizes}
    whole_so_far = True
    backwards = list(sizes)[::-1]
    for dim in sorted(backwards, key=unit_dims.__contains__):
        if dim in unit_dims or whole_so_far:
            fits, chunk = room // (math.prod(extent.values()) // extent[dim]), chunks.get(dim, 1)
            extent[dim] = sizes[dim] if fits >= sizes[dim] else fits - fits % chunk or max(1, fits)
            whole_so_far = extent[dim] == sizes[dim]
    cuts = [
        [slice(at, min(size, at + extent[dim])) for at in range(0, size, extent[dim])]
        for dim, size in sizes.items()
    ]
    for block in product(*cuts):
        yield dict(zip(sizes, block, strict=True))


def _cut(variable: xr.Variable, block: Block) -> xr.Variable:
    return variable.isel({dim: block[dim] for dim in variable.dims})


def _column(variable: xr.Variable, shape: Sizes) -> pa.Array:
    """Return a value for every cell, repeated along the dimensions that the variable lacks."""
    if variable.ndim == len(shape):
        values = variable.transpose(*shape).values.ravel()
        # NaN stays a number, or a grid that starts over land would seem to hold none.
        return pa.array(values) if values.dtype in ("=f4", "=f8") else to_arrow(values)
    places = xr.Variable(variable.dims, np.arange(variable.size).reshape(variable.shape))
    return to_arrow(variable.values.ravel()).take(places.set_dims(shape).values.ravel())
