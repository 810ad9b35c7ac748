"""Tables of costs, shared supports and shared mass, and giving up beyond a limit."""

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist, squareform

from tests.kernels.test_transport import close, expected, fail_dense, solve
from tests.oracles import transport_cost
from tests.support import ROOT
from wtsne_dask.errors import InputError
from wtsne_dask.kernels.transport import pairs, solve_pairs, support
from wtsne_dask.kernels.transport.shared import is_metric
from wtsne_dask.units.packed import PackedUnits, Support, offsets_of

GRID = np.indices((8, 8)).reshape(2, -1).T.astype(float)
TABLES = {
    "a metric": lambda rng: cdist(GRID, GRID),
    "squares": lambda rng: cdist(GRID, GRID, "sqeuclidean"),
    "random": lambda rng: squareform(rng.random(2016)),
    "ties and zeros": lambda rng: squareform(rng.integers(0, 30, 2016) * 1.0),
    "all alike": lambda rng: 1 - np.eye(64),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def histograms(counts, points=GRID, costs=None):
    unit, code = np.nonzero(counts)
    weight, offsets = counts[unit, code].astype(float), offsets_of(np.bincount(unit))
    return PackedUnits(points[code], weight, offsets, None, code, Support(points, costs))


def by_pot(counts, costs, p):
    shares = counts / counts.sum(axis=1, keepdims=True)
    ends = zip(*np.triu_indices(len(counts), 1), strict=True)
    return np.array([ot.emd2(shares[i], shares[j], costs**p) for i, j in ends]) ** (2 / p)


@pytest.mark.parametrize("solver", ["dense", "POT", "sparse"])
@pytest.mark.parametrize("p", [1, 2, 2.7])
@pytest.mark.parametrize("kind", TABLES)
def test_every_solver_follows_a_table(monkeypatch, rng, kind, p, solver):
    counts, costs = rng.poisson(1, (3, 64)), TABLES[kind](rng)
    if solver != "dense":
        fail_dense(monkeypatch)
        monkeypatch.setattr(pairs, "suits_pot", lambda *_: solver == "POT")
    found = solve_pairs(histograms(counts, costs=costs), *np.triu_indices(3, 1), p)
    np.testing.assert_allclose(found.squared, by_pot(counts, costs, p), rtol=1e-9)
    assert found.fallbacks == (0 if solver == "dense" else 3)


def test_mass_passes_through_a_shared_category_if_that_is_cheaper():
    costs, counts = squareform([1.0, 9, 1]), np.array([[1, 1, 0], [0, 1, 1]])
    assert solve_pairs(histograms(counts, costs=costs), [0], [1], 1).squared == close(1)


def test_only_metrics_pass_for_one(rng):
    assert [kind for kind in TABLES if is_metric(1, TABLES[kind](rng))] == ["a metric", "all alike"]
    costs = cdist(GRID, GRID)
    costs[61, 63] = costs[63, 61] = 2 + 1e-12
    assert not is_metric(1, costs)
    assert not is_metric(2, None)


def test_different_units_can_be_zero_apart():
    costs, counts = squareform([0.0, 1, 1]), np.array([[2, 1, 1], [1, 2, 1]])
    assert solve_pairs(histograms(counts, costs=costs), [0], [1], 3) == ([0], 0)


def test_a_code_outside_the_table_is_refused():
    with pytest.raises(InputError, match="not in the table"):
        solve_pairs(histograms(np.eye(3), costs=1 - np.eye(2)), [0], [2], 1)


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("people", [1e3, 1e6])
def test_histograms_that_differ_in_one_count(rng, p, people):
    a = np.round(rng.uniform(1, 2, 64) * people)
    b = a + np.eye(64)[5] - np.eye(64)[2]
    # Each of three neighbouring cells passes one count on.
    value = (3 / a.sum()) ** (2 / p) - (9 / a.sum() ** 2 if p == 2 else 0)
    assert solve(GRID, GRID, a, b, p, fallbacks=None) == close(value)


@pytest.mark.parametrize("people", [1e7, 1e9])
@pytest.mark.parametrize("rare", [0, 1], ids=["same categories", "one category more"])
def test_large_samples_of_one_population_need_no_fallback(rng, people, rare):
    counts = rng.poisson(people * rng.uniform(1, 2, 64), (2, 64))
    counts[:, 9] = 0, rare
    a, b = counts / counts.sum(axis=1, keepdims=True)
    # No more than the unshared mass passes through a point, so POT can do without the rest.
    stays = np.maximum(np.minimum(a, b) - abs(a - b).sum(), 0)
    whole = transport_cost(GRID, GRID, a - stays, b - stays, 2) * (a - stays).sum()
    value = whole - np.square((a - b) @ GRID).sum()
    assert solve(GRID, GRID, *counts, fallbacks=0) == close(value)


def test_a_large_pair_is_small_once_its_shared_mass_is_cancelled(monkeypatch, rng):
    x, y, same = rng.normal(size=(40, 2)), rng.normal(size=(40, 2)), rng.normal(size=(13_000, 2))
    monkeypatch.delattr(pairs, "solve_alone")
    value = expected(x, y, p=1) * (40 / 13_040) ** 2
    assert solve(np.r_[x, same], np.r_[y, same], p=1) == close(value)


@pytest.mark.parametrize("d", [15, 16, 43])
@pytest.mark.parametrize(("shift", "gap"), [(0, 1), (0, 3e-5), (8, 1), (1e8, 1)])
def test_close_points_in_many_features_keep_their_digits(rng, d, shift, gap):
    x = rng.normal(size=(21, d)) + shift
    y = x + gap * rng.normal(size=x.shape)
    assert solve(x, y, p=1) == close(ot.emd2([], [], cdist(x, y) / gap) ** 2 * gap**2)


@pytest.mark.parametrize("p", [1, 1.5])
def test_a_support_changes_no_bit(monkeypatch, rng, p):
    counts, ends = rng.poisson(0.7, (30, 64)), np.triu_indices(30, 1)
    points = rng.normal(size=(64, 43)) + 8 * rng.normal(size=(3, 43))[np.arange(64) % 3]
    units, filled, fill = histograms(counts, points), [], support._fill
    monkeypatch.setattr(support, "_fill", lambda *given: filled.append(fill(*given)))
    plain = solve_pairs(units._replace(code=None, support=None), *ends, p).squared
    assert solve_pairs(units, [3], [0], p).squared == plain[2] and not filled
    assert np.array_equal(solve_pairs(units, *ends, p).squared, plain) and len(filled) == 1


@pytest.mark.parametrize(("p", "kind"), [(1, None), (3, None), (1, "random"), (2, "squares")])
def test_a_pair_beyond_its_limit_gets_a_bound_and_no_other_changes(rng, p, kind):
    units = histograms(rng.poisson(1, (20, 64)), costs=kind and TABLES[kind](rng))
    ends = np.triu_indices(20, 1)
    value = solve_pairs(units, *ends, p).squared
    limit = value * rng.uniform(0.2, 1.2, len(value))
    found = solve_pairs(units, *ends, p, limit).squared
    left = found < 0
    assert np.array_equal(found[~left], value[~left])
    assert ((limit < -found) & (-found < value))[left].all()
    assert left[limit < value / 2].mean() > 0.9


def test_the_fuzzer_notices_mass_that_is_wrongly_cancelled(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from fuzz_transport import check, draw_problem

    monkeypatch.setattr(pairs, "is_metric", lambda p, costs: p == 1)
    problems = [draw_problem(np.random.default_rng(seed)) for seed in range(100)]
    findings = [f for each in problems if each.p == 1 for f in check(*each)]
    assert "DISAGREES WITH POT" in findings
