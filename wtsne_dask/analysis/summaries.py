"""What a run holds about each unit, in the forms that people read."""

import numpy as np
import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.declare import pick
from wtsne_dask.options.metric import Metric


def require(run: object, *variables: str) -> None:
    """Refuse anything but a run that holds these variables."""
    missing = [name for name in variables if not isinstance(run, xr.Dataset) or name not in run]
    if missing:
        raise InputError(f"This needs the result of run or open_run, with {listed(missing)}.")


def display_names(units: xr.Dataset) -> np.ndarray:
    """Return each unit's name, or its id where it has none."""
    ids = units["unit"].values
    if "name" not in units:
        return ids
    return np.where(units["name"].values == "", ids, units["name"].values)


def printable(text: object) -> str:
    """Blank out line breaks and control codes, which a terminal or an SVG file would act on."""
    return "".join(sign if sign.isprintable() else " " for sign in str(text))


def metric_of(run: xr.Dataset) -> Metric:
    """Return the distance that a run used. Units that were never run get the default one."""
    return pick(Metric, run.attrs.get("summary", {}).get("parameters", {}))


def sample_positions(count: int, most: int) -> np.ndarray:
    """Return all positions or a fixed random choice of them, ascending."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def spreads(covariance: np.ndarray) -> np.ndarray:
    """Return the standard deviations in a stack of covariances."""
    return np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))


def correlations(covariance: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlations of features first[i] and second[i]: NaN where one is constant."""
    scale = np.sqrt(covariance[..., first, first]) * np.sqrt(covariance[..., second, second])
    undefined = np.full(scale.shape, np.nan)
    ratio = np.divide(covariance[..., first, second], scale, out=undefined, where=scale > 0)
    return np.clip(ratio, -1, 1)
