"""Units that are picked out by name."""

from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.errors import InputError
from wtsne_dask.findings.waves import Waves
from wtsne_dask.options.declare import as_list
from wtsne_dask.units.covariates import covariate_values, covariates_of
from wtsne_dask.units.keys import id_of
from wtsne_dask.units.lookup import find_unit
from wtsne_dask.units.names import display_names
from wtsne_dask.views.coloring import Classes


def highlighted(run: xr.Dataset, waves: Waves | None, wanted: Any) -> Classes:
    """Return a class for each name, and −1 for all other units.

    A name stands for one unit, for all its waves, or for all units that share a part of their key.
    """
    groups: dict[str, np.ndarray] = {}
    for text in map(id_of, as_list(wanted)):
        try:
            groups.update([_units_called(run, waves, text)])
        except InputError:
            if "," not in text:  # a name may hold a comma, so it parts names only as a last resort
                raise
            groups.update(_units_called(run, waves, part.strip()) for part in text.split(","))
    codes = np.full(run.sizes["unit"], -1)
    for code, units in enumerate(groups.values()):
        codes[units] = code
    return Classes("", codes, list(groups), "others")


def _units_called(run: xr.Dataset, waves: Waves | None, text: str) -> tuple[str, np.ndarray]:
    if text not in run["unit"].values:
        spellings = [] if waves is None else [np.array(waves.names, object)[waves.series]]
        for part in covariates_of(run) if "row_size" in run else []:
            if part.is_key:
                spellings += [covariate_values(run, part), run[part.name].values]
        for values in spellings:
            units = np.flatnonzero([id_of(x).casefold() == text.casefold() for x in values])
            if len(units):
                return id_of(values[units[0]]), units
    unit = find_unit(run, text)
    return str(display_names(run)[unit]), np.array([unit])
