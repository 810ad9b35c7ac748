"""The maps that the page can show: the run's own, and those along a sweep."""

from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.errors import InputError
from wtsne_dask.schema import RunRecord

# The slider follows the first of these that the sweep varies.
_SETTINGS = {"lam": "λ", "q": "q", "perplexity": "perplexity", "covariance": "covariance"}
_SCORES = {"knn_accuracy": "kNN accuracy", "ari": "ARI", "trustworthiness": "trustworthiness"}
MOST_FRAMES = 41


def slider_path(run: xr.Dataset, sweep: xr.Dataset | None) -> xr.Dataset | None:
    """Cut a sweep down to the dimension `frame`, as near to the run's settings as it comes."""
    if sweep is None:
        return None
    if "embedding" not in sweep or not sweep.indexes["unit"].equals(run.indexes["unit"]):
        raise InputError("The sweep must be the result of `sweep` on this run's units.")
    varied = [name for name in _SETTINGS if sweep.sizes.get(name, 1) > 1]
    if not varied:
        return None
    used = RunRecord.of(run).parameters
    fixed = {
        name: _nearest(sweep[name].values, used.get(str(name)))
        for name in sweep["embedding"].dims
        if name not in (varied[0], "unit", "axis")
    }
    steps = np.unique(np.linspace(0, sweep.sizes[varied[0]] - 1, MOST_FRAMES).round().astype(int))
    path = sweep.isel(fixed).sortby(varied[0]).isel({varied[0]: steps})
    start = _nearest(path[varied[0]].values, used.get(varied[0]))
    others = [f"{_SETTINGS[name]} = {_spelled(path[name].item())}" for name in varied[1:]]
    return path.rename({varied[0]: "frame"}).assign_attrs(
        setting=_SETTINGS[varied[0]], start=start, others=others
    )


def slider_content(points: np.ndarray, path: xr.Dataset, shown: np.ndarray) -> dict[str, Any]:
    """Return the frames, all turned alike so that the one nearest to the run matches `points`."""
    frames = np.stack([standardized(frame) for frame in path["embedding"].values[:, shown]])
    left, _, right = np.linalg.svd(frames[path.attrs["start"]].T @ points, full_matrices=False)
    scores = [name for name in _SCORES if name in path and path[name].dims == ("frame",)]
    notes = [
        path.attrs["others"]
        + [f"{_SCORES[name]} {x:.2f}" for name in scores if np.isfinite(x := path[name].values[at])]
        for at in range(len(frames))
    ]
    return {
        "setting": path.attrs["setting"],
        "values": [_spelled(value) for value in path["frame"].values],
        "notes": notes,
        "start": path.attrs["start"],
        "frames": list((frames @ left @ right).astype(np.float32)),
    }


def standardized(points: np.ndarray) -> np.ndarray:
    """Centre a map and give it a fixed size, which means nothing in t-SNE."""
    centered = points - points.mean(axis=0)
    return centered / (np.sqrt((centered**2).sum(axis=1).mean()) or 1.0)


def _nearest(values: np.ndarray, wanted: Any) -> int:
    if values.dtype.kind in "iuf" and wanted is not None:
        return int(np.argmin(np.abs(values - wanted)))
    return int(np.argmax(values == wanted))


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.3g}"
