import subprocess
import sys
from decimal import Decimal, localcontext

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes

from wtsne_dask.kernels.bures import bures_pairs, bures_tile, bures_triangle
from wtsne_dask.kernels.bures.nuclear import LARGEST_POLYNOMIAL, SHORT_FROM, full_rule, short_rule

DIMENSIONS = [1, 2, 3, 6, LARGEST_POLYNOMIAL, LARGEST_POLYNOMIAL + 1, 50]


def factor_of(rows):
    d = rows.shape[1]
    return np.linalg.qr(np.vstack([rows, np.zeros((d, d))]), mode="r").T


def awkward_factors(d, rng):
    """Ordinary, singular, zero, diagonal, graded, repeated, nearly repeated and full factors."""
    ordinary = [factor_of(rng.normal(size=(d + 3, d))) for _ in range(8)]
    singular = [factor_of(rng.normal(size=(rank, d))) for rank in (1, 1, 2, max(d - 1, 1))]
    graded = [factor_of(rng.normal(size=(d, d)) * np.logspace(0, -14, d)) for _ in range(2)]
    diagonal = [np.zeros((d, d)), np.eye(d), np.diag(rng.normal(size=d))]
    near = [f + size * ordinary[7] for f in (ordinary[0], singular[2]) for size in (0, 1e-4, 0.03)]
    return np.array([*ordinary, *singular, *graded, *diagonal, *near, rng.normal(size=(d, d))])


def by_procrustes(a, b):
    if (a == b).all():
        return 0  # SciPy leaves 1e-15 for graded factors
    return ((a - b @ orthogonal_procrustes(b, a)[0]) ** 2).sum()


def by_decimals(a, b):
    """Bures² to about 60 digits, by one-sided Jacobi rotations."""
    with localcontext(prec=90):
        a, b = (np.vectorize(Decimal)(factor) for factor in (a, b))
        m = a.T @ b
        for _ in range(14):
            for p, q in zip(*np.triu_indices(len(m), 1), strict=True):
                if inner := m[p] @ m[q]:
                    half = (m[q] @ m[q] - m[p] @ m[p]) / 2
                    tan = inner / (half + (half**2 + inner**2).sqrt().copy_sign(half))
                    cos = 1 / (1 + tan**2).sqrt()
                    m[p], m[q] = cos * (m[p] - tan * m[q]), cos * (m[q] + tan * m[p])
        return float((a * a).sum() + (b * b).sum() - 2 * sum((row @ row).sqrt() for row in m))


@pytest.mark.parametrize(("rule", "least"), [(full_rule, 1e-20), (short_rule, SHORT_FROM)])
def test_the_quadrature_gives_every_singular_value(rule, least):
    nodes, weights = rule()
    sigma = np.concatenate([np.geomspace(least, 1, 5000), np.linspace(least, 1, 5000)])
    squared = sigma[:, None] ** 2
    assert np.abs((weights * squared / (1 + nodes * squared)).sum(1) - sigma).max() < 1e-15


@pytest.mark.parametrize("d", [3, 6, LARGEST_POLYNOMIAL])
def test_no_digit_is_lost_where_the_rules_change_over(d):
    rng = np.random.default_rng(d)
    a = np.array([factor_of(rng.normal(size=(3 * d, d))) for _ in range(200)])
    a[:, -1, -1] *= np.geomspace(1e-9, 1, 200)
    b = factor_of(rng.normal(size=(3 * d, d)))
    expected = [by_procrustes(each, b) for each in a]
    np.testing.assert_allclose(bures_tile(a, b[None])[:, 0], expected, rtol=2e-13)


@pytest.mark.parametrize("d", [*DIMENSIONS, 120])
def test_agrees_with_pot(d):
    rng = np.random.default_rng(d)
    a, b = (np.array([factor_of(rng.normal(size=(3 * d, d))) for _ in range(n)]) for n in (3, 4))
    by_pot, mean = ot.gaussian.bures_wasserstein_distance, np.zeros(d)
    expected = [[by_pot(mean, mean, x @ x.T, y @ y.T) ** 2 for y in b] for x in a]
    np.testing.assert_allclose(bures_tile(a, b), expected, rtol=1e-10)


@pytest.mark.parametrize("d", DIMENSIONS)
@pytest.mark.parametrize("scale", [1e-90, 1e-9, 1, 1e9, 1e90])
def test_awkward_factors_agree_with_procrustes(d, scale):
    factors = awkward_factors(d, np.random.default_rng(d))
    expected = [[by_procrustes(a, b) for b in factors] for a in factors]
    found = bures_triangle(factors * scale) / scale**2
    np.testing.assert_allclose(found, expected, rtol=2e-11, atol=1e-22)


@settings(max_examples=15)
@given(d=st.sampled_from(DIMENSIONS[:-1]), seed=st.integers(0, 999))
def test_a_pair_has_the_same_bits_wherever_it_is_solved(d, seed):
    rng = np.random.default_rng(seed)
    factors = awkward_factors(d, rng)
    whole = bures_triangle(factors)
    first, second = rng.integers(len(factors), size=(2, rng.integers(1, 70)))
    diagonal = slice(14, 17)
    equal = np.testing.assert_array_equal
    equal(bures_tile(factors, factors), whole)
    equal(bures_tile(factors[first], factors[second]), whole[np.ix_(first, second)])
    equal(bures_triangle(factors[first]), whole[np.ix_(first, first)])
    equal(bures_triangle(factors[diagonal]), whole[diagonal, diagonal])
    equal(bures_pairs(factors, factors, first, second), whole[first, second])
    equal(bures_pairs(factors, factors, np.sort(first), second), whole[np.sort(first), second])
    equal(whole == 0, (factors[:, None] == factors).all((2, 3)))


@pytest.mark.parametrize("d", [2, 3, 6])
@pytest.mark.parametrize("huge", [0, 1, -1])
def test_one_huge_feature_does_not_drown_the_others(d, huge):
    rng = np.random.default_rng(d)
    one, other = rng.normal(size=(2, 30, d))
    one[:, huge] = other[:, huge] = 1e8 * rng.normal(size=30)
    a, b = factor_of(one), factor_of(other)
    # The last bit of a huge entry is worth 1e-7, and counts with its square.
    assert bures_tile(a[None], b[None])[0, 0] == pytest.approx(by_decimals(a, b), rel=1e-11)


@pytest.mark.parametrize("rows", [2, 30])
@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8, 1e-11])
def test_nearly_equal_units_are_right_to_the_last_bit_of_their_factors(rows, gap):
    x, nudge = np.random.default_rng(rows).normal(size=(2, rows, 5))
    a, b = factor_of(x), factor_of(x + gap * nudge)
    found = bures_tile(a[None], b[None])[0, 0]
    assert np.sqrt(found) == pytest.approx(np.sqrt(by_decimals(a, b)), rel=0, abs=1e-14)


def test_empty_batches():
    factors, none = np.tril(np.ones((2, 3, 3))), np.array([], int)
    assert bures_pairs(factors, factors, none, none).shape == (0,)
    assert bures_tile(factors, factors[:0]).shape == (2, 0)
    assert bures_tile(factors[:0], factors).shape == (0, 2)
    assert bures_triangle(factors[:1]).tolist() == [[0]]


def test_a_new_process_compiles_nothing_for_a_new_dimension():
    bures_triangle(np.tril(np.ones((2, 3, 3))))
    script = """
import numpy as np
from wtsne_dask.kernels.bures import bures_triangle, traces
bures_triangle(np.tril(np.ones((2, 23, 23))))
assert traces.solve_tile.stats.cache_hits and not traces.solve_tile.stats.cache_misses
"""
    subprocess.run([sys.executable, "-c", script], check=True)
