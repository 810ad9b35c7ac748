from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wtsne_dask.kernels.moments import covariance_factors, unit_moments
from wtsne_dask.units.packed import PackedUnits, offsets_of


def moments_of(*clouds, weights=None):
    samples = np.concatenate(clouds).astype(float)
    weight = np.ones(len(samples)) if weights is None else np.asarray(weights, float)
    return unit_moments(PackedUnits(samples, weight, offsets_of([len(cloud) for cloud in clouds])))


def covariances(factors):
    return factors @ factors.transpose(0, 2, 1)


@given(
    rows=st.sampled_from([2, 3, 40, 128, 129, 700]),
    d=st.sampled_from([1, 2, 6, 50, 128, 130]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
    weight_scale=st.sampled_from([1e-200, 1, 1e200]),
    seed=st.integers(0, 99),
)
def test_moments_agree_with_numpy(rows, d, scale, weight_scale, seed):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(rows, d)) * scale, rng.uniform(0.1, 3, rows)
    found = moments_of(x[:1], x, weights=np.append(1, w * weight_scale))
    plain = np.atleast_2d(np.cov(x.T, aweights=w, bias=True))
    np.testing.assert_allclose(found.mean[1], np.average(x, 0, w), atol=1e-14 * scale, rtol=0)
    np.testing.assert_allclose(covariances(found.factor)[1], plain, atol=1e-14 * scale**2, rtol=0)
    assert found.count.tolist() == [1, rows]
    assert found.n_eff == pytest.approx([1, w.sum() ** 2 / (w**2).sum()])
    assert not found.factor[0].any()
    narrow = d > 30 and rows <= d
    assert found.factor.shape == (2, d, rows - 1 if narrow else d)
    assert narrow or not np.triu(found.factor[1], 1).any()


def test_a_huge_offset_costs_no_digits():
    x = np.random.default_rng(0).normal(size=(300, 2)) + 1e8
    found = moments_of(x)
    exact = sum(map(Fraction, x[:, 0])) / len(x)
    assert abs(Fraction(found.mean[0, 0]) + Fraction(found.mean_residual[0, 0]) - exact) < 1e-15
    np.testing.assert_allclose(found.factor, moments_of(x - 1e8).factor, atol=1e-14, rtol=0)


def test_a_singular_covariance_has_no_spread_in_its_null_space():
    shares = np.random.default_rng(0).dirichlet(np.ones(5), 200)
    assert np.abs(np.ones(5) @ moments_of(shares).factor[0]).max() < 1e-15


def test_a_constant_column_has_exactly_no_spread():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    x[:, 1] = 0.1
    found = moments_of(x, weights=rng.random(300))
    assert (found.mean[0, 1], found.mean_residual[0, 1]) == (0.1, 0)
    assert not found.factor[0, 1].any()
    correlation = covariances(covariance_factors(found, "correlation"))[0]
    assert correlation[1].tolist() == [0, 1, 0]


def test_rows_of_zero_weight_count_for_nothing():
    x = np.random.default_rng(0).normal(size=(128, 3))
    padded = np.vstack([[[1e300] * 3], x, [[np.nan] * 3]])
    found = moments_of(padded, weights=[0, *[1] * 128, 0])
    for ours, expected in zip(found, moments_of(x), strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("unbiased", [True, False])
def test_covariance_kinds(unbiased):
    x = np.random.default_rng(0).normal(size=(9, 3)) @ np.triu(np.ones((3, 3)))
    full = np.cov(x.T, bias=not unbiased)
    kinds = {"full": full, "diagonal": np.diag(np.diag(full)), "correlation": np.corrcoef(x.T)}
    for kind, expected in kinds.items():
        factors = covariance_factors(moments_of(x), kind, unbiased)
        np.testing.assert_allclose(covariances(factors)[0], expected, rtol=1e-13)
