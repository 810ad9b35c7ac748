import numpy as np
import ot
import pytest
import xarray as xr

import wtsne_dask as wt

RNG = np.random.default_rng(0)
MEAN, FACTOR = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 3, 3))
COVARIANCE = FACTOR @ FACTOR.transpose(0, 2, 1)


def test_distances_are_those_of_the_closed_form(tmp_path):
    units, between = (
        list(zip(MEAN, COVARIANCE, strict=True)),
        ot.gaussian.bures_wasserstein_distance,
    )
    expected = np.array([[between(m, n, a, b) for n, b in units] for m, a in units])
    wt.save_units(wt.gaussian_units(MEAN, COVARIANCE), tmp_path / "store")
    order = list(map(str, range(12)))
    found = wt.distance_matrix(wt.open_units(tmp_path / "store")).sel(unit=order, other=order)
    apart = ~np.eye(12, dtype=bool)
    np.testing.assert_allclose(found.values[apart], expected[apart], rtol=1e-9)


def test_labelled_moments_are_matched_by_their_labels():
    coords = {"unit": list("abcdefghijkl"), "feature": list("xyz")}
    mean = xr.DataArray(MEAN, coords)
    covariance = xr.DataArray(COVARIANCE, {**coords, "other_feature": list("xyz")})
    turned = covariance.isel(unit=slice(None, None, -1), other_feature=[2, 0, 1])
    run = wt.run(wt.gaussian_units(mean.T, turned))
    xr.testing.assert_allclose(run["mean"], mean)
    xr.testing.assert_allclose(run["covariance"], covariance)
    assert "noise" not in run


@pytest.mark.parametrize("method", ["exact", "sliced"])
def test_other_methods_need_samples(method):
    with pytest.raises(wt.InputError, match="means and covariances alone"):
        wt.neighbors(wt.gaussian_units(MEAN, COVARIANCE), 2, method=method)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [((0, 1), 99, "not symmetric"), ((1, 1), 1e-9, "semidefinite"), ((1, 1), np.nan, "missing")],
)
def test_what_is_no_covariance_is_refused(cell, value, message):
    covariance = COVARIANCE.copy()
    covariance[4][cell] = value
    with pytest.raises(wt.InputError, match=f"'4' has .*{message}"):
        wt.gaussian_units(MEAN, covariance)
