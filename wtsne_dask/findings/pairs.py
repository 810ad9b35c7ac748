"""Why two units are as far apart as they are, and which units are near one."""

from dataclasses import replace

import numpy as np
import xarray as xr

from wtsne_dask.distances.local import pair_distances
from wtsne_dask.distances.scanned import scanned
from wtsne_dask.distances.summaries import checked_moments
from wtsne_dask.errors import InputError
from wtsne_dask.execution.memory import task_memory
from wtsne_dask.findings.traits import correlations
from wtsne_dask.kernels.bures import bures_pairs
from wtsne_dask.kernels.moments import Moments, unit_moments
from wtsne_dask.kernels.transport import pair_bytes, pair_seconds
from wtsne_dask.options.metric import Metric
from wtsne_dask.schema import RunRecord
from wtsne_dask.units.layout import select_units, text_array
from wtsne_dask.units.lookup import find_unit
from wtsne_dask.units.names import describe
from wtsne_dask.units.packed import PackedUnits

PARTS = ("location", "spread", "correlation", "non-Gaussian")
NEAREST = 10
LONGEST_SOLVE = 600  # seconds
_FIRST, _SECOND = np.array([0]), np.array([1])
# A part this far below the whole is rounding, and has no features behind it.
_NEGLIGIBLE = 1e-9


def explain(run: xr.Dataset, a: object, b: object = None) -> xr.Dataset:
    """Split the distance between units `a` and `b`, or list the units nearest to `a`.

    `run` is a run or plain units. A unit is given by its id, with or without "/", or by name.

    For a pair, `squared(part)` holds location, spread, correlation and the non-Gaussian
    remainder, which sum to the square of `exact`, and `behind(part)` names their features.
    `gaussian_plain` is the root of the first three parts, and `gaussian` what the Gaussian method
    measures at λ = ½. A run adds `mapped`, the distance under its own options.
    For one unit, the result is `distance(unit)`, ascending.
    """
    if b is None:
        return _nearest(run, find_unit(scanned(run).dataset, a))
    positions, packed, moments = load_pair(run, a, b)
    metric = RunRecord.of(run).options(Metric)
    _check_solvable(run, positions, packed, metric.p)

    def measure(metric: Metric) -> float:
        return float(pair_distances(packed, _FIRST, _SECOND, metric)[0])

    covariance = moments.factor @ moments.factor.transpose(0, 2, 1)
    spread = np.linalg.norm(moments.factor, axis=2)
    correlation = correlations(covariance, *np.indices(covariance.shape[1:]))
    location, scale = mean_gap(moments) ** 2, np.diff(spread, axis=0)[0] ** 2
    bures = bures_pairs(moments.factor, moments.factor, _FIRST, _SECOND)[0]
    shape = measure(Metric(method="exact", lam=1)) ** 2
    # Σ(σ₁ − σ₂)² ≤ Bures² ≤ shape², so only rounding is clipped.
    squared = np.array([location.sum(), scale.sum(), bures - scale.sum(), shape - bures]).clip(0)

    features = run["feature"].values
    first, second, gaps = correlation_gaps(covariance)
    pairs = np.array([f"{features[i]} × {features[j]}" for i, j in zip(first, second, strict=True)])
    behind = [
        _leading(features, location),
        _leading(features, scale),
        _leading(pairs, gaps),
        _leading(features, _marginal_remainders(packed), _NEGLIGIBLE * shape)
        or "the joint shape, not one feature",
    ]
    behind = np.where(squared > _NEGLIGIBLE * squared.sum(), behind, "").tolist()
    explained = xr.Dataset(
        {
            "squared": ("part", squared),
            "behind": ("part", text_array(behind)),
            "exact": np.sqrt(location.sum() + shape),
            "gaussian": measure(Metric()),
            "gaussian_plain": np.sqrt(location.sum() + bures),
            "mean": (("unit", "feature"), moments.mean + moments.mean_residual),
            "spread": (("unit", "feature"), spread),
            "correlation": (("unit", "feature", "other_feature"), correlation),
        },
        coords={"part": text_array(PARTS), "feature": features, "other_feature": features},
    )
    if "summary" in run.attrs:
        solved = replace(metric, lam=1) == Metric(method="exact", lam=1) if metric.p == 2 else False
        weighted = np.sqrt(np.dot(metric.blend, [location.sum(), shape]))
        explained["mapped"] = weighted if solved else measure(metric)
    return explained.assign(_who(run, positions))


def load_pair(run: xr.Dataset, a: object, b: object) -> tuple[np.ndarray, PackedUnits, Moments]:
    """Return the positions, samples and moments of two different units."""
    source = scanned(run)
    positions = np.array([find_unit(run, a), find_unit(run, b)])
    if positions[0] == positions[1]:
        raise InputError(f"{a!r} and {b!r} are both {describe(run, positions[0])}. Name two units.")
    packed = source.rows.take(positions)
    return positions, packed, checked_moments(packed, source.ids[positions])


def mean_gap(pair: Moments) -> np.ndarray:
    """Return the second mean less the first, with the digits that an offset would swallow."""
    return (np.diff(pair.mean, axis=0) + np.diff(pair.mean_residual, axis=0))[0]


def correlation_gaps(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all pairs of features, and about how much each adds to two units' Bures².

    This is the leading term for weak correlations. It serves to rank the pairs, and no more.
    """
    first, second = np.triu_indices(covariance.shape[1], 1)
    change = np.nan_to_num(np.diff(correlations(covariance, first, second), axis=0)[0])
    variance = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)).prod(axis=0)
    total = variance[first] + variance[second]
    weight = variance[first] * variance[second] / np.where(total > 0, total, 1)
    return first, second, np.where(np.abs(change) > _NEGLIGIBLE, weight * change**2, 0)


def _leading(names: np.ndarray, amounts: np.ndarray, floor: float = 0) -> str:
    """Name up to three leaders, leaving out those far behind the first."""
    order = np.argsort(-amounts, kind="stable")[:3]
    return ", ".join(names[at] for at in order if amounts[at] > max(floor, amounts[order[0]] / 5))


def _marginal_remainders(packed: PackedUnits) -> np.ndarray:
    """Return each feature's non-Gaussian remainder when it is looked at alone."""
    remainders = []
    for column in packed.samples.T:
        alone = packed._replace(samples=np.ascontiguousarray(column[:, None]))
        shape = pair_distances(alone, _FIRST, _SECOND, Metric(method="exact", lam=1))[0]
        spread = unit_moments(alone).factor.ravel()
        remainders.append(shape**2 - (spread[0] - spread[1]) ** 2)
    return np.array(remainders)


def _check_solvable(run: xr.Dataset, positions: np.ndarray, packed: PackedUnits, p: float) -> None:
    n, m = (len(np.unique(packed.unit(unit)[0], axis=0)) for unit in (0, 1))
    d = packed.samples.shape[1]
    memory, seconds = pair_bytes(n, m, d, p), pair_seconds(n, m, d, p)
    if memory > task_memory() or seconds > LONGEST_SOLVE:
        a, b = (describe(run, position) for position in positions)
        raise InputError(
            f"{a} and {b} have {n:,} and {m:,} distinct rows. Solving them exactly would take "
            f"about {memory / 2**30:,.1f} GiB and {seconds / 60:,.0f} min. "
            "Run again with --max-samples 5000, and explain that run."
        )


def _nearest(run: xr.Dataset, position: int) -> xr.Dataset:
    if "index" in run and "distance" in run:
        index, distance = (run[name][position].values for name in ("index", "distance"))
    else:
        from wtsne_dask.distances.neighbors.nearest import cross_neighbors

        alone, k = select_units(run, [run["unit"].values[position]]), NEAREST + 1
        found = cross_neighbors(
            alone, run, min(k, run.sizes["unit"]), RunRecord.of(run).options(Metric)
        )
        index, distance = found["index"].values[0], found["distance"].values[0]
    others = np.flatnonzero(index != position)[:NEAREST]
    nearest = _who(run, index[others]).assign(distance=("unit", distance[others]))
    return nearest.assign_attrs(unit=run["unit"].values[position])


def _who(run: xr.Dataset, positions: np.ndarray) -> xr.Dataset:
    """Return the ids, names, labels, sizes and clusters of some units."""
    known = [name for name in ("row_size", "cluster", "noise") if name in run]
    return run[known].isel(unit=positions).drop_attrs()
