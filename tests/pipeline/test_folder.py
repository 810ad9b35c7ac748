"""What is in an output folder belongs to one run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wtsne_dask as wt
from tests.support import random_clouds, start_wtsne, summary_in, write_table
from wtsne_dask.cli.main import main
from wtsne_dask.pipeline import place_run, stages
from wtsne_dask.store.results import load_group

RUN = "run table.csv --unit unit --label kind --perplexity 2 --resolution 1 -o out"
SWEPT, PLACED = {"sweep.csv", "sweep.png"}, {"placed.csv", "placed.png"}
DERIVED = SWEPT | PLACED | {"explain.png"}


def wtsne(line):
    return main(line.split())


@pytest.fixture(scope="module")
def worked_in(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    write_table(home / "table.csv", random_clouds(12))
    write_table(home / "other.csv", random_clouds(12, seed=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        later = [
            "sweep out --lambda 0,1 --seeds 1",
            "place out other.csv",
            "explain out u0000 u0001",
        ]
        assert [wtsne(line) for line in (RUN, *later)] == [0] * 4
    return home


@pytest.fixture
def out(worked_in, tmp_path, monkeypatch):
    shutil.copytree(worked_in, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def derived_in(folder):
    return {path.name for path in folder.iterdir()} & DERIVED


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (RUN, DERIVED),
        (f"{RUN} --lambda 1", SWEPT),
        (f"{RUN} --bootstrap 2", SWEPT | PLACED),
        (f"{RUN} --method exact", set()),
        (f"{RUN} --resolution 2", set()),
        (RUN.replace("table", "other"), set()),
    ],
)
def test_derived_files_stay_while_they_apply_and_go_with_a_word(out, capsys, line, kept):
    assert wtsne(line) == 0
    assert derived_in(out) == kept
    assert (load_group(out / "store.zarr", "sweep") is not None) == (kept >= SWEPT)
    said = capsys.readouterr().err
    assert {name for name in DERIVED if name in said} == DERIVED - kept


def test_the_same_units_from_memory_keep_the_sweep(out):
    options = {"unit": "unit", "label": "kind", "perplexity": 2, "resolution": 1}
    wt.run(pd.read_csv("table.csv", float_precision="round_trip"), out=out, **options)
    assert derived_in(out) == DERIVED


def test_other_units_saved_over_a_run_take_its_files_away(out):
    wt.save_units(wt.simulate_units(), out / "store.zarr")
    assert [path.name for path in out.glob("[!.]*")] == ["store.zarr"]
    assert load_group(out / "store.zarr", "sweep") is None


def test_a_run_stopped_after_new_units_leaves_nothing_of_the_old_one(out, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(stages, "nearest_units", interrupted)
    assert wtsne(RUN.replace("table", "other")) == 1
    assert [path.name for path in out.glob("[!.]*")] == ["store.zarr"]


def test_a_rerun_is_turned_away_while_units_are_placed(out, monkeypatch):
    place, rivals = place_run.place, []

    def slowly(*arguments):
        rival = start_wtsne(*RUN.split())
        rivals.append((rival.communicate()[1], rival.returncode))
        return place(*arguments)

    monkeypatch.setattr(place_run, "place", slowly)
    assert wtsne("place out other.csv") == 0
    assert [("Another run is writing" in said, status) for said, status in rivals] == [(True, 2)]


@pytest.mark.parametrize(
    "line",
    [
        f"{RUN} --unit-info out/units.csv",
        RUN.replace("table.csv", "out/placed.csv"),
        "place out out/placed.csv",
        "place out other.csv --unit-info out/placed.csv",
        "sweep out/sweep.csv --unit lam -o out",
    ],
)
def test_no_command_overwrites_its_input(out, capsys, line):
    before = {path: path.read_bytes() for path in out.glob("*.csv")}
    assert wtsne(line) == 2
    assert "which is an input" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in out.glob("*.csv")} == before


@pytest.mark.parametrize("harm", ["delete", "empty"])
@pytest.mark.parametrize("node", ["label", "unit", "samples", "distances", "results", "."])
def test_a_lost_description_is_healed_from_the_table(out, monkeypatch, node, harm):
    before, description = (out / "units.csv").read_bytes(), out / "store.zarr" / node / "zarr.json"
    description.unlink() if harm == "delete" else description.write_bytes(b"")
    monkeypatch.setattr("wtsne_dask.pipeline.outputs.write_views", lambda *_: [])
    assert wtsne(RUN) == 0
    assert (out / "units.csv").read_bytes() == before
    assert "label" in wt.open_run(out)


@pytest.mark.parametrize("node", ["label", "results/noise"])
def test_an_array_that_lost_its_description_is_missed(out, node):
    (out / "store.zarr" / node / "zarr.json").unlink()
    with pytest.raises(wt.InputError, match=r"damaged|no finished run"):
        wt.open_run(out)


def test_a_run_tells_all_its_warnings_and_saves_as_netcdf(out):
    run = wt.open_run(out)
    assert run.attrs["warnings"] == summary_in(out)["warnings"]
    assert any(
        "sampling noise" in warning or "Perplexity" in warning or "groups" in warning
        for warning in wt.run(run).attrs["warnings"]
    )
    run.to_netcdf("run.nc")
    with xr.open_dataset("run.nc") as saved:
        assert np.array_equal(saved["embedding"], run["embedding"])
        assert json.loads(saved.attrs["summary"]) == run.attrs["summary"]


def test_a_run_from_netcdf_works_like_the_run(out):
    run = wt.open_run(out)
    run.to_netcdf("run.nc")
    saved = xr.load_dataset("run.nc")
    assert str(wt.summary(saved)) == str(wt.summary(run))
    pd.testing.assert_frame_equal(wt.to_frame(saved), wt.to_frame(run))
    for find in (wt.associations, wt.estimates, wt.cluster_profiles):
        assert find(saved).equals(find(run))
    for name, each in (("saved", saved), ("run", run)):
        wt.plot_map(each).figure.savefig(f"{name}.png")
        wt.write_report(each, f"{name}.html")
    assert Path("saved.png").read_bytes() == Path("run.png").read_bytes()
    assert Path("saved.html").stat().st_size == pytest.approx(Path("run.html").stat().st_size, 1e-3)
    assert wt.place("table.csv", saved).equals(wt.place("table.csv", run))


def test_parts_of_the_key_keep_their_names_and_types(out):
    frame = pd.read_csv("table.csv").drop(columns="kind")
    number = frame.pop("unit").str[1:].astype(int)
    frame = frame.assign(cluster_id=number // 2 * 3, part=number % 2 + 0.5)
    keys = ["cluster_id", "part"]
    run = wt.run(frame, unit=keys, bootstrap=3, pair=["0/0.5", "3/0.5"], resolution=1, out="keyed")
    written = pd.read_csv("keyed/units.csv", float_precision="round_trip")
    joined = written[keys].join(wt.to_frame(run), on=keys)
    pd.testing.assert_frame_equal(joined[["unit", "x", "n"]], written[["unit", "x", "n"]])
    assert wt.to_frame(run)["cluster"].to_xarray().shape == (6, 2)


def test_our_own_matrix_is_read_whatever_the_ids(out):
    ids = ['a "b"\nc', "d,e", *map(str, range(6))]
    wt.run(dict(zip(ids, random_clouds(8), strict=True)), matrix=True, resolution=1, out="odd")
    assert wtsne("embed odd/distances.csv --distances -o again") == 0
    assert sorted(pd.read_csv("again/units.csv", dtype=str)["unit"]) == sorted(ids)
