import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wtsne_dask as wt
from tests import oracles
from tests.support import ELECTION_RECIPE, flip_a_bit, random_clouds, summary_in, write_table
from wtsne_dask.cli.main import main
from wtsne_dask.distances.neighbors import route
from wtsne_dask.pipeline import intake, outputs, stages

CLOUDS = random_clouds(12)
OPTIONS = {"unit": "unit", "label": "kind", "perplexity": 2, "k": 2}


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "table.csv", CLOUDS)


@pytest.fixture
def out(tmp_path, monkeypatch):
    """A folder for runs whose pictures do not matter."""
    monkeypatch.setattr(outputs, "write_views", lambda *_: [])
    return tmp_path / "out"


def solved(run):
    return run.attrs["summary"]["pairs_solved"]


def test_the_folder_holds_what_the_contract_says(table, tmp_path, capfd):
    out = tmp_path / "out"
    run = wt.run(table, out=out, method="exact", matrix=True, **OPTIONS)
    assert capfd.readouterr() == ("", "")
    visible = {path.name for path in out.glob("[!.]*")}
    files = {"units.csv", "summary.json", "distances.csv", "store.zarr", "map.png", "report.html"}
    assert visible == files
    units = pd.read_csv(out / "units.csv", float_precision="round_trip")
    assert list(units.columns[:6]) == ["unit", "x", "y", "cluster", "n", "label"]
    assert np.array_equal(units[["x", "y"]], run["embedding"])
    assert list(units["n"]) == [len(cloud) for cloud in CLOUDS]
    matrix = pd.read_csv(out / "distances.csv", index_col=0, float_precision="round_trip")
    assert list(matrix.index) == list(matrix.columns) == list(units["unit"])
    assert np.array_equal(matrix, run["matrix"])
    np.testing.assert_allclose(matrix, oracles.matrix(CLOUDS, method="exact"), rtol=1e-9)
    summary = summary_in(out)
    assert summary == run.attrs["summary"]
    assert (summary["n_units"], summary["pairs_solved"]) == (12, 66)
    assert summary["rows_read"] == summary["rows_used"] == units["n"].sum()
    assert {"knn_accuracy", "ari", "versions", "timings", "warnings"} <= summary.keys()
    xr.testing.assert_equal(wt.open_run(out), run.drop_dims("other"))


@pytest.mark.parametrize("method", ["gaussian", "exact"])
def test_every_route_gives_the_same_bits(table, out, method, monkeypatch):
    by_matrix = wt.run(table, method=method, matrix=True, **OPTIONS).drop_dims("other")
    monkeypatch.setattr(route, "MATRIX_UNITS", 0)
    xr.testing.assert_equal(wt.run(table, method=method, out=out, **OPTIONS), by_matrix)
    ready = {"method": method, "perplexity": 2, "k": 2}
    xr.testing.assert_equal(wt.run(out / "store.zarr", out=out, **ready), by_matrix)
    xr.testing.assert_equal(wt.run(by_matrix, out=out, **ready), by_matrix)


def test_a_repeated_run_reuses_all_that_applies(table, out, monkeypatch):
    monkeypatch.setattr(stages, "WORTH_KEEPING_SECONDS", -1)
    first = wt.run(table, out=out, method="exact", **OPTIONS)
    monkeypatch.delattr(intake, "read_units")
    with monkeypatch.context() as patch:
        patch.delattr(stages, "embed")
        again = wt.run(table, out=out, method="exact", resolution=1, **OPTIONS)
    assert solved(first) > 0 == solved(again)
    xr.testing.assert_identical(again["embedding"], first["embedding"])
    for change in ({"q": 1.5}, {"seed": 3}, {"perplexity": 1.5}):
        other = wt.run(table, out=out, method="exact", **OPTIONS | change)
        assert solved(other) == 0
        assert not np.array_equal(other["embedding"], first["embedding"])


def test_changed_input_reuses_nothing_stale(table, out, monkeypatch):
    monkeypatch.setattr(stages, "WORTH_KEEPING_SECONDS", -1)
    wt.run(table, out=out, matrix=True, **OPTIONS)
    write_table(table, CLOUDS[::-1])
    changed = wt.run(table, out=out, **OPTIONS)
    assert solved(changed) == 66
    xr.testing.assert_equal(changed, wt.run(table, **OPTIONS))
    assert not (out / "distances.csv").exists()


def test_damaged_units_are_read_again(table, out):
    first = wt.run(table, out=out, **OPTIONS).compute()
    flip_a_bit(out / "store.zarr/samples/c/0/0")
    again = wt.run(table, out=out, **OPTIONS)
    assert solved(again) == 0
    xr.testing.assert_equal(again, first)


@pytest.mark.parametrize("bad", [{"where": "unit == u0001"}, {"features": "nothing"}])
def test_bad_input_loses_nothing(table, out, bad):
    first = wt.run(table, out=out, **OPTIONS).compute()
    with pytest.raises(wt.InputError):
        wt.run(table, out=out, **OPTIONS, **bad)
    xr.testing.assert_equal(wt.open_run(out), first)
    assert (out / "units.csv").exists()


@pytest.mark.filterwarnings("ignore:Object at notes")
def test_other_peoples_files_survive(table, out):
    out.mkdir()
    for name in ("notes.txt", "distances.csv"):
        (out / name).write_text("mine")
    wt.run(table, out=out, **OPTIONS)
    (out / "store.zarr/notes").mkdir()
    wt.run(table, out=out, min_samples=6, **OPTIONS)
    with pytest.raises(wt.InputError, match=r"'distances\.csv'"):
        wt.run(table, out=out, matrix=True, **OPTIONS)
    assert (out / "notes.txt").read_text() == (out / "distances.csv").read_text() == "mine"
    assert (out / "store.zarr/notes").exists()


def test_the_recorded_command_repeats_a_python_call(table, out):
    options = {"features": ["x0", "S=x1+x2"], "where": ["x0 > -3", "x1 < 9"], "lam": 0.7}
    first = wt.run(table, out=out, missing_codes={"x*": [-9, 99]}, **options, **OPTIONS).compute()
    assert main(shlex.split(first.attrs["summary"]["command"])[1:]) == 0
    xr.testing.assert_equal(wt.open_run(out), first)


def test_formulas_in_ids_stay_text(out):
    wt.run(dict(zip(["=1+1", "@a", "b"], CLOUDS, strict=False)), out=out, matrix=True)
    matrix = pd.read_csv(out / "distances.csv", index_col=0)
    assert list(matrix.index) == list(matrix.columns) == ["'=1+1", "'@a", "b"]
    assert list(pd.read_csv(out / "units.csv")["unit"]) == list(matrix.index)


def test_a_dry_run_prices_the_job_and_leaves_nothing(table, out):
    priced = wt.run(table, out=out, method="exact", dry_run=True, **OPTIONS)
    estimate = priced.attrs["summary"]["estimate"]
    assert [path.name for path in out.parent.iterdir()] == ["table.csv"]
    least, most = estimate["pairs_to_solve"]
    assert (
        least <= solved(wt.run(table, method="exact", **OPTIONS)) <= most == estimate["pairs"] == 66
    )


def test_unknown_and_inapplicable_keywords_are_named(table):
    with pytest.raises(wt.InputError, match="Did you mean 'perplexity'"):
        wt.run(table, perplexiti=3)
    with pytest.raises(wt.InputError, match="'scale' cannot apply"):
        wt.run(wt.read_units(table, unit="unit"), scale="standard")


@pytest.mark.parametrize(
    ("options", "accuracy", "ari"),
    [({"lam": 0.75}, 0.88, (0.34, 0.39)), ({"method": "exact"}, 0.86, (0.34, 0.34))],
)
def test_the_election_recipe(data, election_csv, out, options, accuracy, ari):
    counties = data / "election2024/counties.csv"
    wt.run(election_csv, out=out, unit_info=counties, **ELECTION_RECIPE, **options)
    summary = summary_in(out)
    assert (summary["n_units"], summary["rows_used"], summary["rows_read"]) == (413, 91527, 91753)
    assert summary["knn_accuracy"] == pytest.approx(accuracy, abs=0.03)
    assert ari[0] - 0.06 <= summary["ari"] <= ari[1] + 0.06
    assert "method" not in options or summary["pairs_solved"] <= 0.4 * 85078
