"""Nested attributes that netCDF can hold, as JSON text."""

import ast
import json
from collections.abc import Callable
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


# The attributes that netCDF does not give back as they were: it also unpacks a list of one.
_DICTS = ("audit", "design", "dropped_units", "preparation", "questions", "summary")
_LISTS_OF_DICTS, _LISTS_OF_TEXT = ("covariates", "keys"), ("reading_warnings", "warnings")


def convert_attrs(data: xr.Dataset | xr.DataArray, convert: Callable[[Any], Any]) -> None:
    """Replace the attributes of the data, and of a dataset's variables, in place."""
    holders: list[Any] = [data, *(data.variables.values() if isinstance(data, xr.Dataset) else ())]
    for holder in holders:
        holder.attrs = convert(holder.attrs)


def portable(dataset: xr.Dataset) -> xr.Dataset:
    """Make the attributes of a dataset fit for `to_netcdf`, in place. None is left out."""
    convert_attrs(dataset, lambda attrs: {n: _fit(v) for n, v in attrs.items() if v is not None})
    return dataset


def from_netcdf(value: Any) -> Any:
    """Return units or a run that went through netCDF as they were, and anything else as it is."""
    if not isinstance(value, xr.Dataset) or "row_size" not in value:
        return value
    attrs = dict(value.attrs)
    if not isinstance(attrs.get("audit"), str):
        return value
    for name in attrs.keys() & {*_LISTS_OF_DICTS, *_LISTS_OF_TEXT}:
        attrs[name] = [attrs[name]] if isinstance(attrs[name], str) else list(attrs[name])
    for name in attrs.keys() & _LISTS_OF_DICTS:  # NumPy wrote these items as Python prints them
        attrs[name] = list(map(ast.literal_eval, attrs[name]))
    attrs |= {name: json.loads(attrs[name]) for name in attrs.keys() & _DICTS}
    return portable(value.assign_attrs(attrs))


def _fit(value: Any) -> Any:
    if isinstance(value, list):
        return [_fit(item) for item in value]
    return Nested(value) if isinstance(value, dict) else value
