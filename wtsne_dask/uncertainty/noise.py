"""The distance that sampling alone would put between two independent samples of a unit."""

import numpy as np
import xarray as xr

from wtsne_dask.distances.neighbors.route import nearest_units
from wtsne_dask.distances.scanned import ScannedUnits, scanned
from wtsne_dask.errors import InputError
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.metric import Metric
from wtsne_dask.options.seed import Seeded
from wtsne_dask.schema import Notes
from wtsne_dask.uncertainty.noise_curve import choose_donors, shape_noise

NEIGHBORS = 15  # how many of each unit's nearest are set against its noise
HARDLY_FARTHER = 1.2
_LEAST_FREEDOM = 4  # a unit with fewer degrees of freedom borrows the rest from the others


@with_keywords()
def sampling_noise(units: xr.Dataset, *, metric: Metric, options: Seeded) -> xr.Dataset:
    """Return each unit's `n_eff` (Kish) and `noise`.

    `noise` is the root mean square distance between two independent samples of the unit's size.
    attrs["summary"]["noise"] sets it against the distances to the nearest units, and
    attrs["warnings"] says when these are hardly larger.
    """
    source = scanned(units)
    if len(source.ids) < 2:
        raise InputError("Noise is set against distances, so it needs at least two units.")
    neighbors = nearest_units(source, min(NEIGHBORS, len(source.ids) - 1), metric)
    return noise_with(source, neighbors, metric, options)


def noise_with(
    units: xr.Dataset | ScannedUnits, neighbors: xr.Dataset, metric: Metric, options: Seeded
) -> xr.Dataset:
    """`sampling_noise`, given the neighbours. It reads the rows of a few units only."""
    source = scanned(units)
    donors = choose_donors(source, options.seed)
    summary: dict[str, float | None] = {"median": None, "neighbor_ratio": None}
    if not len(donors):
        noise = np.full(len(source.ids), np.nan)
        warnings = ["No unit has two different rows, so sampling noise cannot be estimated."]
    else:
        variance = _total_variance(source.moments)
        mean2 = 2 * variance / source.moments.n_eff
        mean_factor, shape_factor = metric.blend
        squared = mean_factor * mean2
        if shape_factor:
            squared += shape_factor * shape_noise(source, donors, variance, metric, options.seed)
        if "psu" in source.dataset:
            summary["design_effect"] = effect = source.design_effect
            squared += (mean_factor if metric.p == 2 else 1) * (effect - 1) * mean2
        noise = np.sqrt(squared)
        ratio = _neighbor_ratio(neighbors, squared)
        summary |= {"median": float(np.median(noise)), "neighbor_ratio": ratio}
        warnings = _warnings(ratio)
    return xr.Dataset(
        {"n_eff": ("unit", source.moments.n_eff), "noise": ("unit", noise)},
        coords={"unit": source.ids},
        attrs=Notes(warnings, measures={"noise": summary}).attrs(),
    )


def _total_variance(moments: Moments) -> np.ndarray:
    """Estimate the trace of each unit's population covariance."""
    squares = np.einsum("uij,uij->u", moments.factor, moments.factor) * moments.n_eff
    freedom = moments.n_eff - 1
    borrowed = np.maximum(_LEAST_FREEDOM - freedom, 0)
    pooled = squares.sum() / max(freedom.sum(), np.finfo(float).eps)
    return (squares + borrowed * pooled) / (freedom + borrowed)


def _neighbor_ratio(neighbors: xr.Dataset, squared: np.ndarray) -> float | None:
    """Return the median of a near pair's distance over what the noise of its two units gives."""
    some = slice(None, None, -(-len(squared) // 50_000))
    index, distance = (neighbors[name][some, :NEIGHBORS].values for name in ("index", "distance"))
    expected = np.sqrt((squared[some, None] + squared[index]) / 2)
    noisy = expected > 0
    return float(np.median(distance[noisy] / expected[noisy])) if noisy.any() else None


def _warnings(ratio: float | None) -> list[str]:
    if ratio is None or ratio >= HARDLY_FARTHER:
        return []
    return [
        f"Neighbouring units are typically only {ratio:.2f} times as far apart as sampling noise "
        "alone would put them. Who lies next to whom is largely chance, and small units may look "
        "like outliers. Test the structure with --permutations and --bootstrap, or form larger "
        "units (--unit, --min-samples)."
    ]
