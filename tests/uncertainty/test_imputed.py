"""The checks on rows whose gaps were filled."""

import numpy as np
import pandas as pd
import pytest

import wtsne_dask as wt
from tests.uncertainty.test_resolution import clusters_of


def imputed(count, rows, gaps, seed=0, apart=0):
    """Units of one population, unless `apart`. A share `gaps` of the rows lacks one feature."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(count), rows)
    table = pd.DataFrame(rng.normal(size=(len(unit), 3)) + apart * (unit[:, None] % 2))
    lost = rng.random(table.shape) < gaps
    lost &= np.arange(3) == rng.integers(3, size=(len(unit), 1))
    table = table.mask(lost).add_prefix("x").assign(unit=1000 + unit)
    return wt.read_units(table, unit="unit", features="x*", gaps="impute")


def test_the_permutation_test_keeps_its_level():
    units = imputed(100, 20, 0.9)
    assert wt.permutation_test(units.drop_vars("imputed"), permutations=19)["p_value"] == 0.05
    found = wt.permutation_test(units, permutations=19)
    assert abs(found["statistic"] - found["null"].mean()) < 3 * found["null"].std()


def test_halves_share_no_donors():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1600, 2)) * [9, 1], columns=[*"ab"])
    table = table.assign(unit=table.index // 40, a=table["a"].where(table.index % 40 < 4))
    units = wt.read_units(table, unit="unit", features="a,b", gaps="impute")
    assert clusters_of(units.drop_vars("imputed")).any()
    assert not clusters_of(units).any()


@pytest.mark.parametrize("lam", [0, 1])
def test_noise_is_the_distance_between_imputed_samples(lam):
    units = imputed(300, 60, 0.75)
    between = wt.distance_matrix(units, lam=lam).values[np.triu_indices(300, 1)]
    noise = wt.sampling_noise(units, lam=lam)["noise"].values
    assert np.mean(noise**2) == pytest.approx(np.mean(between**2), rel=0.15)


def test_the_interval_is_as_wide_as_imputed_samples_vary():
    means = wt.distance_matrix(imputed(400, 60, 0.9, apart=3), lam=0).values[::2, 1::2]
    found = wt.bootstrap(
        imputed(6, 60, 0.9, apart=3),
        resamples=100,
        lam=0,
        pair=[(a, a + 1) for a in (1000, 1002, 1004)],
    )
    _, low, high = found["interval"].sel(part="mean").mean("pair").values
    assert high - low == pytest.approx(3.92 * means.std(), rel=0.15)
