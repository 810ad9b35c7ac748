"""Nested attributes that netCDF can hold, as JSON text."""

import json
from numbers import Number
from typing import Any

import numpy as np
import xarray as xr


class Nested(dict[str, Any]):
    """A dict to Python and to zarr, and its JSON to netCDF, which asks for an array."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(json.dumps(self), dtype)


# xarray lets only text, numbers and arrays through to netCDF, and goes by their type.
Number.register(Nested)


def portable(dataset: xr.Dataset) -> xr.Dataset:
    """Make the attributes of a dataset fit for `to_netcdf`, in place. None is left out."""
    holders: list[Any] = [dataset, *dataset.variables.values()]
    for holder in holders:
        holder.attrs = {name: _fit(v) for name, v in holder.attrs.items() if v is not None}
    return dataset


def _fit(value: Any) -> Any:
    if isinstance(value, list):
        return [_fit(item) for item in value]
    return Nested(value) if isinstance(value, dict) else value
