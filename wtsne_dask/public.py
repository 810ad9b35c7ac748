"""The way out to Python's users: warnings are logged, and options are spelled as keywords."""

import functools
from collections.abc import Callable
from typing import Any

import xarray as xr

from wtsne_dask.messages import for_each_text, for_python, log_new
from wtsne_dask.units.attributes import convert_attrs, from_netcdf

# These only hand on what an earlier call found, and has said.
_SILENT = {"open_units", "open_run"}


def as_public(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function as users import it. The package itself calls the plain one."""

    @functools.wraps(function)
    def public(*args: Any, **keywords: Any) -> Any:
        args = tuple(map(from_netcdf, args))
        keywords = {name: from_netcdf(value) for name, value in keywords.items()}
        known = [warning for each in (*args, *keywords.values()) for warning in _warnings(each)]
        result = function(*args, **keywords)
        if function.__name__ not in _SILENT:
            log_new(_warnings(result), known)
        if isinstance(result, xr.Dataset | xr.DataArray):
            convert_attrs(result, functools.partial(for_each_text, for_python))
        return result

    public.__module__ = "wtsne_dask"  # where pickle finds it
    return public


def _warnings(value: Any) -> list[str]:
    found = value.attrs.get("warnings", []) if isinstance(value, xr.Dataset | xr.DataArray) else []
    return [found] if isinstance(found, str) else list(found)  # netCDF unpacks a list of one
