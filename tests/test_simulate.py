import numpy as np
import pytest
from scipy import stats

import wtsne_dask as wt
from wtsne_dask.units.layout import check_layout


def clouds_of(units):
    return np.split(units["samples"].values, np.cumsum(units["row_size"].values)[:-1])


def test_preset_is_figure_5():
    units = wt.simulate_units()
    assert dict(units.sizes) == {"unit": 400, "sample": 12_000, "feature": 2}
    clouds = np.array(clouds_of(units)).reshape(4, 100, 30, 2)
    np.testing.assert_allclose(clouds.mean((1, 2)), [[30, 0], [30, 0], [0, 0], [0, 0]], atol=0.8)
    for members, angle in zip(clouds, (20, 110, 20, 110), strict=True):
        values, vectors = np.linalg.eigh(np.mean([np.cov(cloud.T) for cloud in members], axis=0))
        np.testing.assert_allclose(values, [4 * 0.5, 4 * 10], rtol=0.25)
        assert np.degrees(np.arctan2(*vectors[::-1, 1])) % 180 == pytest.approx(angle, abs=3)
    assert list(units["label"].values[::100]) == ["C0", "C1", "C2", "C3"]


def test_units_follow_the_class_gaussian_and_scipys_wishart():
    scale = np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1.0]])
    spread = np.diag([9, 4, 1.0])
    drawn = wt.UnitClass(
        mean=[1, 2, 3], mean_covariance=spread, scale=scale, dof=3.5, units=1500, samples=400
    )
    clouds = clouds_of(wt.simulate_units([drawn]))
    means = np.array([cloud.mean(0) for cloud in clouds])
    np.testing.assert_allclose(means.mean(0), [1, 2, 3], atol=0.25)
    np.testing.assert_allclose(np.cov(means.T), spread, rtol=0.12, atol=0.4)
    ours = np.array([np.cov(cloud.T) for cloud in clouds])
    theirs = stats.wishart(3.5, scale).rvs(1500, random_state=0)
    for statistic in (np.linalg.det, lambda c: c[:, 0, 1], lambda c: c[:, 2, 2]):
        assert stats.ks_2samp(statistic(ours), statistic(theirs)).pvalue > 0.01


def test_ragged_counts_names_and_one_dimension():
    near = wt.UnitClass(mean=0, units=3, samples=[1, 5, 2], name="near")
    units = wt.simulate_units([near, wt.UnitClass(mean=[100], units=9, samples=4)])
    check_layout(units)
    assert units["row_size"].values.tolist() == [1, 5, 2] + [4] * 9
    assert units["label"].values.tolist() == ["near"] * 3 + ["C1"] * 9
    assert (units["samples"].values[:, 0] > 50).tolist() == [False] * 8 + [True] * 36


def test_seed_decides():
    assert wt.simulate_units(seed=3).identical(wt.simulate_units(seed=3))
    assert not wt.simulate_units(seed=3).equals(wt.simulate_units(seed=4))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"mean": [0, 0, 0]}, "list of 2 numbers"),
        ({"mean": [0, np.nan]}, "finite"),
        ({"dof": 1}, "dof of class C1"),
        ({"scale": [[1, 2], [2, 1]]}, "negative eigenvalue"),
        ({"mean_covariance": [[1, 1], [0, 1]]}, "symmetric 2 × 2"),
        ({"units": 0}, "units of class C1"),
        ({"samples": [3, 4]}, "one for each unit"),
        ({"samples": 2.5}, "whole number"),
    ],
)
def test_bad_classes_are_named(fields, message):
    with pytest.raises(wt.InputError, match=message):
        wt.simulate_units([wt.UnitClass(mean=[0, 0]), wt.UnitClass(**{"mean": [0, 0], **fields})])
