"""Explanations as plain text for a terminal."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from wtsne_dask.findings.pairs import explain
from wtsne_dask.findings.profiles import barycenter_caveat, cluster_profiles, rank_correlations
from wtsne_dask.findings.traits import spreads
from wtsne_dask.options.metric import Metric
from wtsne_dask.schema import RunRecord
from wtsne_dask.units.lookup import find_unit
from wtsne_dask.units.names import describe, printable

_MOST_CLUSTERS, _MOST_TRAITS, _MOST_PAIRS, _MOST_FEATURES = 30, 5, 5, 12


def about_pair(run: xr.Dataset, a: str, b: str) -> str:
    """Return the parts of a pair's distance, and both units' moments."""
    pair, metric = explain(run, a, b), RunRecord.of(run).options(Metric)
    squared = pair["squared"].values
    parts = [
        [part, f"{amount:#.4g}", f"{amount / (squared.sum() or 1):.1%}", behind]
        for part, amount, behind in zip(
            pair["part"].values, squared, pair["behind"].values, strict=True
        )
    ]
    used = f"λ = {metric.lam:g}" if metric.p == 2 else f"p = {metric.p:g}"
    used += f", {metric.covariance}" * (metric.covariance != "full")
    distances = {
        "exact": "exact",
        "gaussian": "Gaussian",
        "gaussian_plain": "Gaussian with plain covariances",
        "mapped": f"in this run ({metric.method}, {used})",
    }
    mean, spread = pair["mean"].values, pair["spread"].values
    gap = (np.diff(mean, axis=0) ** 2 + np.diff(spread, axis=0) ** 2)[0]
    features = [
        [pair["feature"].values[at], *map(_moments, mean[:, at], spread[:, at])]
        for at in np.argsort(-gap, kind="stable")[:_MOST_FEATURES]
    ]
    blocks = [
        [f"{side}: {_unit(pair, at)}" for at, side in enumerate("AB")],
        _table(
            ["part", "squared", "share", "mainly"],
            [*parts, ["total", f"{squared.sum():#.4g}", "", ""]],
            "<>><",
        ),
        _table(
            ["distance", ""],
            [
                [title, f"{pair[name].item():.6g}"]
                for name, title in distances.items()
                if name in pair
            ],
            "<<",
        ),
        _table(["mean ± spread", "A", "B"], features, "<>>")
        + _more(len(gap), len(features), "features"),
        ["The non-Gaussian part includes the gaps between finite samples, even of one Gaussian."],
    ]
    return _joined(blocks)


def about_unit(run: xr.Dataset, a: str) -> str:
    """Return a unit's nearest units."""
    nearest, position = explain(run, a), find_unit(run, a)
    rows = [
        [f"{distance:#.4g}", str(nearest["cluster"].values[at]), describe(nearest, at)]
        for at, distance in enumerate(nearest["distance"].values)
    ]
    noise = [f"sampling noise: {run['noise'].values[position]:.4g}"] if "noise" in run else []
    table = _table(["distance", "cluster", "nearest units"], rows, ">><")
    return _joined([[_unit(run, position), *noise], table])


def about_clusters(run: xr.Dataset) -> str:
    """Return each cluster's profile, and the correlations that follow the map."""
    profiles = cluster_profiles(run)
    count = profiles.sizes["cluster"]
    blocks = [_profile(run, profiles.isel(cluster=at)) for at in range(min(count, _MOST_CLUSTERS))]
    blocks.append(_more(count, _MOST_CLUSTERS, "clusters"))
    ranking = rank_correlations(run).dropna("pair")[:_MOST_PAIRS]
    pairs = [[pair, f"{score:.2f}"] for pair, score in ranking.to_series().items()]
    if pairs:
        blocks.append(_table(["follows the map", "Moran's I"], pairs, "<>"))
    return _joined(blocks)


def _profile(run: xr.Dataset, profile: xr.Dataset) -> list[str]:
    typical = describe(run, find_unit(run, profile["typical"].item()))
    number, size = profile["cluster"].item(), profile["size"].item()
    lines = [f"Cluster {number}: {size:,} units, most typical {typical}"]
    trait, inside, outside, effect = (
        profile[name].values.ravel() for name in ("trait", "inside", "outside", "effect")
    )
    traits = [
        [trait[at], *_apart(inside[at], outside[at]), f"{effect[at]:+.1f} sd"]
        for at in np.argsort(-np.abs(effect), kind="stable")[:_MOST_TRAITS]
        if trait[at]
    ]
    if traits:
        lines += _table(["set apart by", "here", "others", "effect"], traits, "<>>>")
    center = map(_moments, profile["mean"].values, spreads(profile["covariance"].values))
    features = list(map(list, zip(profile["feature"].values, center, strict=True)))
    lines += _table(["barycentre", "mean ± spread"], features[:_MOST_FEATURES], "<>")
    lines += _more(len(features), _MOST_FEATURES, "features")
    lines += filter(None, [barycenter_caveat(profile)])
    return [lines[0], *(f"  {line}" for line in lines[1:])]


def _unit(units: xr.Dataset, position: int) -> str:
    cluster = f", cluster {units['cluster'].values[position]}" if "cluster" in units else ""
    return f"{describe(units, position)}, {units['row_size'].values[position]:,} rows{cluster}"


def _digits(value: float, scale: float) -> str:
    """Spell a value with enough digits to show a difference of `scale`."""
    digits = np.log10(abs(value) / scale) + 3 if value and scale else 3
    return f"{value:#.{int(np.clip(digits, 3, 15))}g}".removesuffix(".")


def _moments(mean: float, spread: float) -> str:
    return f"{_digits(mean, spread)} ± {_digits(spread, spread)}"


def _apart(first: float, second: float) -> list[str]:
    return [_digits(value, abs(first - second)) for value in (first, second)]


def _more(count: int, shown: int, what: str) -> list[str]:
    return [f"and {count - shown:,} more {what}"] * (count > shown)


def _table(head: list[str], rows: Sequence[list[str]], alignment: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignment, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in (head, *rows)]


def _joined(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks if lines)
