import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import wtsne_dask as wt


@given(st.integers(0, 999), st.integers(1, 10))
def test_knn_accuracy_is_leave_one_out(seed, k):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["b", "a", "d", "c"], 50)
    points = rng.normal(size=(50, 2)) + (labels == "a")[:, None]
    left_out = KNeighborsClassifier(k).fit(points, labels).predict(None)
    assert wt.knn_accuracy(points, labels, k) == np.mean(left_out == labels)


def test_a_unit_never_votes_for_itself_among_duplicates():
    assert wt.knn_accuracy(np.zeros((30, 2)), np.arange(30), 1) == 0


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=2, max_size=40))
def test_adjusted_rand_index_is_scikit_learns(pairs):
    first, second = zip(*pairs, strict=True)
    assert wt.adjusted_rand_index(first, second) == pytest.approx(
        adjusted_rand_score(first, second)
    )


def test_adjusted_rand_index_does_not_overflow():
    halves = np.arange(300_000) % 2
    other = np.r_[halves[:200_000], 1 - halves[200_000:]]
    assert wt.adjusted_rand_index(halves, other) == pytest.approx(
        adjusted_rand_score(halves, other)
    )


@pytest.mark.parametrize("missing", ["", None, np.nan])
def test_unlabelled_units_are_left_out(missing):
    labels = ["a", missing, "a", "b", missing, "b"]
    assert wt.knn_accuracy([[0], [1], [2], [10], [11], [12]], labels, 1) == 1
    assert wt.adjusted_rand_index([0, 1, 0, 1, 0, 1], labels) == 1
    assert np.isnan(wt.knn_accuracy(np.eye(3), [missing] * 3))
    assert np.isnan(wt.adjusted_rand_index([0, 1, 2], [missing] * 3))


def test_labels_with_ids_are_matched_by_id():
    clusters = xr.DataArray([0, 0, 1, 1], {"unit": list("abcd")})
    labels = pd.Series(list("xyxyy"), list("acbde"))
    assert wt.adjusted_rand_index(clusters, labels) == 1
    with pytest.raises(wt.InputError, match="lacks the units 'a'"):
        wt.adjusted_rand_index(clusters, labels[1:])
    with pytest.raises(wt.InputError, match="4 units and the other 5"):
        wt.adjusted_rand_index(clusters, labels.to_numpy())
