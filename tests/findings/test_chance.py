import itertools

import numpy as np
import pandas as pd
import pytest

import wtsne_dask as wt
from tests import oracles
from tests.findings.test_profiles import planted
from tests.support import units_from
from tests.views.runs import as_run
from wtsne_dask.findings import chance, pair_test


def outcome(x, y, weights=None, permutations=19, **extra):
    units = units_from([x, y], weights, **extra)
    return wt.explain(units, "u0000", "u0001", permutations=permutations)


def test_chance_is_the_mean_over_all_deals():
    rows = np.random.default_rng(0).normal(size=(7, 2))
    deals = [(rows[list(a)], np.delete(rows, a, 0)) for a in itertools.combinations(range(7), 3)]
    location = np.array([((x.mean(0) - y.mean(0)) ** 2).sum() for x, y in deals])
    total = np.mean([oracles.transport_cost(x, y) for x, y in deals])
    pair = outcome(*deals[0], permutations=1499)
    assert pair["chance"][0] == pytest.approx(location.mean(), rel=0.06)
    assert pair["chance"].sum() == pytest.approx(total, rel=0.04)
    assert pair["part_p_value"][0] == pytest.approx(np.mean(location >= location[0]), abs=0.04)


@pytest.mark.parametrize("d", [6, 30, 50])
def test_one_population_is_all_chance(d):
    rng = np.random.default_rng(d)
    pairs = [outcome(*rng.normal(size=(2, 60, d))) for _ in range(20)]
    assert sum(pair["p_value"] <= 0.05 for pair in pairs) <= 3
    found, expected = (np.mean([pair[name] for pair in pairs], 0) for name in ("squared", "chance"))
    assert found == pytest.approx(expected, rel=0.3)


def test_a_shift_in_one_of_six_features_is_found():
    rng, shift = np.random.default_rng(0), np.array([0.7, 0, 0, 0, 0, 0])
    pairs = [
        outcome(rng.normal(size=(100, 6)), rng.normal(size=(100, 6)) + shift, None, 99)
        for _ in range(10)
    ]
    assert sum(pair["p_value"] <= 0.05 for pair in pairs) >= 8


@pytest.mark.parametrize("seconds", [3, 1e-3])
def test_a_shape_alone_is_found_and_priced_on_all_rows(monkeypatch, seconds):
    monkeypatch.setattr(pair_test, "_SECONDS", seconds)
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    y = np.sign(y)
    pair = outcome(x, y, permutations=39)
    assert pair["p_value"] == pair["part_p_value"][3] == 0.025
    assert ("rows_solved" in pair.attrs) == (seconds < 1) and pair["chance"][3] < 0.15


def test_sampling_units_are_shuffled_whole():
    rng, psu, rejected = np.random.default_rng(0), np.repeat(np.arange(16), 8), np.zeros(2)
    for _ in range(15):
        x, y = np.split(rng.normal(size=(128, 2)) + 2 * rng.normal(size=(16, 2))[psu], 2)
        rejected += [outcome(x, y, psu=each)["p_value"] <= 0.05 for each in (psu, None)]
    assert rejected[0] <= 2 and rejected[1] >= 12


def test_weights_count_within_a_unit_and_a_weightless_row_not_at_all():
    rng = np.random.default_rng(0)
    (x, y), (a, b) = rng.normal(size=(2, 40, 3)), rng.lognormal(size=(2, 40))
    plain = outcome(x, y, [a, b])["chance"].values
    more = outcome(x, np.vstack([y, [99, 99, 99]]), [a, np.append(1e4 * b, 0)])["chance"].values
    assert more == pytest.approx(plain) and plain[0] > 1.5 * outcome(x, y)["chance"][0]


def test_imputed_values_are_no_evidence():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(25):
        rows = np.where(rng.random((80, 4)) < [0, 0, 0.6, 0.6], np.nan, rng.normal(size=(80, 4)))
        table = pd.DataFrame(rows).add_prefix("x").assign(unit=np.repeat(["a", "b"], 40))
        units = wt.read_units(table, unit="unit", gaps="impute")
        both = [
            wt.explain(u, "a", "b", permutations=9) for u in (units, units.drop_vars("imputed"))
        ]
        ratios.append([both[0]["squared"][0], *(pair["chance"][0] for pair in both)])
    found, allowed, naive = np.mean(ratios, axis=0)
    assert found == pytest.approx(allowed, rel=0.3) and found > 1.5 * naive


def test_equal_units_and_single_rows_do_not_differ():
    assert outcome(np.ones((5, 2)), np.ones((4, 2)))["p_value"] == 1
    assert outcome(np.ones((1, 2)), np.zeros((1, 2)))["p_value"] == 1


@pytest.mark.parametrize("lam", [0.5, 1])
def test_what_clusters_and_maps_make_of_noise_is_marked(lam):
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(size, 3)) for size in rng.integers(10, 60, 150)]
    run = wt.run(units_from(clouds), resolution=1, lam=lam)
    profiles, ranking = wt.cluster_profiles(run), wt.rank_correlations(run)
    assert abs(profiles["effect"]).max() > 1.3 and ranking[0] > 0.2
    assert profiles["by_chance"].all() and ranking["by_chance"].all()


@pytest.mark.parametrize("thinned", [False, True])
def test_what_was_planted_is_not_marked(monkeypatch, thinned):
    run = planted()[0]
    whole = wt.cluster_profiles(run)["effect_chance"]
    if thinned:
        monkeypatch.setattr(chance, "_UNITS", 60)
        monkeypatch.setattr(chance, "_ROWS", 1)
        monkeypatch.setattr(chance, "_FEWEST_ROWS", 20)
    profiles, ranking = wt.cluster_profiles(run), wt.rank_correlations(run)
    assert not profiles["by_chance"].sel(cluster=1).isel(rank=0).any()
    assert ranking["by_chance"].values.tolist() == [False, *[True] * 5]
    assert (profiles["effect_chance"] / whole).mean() == pytest.approx(1.05, abs=0.15)


def test_the_widest_gap_is_that_of_the_best_choice():
    values = np.array([3.0, -1, np.nan, -2, 0.5, -0.5])
    known, shuffled = values[np.isfinite(values)], chance.Shuffled(values[None, :, None])
    for size in range(1, 5):
        groups = map(list, itertools.combinations(range(5), size))
        best = max(abs(known[group].mean() - np.delete(known, group).mean()) for group in groups)
        assert shuffled.widest_gap(np.array([0]), np.array([size / 5])) == pytest.approx(best)


def test_stability_comes_from_the_bootstrap_and_chance_needs_the_rows():
    run = as_run(
        units_from(list(np.random.default_rng(0).normal(size=(6, 9, 2)))), np.arange(6) % 2
    )
    assert wt.cluster_profiles(run)["stability"].isnull().all()
    run = run.assign(cluster_stability=("cluster_id", [0.9, 0.4])).assign_coords(cluster_id=[0, 1])
    cut = wt.cluster_profiles(run.isel(unit=slice(4)))
    assert cut["stability"].values.tolist() == [0.9, 0.4] and cut["effect_chance"].isnull().all()
