import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import wtsne_dask as wt
from tests.support import random_clouds, units_from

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
