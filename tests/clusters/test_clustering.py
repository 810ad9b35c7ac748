import json
import time

import igraph
import leidenalg
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import wtsne_dask as wt
from tests.support import random_clouds, units_from

NOISE = np.random.default_rng(0).normal(size=(300, 8))
SHAPELESS = cdist(NOISE, NOISE)


def test_clusters_are_numbered_by_falling_size():
    points = np.repeat([0, 100, 200, 300], [8, 20, 8, 12])[:, None] + NOISE[:48]
    clusters = wt.cluster(cdist(points, points))
    assert clusters.values.tolist() == [2] * 8 + [0] * 20 + [3] * 8 + [1] * 12
    attrs = json.loads(json.dumps(clusters.attrs))
    assert (attrs["n_clusters"], attrs["seed_agreement"], attrs["warnings"]) == (4, 1, [])


def test_the_graph_is_directed_and_unweighted():
    nearest = kneighbors_graph(NOISE, 4).indices.reshape(300, 4)
    edges = [(i, j) for i, row in enumerate(nearest) for j in row]
    expected = leidenalg.find_partition(
        igraph.Graph(300, edges, directed=True),
        leidenalg.RBConfigurationVertexPartition,
        resolution_parameter=1,
        seed=7,
    )
    for scale in (1, 1e-30):
        ours = wt.cluster(SHAPELESS * scale, 4, resolution=1, seed=7)
        assert adjusted_rand_score(ours, expected.membership) == 1


def test_the_seed_and_not_the_clock_decides():
    first = wt.cluster(SHAPELESS, resolution=1)
    time.sleep(1.1)  # without a seed, leidenalg takes the second of the clock
    assert wt.cluster(SHAPELESS, resolution=1).identical(first)
    assert not wt.cluster(SHAPELESS, resolution=1, seed=1).equals(first)
    assert first.attrs["seed_agreement"] < 0.6
    assert "Other seeds" in first.attrs["warnings"][0]


def test_a_single_cluster_names_the_remedy():
    clusters = wt.cluster(SHAPELESS[:3, :3])
    assert clusters.values.tolist() == [0, 0, 0]
    assert clusters.attrs["k"] == 2
    assert "--resolution" in clusters.attrs["warnings"][0]


def test_a_last_unit_that_is_nobodys_neighbour_gets_a_cluster():
    points = np.vstack([NOISE[:30], NOISE[:1] + 1000])
    assert wt.cluster(cdist(points, points)).shape == (31,)


def test_neighbours_serve_like_the_matrix_if_there_are_enough():
    units = units_from(random_clouds(60))
    expected = wt.cluster(wt.distance_matrix(units), resolution=1)
    assert wt.cluster(wt.neighbors(units, 20), resolution=1).identical(expected)
    with pytest.raises(wt.InputError, match="only 3 neighbours"):
        wt.cluster(wt.neighbors(units, 3))


@pytest.mark.parametrize("option", [{"k": 0}, {"resolution": -1}, {"resolution": np.nan}])
def test_options_out_of_range(option):
    with pytest.raises(wt.InputError, match=f"^{next(iter(option))} must"):
        wt.cluster(SHAPELESS, **option)


def test_distances_are_checked_before_leiden_sees_them():
    with pytest.raises(wt.InputError, match="finite"):
        wt.cluster(np.where(SHAPELESS > 6, np.nan, SHAPELESS))
