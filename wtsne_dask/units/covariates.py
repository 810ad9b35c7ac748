"""What is known of each unit as a whole: key parts, the label and other columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.schema import RESERVED_NAMES, Covariate, Reading
from wtsne_dask.units.key_types import TEXT, ascending
from wtsne_dask.units.keys import key_parts


def covariates_of(units: xr.Dataset) -> list[Covariate]:
    """Return the covariates of units or a run. Any coordinate on `unit` counts as one."""
    reading = Reading.of(units)
    found = {each.name: each for each in reading.covariates if each.name in units.coords}
    types = {part.column: part.dtype for part in key_parts(units)}
    for name in sorted(set(map(str, units.coords)) - RESERVED_NAMES - found.keys()):
        if units[name].dims != ("unit",):
            continue
        if (column := name if name in types else name.removeprefix("key_")) in types:
            levels = ascending(units[name].values, types[column])
            kind: Any = "ordered" if levels else "class"
            found[name] = Covariate(name, column, kind, levels, is_key=True)
        else:
            number = units[name].dtype.kind in "iuf"
            found[name] = Covariate(name, name, "number" if number else "class")
    for name, each in found.items():
        if each.kind == "ordered" and not each.levels:  # too many to be recorded
            known = units[name].values[units[name].values != ""]
            found[name] = replace(each, levels=ascending(known, types.get(each.column, TEXT)))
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
