"""What gives a unit its colour: labelled values, covariates, scaled features and doubts."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from scipy.spatial.distance import cdist

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from tests.views.drawn import legend, marks, written
from tests.views.runs import LONG, as_run, made_up_run
from wtsne_dask.schema import Audit, Covariate, Reading
from wtsne_dask.units.keys import ids_of
from wtsne_dask.views.abbreviations import short_apart
from wtsne_dask.views.clusters import cluster_colors
from wtsne_dask.views.coloring import PALETTE, as_map, resolve
from wtsne_dask.views.placed import placed_figure
from wtsne_dask.views.report.content import content_of

KEYS = {
    "integers": pd.Index(range(1, 13), name="school"),
    "unnamed integers": pd.Index(list(range(1, 13))),
    "floats": pd.Index(np.arange(1.0, 13)),
    "dates": pd.date_range("2024-01-01", periods=12)[::-1],
    "tuples": pd.MultiIndex.from_product([["b", "a"], range(8, 14)]),
}


@pytest.mark.parametrize("kind", KEYS)
def test_labelled_values_are_matched_by_key(ax, kind):
    sector = pd.Series(np.repeat(list("abc"), 4), KEYS[kind])
    ids = ids_of(sector.index)
    run = made_up_run(12).assign_coords(unit=sorted(ids))
    expected = [sector.to_numpy()[list(ids).index(unit)] for unit in run["unit"].values]
    colors, markers = zip(
        *marks(wt.plot_map(run, color=sector, shape=sector, ax=ax), run), strict=True
    )
    assert list(colors) == [PALETTE["abc".index(each)] for each in expected]
    assert list(markers) == ["abc".index(each) for each in expected]


def test_row_numbers_go_by_position_and_strangers_are_refused():
    run = made_up_run(3).assign_coords(unit=["1", "10", "2"])
    assert resolve(run, pd.Series([5.0, 6, 7])).values.tolist() == [5, 6, 7]
    some = pd.Series([5.0, 6], pd.Index([2, 10], name="school"))
    assert np.array_equal(resolve(run, some).values, [np.nan, 6, 5], equal_nan=True)
    with pytest.raises(wt.InputError, match="lacks the units"):
        resolve(run, pd.Series([5.0, 6, 7], list("abc")))


def test_the_estimators_results_can_be_plotted(ax):
    clouds = {float(i): cloud + 50 * (i % 2) for i, cloud in enumerate(random_clouds(12))}
    fitted = wt.WassersteinTSNE(k=3, resolution=1).fit(clouds)
    wt.plot_map(fitted.embedding_, color=fitted.labels_.iloc[::-1], ax=ax)
    run = as_map(fitted.embedding_)
    assert fitted.labels_.nunique() > 1
    assert [color for color, _ in marks(ax, run)] == [PALETTE[code] for code in fitted.labels_]
    assert {text.get_text() for text in written(ax)} <= set(map(str, range(12)))


def with_covariates(run, *covariates):
    rows = run.sizes["sample"]
    return run.assign_attrs(Reading(Audit(rows, rows), covariates=list(covariates)).attrs())


def test_ordered_keys_get_a_colour_bar_and_can_be_shapes(ax):
    years, ages = ["1978", "1980", "2012"], ["young", "middle", "old"]
    run = with_covariates(
        made_up_run(6, year=years * 2, age_=[*ages[::-1], *ages[:2], ""]),
        Covariate("year", "year", "ordered", years),
        Covariate("age_", "age group", "ordered", ages),
    )
    assert resolve(run, "year").values.tolist() == [1978, 1980, 2012] * 2
    wt.plot_map(run, color="age group", shape="year", ax=ax)
    assert [tick.get_text() for tick in ax.figure.axes[1].get_xticklabels()] == ages
    assert [color for color, _ in marks(ax, run)][::2] == ["#fde725", "#440154", "#21918c"]
    assert legend(ax) == ["year", *years]


def test_codes_are_shown_by_their_labels_and_a_few_whole_numbers_can_be_shapes(ax):
    run = made_up_run(4, sex=list("1212")).assign_coords(smokes=("unit", [0.0, 1, 1, np.nan]))
    run = with_covariates(run, Covariate("sex", "sex", value_labels={"1": "male", "2": "female"}))
    wt.plot_map(run, color="sex", shape="smokes", ax=ax)
    assert legend(ax) == ["sex", "female", "male", "", "smokes", "0", "1", "none"]


def test_scaled_features_are_shown_in_their_own_units(ax):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal([100, 5], [20, 1], (30, 2)), columns=["a", "b"])
    rows["unit"] = np.repeat(list("xyz"), 10)
    run = as_run(wt.read_units(rows, unit="unit", scale="standard"))
    by_unit = rows.groupby("unit")["a"]
    assert resolve(run, "mean:a").values == pytest.approx(by_unit.mean())
    assert resolve(run, "spread:a").values == pytest.approx(by_unit.std(ddof=0))
    drawn = wt.plot_pair(run, "x", "y", ax=ax).collections[0].get_offsets()
    assert np.sort(drawn[:, 0]).tolist() == pytest.approx(sorted(rows["a"][:10]))
    logs = as_run(wt.read_units(rows, unit="unit", transform="log10"))
    assert resolve(logs, "mean:a").title == "mean of a (log10)"


def test_noisy_units_are_hollow(ax):
    noisy = np.arange(8) < 3
    run = made_up_run(8).assign(mostly_noise=("unit", noisy))
    wt.plot_map(run, ax=ax)
    assert [color == "#ffffff" for color, _ in marks(ax, run)] == noisy.tolist()
    assert {PALETTE[0], PALETTE[2]} < set(map(to_hex, ax.collections[0].get_edgecolors()))
    assert legend(ax)[-1] == "mostly noise"


def test_placed_units_unlike_the_map_are_hollow_and_named():
    placed = made_up_run(20).assign(unlike_map=("unit", np.arange(20) == 7))
    ax = placed_figure(made_up_run(9), placed).axes[0]
    fills = [to_hex(color) for color in ax.collections[-1].get_facecolors()]
    assert np.flatnonzero(np.array(fills) == "#ffffff").tolist() == [7]
    assert "hollow crosses: unlike the map (1)" in ax.get_xlabel()
    assert [text.get_text() for text in written(ax)] == ["u0000007"]


@pytest.mark.parametrize("seed", range(5))
def test_twelve_clusters_repeat_colours_only_far_apart(seed):
    centers = np.random.default_rng(seed).permutation(np.indices((3, 4)).reshape(2, -1).T * 1.0)
    run = as_run(units_from(random_clouds(12)), np.arange(12), centers)
    colors = np.array(cluster_colors(centers, resolve(run, "cluster")))
    alike = (colors[:, None] == colors) & ~np.eye(12, dtype=bool)
    assert cdist(centers, centers)[alike].min() >= 2


@given(st.lists(st.tuples(st.integers(0, 90), st.text("ab", max_size=60)), max_size=8))
def test_shortened_names_stay_distinct(parts):
    names = [(2 * LONG)[:length].strip() + end for length, end in parts]
    assert len(set(short_apart(names, 24))) == len(set(names))


def test_names_that_differ_late_can_be_told_apart(ax):
    names = [f"{LONG} {end}" for end in ("north", "south")] + ["x"]
    run = made_up_run(3, name=names, label=names)
    wt.plot_map(run, color="label", ax=ax)
    for texts in (legend(ax)[1:], sorted(text.get_text() for text in written(ax))):
        assert [text.split("…")[-1] for text in texts] == ["north", "south", "x"]


def test_spss_keys_are_named_by_their_labels_in_the_order_of_their_codes(ax, tmp_path):
    rows = pd.DataFrame({"region": [1, 2, 3] * 4, "sex": [1, 2] * 6, "answer": range(12)})
    labels = {"region": {1: "South", 2: "North", 3: "East"}, "sex": {1: "Male", 2: "Female"}}
    pyreadstat.write_sav(rows, tmp_path / "t.sav", variable_value_labels=labels)
    run = as_run(wt.read_units(tmp_path / "t.sav", unit="region,sex"))
    wt.plot_map(run, color="region", shape="sex", ax=ax)
    assert legend(ax) == ["region", "South", "North", "East", "", "sex", "Male", "Female"]
    assert content_of(run, None)["columns"]["region"]["names"] == ["South", "North", "East"]
