import numpy as np
import pandas as pd
import pytest

import wtsne_dask as wt
from wtsne_dask.findings.traits import data_units
from wtsne_dask.findings.waves import find_waves, paths


def panel(times, places=("a/b", "c"), **options):
    rows = [(place, time, x) for place in places for time in times for x in (1.0, 3.0)]
    table = pd.DataFrame(rows, columns=["place", "when", "x"])
    table["town"] = table["place"].map(lambda place: "Springfield")
    units = wt.read_units(table, unit=["place", "when"], features="x", **options)
    return units.assign_attrs(summary={"parameters": {"time": "when"}})


@pytest.mark.parametrize(
    "times",
    [
        ["-1", "2", "9.5", "10"],
        ["wave 1", "wave 2", "wave 10"],
        ["day -7", "day -1", "day 3"],
        ["31.12.2019", "01.02.2020", "15.03.2020"],
        ["Q4 2019", "Q1 2020", "Q2 2020"],
        ["Dec 2019", "February 2020", "Apr 2020"],
        ["2019-11", "2020-02", "2020-10"],
    ],
)
def test_waves_are_in_time_order(times):
    run = panel(times)
    waves = find_waves(run, "WHEN")
    assert waves.times == times and not waves.doubtful
    found = paths(run)
    assert list(found) == ["a/b", "c"]
    assert list(run["unit"].values[found["c"]]) == [f"c/{time}" for time in times]


def test_an_alphabetical_order_is_doubted():
    assert find_waves(panel(["pre", "post"]), "when").doubtful


def test_namesakes_keep_their_own_paths():
    assert list(paths(panel([1, 2], "xy", name="town"))) == ["Springfield (x)", "Springfield (y)"]


def test_no_time_no_paths_and_a_time_outside_the_key():
    assert paths(panel([1, 2]).assign_attrs(summary={})) == {}
    with pytest.raises(wt.InputError, match="identified by 'place', 'when'"):
        find_waves(panel([1, 2]), "x")


def test_scaling_is_undone():
    units = panel([1, 2], scale="standard")
    own = data_units(units)
    assert own.means(units["samples"].values).ravel() == pytest.approx(np.tile([1, 3], 4))
    assert (own.trait("mean:x", 1), own.trait("spread:x", 1), own.note) == (3, 1, "")
    assert data_units(panel([1, 2], transform="log10")).note == "Values are taken as log10(x)."
