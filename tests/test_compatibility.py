"""What a release offered, and what it stored, keeps working."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import wtsne_dask as wt
from tests import oracles
from tests.stub import STUB, stub
from tests.support import ROOT
from tests.surface import RECORD, surface
from wtsne_dask.units.layout import load_packed


def test_signatures_and_flags_are_as_recorded():
    # The record may gain lines. Changing or removing one breaks somebody's script.
    assert surface() == json.loads(RECORD.read_text(encoding="utf-8"))


def test_the_stub_shows_todays_signatures():
    assert STUB.read_text(encoding="utf-8") == stub()


def test_a_type_checker_sees_the_keywords(tmp_path):
    script = "import wtsne_dask as wt\nwt.neighbors(wt.simulate_units(), 5, shrink=True, lamb=1)\n"
    quick = ["--cache-dir", tmp_path, "--follow-imports=skip", "--ignore-missing-imports"]
    (tmp_path / "script.py").write_text(script)
    shutil.copy(STUB, tmp_path / "wtsne_dask.pyi")
    command = [sys.executable, "-m", "mypy", *quick, "script.py", "wtsne_dask.pyi"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    (error,) = [line for line in said.splitlines() if line.startswith("script.py:2: error")]
    assert 'Unexpected keyword argument "lamb"' in error


def test_bad_input_is_a_value_error():
    assert issubclass(wt.InputError, ValueError)


@pytest.fixture
def format_1(tmp_path):
    """Twelve simulated units, run by both methods. Never to be written again."""
    shutil.unpack_archive(ROOT / "tests/fixtures/format-1.tar.gz", tmp_path, filter="data")
    return tmp_path / "store.zarr"


def test_a_store_of_format_1_opens_whole(format_1):
    run = wt.open_run(format_1)
    assert run["embedding"].shape == (12, 2)
    assert list(run["label"].values) == [f"C{i // 3}" for i in range(12)]
    assert run.attrs["summary"]["parameters"]["method"] == "exact"
    clouds = [load_packed(run).unit(position)[0] for position in range(12)]
    for method in ("gaussian", "exact"):
        matrix = wt.distance_matrix(run, method=method, store=format_1)
        assert matrix.attrs["pairs_solved"] == 0
        np.testing.assert_allclose(matrix, oracles.matrix(clouds, method=method), rtol=1e-9)
    assert np.array_equal(run["index"], oracles.nearest(matrix, run.sizes["neighbor"])[0])


def test_batches_of_format_1_are_reused(format_1):
    units = wt.open_units(format_1)
    for options in ({"method": "exact", "p": 1}, {"covariance": "diagonal"}):
        kept = wt.neighbors(units, 3, store=format_1, **options)
        assert kept.attrs["pairs_solved"] == 0
        np.testing.assert_allclose(kept["distance"], wt.neighbors(units, 3, **options)["distance"])
