"""A solved exact pair is reused whenever its two units are unchanged."""

import shutil

import numpy as np
import pytest

import wtsne_dask as wt
from tests.support import ROOT, flip_a_bit, random_clouds, units_from, write_table
from wtsne_dask.units.layout import load_packed

CLOUDS, (NEW,) = random_clouds(14), random_clouds(1, seed=1)
CORRECTED = CLOUDS[5].copy()
CORRECTED[2, 1] += 1e-9
CHANGES = {
    "added": ([*CLOUDS[:3], NEW, *CLOUDS[3:]], 14),
    "removed": (CLOUDS[2:], 0),
    "renamed": (CLOUDS[::-1], 0),
    "corrected": ([*CLOUDS[:5], CORRECTED, *CLOUDS[6:]], 13),
    "all at once": ([NEW, *CLOUDS[:6:-1], CORRECTED], 15),
}


def matrix(clouds, store=None, **options):
    return wt.distance_matrix(units_from(clouds), method="exact", store=store, tile=4, **options)


def everyone(clouds, store=None):
    return wt.neighbors(units_from(clouds), len(clouds) - 1, method="exact", store=store)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("before", [matrix, everyone])
@pytest.mark.parametrize("after", [matrix, everyone])
def test_only_pairs_of_changed_units_are_solved(tmp_path, change, before, after, solved_pairs):
    clouds, expected = CHANGES[change]
    before(CLOUDS, tmp_path)
    solved_pairs.clear()
    grown = after(clouds, tmp_path)
    assert grown.pairs_solved == sum(solved_pairs) == expected
    assert grown.equals(after(clouds))


def test_pairs_come_from_all_earlier_sets_and_copies_pair_off(tmp_path):
    clouds = [*CLOUDS[:8], CLOUDS[0]]
    everyone([*clouds[:6], clouds[8]], tmp_path)
    matrix(clouds[3:8], tmp_path)
    grown = matrix(clouds, tmp_path)
    assert grown.pairs_solved == 2 * 4
    assert grown.equals(matrix(clouds))


def test_a_few_neighbours_of_a_grown_set_solve_little(tmp_path):
    clouds, options = random_clouds(61), {"method": "exact", "store": tmp_path}
    wt.neighbors(units_from(clouds[1:]), 5, **options)
    grown = wt.neighbors(units_from(clouds), 5, **options)
    assert 5 <= grown.pairs_solved <= 60
    assert grown.equals(wt.neighbors(units_from(clouds), 5, method="exact"))


@pytest.mark.parametrize(
    ("harmed", "solved"), [("rosters/*/c/0/0", 105), ("*/matrix/shape2/c/0/0", 14 + 6)]
)
def test_damage_to_earlier_work_is_never_trusted(tmp_path, harmed, solved):
    matrix(CLOUDS, tmp_path)
    flip_a_bit(next(tmp_path.glob(f"distances/{harmed}")))
    grown = matrix([NEW, *CLOUDS], tmp_path)
    assert grown.pairs_solved == solved
    assert grown.equals(matrix([NEW, *CLOUDS]))


def test_a_run_of_a_longer_table(tmp_path):
    options = {"unit": "unit", "method": "exact", "matrix": True, "perplexity": 3}
    wt.run(write_table(tmp_path / "t.csv", CLOUDS), out=tmp_path / "out", **options)
    table = write_table(tmp_path / "t.csv", [NEW, *CLOUDS])
    grown = wt.run(table, out=tmp_path / "out", **options)
    assert grown.attrs["summary"]["pairs_solved"] == 14
    assert np.array_equal(grown["matrix"], wt.run(table, **options)["matrix"])


@pytest.mark.parametrize("replaced", [False, True])
def test_pairs_of_the_first_release_are_reused(tmp_path, replaced):
    shutil.unpack_archive(ROOT / "tests/fixtures/format-1.tar.gz", tmp_path, filter="data")
    store = tmp_path / "store.zarr"
    packed = load_packed(wt.open_units(store))
    clouds = [packed.unit(position)[0] for position in range(12)]
    clouds = [clouds[0] * 2, *clouds[::-1]]
    if replaced:
        wt.save_units(units_from(clouds), store)
    grown = matrix(clouds, store)
    assert grown.pairs_solved == 12
    np.testing.assert_allclose(grown, matrix(clouds), rtol=1e-12)
    listed = matrix(clouds, store, p=1)
    assert 12 <= listed.pairs_solved <= 78 - 12 * 3 // 2
    np.testing.assert_allclose(listed, matrix(clouds, p=1), rtol=1e-12)
