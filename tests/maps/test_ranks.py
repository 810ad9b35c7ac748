import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import manifold

import wtsne_dask as wt
from wtsne_dask.distances.neighbors.ranking import nearest_in_matrix
from wtsne_dask.maps import ranks

VECTORS = np.random.default_rng(0).normal(size=(120, 4)) * [3, 2, 1, 1]
MATRIX, MAP = cdist(VECTORS, VECTORS), VECTORS[:, :2]


@pytest.mark.parametrize("k", [1, 5, 40])
def test_trustworthiness_is_scikit_learns(k):
    expected = manifold.trustworthiness(VECTORS, MAP, n_neighbors=k)
    assert wt.trustworthiness(MATRIX, MAP, k) == pytest.approx(expected)
    assert wt.trustworthiness(VECTORS, MAP, k, metric="euclidean") == pytest.approx(expected)


def test_coranking_counts_shared_neighbours():
    true, mapped = (np.argsort(each)[:, 1:] for each in (MATRIX, cdist(MAP, MAP)))
    q_nx = {
        k: sum(len(set(a[:k]) & set(b[:k])) for a, b in zip(true, mapped, strict=True)) / (120 * k)
        for k in range(1, 120)
    }
    k_max = max(q_nx, key=lambda k: q_nx[k] - k / 119)
    ours = wt.coranking(MATRIX, MAP)
    np.testing.assert_allclose(ours["q_nx"], list(q_nx.values()))
    assert ours["k_max"] == k_max
    assert ours["q_local"] == pytest.approx(np.mean([q_nx[k] for k in range(1, k_max + 1)]))
    assert ours["q_global"] == pytest.approx(np.mean([q_nx[k] for k in range(k_max, 120)]))
    assert ranks.neighbor_recall(nearest_in_matrix(MATRIX, 10)[0], MAP) == pytest.approx(q_nx[10])


def test_a_perfect_map_scores_one_even_with_duplicates():
    points = np.repeat(MAP[:20], 3, axis=0)
    assert wt.trustworthiness(points, points, metric="euclidean") == 1
    assert (wt.coranking(cdist(points, points), points)["q_nx"] == 1).all()


def test_large_maps_are_sampled(monkeypatch):
    whole, trust = wt.coranking(MATRIX, MAP), wt.trustworthiness(MATRIX, MAP)
    monkeypatch.setattr(ranks, "MOST_RANKED", 60)
    sampled = wt.coranking(MATRIX, MAP)
    assert (whole.attrs["units_ranked"], sampled.attrs["units_ranked"]) == (120, 60)
    np.testing.assert_allclose(sampled["q_nx"][4:], whole["q_nx"][4:], atol=0.06)
    assert sampled.identical(wt.coranking(MATRIX, MAP))
    assert not sampled.equals(wt.coranking(MATRIX, MAP, seed=1))
    assert wt.trustworthiness(MATRIX, MAP) == pytest.approx(trust, abs=0.02)


def test_maps_are_matched_by_id_and_the_matrix_is_left_alone():
    ids = [f"u{i}" for i in range(120)]
    matrix, shuffled = pd.DataFrame(MATRIX.copy(), ids, ids), pd.DataFrame(MAP, ids)[::-1]
    assert wt.trustworthiness(matrix, shuffled) == wt.trustworthiness(MATRIX, MAP)
    assert not np.diag(matrix).any()


def test_bad_arguments():
    with pytest.raises(wt.InputError, match="below half"):
        wt.trustworthiness(MATRIX, MAP, 60)
    with pytest.raises(wt.InputError, match="120 units and the other 119"):
        wt.coranking(MATRIX, MAP[1:])
