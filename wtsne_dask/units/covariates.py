"""What is known of each unit as a whole: key parts, the label and other columns."""

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.schema import RESERVED_NAMES, Covariate, Reading


def covariates_of(units: xr.Dataset) -> list[Covariate]:
    """Return the covariates of units or a run. Any coordinate on `unit` counts as one."""
    reading = Reading.of(units)
    found = {each.name: each for each in reading.covariates if each.name in units.coords}
    for name in sorted(map(str, units.coords)):
        if units[name].dims == ("unit",) and name not in RESERVED_NAMES:
            number = units[name].dtype.kind in "iuf"
            found.setdefault(name, Covariate(name, name, "number" if number else "class"))
    if "label" in units.coords:
        column = str(reading.preparation.get("label") or "label")
        found.setdefault("label", Covariate("label", column))
    return list(found.values())


def covariate_values(units: xr.Dataset, covariate: Covariate) -> np.ndarray:
    """Return numbers with NaN where unknown, or text with "", value labels in place of codes."""
    values = units[covariate.name].values
    if covariate.kind == "number":
        return pd.to_numeric(values, errors="coerce").astype(float)
    return np.array([covariate.value_labels.get(str(v), str(v)) for v in values], dtype=object)
