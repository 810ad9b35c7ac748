"""What a colour stands for, and which colour it is. The figures and the report share this."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.findings.traits import correlations, spreads
from wtsne_dask.schema import RunRecord, require
from wtsne_dask.units.features import find_feature, find_feature_pair

# Petroff's ten colours (arXiv:2107.02270), which stay apart under colour-blindness.
PALETTE = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#94a4a2"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
MISSING = "#d8d8d8"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
MOST_CLASSES = 4 * len(PALETTE)
_NEAR_CLUSTERS = 8


@dataclass(frozen=True)
class Classes:
    """A class per unit: `codes` are positions in `names`, and −1 stands for none."""

    title: str
    codes: np.ndarray
    names: list[str]
    rest: str = "none"
    clusters: bool = False  # clusters lie together on the map, and other classes need not

    def largest(self, most: int) -> "Classes":
        """Keep at most so many classes, in their order, and pool the others with the missing."""
        if len(self.names) <= most:
            return self
        sizes = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))
        kept = np.sort(np.argsort(-sizes, kind="stable")[:most])
        recoded = np.full(len(self.names) + 1, -1)
        recoded[kept] = np.arange(most)
        others = len(self.names) - most
        rest = f"{others:,} other{'s' * (others > 1)}"
        return Classes(self.title, recoded[self.codes], [self.names[i] for i in kept], rest)

    @property
    def colors(self) -> list[str]:
        """Each class's colour."""
        return [PALETTE[code % len(PALETTE)] for code in range(len(self.names))]

    @property
    def variants(self) -> np.ndarray:
        """Which marker or hatching tells each class from the others of its colour."""
        return np.arange(len(self.names)) // len(PALETTE)


@dataclass(frozen=True)
class Scale:
    """A number per unit, NaN where there is none."""

    title: str
    values: np.ndarray
    diverging: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the colour bar. Among many units, a few outliers do not set them."""
        known = self.values[np.isfinite(self.values)]
        if self.diverging or not len(known):
            return -1.0, 1.0
        low, high = np.quantile(known, [0.01, 0.99], method="nearest")
        return (float(low), float(high)) if low < high else (float(known.min()), float(known.max()))


def as_map(run: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Accept a run, or the bare result of `embed`."""
    dataset = run.to_dataset(name="embedding") if isinstance(run, xr.DataArray) else run
    require(dataset, "embedding")
    if dataset["embedding"].dims != ("unit", "axis"):
        raise InputError("A map has the dimensions (unit, axis). Pick one of a sweep with sel.")
    return dataset


def per_unit_names(run: xr.Dataset) -> list[str]:
    """Return the variables that can colour a map by their name."""
    names = sorted(str(name) for name, each in run.variables.items() if each.dims == ("unit",))
    return ["n" if name == "row_size" else name for name in names if name not in ("unit", "name")]


def resolve(run: xr.Dataset, what: Any) -> Classes | Scale:
    """Turn a choice of colour, or an array with a value per unit, into values."""
    if what is None:
        what = next((name for name in ("cluster", "label") if name in run), None)
        if what is None:
            return Classes("", np.zeros(run.sizes["unit"], int), [""])
    if not isinstance(what, str):
        return _from_values(str(getattr(what, "name", None) or ""), _aligned(run, what))
    variable = "row_size" if what == "n" and "n" not in run else what
    if variable in run and run[variable].dims == ("unit",):
        found = _from_values(what, run[variable].values)
        column = RunRecord.of(run).parameters.get("label")
        return replace(found, title=str(column)) if what == "label" and column else found
    kind, _, features = what.partition(":")
    if kind not in ("mean", "spread", "correlation") or not features:
        raise InputError(
            f"Cannot show {what!r}. Choose from {listed(per_unit_names(run), 20)}, "
            "mean:FEATURE, spread:FEATURE and correlation:FEATURE,FEATURE."
        )
    require(run, "mean", "covariance")
    names, covariance = run["feature"].values, run["covariance"].values
    if kind == "correlation":
        first, second = find_feature_pair(run, features)
        values = correlations(covariance, np.array([first]), np.array([second]))[:, 0]
        return Scale(f"correlation of {names[first]} and {names[second]}", values, diverging=True)
    feature = find_feature(run, features)
    values = run["mean"].values if kind == "mean" else spreads(covariance)
    return Scale(f"{kind} of {names[feature]}", values[:, feature])


def cluster_colors(points: np.ndarray, clusters: Classes) -> list[str]:
    """Give each cluster a colour. Where colours must repeat, they do so far apart on the map."""
    count = len(clusters.names)
    if count <= len(PALETTE):
        return clusters.colors
    from scipy.spatial import KDTree

    centers = points[central_members(points, clusters.codes)]
    near = KDTree(centers).query(centers, _NEAR_CLUSTERS + 1)[1].tolist()
    adjacent = [set(row) for row in near]
    for cluster, row in enumerate(near):
        for other in row:
            adjacent[other].add(cluster)
    chosen: list[str] = []
    for cluster in range(count):
        taken = {chosen[other] for other in adjacent[cluster] if other < cluster}
        turn = [PALETTE[(cluster + step) % len(PALETTE)] for step in range(len(PALETTE))]
        chosen.append(next((color for color in turn if color not in taken), turn[0]))
    return chosen


def central_members(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each class's member nearest to its median: the median may lie between two parts."""
    known = np.flatnonzero(codes >= 0)
    points, codes = points[known], codes[known]
    medians = pd.DataFrame(points).groupby(codes).transform("median").to_numpy()
    offset = pd.Series(((points - medians) ** 2).sum(axis=1))
    return known[offset.groupby(codes).idxmin().to_numpy()]


def _aligned(run: xr.Dataset, values: Any) -> np.ndarray:
    """Values labelled by unit id are matched by id, and others by position."""
    if isinstance(values, xr.DataArray) and "unit" in values.indexes and values.ndim == 1:
        values = values.to_series()
    if isinstance(values, pd.Series) and values.index.isin(run.indexes["unit"]).any():
        return values.reindex(run.indexes["unit"]).to_numpy()
    if np.shape(values) != (run.sizes["unit"],):
        raise InputError(
            f"Expected a value for each of {run.sizes['unit']:,} units, "
            f"not an array of shape {np.shape(values)}."
        )
    return np.asarray(values)


def _from_values(title: str, values: np.ndarray) -> Classes | Scale:
    if values.dtype.kind in "iuf" and title not in ("cluster", "label"):
        return Scale(title, values.astype(float))
    column = pd.Series(values)
    codes, found = pd.factorize(column.mask(column == "") if values.dtype.kind in "OUT" else column)
    names = [str(name) for name in found]
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").to_numpy(float)
    order = np.lexsort([np.array(names, dtype=str), numbers])  # 2 before 10, then the words
    rank = np.append(np.argsort(order), -1)
    return Classes(title, rank[codes], [names[i] for i in order], clusters=title == "cluster")
