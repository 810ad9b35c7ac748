"""`wtsne place`: new units on the map of a saved run, as a table and a picture."""

from pathlib import Path
from typing import Any

import xarray as xr

from wtsne_dask.maps.placement import place
from wtsne_dask.pipeline.folder import OutputFolder
from wtsne_dask.pipeline.records import write_units
from wtsne_dask.store.results import open_run
from wtsne_dask.views.placed import write_placed


def place_table(saved: Path, table: str, out: Path, overrides: dict[str, Any]) -> xr.Dataset:
    """Write placed.csv and placed.png, and return the placed units."""
    run, folder = open_run(saved), OutputFolder(out, ["placed.csv", "placed.png"])
    placed = place(table, run, **overrides)
    folder.claim()
    write_units(placed, out / "placed.csv")
    placed.attrs["warnings"] += write_placed(run, placed, out / "placed.png")
    return placed
