"""Many features: factors with fewer columns than rows, and products for LAPACK."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import wtsne_dask as wt
from tests.kernels.test_bures import by_decimals, by_procrustes
from tests.kernels.test_moments import covariances, moments_of
from tests.support import units_from
from wtsne_dask.kernels.bures import bures_pairs, bures_tile, bures_triangle
from wtsne_dask.kernels.moments import covariance_factors


def ragged_clouds(d):
    """From one row to more rows than features, with a copy, a near copy and constant features."""
    rng = np.random.default_rng(d)
    clouds = [rng.normal(size=(rows, d)) for rows in (1, 2, 3, 9, 9, 20, d, d + 1, 2 * d, 2 * d)]
    clouds[4][:, :3] = clouds[9][:, 5] = 0.1
    return [*clouds, clouds[5], clouds[5] + 1e-7 * clouds[8][:20], clouds[8] + 1e-7 * clouds[9]]


def factor_alone(cloud, covariance="full"):
    return covariance_factors(moments_of(cloud), covariance)


@pytest.mark.parametrize("d", [31, 70, 135])
@pytest.mark.parametrize("covariance", ["full", "diagonal", "correlation"])
def test_ragged_units_are_right_and_have_the_same_bits_in_any_company(d, covariance):
    clouds = ragged_clouds(d)
    factors = covariance_factors(moments_of(*clouds), covariance)
    for cloud, found in zip(clouds, covariances(factors), strict=True):
        full = np.cov((cloud - cloud[0]).T) if len(cloud) > 1 else np.zeros((d, d))
        spread = np.sqrt(full.diagonal()) + (full.diagonal() == 0)
        correlation = full / np.outer(spread, spread) + np.diag(full.diagonal() == 0)
        kinds = {"full": full, "diagonal": full * np.eye(d), "correlation": correlation}
        np.testing.assert_allclose(found, kinds[covariance], atol=1e-13)
    whole, (first, second) = bures_triangle(factors), np.triu_indices(len(clouds), 1)
    expected = [by_procrustes(factors[i], factors[j]) for i, j in zip(first, second, strict=True)]
    np.testing.assert_allclose(np.sqrt(whole[first, second]), np.sqrt(expected), 1e-11, 1e-12)
    assert whole[5, 10] == 0
    with threadpool_limits(2):
        np.testing.assert_array_equal(bures_tile(factors, factors), whole)
    mixed = np.random.default_rng(0).permutation(len(first))
    found = bures_pairs(factors, factors, second[mixed], first[mixed])
    np.testing.assert_array_equal(found, whole[first, second][mixed])
    alone = [factor_alone(cloud, covariance) for cloud in clouds]
    found = [bures_tile(alone[i], alone[j])[0, 0] for i, j in zip(first, second, strict=True)]
    np.testing.assert_array_equal(found, whole[first, second])


@pytest.mark.parametrize("spreads", [np.ones(40), np.logspace(0, -40, 40), np.r_[1, [1e-8] * 39]])
@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8, 1e-11])
def test_nearly_equal_units_are_right_to_the_last_bits_of_their_factors(spreads, gap):
    x, nudge = np.random.default_rng(0).normal(size=(2, 10, 40)) * spreads
    nudge[:, 0] = 0
    a, b = factor_alone(x), factor_alone((x + gap * nudge)[::-1])
    found = bures_tile(a, b)[0, 0]
    assert np.sqrt(found) == pytest.approx(np.sqrt(by_decimals(a[0], b[0])), rel=1e-11, abs=1e-14)


def test_blocks_of_different_widths_join(monkeypatch):
    monkeypatch.setattr("wtsne_dask.distances.scanned._VALUES_PER_TASK", 1000)
    clouds = [np.random.default_rng(rows).normal(size=(rows, 768)) for rows in range(1, 9)]
    matrix = wt.distance_matrix(units_from(clouds)).values
    one, other = ((c - c.mean(0)) / np.sqrt(len(c) - 1) for c in (clouds[2], clouds[7]))
    shape = (one**2).sum() + (other**2).sum() - 2 * np.linalg.norm(one @ other.T, "nuc")
    means = ((clouds[2].mean(0) - clouds[7].mean(0)) ** 2).sum()
    assert matrix[2, 7] == pytest.approx(np.sqrt(means + shape), rel=1e-12)
    found = wt.neighbors(units_from(clouds), 2)
    np.testing.assert_array_equal(found["distance"], np.sort(matrix)[:, 1:3])
