"""Paths over time, and units that are picked out."""

import re

import numpy as np
import pytest
from matplotlib.collections import LineCollection

import wtsne_dask as wt
from tests.views.drawn import legend, marks, written
from tests.views.runs import made_up_run, panel_run
from wtsne_dask.cli.main import main
from wtsne_dask.views.coloring import MISSING, PALETTE


def steps(ax, run):
    """The ids at both ends of each line."""
    ids = dict(zip(map(tuple, run["embedding"].values), run["unit"].values, strict=True))
    lines = [each for each in ax.collections if isinstance(each, LineCollection)]
    return {
        tuple(ids[tuple(end)] for end in line) for each in lines for line in each.get_segments()
    }


def test_waves_are_joined_in_the_order_of_time(ax):
    run = panel_run()
    expected = {(f"{s}/{a}", f"{s}/{b}") for s in ("CA", "NY", "TX") for a, b in [(8, 9), (9, 10)]}
    assert steps(wt.plot_map(run, ax=ax), run) == expected
    ax.clear()
    assert not steps(wt.plot_map(run, paths=False, ax=ax), run)


@pytest.mark.parametrize("names", [["TX", "ca"], "TX,CA"])
def test_named_paths_stand_out(ax, names):
    run = panel_run()
    wt.plot_map(run, highlight=names, ax=ax)
    assert {start[:2] for start, _ in steps(ax, run)} == {"CA", "TX"}
    colors = [color for color, _ in marks(ax, run)]
    assert colors == np.repeat([PALETTE[1], MISSING, PALETTE[0]], 3).tolist()
    assert legend(ax) == ["TX", "CA", "others"]
    assert {"CA 8", "CA 10", "TX 10"} <= {text.get_text() for text in written(ax)}


def test_units_are_picked_out_by_name_and_keep_a_chosen_colour(ax):
    run = made_up_run(4, name=["Leipzig", "Leipzig, Stadt", "Köln", "Suhl"])
    wt.plot_map(run, highlight=["Leipzig, Stadt", "u0000003"], color="cluster", ax=ax)
    assert [color for color, _ in marks(ax, run)] == [MISSING, PALETTE[1], MISSING, PALETTE[3]]
    assert {text.get_text() for text in written(ax)} == {"Leipzig, Stadt", "Suhl"}
    with pytest.raises(wt.InputError, match="Did you mean 'Suhl'"):
        wt.plot_map(run, highlight="Köln,Sul", ax=ax)


def test_a_panel_without_a_legend_is_coloured_like_one_with(ax):
    run = panel_run()
    wt.plot_map(run, highlight="CA", color="year", legend=False, ax=ax)
    assert ax.figure.axes == [ax] and ax.get_legend() is None and not ax.get_xlabel()
    assert [color for color, _ in marks(ax, run)][:3] == ["#fde725", "#440154", "#21918c"]


def test_the_command_picks_out_paths(tmp_path):
    wt.run(panel_run()[["samples", "weight", "row_size"]], time="year", out=tmp_path)
    for flags, lines in (("--highlight CA NY", True), ("--highlight CA,NY --no-paths", False)):
        assert main(["plot", str(tmp_path), *flags.split(), "-o", str(tmp_path / "a.svg")]) == 0
        figure = (tmp_path / "a.svg").read_text(encoding="utf-8")
        assert re.findall(r"<!-- ([A-Z]+) -->", figure) == ["CA", "NY"]  # the legend
        assert ("lines join the waves" in figure) == lines
