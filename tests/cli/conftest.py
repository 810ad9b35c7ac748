import numpy as np
import pytest

import wtsne_dask as wt
from tests.support import random_clouds, summary_in, write_table


class LongJob:
    """A command of several tiles that is slow enough to be disturbed, and what it must produce."""

    pairs, tiles = 32 * 31 // 2, "store.zarr/distances/*/matrix/shape2/c/*/*[0-9]"

    def __init__(self, folder):
        table = write_table(folder / "table.csv", random_clouds(32, d=4, sizes=(370, 390)))
        options = {"unit": "unit", "method": "exact", "p": 1, "matrix": True}
        self.expected = folder / "out"
        self.arguments = ["run", table, "--unit", "unit", "--method", "exact", "--p", 1, "--matrix"]
        wt.run(table, out=self.expected, **options)

    def finished_tiles(self, out):
        return len(list(out.glob(self.tiles)))

    def check(self, out):
        """Compare a finished folder with the undisturbed one. Returns the pairs it solved."""
        for name in ("distances.csv", "units.csv"):
            assert (out / name).read_bytes() == (self.expected / name).read_bytes()
        assert np.array_equal(wt.open_run(out)["distance"], wt.open_run(self.expected)["distance"])
        return summary_in(out)["pairs_solved"]


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    return LongJob(tmp_path_factory.mktemp("job"))
