"""The ways in: a table to units, prepared afresh or like an earlier one."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.declare import as_list
from wtsne_dask.options.table import Names, TableOptions
from wtsne_dask.schema import Reading, pick
from wtsne_dask.tables.formats.sources import open_table
from wtsne_dask.tables.formats.table import Table
from wtsne_dask.tables.ingest import Destination, Ingest
from wtsne_dask.tables.prepare.bins import parse_bins
from wtsne_dask.units.layout import is_units


def read_afresh(source: Any, options: TableOptions, store: Destination | None) -> xr.Dataset:
    """Group a source's rows into units."""
    return Ingest(_open(source, options), options, {}).run(store)


def read_like(source: Any, preparation: Mapping[str, Any], **overrides: Any) -> xr.Dataset:
    """Read new rows with the options, features and scaling of earlier units.

    What only describes those units (name, label, covariates, psu) is read where it is there.
    """
    options = pick(TableOptions, {**preparation, "unit_info": None, **overrides})
    fitted = dict(preparation.get("fitted", {}))
    if "features" in overrides:
        fitted.pop("features", None)
    table = _open(
        source, replace(options, features=list(fitted.get("features", ())) or options.features)
    )
    optional = ["psu"] if options.unit_info is not None else ["psu", "name", "label"]
    absent: dict[str, Any] = {
        role: None
        for role in optional
        if role not in overrides and table.columns.get(getattr(options, role)) is None
    }
    if "covariates" not in overrides:
        wanted = [*map(str, as_list(options.covariates)), *_names(options.covariates)]
        absent["covariates"] = [name for name in wanted if table.columns.matching(name)]
    if "bin" not in overrides and options.unit_info is None:
        kept = replace(options, **absent)
        used = [*_names(kept.unit), kept.label or "", *_names(kept.covariates)]
        columns = {column for name in used for column in table.columns.matching(str(name))}
        absent["bin"] = {
            name: ranges.edges.tolist()
            for name, ranges in parse_bins(options.bin).items()
            if table.columns.get(name) in columns
        }
    if (
        table.index
        and "unit" not in overrides
        and not any(map(table.columns.get, _names(options.unit)))
    ):
        absent["unit"] = None
    return Ingest(table, replace(options, **absent), fitted).run(None)


def _open(source: Any, options: TableOptions) -> Table:
    unit = [*map(str, as_list(options.unit)), *_names(options.unit)]
    return open_table(source, options, unit, _names(options.features))


def _names(option: Names) -> list[str]:
    return option.split(",") if isinstance(option, str) else list(map(str, as_list(option)))


def prepared_like(source: Any, mapped: xr.Dataset, overrides: dict[str, Any]) -> xr.Dataset:
    """Return units on the scale of the mapped ones."""
    preparation = Reading.of(mapped).preparation
    allowed = {each.name for each in fields(TableOptions)} - {"scale", "transform"}
    if refused := [name for name in overrides if name not in allowed]:
        raise InputError(
            f"{listed(refused)} cannot be set for new units. Any option of read_units can, "
            "but for scale and transform."
        )
    if not is_units(source):
        return read_like(source, preparation, **overrides)
    if overrides:
        raise InputError(f"{listed(list(overrides))} can only go with a table, not with units.")
    own = Reading.of(source).preparation
    if own and preparation and _scaling(own) != _scaling(preparation):
        raise InputError(
            "The new units were scaled or transformed differently from the mapped ones. "
            "Pass their table instead, and it is prepared in the same way."
        )
    return source


def _scaling(preparation: dict[str, Any]) -> list[Any]:
    fitted = {**preparation.get("fitted", {}), "features": None}
    return [fitted, *(preparation.get(name) for name in ("per", "transform", "scale"))]
