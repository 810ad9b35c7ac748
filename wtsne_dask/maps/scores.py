"""How well a map or clusters agree with known classes."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree

from wtsne_dask.clusters.clustering import adjusted_rand
from wtsne_dask.distances.neighbors.lists import without_self
from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import check_count
from wtsne_dask.units.covariates import covariates_of
from wtsne_dask.units.groups import group_codes
from wtsne_dask.units.keys import in_order_of

_VOTERS = 5
# A larger group gets a tree of the other points, as its own could fill any list of nearest.
_SMALL_GROUP, _QUERIES_AT_ONCE = 2000, 4096
_SHUFFLED_VOTES = 100_000  # gives a chance level to about ±0.002


def knn_accuracy(embedding: Any, labels: Any, k: int = _VOTERS, *, group: Any = None) -> float:
    """Return the share of units whose k nearest others on the map vote for their own label.

    A tied vote goes to the label that sorts first.

    Parameters
    ----------
    embedding : xarray.DataArray, pandas.DataFrame or array
        A map, with a row per unit.
    labels : xarray.DataArray, pandas.Series or array
        Each unit's known class. Units without one ("" or missing) are left out.
    k : int, default 5
        How many neighbours vote.
    group : xarray.DataArray, pandas.Series or array, optional
        Each unit's group. Only units of other groups vote.

    Returns
    -------
    float
        The share, or NaN with fewer than two labelled units.

    Examples
    --------
    >>> import wtsne_dask as wt
    >>> wt.knn_accuracy([[0, 0], [1, 0], [8, 0], [9, 0]], ["a", "a", "b", "b"], k=1)
    1.0
    """
    check_count("k", k, 1)
    points = map_points(embedding)
    codes = _codes(in_order_of(embedding, labels))
    points, known, codes = points[codes >= 0], codes >= 0, codes[codes >= 0]
    if len(codes) < 2:
        return float("nan")
    if group is not None:
        groups = group_codes(np.asarray(in_order_of(embedding, group)))[known]
        if not (k := min(k, len(codes) - np.bincount(groups).max())):
            return float("nan")
        return float(np.mean(majority(codes[_nearest_outside(points, groups, k)]) == codes))
    return float(np.mean(majority(codes[nearest_points(points, min(k, len(codes) - 1))]) == codes))


def adjusted_rand_index(clusters: Any, labels: Any) -> float:
    """Return how well two groupings of the units agree.

    Parameters
    ----------
    clusters : xarray.DataArray, pandas.Series or array
        Each unit's cluster.
    labels : xarray.DataArray, pandas.Series or array
        Each unit's known class. Units without one ("" or missing) are left out.

    Returns
    -------
    float
        1 if the groupings are the same, and about 0 by chance. NaN with fewer than two labelled
        units.

    Examples
    --------
    >>> import wtsne_dask as wt
    >>> wt.adjusted_rand_index([1, 1, 0, 0], ["a", "a", "b", "b"])
    1.0
    """
    first, second = _known_pairs(clusters, labels)
    return adjusted_rand(first, second) if len(first) > 1 else np.nan


def class_labels(units: xr.Dataset) -> xr.DataArray | None:
    """Return the units' label, unless they have none or it is a number, which is not scored."""
    numbers = [each.name for each in covariates_of(units) if each.kind == "number"]
    return units["label"] if "label" in units and "label" not in numbers else None


def label_scores(
    embedding: Any, clusters: Any, labels: Any, groups: np.ndarray | None = None
) -> dict[str, float | None]:
    """Return both scores and their means under shuffled labels, by their names in a summary.

    What cannot be scored is None.
    """
    scores = {
        "knn_accuracy": knn_accuracy(embedding, labels, group=groups),
        "ari": adjusted_rand_index(clusters, labels),
        "knn_accuracy_chance": knn_accuracy_chance(in_order_of(embedding, labels)),
        "ari_chance": ari_chance(clusters, labels),
    }
    return {name: None if np.isnan(score) else score for name, score in scores.items()}


def knn_accuracy_chance(labels: Any) -> float:
    """Return the mean of `knn_accuracy` over shuffles of the labels.

    It is the same on every map, since any k others are then a random k. So the units that
    follow in the shuffle stand in for the neighbours.
    """
    codes = _codes(labels)
    codes = np.sort(codes[codes >= 0])
    n = len(codes)
    if n < 2:
        return float("nan")
    shuffles = np.random.default_rng(0).permuted(
        np.tile(codes, (-(-_SHUFFLED_VOTES // n), 1)), axis=1
    )
    voters = [np.roll(shuffles, step, 1).ravel() for step in range(1, min(_VOTERS + 1, n))]
    return float(np.mean(majority(np.column_stack(voters)) == shuffles.ravel()))


def ari_chance(clusters: Any, labels: Any) -> float:
    """Return the mean of `adjusted_rand_index` over shuffles of the labels.

    The adjustment makes that 0, unless the groupings agree in every shuffle: both have one
    group, or both a group for each unit.
    """
    first, second = _known_pairs(clusters, labels)
    if len(first) < 2:
        return float("nan")
    return float({len(np.unique(first)), len(np.unique(second))} in ({1}, {len(first)}))


def majority(votes: np.ndarray) -> np.ndarray:
    """Return the most frequent code of each row, the lowest among equals."""
    votes = np.sort(votes)
    # In a sorted row, the distance to the start of a run of equal votes is its count so far.
    column = np.arange(votes.shape[1])
    starts = np.maximum.accumulate(column * (np.diff(votes, prepend=-1) != 0), axis=1)
    return votes[np.arange(len(votes)), (column - starts).argmax(axis=1)]


def map_points(embedding: Any) -> np.ndarray:
    """Return a map's coordinates as a plain, finite array."""
    points = np.ascontiguousarray(embedding, dtype=np.float64)
    if points.ndim != 2 or not np.isfinite(points).all():
        raise InputError(
            f"A map needs one row of finite coordinates per unit; this has shape {points.shape}."
        )
    return points


def nearest_points(points: np.ndarray, k: int) -> np.ndarray:
    """Return each point's k nearest others."""
    return without_self(KDTree(points).query(points, k + 1)[1], np.arange(len(points)))


def _nearest_outside(points: np.ndarray, groups: np.ndarray, k: int) -> np.ndarray:
    """Return each point's k nearest in other groups."""
    tree, found = KDTree(points), np.empty((len(points), k), np.int64)
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    small = order[sizes <= _SMALL_GROUP]
    for some in np.array_split(small, 1 + len(small) // _QUERIES_AT_ONCE) if len(small) else ():
        near = tree.query(points[some], k + np.bincount(groups[some]).max())[1].reshape(
            len(some), -1
        )
        own = groups[near] == groups[some, None]
        found[some] = np.take_along_axis(near, np.argsort(own, axis=1, kind="stable")[:, :k], 1)
    for group in np.unique(groups[order[sizes > _SMALL_GROUP]]):
        inside, others = groups == group, np.flatnonzero(groups != group)
        found[inside] = others[KDTree(points[others]).query(points[inside], k)[1].reshape(-1, k)]
    return found


def _known_pairs(clusters: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    first, second = _codes(clusters), _codes(in_order_of(clusters, labels))
    known = (first >= 0) & (second >= 0)
    return first[known], second[known]


def _codes(labels: Any) -> np.ndarray:
    """Number the labels in sorted order, with −1 for a missing one."""
    values = np.asarray(labels, dtype=None if hasattr(labels, "dtype") else object)
    if values.ndim != 1:
        raise InputError(f"Expected one label per unit, not an array of shape {values.shape}.")
    codes, names = pd.factorize(values, sort=True)
    return np.where(np.isin(codes, np.flatnonzero(names.astype(object) == "")), -1, codes)
