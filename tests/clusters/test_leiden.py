"""igraph's Leiden, which takes over from leidenalg on large graphs."""

import random
from concurrent.futures import ThreadPoolExecutor

import igraph
import numpy as np
import pytest

from wtsne_dask.clusters import leiden as module
from wtsne_dask.clusters.leiden import directed_graph, leiden
from wtsne_dask.maps.scores import nearest_points
from wtsne_dask.options.clusters import ClusterOptions

INDEX = nearest_points(np.random.default_rng(0).normal(size=(3000, 2)), 5)


@pytest.mark.parametrize("resolution", [0, 0.08, 1])
def test_both_libraries_reach_the_same_modularity(resolution, monkeypatch):
    options, graph = ClusterOptions(resolution=resolution), directed_graph(INDEX)
    expected = graph.modularity(leiden(INDEX, options), resolution=resolution)
    monkeypatch.setattr(module, "MOST_FOR_LEIDENALG", 0)
    found = leiden(INDEX, options)
    assert graph.modularity(found, resolution=resolution) == pytest.approx(expected, abs=0.002)
    assert (np.diff(np.bincount(found)) <= 0).all()


def test_seeds_hold_under_threads_and_the_callers_random_state_is_left_alone(monkeypatch):
    monkeypatch.setattr(module, "MOST_FOR_LEIDENALG", 0)

    def clusters(seed):
        return leiden(INDEX, ClusterOptions(resolution=1, seed=seed)).tolist()

    random.seed(1)
    expected = igraph.Graph.Erdos_Renyi(20, 0.5).get_edgelist()
    random.seed(1)
    alone = [clusters(0), clusters(1)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(clusters, [0, 1] * 4)) == alone * 4
    assert alone[0] != alone[1]
    assert igraph.Graph.Erdos_Renyi(20, 0.5).get_edgelist() == expected
