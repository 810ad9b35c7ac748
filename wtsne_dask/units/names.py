"""What people call units."""

import numpy as np
import xarray as xr


def display_names(units: xr.Dataset) -> np.ndarray:
    """Return each unit's name, or its id where it has none."""
    ids = units["unit"].values
    if "name" not in units:
        return ids
    return np.where(units["name"].values == "", ids, units["name"].values)


def printable(text: object) -> str:
    """Blank out line breaks and control codes, which a terminal or an SVG file would act on."""
    return "".join(sign if sign.isprintable() else " " for sign in str(text))


def describe(units: xr.Dataset, position: int) -> str:
    """Return 'name (id)', or the id of a unit without a name."""
    unit = units["unit"].values[position]
    name = units["name"].values[position] if "name" in units else ""
    return printable(f"{name} ({unit})" if name not in ("", unit) else unit)
