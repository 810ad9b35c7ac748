"""The units' shapes as SVG paths, only as fine as a page can show and hold."""

from pathlib import Path

import numpy as np
import xarray as xr

from wtsne_dask.errors import InputError
from wtsne_dask.options.views import ViewOptions
from wtsne_dask.schema import RunRecord
from wtsne_dask.store.results import load_group, save_group
from wtsne_dask.units.layout import StoredAt, text_array
from wtsne_dask.views.geography import Geography, Rings, match_shapes, read_shapes

MOST_BYTES = 3_000_000
_BYTES_PER_SHAPE = 12  # beside its path
_GRIDS = (1200, 600, 300)  # steps along the longer side
_GROUP = "stages/outlines"


def outlines_of(run: xr.Dataset) -> xr.Dataset | str | None:
    """Return the shapes of a run that was given some, or a sentence on why they are missing."""
    options = RunRecord.of(run).options(ViewOptions)
    if options.geojson is None:
        return None
    place = StoredAt.of(run)
    outlines = load_group(place.store, _GROUP) if place else None
    try:
        if outlines is None:
            outlines = _traced(
                run, match_shapes(run, read_shapes(options.geojson, options.geo_key))
            )
    except InputError:
        return f"The geographic map is left out, as {options.geojson} is gone or fits no unit."
    if not outlines.sizes["shape"]:
        return "The geographic map is left out, as its shapes are too many for this page."
    return outlines


def keep_outlines(run: xr.Dataset, geography: Geography, store: Path) -> None:
    """Store the shapes, so that a later page needs no GeoJSON file."""
    save_group(store, _GROUP, _traced(run, geography))


def outline_bytes(paths: list[str] | np.ndarray) -> int:
    """Return the room that paths take in the page."""
    return sum(map(len, paths)) + _BYTES_PER_SHAPE * len(paths)


def _traced(run: xr.Dataset, geography: Geography) -> xr.Dataset:
    """Snap corners to a grid, which keeps common borders common."""
    low, high, aspect = geography.frame()
    extent = (high - low) * [1, aspect]
    for grid in _GRIDS:
        scale = np.array([1, -aspect]) * grid / (extent.max() or 1)
        paths = [_path(rings, np.array([low[0], high[1]]), scale) for rings in geography.shapes]
        if fits := outline_bytes(paths) <= MOST_BYTES:
            break
    kept = [at for at, path in enumerate(paths) if path and fits]
    owners = np.append(run["unit"].values.astype(object), "")[geography.owner[kept]]
    return xr.Dataset(
        {"path": ("shape", text_array(paths[at] for at in kept)), "owner": ("shape", owners)},
        attrs={"size": np.ceil(extent * scale[0]).tolist()},
    )


def _path(rings: Rings, origin: np.ndarray, scale: np.ndarray) -> str:
    parts = []
    for ring in rings:
        corners = np.rint((ring - origin) * scale).astype(np.int64)
        steps = np.diff(corners, axis=0)
        steps = steps[steps.any(axis=1)]
        if len(steps) > 1:
            moves = " ".join(map(str, steps.ravel().tolist())).replace(" -", "-")
            parts.append(f"M{corners[0, 0]} {corners[0, 1]}l{moves}z")
    return "".join(parts)
