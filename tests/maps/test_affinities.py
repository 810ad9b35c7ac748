import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openTSNE.affinity import joint_probabilities_nn
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy

from wtsne_dask.distances.neighbors.ranking import nearest_in_matrix
from wtsne_dask.kernels.tsne.symmetric import add_transpose
from wtsne_dask.maps import affinities
from wtsne_dask.maps.affinities import conditional_affinities, joint_affinities, local_order


def gaussian_row(distance, perplexity):
    def excess(log_precision):
        return entropy(softmax(-np.exp(log_precision) * distance**2)) - np.log(perplexity)

    return softmax(-np.exp(brentq(excess, -20, 20)) * distance**2)


@pytest.mark.parametrize("most_by_bisection", [0, 40])
def test_joint_affinities_are_the_papers(monkeypatch, most_by_bisection):
    monkeypatch.setattr(affinities, "MOST_BY_BISECTION", most_by_bisection)
    points = np.random.default_rng(0).normal(size=(40, 3))
    index, distance = nearest_in_matrix(cdist(points, points), 15)
    conditional = np.zeros((40, 40))
    np.put_along_axis(conditional, index, [gaussian_row(row, 5) for row in distance], axis=1)
    order = local_order(index)
    ours, tied = joint_affinities(index, distance, 5, order, threads=1)
    expected = (conditional + conditional.T)[np.ix_(order, order)] / 80
    np.testing.assert_allclose(ours.toarray(), expected, atol=1e-8)
    assert not len(tied)


@pytest.mark.parametrize(
    ("floor", "scale"), [(1e3, 1), (1e7, 1), (0, 1e-200), (0, 1e15), (9, 1e200)]
)
def test_perplexity_is_reached_above_any_floor_and_at_any_scale(floor, scale):
    distance = scale * (floor + np.sort(np.random.default_rng(0).random((20, 90))))
    reached = np.exp(entropy(conditional_affinities(distance, 30), axis=1))
    np.testing.assert_allclose(reached, 30, rtol=1e-5)


@pytest.mark.parametrize("perplexity", [1.5, 5, 30])
def test_small_maps_get_opentsnes_affinities_in_every_bit_that_they_keep(perplexity):
    rng, k = np.random.default_rng(0), 90
    distance = np.sort(rng.random((1000, k)) ** rng.uniform(0.01, 4, (1000, 1)))
    distance[:100, :40] = 0
    index, scaled = np.tile(np.arange(k), (1000, 1)), np.sqrt(affinities._excess(distance))
    theirs = joint_probabilities_nn(index, scaled, [perplexity], False, "point-wise", k)
    ours = conditional_affinities(distance, perplexity)
    assert np.array_equal(ours.astype(np.float32), theirs.toarray().astype(np.float32))


def test_tied_neighbours_count_alike():
    rows = np.array([[0.0] * 6, [7] * 6, [1, 1, 1, 1, 2, 3]])
    expected = [[1 / 6] * 6, [1 / 6] * 6, [0.25] * 4 + [0, 0]]
    np.testing.assert_allclose(conditional_affinities(rows, 2), expected, atol=1e-9)


@pytest.mark.parametrize("perplexity", [1.5, 5, 30])
def test_large_maps_get_the_same_affinities_on_any_threads(monkeypatch, perplexity):
    rng, n, k = np.random.default_rng(0), 3000, 90
    index = (np.arange(n)[:, None] + np.arange(1, k + 1)) % n
    distance = np.sort(rng.random((n, k)) ** rng.uniform(0.01, 4, (n, 1)))
    distance[:100] += 1e7
    distance[100:200, -1] *= 1e6
    distance[200:300, :40], distance[300] = 0, 7  # ties keep the perplexity out of reach
    theirs, their_tied = joint_affinities(index, distance, perplexity, np.arange(n), 1)
    monkeypatch.setattr(affinities, "MOST_BY_BISECTION", 0)
    ours, tied = joint_affinities(index, distance, perplexity, np.arange(n), 1)
    assert abs(ours - theirs).max() < 1e-6 / n
    assert set(tied) == set(their_tied) >= set(range(200, 301))
    assert (ours != joint_affinities(index, distance, perplexity, np.arange(n), 3)[0]).nnz == 0


@given(seed=st.integers(0, 999), n=st.integers(2, 40), k=st.integers(1, 39))
def test_the_sum_with_the_transpose_is_scipys_to_the_bit(seed, n, k):
    rng, k = np.random.default_rng(seed), min(k, n - 1)
    popular = rng.random((n, n)) * np.arange(1, n + 1) + np.diag(np.full(n, np.inf))
    columns, values = np.empty((2, n, k), np.int32), np.empty((2, n, k), np.float32)
    columns[1], values[1] = np.sort(popular.argsort()[:, :k]), rng.normal(size=(n, k)).clip(0)
    graph = affinities.neighbor_graph(columns[1], values[1], n)
    expected, indptr = graph + graph.T, np.empty(n + 1, np.int32)
    add_transpose(columns.reshape(-1), values.reshape(-1), indptr)
    assert np.array_equal(indptr, expected.indptr)
    assert np.array_equal(columns.flat[: expected.nnz], expected.indices)
    assert np.array_equal(values.flat[: expected.nnz], expected.data)
