"""What a run concludes from its results, as the pipeline asks for it."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import xarray as xr

from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.options.run import RunOptions
from wtsne_dask.schema import Notes


class Conclusions(NamedTuple):
    """Sentences and measures for the summary, and tables by the names of their files."""

    notes: Notes
    tables: dict[str, pd.DataFrame]


def table_names(options: RunOptions) -> list[str]:
    """Return the files that `conclude` fills under these options."""
    return []


def refuse_impossible_findings(units: xr.Dataset, options: RunOptions) -> None:
    """Refuse, before any distance is measured, what could not be done afterwards."""


def conclude(
    run: xr.Dataset, units: ScannedUnits, options: RunOptions, store: Path | None
) -> Conclusions:
    """Return what explains the map of a run, and how its units change."""
    return Conclusions(Notes(), {})
