"""The maps that the page can show: the run's own, and those along a sweep."""

from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.errors import InputError
from wtsne_dask.views.coloring import resolve
from wtsne_dask.views.report.columns import column_content
from wtsne_dask.views.report.sweep_origin import caution, run_settings, setting
from wtsne_dask.views.sweep import AXES

_MAP_SCORES = {"knn_accuracy": "kNN accuracy", "trustworthiness": "trustworthiness"}
MOST_FRAMES = 41


def slider_path(run: xr.Dataset, sweep: xr.Dataset | None) -> xr.Dataset | None:
    """Cut a sweep down to the dimension `frame`, as near to the run's settings as it comes.

    The slider follows the first of `AXES` that the sweep varies.
    """
    if sweep is None:
        return None
    if "embedding" not in sweep or not sweep.indexes["unit"].equals(run.indexes["unit"]):
        raise InputError("The sweep must be the result of `sweep` on this run's units.")
    varied = [name for name in AXES if sweep.sizes.get(name, 1) > 1]
    if not varied:
        return None
    along, used = varied[0], run_settings(run)
    fixed = {
        name: _nearest(sweep[name].values, used[name])
        for name in (*AXES, "seed")
        if name != along and name in sweep.dims
    }
    steps = np.unique(np.linspace(0, sweep.sizes[along] - 1, MOST_FRAMES).round().astype(int))
    path = sweep.isel(fixed).sortby(along).isel({along: steps})
    # A sweep has one map for all its resolutions.
    path["embedding"] = path["embedding"].broadcast_like(path[along]).transpose(along, ...)
    return path.rename({along: "frame"}).assign_attrs(
        along=along,
        start=_nearest(path[along].values, used[along]),
        others=[setting(name, path[name].item()) for name in varied[1:]],
    )


def slider_content(
    run: xr.Dataset, points: np.ndarray, path: xr.Dataset, shown: np.ndarray
) -> dict[str, Any]:
    """Return the frames, all turned alike so that the one nearest to the run matches `points`."""
    frames = np.stack([standardized(frame) for frame in path["embedding"].values[:, shown]])
    start, along = path.attrs["start"], path.attrs["along"]
    left, _, right = np.linalg.svd(frames[start].T @ points, full_matrices=False)
    steps = [path.isel(frame=at) for at in range(len(frames))]
    return {
        "setting": AXES[along],
        "own": setting(along, run_settings(run)[along]),
        "values": [setting(along, value).partition(" = ")[2] for value in path["frame"].values],
        "notes": [path.attrs["others"] + _scores(step, _MAP_SCORES) for step in steps],
        "caution": caution(run, path),
        "start": start,
        "frames": list((frames @ left @ right).astype(np.float32)),
        "clusters": [_clusters(step, shown) for step in steps] if "cluster" in path else None,
    }


def standardized(points: np.ndarray) -> np.ndarray:
    """Centre a map and give it a fixed size, which means nothing in t-SNE."""
    centered = points - points.mean(axis=0)
    return centered / (np.sqrt((centered**2).sum(axis=1).mean()) or 1.0)


def _clusters(step: xr.Dataset, shown: np.ndarray) -> dict[str, Any]:
    column = column_content(resolve(step, "cluster"), step, shown)
    return column | {"scores": _scores(step, {"ari": "ARI"})}


def _scores(step: xr.Dataset, titles: dict[str, str]) -> list[str]:
    known = [name for name in titles if name in step and np.isfinite(step[name])]
    return [f"{titles[name]} {step[name].item():.2f}" for name in known]


def _nearest(values: np.ndarray, wanted: Any) -> int:
    if values.dtype.kind in "iuf" and isinstance(wanted, int | float):
        return int(np.argmin(np.abs(values - wanted)))
    return int(np.argmax(values == wanted))
