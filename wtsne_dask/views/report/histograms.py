"""A histogram of each feature in each unit, on bins that all units share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from wtsne_dask.distances.scanned import as_scanned
from wtsne_dask.execution.tasks import gather_tasks
from wtsne_dask.findings.traits import DataUnits, data_units, spreads
from wtsne_dask.kernels.jit import kernel
from wtsne_dask.store.readers import SampleReader

Grid = tuple[float, float, int]  # the first edge, the width and the number of bins
_VALUES_PER_TASK, _TASK_SECONDS, _BLOCKS_GUESSED_FROM = 2**21, 0.05, 12
_LARGEST_WHOLE = 2.0**50  # beyond it, a float cannot hold the edge between two whole numbers
_ROUND_WIDTHS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])


class _Extent(NamedTuple):
    """Of each feature in some rows, in the data's own units."""

    least: np.ndarray
    most: np.ndarray
    whole: np.ndarray  # whether all are whole numbers

    @classmethod
    def joined(cls, extents: Sequence["_Extent"]) -> "_Extent":
        least, most, whole = map(np.array, zip(*extents, strict=True))
        ends = np.array([least.min(0), most.max(0)])
        ends = np.where(whole.all(0), np.rint(ends), ends)
        return cls(ends[0], ends[1], np.asarray(whole.all(0)))


def histograms(run: xr.Dataset, shown: np.ndarray, bins: int) -> dict[str, Any]:
    """Return each feature's bins, and heights(unit, feature, bin) with 255 for the tallest.

    Bins have round edges, which give away no single row, and the outer ones also hold whatever
    lies beyond them. They are guessed from a few blocks of units. So the rows are read once, unless
    the other blocks call for other bins.
    """
    source, own = as_scanned(run), data_units(run)
    block = np.cumsum(source.sizes[shown]) * source.dimension // _VALUES_PER_TASK
    parts = np.split(shown, np.flatnonzero(np.diff(block)) + 1)
    mean = own.means(run["mean"].values[shown])
    reach = 3 * own.spreads(spreads(run["covariance"].values)[shown])
    usual = np.quantile(mean - reach, 0.005, axis=0), np.quantile(mean + reach, 0.995, axis=0)

    def grids_for(extent: _Extent) -> list[Grid]:
        low, high = np.maximum(extent.least, usual[0]), np.minimum(extent.most, usual[1])
        return [_grid(*feature, bins) for feature in zip(low, high, extent.whole, strict=True)]

    def counted(blocks: list[np.ndarray], grids: list[Grid]) -> tuple[np.ndarray, _Extent]:
        shared = source.rows, own, np.array(grids, float), bins
        found = gather_tasks(
            _count, zip(blocks), stage="report", shared=shared, job_seconds=_TASK_SECONDS
        )
        heights, extents = zip(*found, strict=True)
        return np.concatenate(heights), _Extent.joined(extents)

    # The units with the outermost means are the likeliest to hold the outermost values.
    outermost = np.concatenate([(mean - reach).argmin(0), (mean + reach).argmax(0)])
    telling = np.unique(np.unique(block, return_inverse=True)[1][outermost])[:_BLOCKS_GUESSED_FROM]
    _, extent = counted([parts[at] for at in telling], [(0, 1, 1)] * source.dimension)
    heights, extent = counted(parts, guessed := grids_for(extent))
    if (grids := grids_for(extent)) != guessed:
        heights, _ = counted(parts, grids)
    axes = [
        {"start": start, "width": width, "count": count, "whole": bool(integers)}
        | {"below": bool(first < start), "above": bool(last > start + count * width)}
        for (start, width, count), first, last, integers in zip(grids, *extent, strict=True)
    ]
    return {"bins": bins, "axes": axes, "heights": heights}


def _grid(low: float, high: float, whole: bool, bins: int) -> Grid:
    """Return bins for a range. Whole numbers never lie on an edge."""
    if whole:
        low, high = np.floor(low), np.ceil(high)
        width = np.ceil((high - low + 1) / bins)
        return low - 0.5, width, int((high - low) // width) + 1
    needed = (high - low) / (bins - 1) or abs(low) / 10 or 1.0
    widths = _ROUND_WIDTHS * 10.0 ** np.floor(np.log10(needed))
    width = widths[np.argmax(widths >= needed)]
    start = np.floor(low / width) * width
    return start, width, int(np.clip(np.ceil((high - start) / width), 1, bins))


def _count(
    rows: SampleReader, own: DataUnits, grids: np.ndarray, bins: int, units: np.ndarray
) -> tuple[np.ndarray, _Extent]:
    samples, weight, offsets, *_ = rows.take(units)
    mass = np.zeros((len(units), len(grids), bins))
    least, most, fraction = np.array([[np.inf], [-np.inf], [0]]).repeat(len(grids), axis=1)
    _add_rows(samples, weight, offsets, own.center, own.spread, grids, mass, least, most, fraction)
    size = np.maximum(-least, most)
    rounding = 1e-14 * size * own.scaled  # which undoing the scale leaves
    heights = np.rint(255 * (mass / mass.max(axis=2, keepdims=True))).astype(np.uint8)
    return heights, _Extent(least, most, (fraction <= rounding) & (size < _LARGEST_WHOLE))


@kernel()
def _add_rows(
    samples: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    center: np.ndarray,
    spread: np.ndarray,
    grids: np.ndarray,
    mass: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    fraction: np.ndarray,
) -> None:
    """`fraction` becomes each feature's greatest distance from a whole number."""
    for unit in range(len(mass)):
        for row in range(offsets[unit], offsets[unit + 1]):
            for j in range(len(grids)):
                value = center[j] + spread[j] * samples[row, j]
                least[j], most[j] = min(least[j], value), max(most[j], value)
                fraction[j] = max(fraction[j], abs(value - np.rint(value)))
                place = (value - grids[j, 0]) / grids[j, 1]
                mass[unit, j, int(min(place, grids[j, 2] - 1)) if place > 0 else 0] += weight[row]
