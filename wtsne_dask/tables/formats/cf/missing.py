"""Which values of a variable are missing. xarray heeds only `_FillValue` and `missing_value`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.messages import Option

_PACKING = ("scale_factor", "add_offset")

Warn = Callable[[str], None]  # takes the rest of a sentence that starts with the variable


def missing_among(values: np.ndarray, variable: xr.Variable, warn: Warn) -> np.ndarray:
    """Mark the missing ones among some values of a variable, which xarray may have unpacked."""
    attrs = variable.attrs
    gaps = np.zeros(values.shape, bool)
    for name in ("_FillValue", "missing_value"):
        for code in _cast(attrs.get(name), values.dtype):
            gaps |= values == code
    if _is_zero_filled(variable) and (gaps if "_FillValue" in attrs else np.isnan(values)).any():
        warn(
            "has the fill value 0, which is also zarr's default, so its zeros count as empty "
            "cells. If they are data, pass `xr.open_zarr(path, mask_and_scale=False)` in Python, "
            "after deleting the variable's attribute `_FillValue`."
        )
    # Format 3 of zarr has a fill value beside `_FillValue`, and it need not mean missing.
    for fill in _cast(variable.encoding.get("fill_value"), values.dtype):
        if fill and ((values == fill) & ~gaps).any():
            warn(
                f"holds {fill}, which zarr puts in cells that were never written. If it is not "
                f"data, give {Option('missing_codes', str(fill))}"
            )
    default = _default_fill(variable)
    unwritten = np.isin(values, _as_held(default, variable))
    if default.itemsize > 1:  # by the conventions, every value of a byte is valid
        gaps |= unwritten
    gaps |= _invalid(values, variable, gaps, warn)
    if (unwritten & ~gaps).any():
        warn(
            f"holds the byte {default[0]}, which netCDF puts in cells that were never written. It "
            "counts as data. If it is not, declare it in the attribute `missing_value`."
        )
    return gaps


def _invalid(values: np.ndarray, variable: xr.Variable, gaps: np.ndarray, warn: Warn) -> np.ndarray:
    """Mark the values outside the valid range, which is given in the stored type."""
    attrs, nothing = variable.attrs, np.zeros(values.shape, bool)
    pair = np.ravel(attrs.get("valid_range", ()))
    given = list(pair) if len(pair) == 2 else [attrs.get("valid_min"), attrs.get("valid_max")]
    if all(limit is None for limit in given):
        return nothing
    # Arithmetic keeps a variable's attributes, which may then be untrue, but drops its encoding.
    as_opened = "dtype" in variable.encoding
    stored = np.dtype(variable.encoding.get("dtype", values.dtype))
    packing = {**attrs, **variable.encoding}
    fractional = any(isinstance(limit, float | np.floating) for limit in given)
    if fractional and stored.kind != "f" and packing.keys() & _PACKING:
        warn("is packed, but its valid range is not. That range is unclear, and was not applied.")
        return nothing
    low, high = (_as_held(_unsigned(_cast(at, stored), packing), variable) for at in given)
    if np.all(np.less(variable.encoding.get("scale_factor", 1), 0)):
        low, high = high, low
    values = _unsigned(values, attrs)
    outside = nothing | (values < low[0] if len(low) else False)
    outside |= values > high[0] if len(high) else False
    if (outside & ~gaps).any():
        warn(
            "has values outside its valid range, which count as empty cells. If they are data, "
            "delete its attributes `valid_range`, `valid_min` and `valid_max`."
            if as_opened
            else "has values outside the valid range in its attributes. They were kept, since it "
            "does not come straight from a file. If they are not data, mask them with `where`."
        )
    return outside if as_opened else nothing


def _default_fill(variable: xr.Variable) -> np.ndarray:
    """Return what netCDF puts in the cells that were never written, if that is not declared."""
    known = {**variable.attrs, **variable.encoding}
    other_format = known.keys() & {"compressors", "rasterio_dtype"}  # zarr or GeoTIFF
    if "dtype" not in variable.encoding or "_FillValue" in known or other_format:
        return np.empty(0)
    from netCDF4 import default_fillvals

    stored = np.dtype(variable.encoding["dtype"])
    if stored.kind not in "iuf" or _is_unsigned(known):
        return np.empty(0)
    return _cast(default_fillvals.get(stored.str[1:]), stored)


def _is_zero_filled(variable: xr.Variable) -> bool:
    """In format 2 of zarr, nothing tells a fill value that was chosen from the default."""
    known = {**variable.attrs, **variable.encoding}
    format_2 = "compressors" in known and "serializer" not in known
    return format_2 and np.array_equal(known.get("_FillValue", 1), 0)


def _cast(attribute: Any, dtype: np.dtype) -> np.ndarray:
    """Return an attribute's numbers in this type, without those that it cannot hold."""
    given = np.ravel(attribute)
    if given.dtype.kind not in "iuf":
        return np.empty(0, dtype)
    with np.errstate(all="ignore"):
        cast = given.astype(dtype)
    return cast if dtype.kind == "f" else cast[cast == given]


def _is_unsigned(attrs: dict[Any, Any]) -> bool:
    return str(attrs.get("_Unsigned")).lower() == "true"


def _unsigned(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray:
    """netCDF-3 has no unsigned types, and marks the signed ones that stand in for them."""
    stands_in = values.dtype.kind == "i" and _is_unsigned(attrs)
    return values.astype(f"u{values.itemsize}") if stands_in else values


def _as_held(stored: np.ndarray, variable: xr.Variable) -> np.ndarray:
    """Unpack stored numbers if xarray unpacked the variable, and with the same roundings."""
    if variable.dtype.kind != "f":
        return stored
    values = stored.astype(variable.dtype)
    values *= variable.encoding.get("scale_factor", 1)
    values += variable.encoding.get("add_offset", 0)
    return values
