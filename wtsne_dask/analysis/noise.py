"""The distance that sampling alone would put between two independent samples of a unit."""

import numpy as np
import xarray as xr

from wtsne_dask.analysis.noise_curve import choose_donors, shape_noise
from wtsne_dask.distances.route import nearest_units
from wtsne_dask.distances.source import UnitSource, as_source
from wtsne_dask.distances.tasks import gather_tasks
from wtsne_dask.errors import InputError
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.kernels.ragged import offsets_of
from wtsne_dask.options.metric import Metric
from wtsne_dask.options.seed import Seeded
from wtsne_dask.progress import showing
from wtsne_dask.store.rows import Rows

NEIGHBORS = 15  # how many of each unit's nearest are set against its noise
HARDLY_FARTHER = 1.2
_LEAST_FREEDOM = 4  # a unit with fewer degrees of freedom borrows the rest from the others


def sampling_noise(
    units: xr.Dataset,
    *,
    method: str = Metric.method,
    lam: float = Metric.lam,
    p: float = Metric.p,
    covariance: str = Metric.covariance,
    seed: int = Seeded.seed,
    progress: bool = False,
) -> xr.Dataset:
    """Return each unit's `n_eff` (Kish) and `noise`.

    `noise` is the root mean square distance between two independent samples of the unit's size.
    attrs["summary"]["noise"] sets it against the distances to the nearest units, and
    attrs["warnings"] says when these are hardly larger.
    """
    metric, options = Metric(method=method, lam=lam, p=p, covariance=covariance), Seeded(seed=seed)
    source = as_source(units)
    if len(source.ids) < 2:
        raise InputError("Noise is set against distances, so it needs at least two units.")
    with showing(progress):
        neighbors = nearest_units(source, min(NEIGHBORS, len(source.ids) - 1), metric)
        return noise_with(source, neighbors, metric, options)


def noise_with(
    units: xr.Dataset | UnitSource, neighbors: xr.Dataset, metric: Metric, options: Seeded
) -> xr.Dataset:
    """`sampling_noise`, given the neighbours. It reads the rows of a few units only."""
    source = as_source(units)
    donors = choose_donors(source, options.seed)
    summary: dict[str, float | None] = {"median": None, "neighbor_ratio": None}
    if not len(donors):
        noise = np.full(len(source.ids), np.nan)
        warnings = ["No unit has two different rows, so sampling noise cannot be estimated."]
    else:
        variance = _total_variance(source.moments)
        mean2 = 2 * variance / source.moments.n_eff
        mean_weight, shape_weight = metric.weights
        squared = mean_weight * mean2
        if shape_weight:
            squared += shape_weight * shape_noise(source, donors, variance, metric, options.seed)
        if "psu" in source.dataset:
            summary["design_effect"] = effect = _design_effect(source, donors)
            squared += (mean_weight if metric.p == 2 else 1) * (effect - 1) * mean2
        noise = np.sqrt(squared)
        ratio = _neighbor_ratio(neighbors, squared)
        summary |= {"median": float(np.median(noise)), "neighbor_ratio": ratio}
        warnings = _warnings(ratio)
    return xr.Dataset(
        {"n_eff": ("unit", source.moments.n_eff), "noise": ("unit", noise)},
        coords={"unit": source.ids},
        attrs={"summary": {"noise": summary}, "warnings": warnings},
    )


def _total_variance(moments: Moments) -> np.ndarray:
    """Estimate the trace of each unit's population covariance."""
    squares = np.einsum("uij,uij->u", moments.factor, moments.factor) * moments.n_eff
    freedom = moments.n_eff - 1
    borrowed = np.maximum(_LEAST_FREEDOM - freedom, 0)
    pooled = squares.sum() / max(freedom.sum(), np.finfo(float).eps)
    return (squares + borrowed * pooled) / (freedom + borrowed)


def _design_effect(source: UnitSource, donors: np.ndarray) -> float:
    """Return how much primary sampling units inflate the variance of a typical unit's mean."""
    offsets, psu = offsets_of(source.sizes), source.dataset["psu"].variable
    jobs = [(unit, psu[offsets[unit] : offsets[unit + 1]].values) for unit in donors]
    parts = gather_tasks(_clustered_variance, jobs, stage="noise", shared=(source.rows,))
    freedom, effect = np.array(parts).T
    return max(float(np.average(effect, weights=freedom)), 1.0) if freedom.any() else 1.0


def _clustered_variance(rows: Rows, unit: int, psu: np.ndarray) -> tuple[int, float]:
    """Return one unit's degrees of freedom, and its mean's variance by PSUs over that by rows."""
    samples, weight, _ = rows.take(np.array([unit]))
    samples, psu, weight = samples[weight > 0], psu[weight > 0], weight[weight > 0] / weight.sum()
    scores = weight[:, None] * (samples - weight @ samples)
    names, group = np.unique(psu, return_inverse=True)
    if len(names) < 2:
        return 0, 1.0
    by_psu = sum((np.bincount(group, column) ** 2).sum() for column in scores.T)
    by_row = (scores**2).sum()
    return len(names) - 1, by_psu / (1 - 1 / len(names)) / (by_row / (1 - 1 / len(psu)))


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
