"""Everything that the page knows about a run."""

import json
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex

from wtsne_dask import __version__
from wtsne_dask.findings.profiles import barycenter_caveat, cluster_profiles, rank_correlations
from wtsne_dask.findings.traits import correlations, sample_positions, spreads
from wtsne_dask.views import coloring
from wtsne_dask.views.clusters import central_members, cluster_colors
from wtsne_dask.views.coloring import Classes, Scale, per_unit_names, resolve
from wtsne_dask.views.report.budget import LEADING_PAIRS, Detail, choose_detail
from wtsne_dask.views.report.frames import slider_content, slider_path, standardized
from wtsne_dask.views.report.histograms import histograms

MOST_PROFILES = 200
SMALL_UNIT = 10  # rows
_MOST_KEY_VALUES = 1_000
# Timings and the like are left out, so that the same run gives the same page.
_SUMMARY = (
    *("command", "parameters", "rows_read", "rows_used", "rows_dropped", "units_dropped"),
    *("knn_accuracy", "ari", "findings", "warnings"),
)


def content_of(run: xr.Dataset, sweep: xr.Dataset | None) -> dict[str, Any]:
    """Return lists, text, finite numbers and typed arrays. Arrays have a row per shown unit."""
    n, d = run.sizes["unit"], run.sizes["feature"]
    columns, path = _columns(run), slider_path(run, sweep)
    frames = 1 + (0 if path is None else path.sizes["frame"])
    detail = choose_detail(n, d, len(columns) + frames * run.sizes["axis"], _text_bytes(run))
    profiles = cluster_profiles(run)
    largest = profiles.isel(
        cluster=np.argsort(-profiles["size"].values, kind="stable")[:MOST_PROFILES]
    )
    typical = run.indexes["unit"].get_indexer(largest["typical"].values)
    shown = np.union1d(sample_positions(n, detail.units), typical)

    points, ranking = standardized(run["embedding"].values[shown]), rank_correlations(run)
    summary = run.attrs.get("summary", {})
    return {
        "version": __version__,
        "summary": json.loads(
            json.dumps({key: summary.get(key) for key in _SUMMARY}), parse_constant=lambda _: None
        ),
        "totals": {
            "units": n,
            "rows": run.sizes["sample"],
            "clusters": profiles.sizes["cluster"],
            "small": (run["row_size"].values < SMALL_UNIT).sum(),
            "smallSize": SMALL_UNIT,
        },
        "omitted": _omitted(run, detail, len(shown), profiles.sizes["cluster"]),
        "ids": run["unit"].values[shown].tolist(),
        "names": run["name"].values[shown].tolist() if "name" in run else None,
        "axes": run.sizes["axis"],
        "points": points.astype(np.float32),
        "slider": None if path is None else slider_content(points, path, shown),
        "columns": {key: _column(column, run, shown) for key, column in columns.items()},
        **_moments(run, shown, ranking[: detail.pairs]),
        "histograms": histograms(run, shown, detail.bins) if detail.bins else None,
        "neighbors": _neighbors(run, shown, detail.neighbors),
        "profiles": _profiles(
            largest, np.searchsorted(shown, typical), run["cluster"].values[shown], points
        ),
        "ranking": [
            {"key": key, "score": score}
            for key, score in ranking.dropna("pair")[:LEADING_PAIRS].to_series().items()
        ],
        "palettes": {
            "missing": coloring.MISSING,
            "sequential": _ramp(coloring.SEQUENTIAL),
            "diverging": _ramp(coloring.DIVERGING),
        },
    }


def _columns(run: xr.Dataset) -> dict[str, Classes | Scale]:
    """Return the per-unit values worth a colour. A key part that is nearly an id is not."""
    found = {name: resolve(run, name) for name in per_unit_names(run)}

    def order(item: tuple[str, Classes | Scale]) -> tuple[bool, ...]:
        return item[0] != "cluster", item[0] != "label", isinstance(item[1], Scale), item[0] != "n"

    return {
        name: column
        for name, column in sorted(found.items(), key=order)
        if isinstance(column, Scale)
        or name in ("cluster", "label")
        or len(column.names) <= _MOST_KEY_VALUES
    }


def _text_bytes(run: xr.Dataset) -> float:
    """Return the bytes of text per unit, counting each label once."""
    some = sample_positions(run.sizes["unit"], 100_000)
    text = [run[name].values[some].tolist() for name in ("unit", "name") if name in run]
    text += [list(set(run["label"].values[some].tolist()))] if "label" in run else []
    spelled = json.dumps(text, separators=(",", ":"))
    return (len(spelled) + 5 * spelled.count("<")) / len(some)


def _column(column: Classes | Scale, run: xr.Dataset, shown: np.ndarray) -> dict[str, Any]:
    if isinstance(column, Scale):
        return {"title": column.title, "values": column.values[shown].astype(np.float32)}
    present, codes = np.unique(np.append(column.codes[shown], -1), return_inverse=True)
    names = [column.names[code] for code in present[1:]]
    content = {"title": column.title, "codes": (codes[:-1] - 1).astype(np.int32), "names": names}
    if column.clusters:
        points = run["embedding"].values[:, :2]
        colors = cluster_colors(points, column)
        keyed = [[at, colors[code], 0] for at, code in enumerate(present[1:])]
        return content | {"keyed": keyed, "rest": column.rest}
    kept, position = column.largest(coloring.MOST_CLASSES), {n: at for at, n in enumerate(names)}
    styles = zip(kept.names, kept.colors, kept.variants, strict=True)
    keyed = [[position[name], color, marker] for name, color, marker in styles if name in position]
    return content | {"keyed": keyed, "rest": kept.rest}


def _moments(run: xr.Dataset, shown: np.ndarray, pairs: xr.DataArray) -> dict[str, Any]:
    """Means are measured from an origin, because 32 bits cannot hold a large offset."""
    mean, covariance = run["mean"].values[shown], run["covariance"].values
    origin, features = mean.mean(axis=0), run.indexes["feature"]
    first, second = (features.get_indexer(pairs[side].values) for side in ("first", "second"))
    blocks = np.array_split(shown, 1 + len(shown) * len(features) ** 2 // 2**22)
    correlation = [correlations(covariance[block], first, second) for block in blocks]
    return {
        "features": features.tolist(),
        "origin": origin.tolist(),
        "mean": (mean - origin).astype(np.float32),
        "spread": spreads(covariance)[shown].astype(np.float32),
        "pairs": np.column_stack([first, second]).tolist(),
        "correlation": np.concatenate(correlation, dtype=np.float32),
    }


def _neighbors(run: xr.Dataset, shown: np.ndarray, count: int) -> dict[str, Any]:
    """Return each unit's nearest among those shown; −1 fills a list that runs short."""
    place = np.full(run.sizes["unit"], -1, np.int32)
    place[shown] = np.arange(len(shown))
    index, distance = place[run["index"].values[shown]], run["distance"].values[shown]
    order = np.argsort(index < 0, axis=1, kind="stable")[:, :count]
    return {
        "count": order.shape[1],
        "index": np.take_along_axis(index, order, axis=1),
        "distance": np.take_along_axis(distance, order, axis=1).astype(np.float32),
    }


def _profiles(
    profiles: xr.Dataset, typical: np.ndarray, clusters: np.ndarray, points: np.ndarray
) -> list[dict[str, Any]]:
    present, codes = np.unique(clusters, return_inverse=True)
    central = dict(zip(present, central_members(points, codes), strict=True))
    value = {name: profiles[name].values for name in profiles.variables}
    numbers = ("inside", "outside", "effect")
    return [
        {
            "cluster": str(value["cluster"][at]),
            "size": value["size"][at],
            "caveat": barycenter_caveat(profiles.isel(cluster=at)),
            "typical": typical[at],
            "central": central[value["cluster"][at]],
            "mean": value["mean"][at].tolist(),
            "spread": spreads(value["covariance"][at]).tolist(),
            "traits": [
                {"key": key} | {name: value[name][at][place] for name in numbers}
                for place, key in np.ndenumerate(value["trait"][at])
                if key
            ],
        }
        for at in range(len(typical))
    ]


def _omitted(run: xr.Dataset, detail: Detail, shown: int, clusters: int) -> list[str]:
    n, d = run.sizes["unit"], run.sizes["feature"]
    notes = {
        f"This page shows {shown:,} of the {n:,} units: a random choice, and the clusters' typical "
        "units. Search and lists of nearest units cover only those. Profiles rest on all units, "
        "and units.csv lists them all.": shown < n,
        f"Of the {d * (d - 1) // 2:,} correlations per unit, this page keeps the {detail.pairs} "
        "that follow the map best.": detail.pairs < d * (d - 1) // 2,
        "Histograms are left out; means and spreads remain.": not detail.bins,
        f"Only the {MOST_PROFILES} largest of {clusters:,} clusters have a profile here.": (
            clusters > MOST_PROFILES
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _ramp(name: str) -> list[str]:
    return [to_hex(color) for color in colormaps[name](np.linspace(0, 1, 64))]
