import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from sklearn.neighbors import KNeighborsClassifier

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from wtsne_dask.maps.strangers import unlike_map

CLOUDS = {f"u{i:02}": cloud * [1, 10, 100] for i, cloud in enumerate(random_clouds(30))}


@pytest.fixture(scope="module")
def scaled_run():
    return wt.run(CLOUDS, scale="standard", perplexity=5, resolution=1)


@pytest.mark.parametrize("options", [{}, {"q": 1}, {"q": 2.9, "dims": 3}])
def test_held_out_toy_units_land_among_their_class(toy, options):
    ids = np.random.default_rng(0).permutation(toy["unit"].values)
    new, run = wt.select_units(toy, ids[:40]), wt.run(wt.select_units(toy, ids[40:]), **options)
    before = run["embedding"].copy(deep=True)
    placed = wt.place(new, run)
    assert run["embedding"].identical(before)
    judge = KNeighborsClassifier(5).fit(before, run["label"])
    assert judge.score(placed["embedding"], new["label"]) >= 0.95
    gaps = [judge.kneighbors(points, 1)[0] for points in (placed["embedding"], None)]
    assert np.median(gaps[0]) > 0 and gaps[0].max() < 2 * gaps[1].max()
    one = wt.place(wt.select_units(new, ids[:1]), run)
    np.testing.assert_array_equal(one["embedding"], placed["embedding"].sel(unit=ids[:1]))


@pytest.mark.parametrize("method", ["gaussian", "exact"])
def test_distances_are_the_runs(method):
    units = units_from(random_clouds(12))
    ids = units["unit"].values
    run = wt.run(wt.select_units(units, ids[2:]), method=method, lam=0.9)
    placed = wt.place(wt.select_units(units, ids[:2]), run)
    across = wt.distance_matrix(units, method=method, lam=0.9).values[:2, 2:]
    np.testing.assert_allclose(placed["distance"], across.min(axis=1))
    assert list(placed["nearest"].values) == list(ids[2:][across.argmin(axis=1)])


def test_a_mapped_unit_returns_to_its_point_with_the_stored_scaling(scaled_run):
    placed = wt.place({"again": CLOUDS["u07"]}, scaled_run).sel(unit="again")
    np.testing.assert_array_equal(placed["embedding"], scaled_run["embedding"].sel(unit="u07"))
    assert (placed["nearest"], placed["cluster"]) == ("u07", scaled_run["cluster"][7])
    assert not any("Unlike" in warning for warning in placed.attrs["warnings"])


def test_a_stranger_is_reported(scaled_run):
    placed = wt.place({"far": CLOUDS["u07"] + 1e4}, scaled_run)
    assert np.isfinite(placed["embedding"]).all()
    assert "Unlike every mapped unit: 'far'" in placed.attrs["warnings"][-1]


def test_what_cannot_be_compared_is_refused(scaled_run):
    with pytest.raises(wt.InputError, match="scaled or transformed differently"):
        wt.place(wt.read_units(CLOUDS), scaled_run)
    with pytest.raises(wt.InputError, match="'scale' cannot be set"):
        wt.place(CLOUDS, scaled_run, scale="none")
    with pytest.raises(wt.InputError, match="no column"):
        wt.place(pd.DataFrame({"unit": ["a"], "z": [1.0]}), scaled_run, unit="unit")
    with pytest.raises(wt.InputError, match="what run or open_run returned"):
        wt.place(CLOUDS, scaled_run["embedding"])


def test_the_states_of_2012_are_unlike_those_of_1992(data):
    table = pd.read_csv(data / "surveys/anes_partytherms.csv")
    run = wt.run(table[table["year"] == 1992], unit="stateabb", features="therm_dem,therm_gop")
    placed = wt.place(table[table["year"] == 2012], run)
    assert placed["unlike_map"].mean() > 0.4
    assert any("unlike the map" in each and "4.36" in each for each in placed.attrs["warnings"])
    alone = wt.place(table[(table["year"] == 2012) & (table["stateabb"] == "CA")], run)
    assert alone["unlike_map"].item() == placed["unlike_map"].sel(unit="CA")


@pytest.mark.parametrize(("mapped", "most"), [(8, 0.02), (33, 0.04), (300, 0.015)])
def test_units_of_the_mapped_population_raise_few_alarms(mapped, most):
    rng, flags, warned = np.random.default_rng(0), [], []
    for _ in range(200):
        points = rng.normal(size=(mapped + 10, 5))
        tree = KDTree(points[:mapped])
        gaps, usual = tree.query(points[mapped:])[0], tree.query(tree.data, 2)[0][:, 1]
        flagged, warnings = unlike_map(np.arange(10), gaps, usual)
        flags.append(flagged)
        warned.append(bool(warnings))
    assert np.mean(flags) < most and np.mean(warned) < 0.07


def test_an_outlier_on_the_map_does_not_hide_a_shifted_group():
    usual = np.r_[np.linspace(1, 2, 40), 100]
    flagged, warnings = unlike_map(np.arange(20), np.linspace(3, 4, 20), usual)
    assert not flagged.any() and "is 3.5, against 1.51" in warnings[0]


def test_part_of_a_run_is_a_map_too(scaled_run):
    part = wt.select_units(scaled_run, list(CLOUDS)[:20])
    placed = wt.place({"in": CLOUDS["u07"], "out": CLOUDS["u25"], "far": CLOUDS["u07"] + 1e4}, part)
    assert set(placed["nearest"].values) <= set(part["unit"].values)
    np.testing.assert_array_equal(placed["embedding"].sel(unit="in"), part["embedding"][7])
    assert placed["unlike_map"].sel(unit=["in", "far"]).values.tolist() == [False, True]
    with pytest.raises(wt.InputError, match="at least 3 units"):
        wt.place(CLOUDS, wt.select_units(scaled_run, "u07"))


def test_placed_units_keep_what_is_known_of_them():
    units = units_from(random_clouds(12), coords={"wave": "ab" * 6})
    units = units.assign(rows_dropped=("unit", np.arange(12)))
    placed = wt.place(wt.select_units(units, ["u0002", "u0005"]), wt.run(units))
    assert placed["wave"].values.tolist() == ["a", "b"]
    assert placed["rows_dropped"].values.tolist() == [2, 5]
