import pytest

from wtsne_dask.distances.matrix.tiling import TileGrid, side_for


@pytest.mark.parametrize(
    ("units", "pair", "seconds"), [(413, 4e-4, 1), (4130, 4e-4, 3.4), (10**5, 4e-4, 30)]
)
def test_longer_jobs_get_longer_tasks(units, pair, seconds):
    assert side_for(units, pair) ** 2 * pair == pytest.approx(seconds, rel=0.2)


@pytest.mark.parametrize("units", [1001, 1024, 4096, 4097])
def test_tiles_are_even_and_avoid_the_strides_of_the_cache(units):
    grid = TileGrid(units, side_for(units, 1e-8))
    assert min(grid.chunks) > 0.9 * grid.side and grid.side % 128


@pytest.mark.parametrize(("units", "pair"), [(4130, 4e-4), (700, 0.015), (90, 1.0)])
def test_a_core_hour_is_cut_finely_enough_for_256_cores(units, pair):
    tiles = len(TileGrid(units, side_for(units, pair, cores=256)).upper())
    assert 5 * 256 < tiles < 20 * 256
