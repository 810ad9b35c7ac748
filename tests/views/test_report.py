import base64
import json
import re

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from tests.views.runs import as_run, made_up_run
from wtsne_dask.views.report import budget, histograms
from wtsne_dask.views.report.content import content_of


def content_in(path):
    def decode(value):
        if "base64" not in value:
            return value
        return np.frombuffer(base64.b64decode(value["base64"]), value["dtype"])

    text = re.search('id="content">([^<]*)</script>', path.read_text(encoding="utf-8"))[1]
    return json.loads(text, object_hook=decode, parse_constant=pytest.fail)


def test_the_election_report_is_small_and_repeats_to_the_byte(election_folder, tmp_path):
    wt.write_report(wt.open_run(election_folder), tmp_path / "again.html")
    page = (election_folder / "report.html").read_bytes()
    assert len(page) < 8e6 and page == (tmp_path / "again.html").read_bytes()


def test_the_page_does_not_depend_on_the_rows_beyond_their_summaries(tmp_path):
    clouds = random_clouds(5, sizes=(40, 60))
    run = as_run(units_from(clouds))
    # Other respondents altogether, with the same histograms.
    rng = np.random.default_rng(0)
    mixed = np.concatenate([rng.permuted(cloud, axis=0) for cloud in clouds]) * (1 + 1e-6)
    wt.write_report(run, tmp_path / "a.html")
    wt.write_report(run.assign(samples=run["samples"].copy(data=mixed)), tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


@given(st.integers(0, 99), st.sampled_from([0, 1e8]), st.sampled_from([12, 32]))
def test_histograms_match_numpy(seed, offset, bins):
    clouds = [cloud + offset for cloud in random_clouds(4, d=2, seed=seed)]
    weights = [np.arange(1.0, len(cloud) + 1) for cloud in clouds]
    found = histograms.histograms(as_run(units_from(clouds, weights)), np.array([0, 2, 3]), bins)
    for heights, unit in zip(found["heights"], (0, 2, 3), strict=True):
        for feature, axis in enumerate(found["axes"]):
            edges = axis["start"] + axis["width"] * np.arange(axis["count"] + 1)
            values = clouds[unit][:, feature].clip(edges[0], edges[-1])
            mass = np.histogram(values, edges, weights=weights[unit])[0]
            assert bins // 2 <= axis["count"] <= bins
            assert heights[feature, : len(mass)] == pytest.approx(255 * mass / mass.max(), abs=0.51)


def test_each_answer_of_a_scale_has_its_own_bin():
    answers = np.array([[1, 0.5], [2, 0.5], [2, 0.5], [2, 0.5], [5, 0.5]])
    found = histograms.histograms(as_run(units_from([answers] * 3)), np.arange(3), 12)
    assert found["heights"][0, 0, :5].tolist() == [85, 255, 0, 0, 85]
    assert [axis["count"] for axis in found["axes"]] == [5, 1]


def test_a_store_is_read_in_blocks(tmp_path, monkeypatch):
    run = made_up_run(40)
    expected = histograms.histograms(run, np.arange(40), 12)["heights"]
    wt.save_units(run[["samples", "weight", "row_size"]], tmp_path / "store")
    lazy = wt.open_units(tmp_path / "store").assign(run[["mean", "covariance"]])
    rows, taken = type(histograms.scanned(lazy).rows), []
    take = rows.take
    monkeypatch.setattr(rows, "take", lambda self, at: taken.append(len(at)) or take(self, at))
    monkeypatch.setattr(histograms, "_VALUES_PER_TASK", 200)
    assert np.array_equal(histograms.histograms(lazy, np.arange(40), 12)["heights"], expected)
    assert max(taken) <= 6


def test_a_large_run_is_thinned_and_says_so(monkeypatch):
    monkeypatch.setattr(budget, "MOST_UNITS", 50)
    run = made_up_run(200)
    content = content_of(run, None)
    ids = np.array(content["ids"])
    assert 50 <= len(ids) <= 54 and f"shows {len(ids)} of the 200 units" in content["omitted"][0]
    typical = [ids[profile["typical"]] for profile in content["profiles"]]
    assert typical == list(wt.cluster_profiles(run)["typical"].values)
    for unit, near in zip(ids, content["neighbors"]["index"], strict=True):
        true = run["unit"].values[run["index"].sel(unit=unit)]
        assert list(ids[near[near >= 0]]) == [other for other in true if other in ids][:10]


def test_a_hundred_thousand_units_keep_all_but_some_detail():
    assert budget.choose_detail(100_000, 6, 8, 30) == (100_000, 12, 5, 15)


@pytest.mark.parametrize("d", [2, 20])
def test_the_budget_bounds_the_file(tmp_path, monkeypatch, d):
    monkeypatch.setattr(budget, "MOST_BYTES", 300_000)
    wt.write_report(made_up_run(3, d, clusters=2), tmp_path / "empty.html")
    names = [f"<Üä {i}> " * 6 for i in range(1500)]
    wt.write_report(
        made_up_run(1500, d, clusters=2, name=names, label=names), tmp_path / "full.html"
    )
    grown = (tmp_path / "full.html").stat().st_size - (tmp_path / "empty.html").stat().st_size
    assert 250_000 < grown < 315_000
    assert "Histograms are left out" in " ".join(content_in(tmp_path / "full.html")["omitted"])


def sweep_of(run, **grid):
    """Each map is the run's, turned, with the last unit moved by the sum of the settings."""
    axes = {name: xr.DataArray(values, coords={name: values}) for name, values in grid.items()}
    moved = sum(axes.values()) * (run["unit"] == run["unit"][-1])
    turned = run["embedding"].copy(data=run["embedding"].values[:, ::-1] * [-3, 3])
    return (turned + moved).transpose(*grid, "unit", "axis").to_dataset(name="embedding")


def test_the_slider_passes_through_the_runs_own_map():
    run = made_up_run(6).assign_attrs(summary={"parameters": {"lam": 0.5, "q": -0.4}})
    content = content_of(run, sweep_of(run, lam=[1, 0.5, 0], q=[2, -0.5], seed=[0]))
    slider = content["slider"]
    assert (slider["setting"], slider["values"], slider["start"]) == ("λ", ["0", "0.5", "1"], 1)
    assert slider["notes"][0] == ["q = -0.5"]
    matches = [np.allclose(frame, content["points"], atol=1e-5) for frame in slider["frames"]]
    assert matches == [False, True, False]


def test_the_slider_follows_what_was_swept():
    run = made_up_run(6)
    assert content_of(run, sweep_of(run, lam=[0.5], q=[1.5, 2]))["slider"]["setting"] == "q"
    assert content_of(run, sweep_of(run, lam=[0.5], seed=[0, 1]))["slider"] is None
    with pytest.raises(wt.InputError, match="this run's units"):
        content_of(run, sweep_of(made_up_run(5), lam=[0, 1]))
