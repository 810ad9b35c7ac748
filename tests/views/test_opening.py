"""The sentences that a report opens on, for each thing that a run may have found or left out."""

import numpy as np
import pytest

import wtsne_dask as wt
from tests.support import units_from
from tests.views.runs import made_up_run
from wtsne_dask.views.report.opening import opening

REAL = {"p_value": 0.005, "permutations": 199, "shuffled": "rows"}
NULL = REAL | {"p_value": 0.4}
HALVES = {"units": 8, "resolutions": [0.1, 0.5], "ari": [0.9, 0.8]}
YEAR = {"name": "year", "r2": 0.233, "r2_chance": 0.02, "p_value": 0.001}
SEX = {"name": "sex", "r2": 0.01, "r2_chance": 0.009, "p_value": 0.3}


def said(run=None, **summary):
    run = made_up_run(8) if run is None else run
    return [answer for _, answer in opening(run.assign_attrs(summary=summary))]


def test_what_was_not_checked_is_not_claimed():
    mapped, chance, neighbors, clusters, explained = said()
    assert mapped.startswith("8 units, from 96 rows") and "alike in x1, x2 and x3." in mapped
    assert "not tested" in chance and "unknown" in neighbors and "not tested" in clusters
    assert "Nothing else is known" in explained
    assert "too few to tell" in said(permutation_test=NULL | {"permutations": 9})[1]


def test_a_real_difference_is_reconciled_with_chance_neighbours():
    _, chance, neighbors, *_ = said(permutation_test=REAL, noise={"neighbor_ratio": 0.57})
    assert chance.startswith("Yes.") and "p = 0.005" in chance
    assert "0.57 times" in neighbors and "does not contradict the test" in neighbors
    assert "contradict" not in said(permutation_test=NULL, noise={"neighbor_ratio": 0.57})[2]
    assert said(noise={"neighbor_ratio": 3.0})[2].startswith("Mostly.")


def test_stability_is_defined_and_weak_clusters_are_named():
    run = made_up_run(8).assign(stability=("unit", np.tile([0.9, 0.3, 0.8, 0.5], 2)))
    clusters = said(run)[3]
    assert "Stability is how much" in clusters and "from 0.30 to 0.90" in clusters
    assert "Do not interpret clusters 1 and 3" in clusters
    assert "trust none" in said(run, permutation_test=NULL)[3]


def test_replication_is_that_of_the_resolution_used():
    assert "agree at 0.80" in said(resolution_used=0.5, replication=HALVES)[3]
    assert "agree at up to 0.90" in said(resolution_used=0.3, replication=HALVES)[3]
    alone = said(made_up_run(8, clusters=1), replication=HALVES, permutation_test=REAL)[3]
    assert "only one" in alone and "not in groups" in alone


def test_shares_and_scores_stand_beside_chance():
    measures = {"associations": {"covariates": [YEAR, SEX]}, "knn_accuracy": 0.88}
    explained = said(**measures, knn_accuracy_chance=0.3, parameters={"label": "region"})[4]
    assert "year explains 23.3% (by chance 2.0%)" in explained
    assert "No more than chance is explained by sex" in explained
    assert "its region 88% of the time (by chance 30%)" in explained
    assert "88% of the time." in said(**measures)[4]


@pytest.mark.parametrize(("shift", "verdict"), [(0, "Not that the test can tell"), (3, "Yes.")])
def test_a_real_run(shift, verdict):
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(30, 2)) + shift * (i % 2) for i in range(24)]
    units = units_from(clouds, coords={"kind": list("ab") * 12})
    run = wt.run(units, permutations=39, bootstrap=3, shrink=True)
    mapped, chance, neighbors, _, explained = (answer for _, answer in opening(run))
    assert f"is {np.median(run['own_share']):.0%} for the median unit" in mapped
    assert chance.startswith(verdict) and neighbors.startswith("Not one by one")
    assert ("kind explains" in explained) == bool(shift) and "kind" in explained
