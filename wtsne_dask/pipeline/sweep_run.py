"""`wtsne sweep`: a sweep over the units of a run, kept in its folder."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import xarray as xr

from wtsne_dask.distances.methods import method_for
from wtsne_dask.distances.scanned import scanned
from wtsne_dask.errors import InputError, listed
from wtsne_dask.maps.sweeping import sweep
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.options.mapping import MapOptions
from wtsne_dask.options.metric import Metric
from wtsne_dask.options.sweep import SweepOptions
from wtsne_dask.options.table import TableOptions
from wtsne_dask.pipeline.folder import OutputFolder
from wtsne_dask.pipeline.running import run
from wtsne_dask.schema import pick
from wtsne_dask.store.export import write_csv
from wtsne_dask.store.results import open_run, save_group, store_in
from wtsne_dask.views.outputs import refresh_report
from wtsne_dask.views.sweep import write_sweep

_FILES = ("sweep.csv", "sweep.png")


def sweep_table(table: str, out: Path, grid: SweepOptions, options: dict[str, Any]) -> xr.Dataset:
    """Make a run of the table, then sweep it. Swept options keep their default in the run."""
    axes = grid.grid(pick(Metric, options), pick(MapOptions, options))
    for covariance in axes["covariance"]:
        method_for(pick(Metric, {**options, "covariance": covariance}))
    OutputFolder(out, _FILES)
    settled = {name: values[0] for name, values in axes.items() if len(values) == 1}
    summary = run(table, out=out, **{**options, **settled}).attrs["summary"]
    result = _sweep(out, grid, {})
    return result.assign_attrs(
        pairs_solved=summary["pairs_solved"] + result.attrs["pairs_solved"],
        warnings=summary["warnings"] + result.attrs["warnings"],
    )


def sweep_run(folder: Path, grid: SweepOptions, options: dict[str, Any]) -> xr.Dataset:
    """Sweep a saved run. Options that are not given are the run's."""
    reading = [each.name for each in fields(TableOptions) if each.name != "seed"]
    if given := [name for name in reading if name in options]:
        raise InputError(f"{folder} holds units already, so {listed(given)} cannot apply to them.")
    return _sweep(store_in(folder).parent, grid, options)


def _sweep(out: Path, grid: SweepOptions, options: dict[str, Any]) -> xr.Dataset:
    saved, folder = open_run(out), OutputFolder(out, _FILES)
    chosen = {**saved.attrs["summary"]["parameters"], **options}
    metric, mapping = pick(Metric, chosen), pick(MapOptions, chosen)
    clustering = pick(ClusterOptions, chosen)
    with folder.held():
        result = sweep(
            scanned(saved),
            options=grid,
            metric=metric,
            mapping=mapping,
            clustering=clustering,
            store=folder.store,
        )
        folder.claim()
        save_group(folder.store, "sweep", result)
        write_csv(
            result.drop_dims(["unit", "axis"]).to_dataframe().reset_index(), out / "sweep.csv"
        )
        result.attrs["warnings"] += write_sweep(result, out / "sweep.png")
        refresh_report(saved, out)
    return result
