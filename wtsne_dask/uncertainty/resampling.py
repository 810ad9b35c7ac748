"""The bootstrap: do clusters and distances survive drawing each unit's rows again?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.clusters.clustering import cluster
from wtsne_dask.clusters.leiden import leiden
from wtsne_dask.distances.local import local_neighbors, pair_distances
from wtsne_dask.distances.neighbors.route import nearest_units
from wtsne_dask.distances.scanned import ScannedUnits, scanned
from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.checks import CheckOptions
from wtsne_dask.options.clusters import ClusterOptions
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.metric import Metric
from wtsne_dask.schema import Notes
from wtsne_dask.uncertainty.replicates import (
    Blocks,
    block_name,
    check_rows_fit,
    load_blocks,
    repeat,
)
from wtsne_dask.units.layout import check_enough_units, text_array
from wtsne_dask.units.lookup import find_unit
from wtsne_dask.units.packed import PackedUnits

LEVEL = 0.95
BOUNDS = ["estimate", "low", "high"]
UNSTABLE = 0.6
ENOUGH_FOR_INTERVALS = 100


@with_keywords()
def bootstrap(
    units: xr.Dataset,
    *,
    resamples: int = 100,
    pair: Sequence[str] | None = CheckOptions.pair,
    metric: Metric,
    clustering: ClusterOptions,
) -> xr.Dataset:
    """Resample rows (or the primary sampling units) within units, and cluster again each time.

    Returns `cluster`, `stability` (the mean Jaccard overlap of a unit's cluster with its cluster
    in each resample; NaN if there is one cluster) and its mean by cluster, `cluster_stability`.
    With `pair`, two ids or names, `interval(part, bound)` has 95% intervals for their distance.
    """
    check_count("resamples", resamples, 1)
    options = CheckOptions(bootstrap=resamples, pair=pair, seed=clustering.seed)
    source = scanned(units)
    check_enough_units(len(source.ids))
    check_bootstrap(source, options)
    neighbors = nearest_units(source, clustering.neighbors_needed(len(source.ids)), metric)
    clusters = cluster(neighbors, options=clustering)
    found = bootstrap_with(source, clusters, metric, clustering, options)
    found.attrs = (Notes(Notes.of(clusters).warnings) + Notes.of(found)).attrs()
    return found.assign(cluster=("unit", clusters.values))


def check_bootstrap(source: ScannedUnits, options: CheckOptions) -> None:
    """Refuse, before any distance is measured, a bootstrap that could not be done."""
    if options.bootstrap:
        check_rows_fit(source, "--bootstrap")
        _find_pair(source, options)


def bootstrap_with(
    units: xr.Dataset | ScannedUnits,
    clusters: xr.DataArray,
    metric: Metric,
    cluster_options: ClusterOptions,
    options: CheckOptions,
) -> xr.Dataset:
    """`bootstrap`, for clusters that were found with this metric and these options."""
    source, labels = scanned(units), np.asarray(clusters)
    check_bootstrap(source, options)
    blocks, pair = load_blocks(source), _find_pair(source, options)
    stability, parts = np.zeros(len(labels)), []
    for overlap, distances in repeat(
        _resample,
        blocks,
        *(labels, pair, metric, cluster_options),
        count=options.bootstrap,
        seed=options.seed,
        stage="bootstrap",
    ):
        stability += overlap
        parts.append(distances)
    stability /= options.bootstrap
    by_cluster = np.bincount(labels, stability) / np.bincount(labels)

    defined = len(by_cluster) > 1
    summary: dict[str, Any] = {
        "resamples": int(options.bootstrap),
        "resampled": block_name(source),
        "mean_stability": float(stability.mean()) if defined else None,
        "cluster_stability": by_cluster.tolist() if defined else None,
    }
    found = xr.Dataset(
        {"stability": ("unit", stability), "cluster_stability": ("cluster_id", by_cluster)},
        coords={"unit": source.ids, "cluster_id": np.arange(len(by_cluster))},
    )
    if pair is not None:
        observed = _pair_parts(source.rows.take(pair), metric)
        found["interval"] = interval = _intervals(observed, parts)
        summary["pair"] = {"units": source.ids[pair].tolist(), "level": LEVEL}
        for part, bounds in zip(observed, interval.values.tolist(), strict=True):
            summary["pair"][part] = dict(zip(BOUNDS, bounds, strict=True))
    warnings = _warnings(source, blocks, by_cluster, options)
    return found.assign_attrs(Notes(warnings, _findings(summary), {"bootstrap": summary}).attrs())


def _find_pair(source: ScannedUnits, options: CheckOptions) -> np.ndarray | None:
    if options.pair is None:
        return None
    one, other = (find_unit(source.dataset, wanted) for wanted in options.pair)
    if one == other:
        raise InputError(f"{listed(options.pair)} are the same unit. A pair needs two.")
    return np.array([one, other])


def _resample(
    blocks: Blocks,
    labels: np.ndarray,
    pair: np.ndarray | None,
    metric: Metric,
    options: ClusterOptions,
    rng: np.random.Generator,
) -> tuple[np.ndarray | float, dict[str, float]]:
    """Return each unit's overlap, and the pair's distances, in one resample."""
    counts = np.diff(blocks.edges)
    drawn = np.repeat(blocks.edges[:-1], counts) + rng.integers(np.repeat(counts, counts))
    packed = blocks.dealt(drawn)
    parts = {} if pair is None else _pair_parts(packed.take(pair), metric)
    if not labels.any():
        return np.nan, parts
    index, _ = local_neighbors(packed, options.neighbors_needed(len(labels)), metric)
    return jaccard(labels, leiden(index, options)), parts


def jaccard(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return, for each unit, the overlap of its clusters in two clusterings."""
    _, cell, sizes = np.unique(one * len(one) + other, return_inverse=True, return_counts=True)
    both = sizes[cell]
    return both / (np.bincount(one)[one] + np.bincount(other)[other] - both)


def _pair_parts(two: PackedUnits, metric: Metric) -> dict[str, float]:
    lams = {"distance": metric.lam} | ({"mean": 0, "shape": 1} if metric.p == 2 else {})
    first, second = np.array([[0], [1]])
    return {
        part: pair_distances(two, first, second, replace(metric, lam=lam))[0]
        for part, lam in lams.items()
    }


def _intervals(observed: dict[str, float], resampled: list[dict[str, float]]) -> xr.DataArray:
    """Lay the spread of the resampled distances around the observed one.

    A resample carries sampling noise twice, so plain percentiles lie too high, for the exact
    method often wholly above the observed distance.
    """
    rows = []
    for part, estimate in observed.items():
        values = [one[part] for one in resampled]
        low, middle, high = np.quantile(values, [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2])
        rows.append([estimate, max(estimate + (low - middle), 0), estimate + (high - middle)])
    coords = {"part": text_array(observed), "bound": text_array(BOUNDS)}
    return xr.DataArray(rows, coords, ("part", "bound"))


def _findings(summary: dict[str, Any]) -> list[str]:
    findings = []
    if by_cluster := summary["cluster_stability"]:
        findings.append(
            f"Mean stability over {summary['resamples']:,} resamples: "
            f"{summary['mean_stability']:.2f} (clusters from {min(by_cluster):.2f} to "
            f"{max(by_cluster):.2f})."
        )
    if pair := summary.get("pair"):
        (one, other), (estimate, low, high) = pair["units"], pair["distance"].values()
        findings.append(
            f"Distance from {one!r} to {other!r}: {estimate:.3g} ({LEVEL:.0%} interval "
            f"{low:.3g} to {high:.3g})."
        )
    return findings


def _warnings(
    source: ScannedUnits, blocks: Blocks, by_cluster: np.ndarray, options: CheckOptions
) -> list[str]:
    warnings = []
    if len(by_cluster) == 1:
        warnings.append("Stability is undefined for a single cluster. Raise --resolution.")
    if len(weak := np.flatnonzero(by_cluster < UNSTABLE)):
        warnings.append(
            f"{len(weak):,} of {len(by_cluster):,} clusters do not survive resampling (stability "
            f"below {UNSTABLE:g}): {listed(weak.tolist(), 10)}. Do not interpret them."
        )
    if len(fixed := source.ids[np.diff(blocks.edges) == 1]):
        block = "primary sampling unit" if "psu" in source.dataset else "row"
        warnings.append(
            f"Units with a single {block} are the same in every resample, and look more certain "
            f"than they are: {listed(fixed.tolist())}."
        )
    if options.pair is not None and options.bootstrap < ENOUGH_FOR_INTERVALS:
        warnings.append(
            f"Intervals from {options.bootstrap} resamples are too narrow. Use --bootstrap "
            f"{ENOUGH_FOR_INTERVALS} or more."
        )
    return warnings
