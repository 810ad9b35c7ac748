import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from tests.views.runs import as_run, made_up_run
from wtsne_dask.findings import profiles as module


def test_barycentre_and_typical_unit_match_pot():
    run = as_run(units_from(random_clouds(40, sizes=(10, 30))), np.arange(40) % 2)
    profiles = wt.cluster_profiles(run)
    for cluster in (0, 1):
        members = run.isel(unit=run["cluster"].values == cluster)
        moments = members["mean"].values, members["covariance"].values
        mean, covariance = ot.gaussian.bures_wasserstein_barycenter(*moments, eps=1e-12)
        profile = profiles.sel(cluster=cluster)
        assert profile["mean"].values == pytest.approx(mean.ravel())
        assert profile["covariance"].values == pytest.approx(covariance, abs=1e-4)
        distances = [
            ot.gaussian.bures_wasserstein_distance(m, mean.ravel(), c, covariance)
            for m, c in zip(*moments, strict=True)
        ]
        assert profile["typical"] == members["unit"].values[np.argmin(distances)]
        assert profile["size"] == 20 and module.barycenter_caveat(profile) == ""


def test_singular_covariances_average_their_spreads():
    line = np.array([[-1.0, -2, 0], [1, 2, 0]])
    profile = wt.cluster_profiles(as_run(units_from([line * 0, line, line * 5]))).isel(cluster=0)
    assert profile["covariance"].values == pytest.approx(4 * np.outer(line[1], line[1]), abs=1e-6)
    assert profile["typical"] == "u0001"
    assert set(profile["trait"].values.ravel()) == {""}  # one cluster has no others


def test_the_typical_unit_follows_lambda():
    pair = np.array([[-1.0], [1.0]])
    run = as_run(units_from([pair * 1 + 5, pair * 2 + 0, pair * 3 + 10]))
    for lam, typical in ((0, "u0000"), (1, "u0001")):
        run.attrs["summary"] = {"parameters": {"lam": lam}}
        assert wt.cluster_profiles(run)["typical"].item() == typical


def planted(count=120):
    """Cluster 1 has a higher mean of x1, a wider x2, and x3 and x4 correlated."""
    clouds = np.random.default_rng(0).normal(size=(count, 60, 4))
    cluster = np.arange(count) % 3
    clouds[cluster == 1] = clouds[cluster == 1] @ np.array(
        [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 1, 0.8], [0, 0, 0, 0.6]]
    ) + [2, 0, 0, 0]
    points = np.random.default_rng(1).normal(size=(count, 2)) + 20 * cluster[:, None]
    return as_run(units_from(list(clouds)), cluster, points), clouds, cluster


def test_traits_find_what_was_planted(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_VALUES", 100)
    run, clouds, cluster = planted()
    best = wt.cluster_profiles(run).sel(cluster=1).isel(rank=0)
    assert list(best["trait"].values) == ["mean:x1", "spread:x2", "correlation:x3,x4"]
    correlation = np.array([np.corrcoef(cloud.T)[2, 3] for cloud in clouds])
    for kind, x in enumerate([clouds[..., 0].mean(1), clouds[..., 1].std(1), correlation]):
        inside, outside = x[cluster == 1].mean(), x[cluster != 1].mean()
        found = [best[name].values[kind] for name in ("inside", "outside", "effect")]
        assert found == pytest.approx([inside, outside, (inside - outside) / x.std()])


def test_rounding_sets_no_cluster_apart():
    cloud = random_clouds(1, d=2)[0]
    run = as_run(units_from([cloud + np.array([i / 7, 0]) for i in range(8)]), np.arange(8) // 4)
    assert set(wt.cluster_profiles(run)["trait"].values.ravel()) == {"mean:x1", ""}


def test_a_large_cluster_is_sampled_and_says_so(monkeypatch):
    run = made_up_run(3000, clusters=2, rows=30)
    whole = wt.cluster_profiles(run)
    monkeypatch.setattr(module, "_WORK_PER_ROUND", 30_000)
    sampled = wt.cluster_profiles(run)
    assert "from a random 500 of its units" in module.barycenter_caveat(sampled.isel(cluster=0))
    assert np.array_equal(sampled["mean"], whole["mean"])
    assert sampled["covariance"].values == pytest.approx(whole["covariance"].values, abs=0.05)


def test_ranking_is_morans_i():
    run, clouds, _ = planted()
    ranking = wt.rank_correlations(run)
    assert ranking["pair"].values[0] == "correlation:x3,x4"
    assert ranking[0] > 0.8 and abs(ranking[1:]).max() < 0.2
    z = np.array([np.corrcoef(cloud.T)[2, 3] for cloud in clouds])
    z -= z.mean()
    near = np.argsort(cdist(run["embedding"], run["embedding"]), axis=1)[:, 1:11]
    assert ranking[0] == pytest.approx((z[:, None] * z[near]).mean() / z.var())


def test_undefined_correlations_rank_last_and_one_feature_has_none():
    clouds = [cloud * [0, 1, 1] for cloud in random_clouds(9)]
    ranking = wt.rank_correlations(as_run(units_from(clouds), points=np.zeros((9, 2))))
    assert ranking["pair"].values[0] == "correlation:x2,x3" and np.isnan(ranking[1:]).all()
    assert wt.rank_correlations(made_up_run(9, d=1)).size == 0


def test_plain_units_are_refused():
    with pytest.raises(wt.InputError, match="result of run"):
        wt.cluster_profiles(units_from(random_clouds(3)))
