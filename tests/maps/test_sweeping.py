import json

import numpy as np
import pytest
from distributed import Client
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from wtsne_dask.kernels import transport
from wtsne_dask.maps import sweeping
from wtsne_dask.maps.scores import label_scores
from wtsne_dask.options.mapping import MapOptions
from wtsne_dask.options.metric import Metric
from wtsne_dask.options.sweep import SweepOptions
from wtsne_dask.schema import Covariate, Reading

UNITS = units_from(random_clouds(40), coords={"label": ["a", "b"] * 20})
UNLABELLED = UNITS.drop_vars("label")


@pytest.fixture(scope="module")
def grid():
    return wt.sweep(
        UNITS, lam=[0.2, 1], q="1.5,2", perplexity=6, covariance="full,diagonal", seeds=2, seed=4
    )


def test_each_cell_is_what_the_single_calls_give(grid):
    assert grid["embedding"].dims == (
        "covariance",
        "lam",
        "q",
        "perplexity",
        "seed",
        "unit",
        "axis",
    )
    cell = grid.sel(covariance="diagonal", lam=0.2, q=1.5, perplexity=6, seed=5)
    matrix = wt.distance_matrix(UNITS, lam=0.2, covariance="diagonal").compute()
    embedding, clusters = wt.embed(matrix, q=1.5, perplexity=6, seed=5), wt.cluster(matrix, seed=5)
    np.testing.assert_allclose(pdist(cell["embedding"]), pdist(embedding))
    np.testing.assert_array_equal(cell["cluster"], clusters)
    criteria = wt.coranking(matrix, embedding)
    expected = {
        "knn_accuracy": wt.knn_accuracy(embedding, UNITS["label"]),
        "ari": wt.adjusted_rand_index(clusters, UNITS["label"]),
        "trustworthiness": wt.trustworthiness(matrix, embedding),
        "neighbor_recall": criteria["q_nx"].sel(k=10).item(),
        "q_local": criteria["q_local"].item(),
        "q_global": criteria["q_global"].item(),
        "kl_divergence": embedding.attrs["kl_divergence"],
        "n_clusters": clusters.attrs["n_clusters"],
    }
    assert {name: cell[name].item() for name in expected} == pytest.approx(expected)


def test_no_turn_brings_a_map_closer_to_the_one_before(grid):
    maps = grid["embedding"].values
    for after, before in [((0, 1, 0, 0, 0), (0,) * 5), ((1, 1, 1, 0, 1), (1, 1, 1, 0, 0))]:
        turn, _ = orthogonal_procrustes(maps[after], maps[before])
        np.testing.assert_allclose(turn, np.eye(2), atol=1e-9)


def test_only_labels_give_a_best_setting(grid):
    best = json.loads(json.dumps(grid.attrs))["best"]["knn_accuracy"]
    assert best.pop("score") == grid["knn_accuracy"].mean("seed").max()
    assert grid["knn_accuracy"].sel(best).mean() == grid["knn_accuracy"].mean("seed").max()
    blind = wt.sweep(UNLABELLED, lam=[0, 1], seeds=1)
    assert blind.attrs["best"] == {}
    assert "neighbor_recall" in blind and "knn_accuracy" not in blind and "ari" not in blind
    assert blind.attrs["warnings"] == [
        "In 2 of 2 maps: Perplexity 30 is too high for 40 units; 13 was used."
    ]


def test_fifteen_steps_of_lambda_solve_no_pair_twice(monkeypatch, tmp_path):
    solved, solve = [], transport.solve_pairs

    def recording(packed, first, second, p, limit):
        marks = packed.samples[packed.offsets[:-1], 0]
        solved.extend(map(frozenset, zip(marks[first], marks[second], strict=True)))
        return solve(packed, first, second, p, limit)

    monkeypatch.setattr(transport, "solve_pairs", recording)
    result = wt.sweep(UNLABELLED, method="exact", perplexity=3, seeds=1)
    assert result.sizes["lam"] == 15
    assert 0 < result.attrs["pairs_solved"] == len(solved) == len(set(solved)) < 40 * 39 / 2
    again = {"lam": [0.3, 0.6], "perplexity": 3, "seeds": 1, "store": tmp_path / "store.zarr"}
    counts = [wt.sweep(UNLABELLED, **again).attrs["pairs_solved"] for _ in range(2)]
    assert counts == [40 * 39 / 2, 0]


def test_workers_give_the_same_sweep():
    options = {"lam": [0.2, 0.7], "perplexity": 6, "seeds": 1}
    with Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ):
        remote = wt.sweep(UNITS, **options)
    assert remote.identical(wt.sweep(UNITS, **options))


def test_the_toy_mixture_needs_both_means_and_shapes(toy):
    result = wt.sweep(toy, lam=[0, 0.5, 0.75, 1], seeds=1).squeeze()
    assert result["knn_accuracy"].sel(lam=0.5) >= 0.98
    assert result["ari"].sel(lam=0.75) >= 0.95
    assert (result["knn_accuracy"].sel(lam=[0, 1]) <= 0.65).all()


def test_lambda_is_swept_when_nothing_else_is():
    def lambdas(metric=Metric(lam=0.3), **given):  # noqa: B008
        return SweepOptions(**given).grid(metric, MapOptions())["lam"]

    np.testing.assert_allclose(lambdas(), np.linspace(0, 1, 15))
    assert lambdas(q="1:2:3") == [0.3]
    assert lambdas(lam="0:1:11")[3] == 0.3
    assert lambdas(lam="1, 0.5,1") == [0.5, 1]
    assert lambdas(Metric(method="exact", p=1)) == [0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": [0, 2]}, "`lam` must be a number from 0 to 1"),
        ({"lam": "0:1"}, "FIRST:LAST:COUNT"),
        ({"lam": "0:1:99999999999"}, "FIRST:LAST:COUNT"),
        ({"lam": []}, "must be a list"),
        ({"q": "1,3"}, "`q` must be below 3"),
        ({"covariance": "full,round"}, "`covariance` must be one of"),
        ({"covariance": "full,diagonal", "method": "exact"}, "covariance"),
        ({"resolution": "auto"}, "resolution_used"),
        ({"resolution": [1, -1]}, "`resolution` must"),
        ({"resolution": [1, 2], "n_clusters": 3}, "not both"),
        ({"n_clusters": 41}, "more than the 40 units"),
        ({"seeds": 0}, "`seeds` must"),
        ({"seeds": 10**9}, "at most 10,000"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(options, message, tmp_path):
    with pytest.raises(wt.InputError, match=message):
        wt.sweep(UNITS, store=tmp_path / "store.zarr", **options)
    assert not list(tmp_path.iterdir())


def test_resolutions_are_an_axis_of_the_clusters_alone(monkeypatch):
    maps, embed = [], sweeping.embed_lists
    monkeypatch.setattr(sweeping, "embed_lists", lambda *a, **k: maps.append(1) or embed(*a, **k))
    result = wt.sweep(UNITS, resolution="2,0.08,0.5", perplexity=6, seeds=2, k=np.int64(4))
    assert len(maps) == 2 and "resolution" not in result["embedding"].dims
    matrix = wt.distance_matrix(UNITS).compute()
    for resolution in (0.08, 0.5, 2):
        cell = result.sel(resolution=resolution, seed=1).squeeze()
        clusters = wt.cluster(matrix, 4, resolution=resolution, seed=1)
        np.testing.assert_array_equal(cell["cluster"], clusters)
        expected = label_scores(cell["embedding"], clusters, UNITS["label"])
        assert {name: cell[name].item() for name in expected} == expected
    assert set(result.attrs["best"]["ari"]) == {"covariance", "lam", "resolution", "score"}
    fixed = json.loads(json.dumps(result.attrs["parameters"]))
    assert {"method": "gaussian", "lam": 0.5, "perplexity": 6, "k": 4}.items() <= fixed.items()
    assert not {"resolution", "seed"} & set(fixed)


def test_one_resolution_is_no_axis():
    result = wt.sweep(UNITS, resolution=[1.5], lam=0.5, seeds=1)
    assert "resolution" not in result.coords and result.attrs["parameters"]["resolution"] == 1.5
    assert (
        result["n_clusters"].item() == wt.cluster(wt.neighbors(UNITS, 5), resolution=1.5).max() + 1
    )


def test_a_label_that_is_a_number_is_not_scored():
    reading = Reading.of(UNITS)
    reading.covariates = [Covariate("label", "dose", "number")]
    result = wt.sweep(UNITS.assign_attrs(reading.attrs()), lam=0.5, seeds=1)
    assert "knn_accuracy" not in result and not result.attrs["best"]


@pytest.mark.parametrize("options", [{"shrink": True}, {"method": "sliced"}])
def test_other_distances_and_a_number_of_clusters(options, tmp_path):
    result = wt.sweep(UNITS, lam=[0.2, 0.9], perplexity=6, seeds=1, n_clusters=3, **options)
    alone = wt.embed(wt.neighbors(UNITS, 18, lam=0.9, **options), perplexity=6)
    np.testing.assert_allclose(pdist(result["embedding"].sel(lam=0.9).squeeze()), pdist(alone))
    assert (result["n_clusters"] == 3).all()
    assert options.items() <= result.attrs["parameters"].items()
    result.to_netcdf(tmp_path / "sweep.nc")
