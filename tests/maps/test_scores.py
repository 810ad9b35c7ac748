import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import wtsne_dask as wt
from wtsne_dask.maps.scores import label_scores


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


@pytest.fixture(scope="module")
def schools():
    """Ids 1…60 in three far classes. As text they sort into another order."""
    rng = np.random.default_rng(0)
    school = np.repeat(np.arange(1, 61), 10)
    sector = (school - 1) // 20
    table = pd.DataFrame(rng.normal(size=(600, 2)) + 30 * sector[:, None], columns=["a", "b"])
    table = table.assign(school=school, sector=sector)
    matrix = wt.distance_matrix(wt.read_units(table, unit="school", features=["a", "b"])).compute()
    return table.groupby("school"), matrix, wt.embed(matrix, perplexity=5)


def test_integer_ids_are_matched_by_id(schools):
    groups, matrix, embedding = schools
    labels = groups["sector"].first()
    assert wt.knn_accuracy(embedding, labels) == 1
    assert wt.adjusted_rand_index(wt.cluster(matrix), labels) == 1
    assert wt.adjusted_rand_index(labels, wt.cluster(matrix)) == 1
    by_number = embedding.to_pandas().rename(index=int).sort_index()
    assert wt.trustworthiness(matrix, by_number) == wt.trustworthiness(matrix, embedding) > 0.9
    assert wt.trustworthiness(groups[["a", "b"]].mean(), embedding, metric="euclidean") > 0.9


@pytest.mark.parametrize("counts", [(20, 20), (34, 4, 2), (3, 1), (2,) * 20])
def test_chance_is_what_shuffled_labels_score(counts):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(counts)), counts)
    points, clusters = rng.normal(size=(len(labels), 2)), np.arange(len(labels)) % 3
    scores = label_scores(points, clusters, labels)
    shuffles = [rng.permutation(labels) for _ in range(300)]
    for name, shuffled in {
        "knn_accuracy_chance": [wt.knn_accuracy(points, each) for each in shuffles],
        "ari_chance": [adjusted_rand_score(clusters, each) for each in shuffles],
    }.items():
        error = np.std(shuffled) / np.sqrt(len(shuffled))
        assert scores[name] == pytest.approx(np.mean(shuffled), abs=3 * error + 0.003)


def test_one_class_in_one_cluster_is_perfect_by_chance():
    assert set(label_scores(np.eye(4), [0] * 4, ["a"] * 4).values()) == {1}
    assert set(label_scores(np.eye(4), [0] * 4, [""] * 4).values()) == {None}
