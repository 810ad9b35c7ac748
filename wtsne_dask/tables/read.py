"""The ways in: a table to units, prepared afresh or like an earlier one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from wtsne_dask.options.declare import pick
from wtsne_dask.options.table import Codes, Names, TableOptions, as_list
from wtsne_dask.progress import showing
from wtsne_dask.store.format import StorePath
from wtsne_dask.tables.ingest import Ingest
from wtsne_dask.tables.sources import open_table
from wtsne_dask.tables.table import Table


def read_units(
    source: Any,
    *,
    unit: Names = TableOptions.unit,
    features: Names = TableOptions.features,
    weight: str | None = TableOptions.weight,
    psu: str | None = TableOptions.psu,
    per: str | None = TableOptions.per,
    where: Names = TableOptions.where,
    missing_codes: Codes = TableOptions.missing_codes,
    transform: str = TableOptions.transform,
    scale: str = TableOptions.scale,
    min_samples: int = TableOptions.min_samples,
    max_samples: int | None = TableOptions.max_samples,
    seed: int = TableOptions.seed,
    unit_info: Any = TableOptions.unit_info,
    name: str | None = TableOptions.name,
    label: str | None = TableOptions.label,
    separator: str | None = TableOptions.separator,
    decimal: str | None = TableOptions.decimal,
    encoding: str | None = TableOptions.encoding,
    header_row: int | None = TableOptions.header_row,
    sheet: str | None = TableOptions.sheet,
    store: StorePath | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Group a table's rows into units.

    `source` is a path, a pandas or Dask frame, a frame indexed by unit (`unit=None`), or a
    mapping from ids to 2-D arrays. Options are spelled as on the command line, or as lists.
    With `store` the rows stream into that zarr store, and the result is backed by it.

    The attributes hold the `preparation`, the `audit` of dropped rows and any `warnings`.
    """
    options = pick(TableOptions, locals())
    with showing(progress):
        return read_with(source, options, store)


def read_with(source: Any, options: TableOptions, store: StorePath | None = None) -> xr.Dataset:
    """`read_units` for callers that hold the options as a group."""
    return Ingest(_open(source, options), options, {}).run(store)


def read_like(source: Any, preparation: Mapping[str, Any], **overrides: Any) -> xr.Dataset:
    """Read new rows with the options, features and scaling of earlier units.

    What only describes those units (name, label, psu) is read where the new table has it.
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
