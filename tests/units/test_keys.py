"""Keys keep their types, and labelled arguments are matched by id."""

import datetime
import io
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wtsne_dask as wt
from wtsne_dask.units.covariates import covariates_of
from wtsne_dask.units.keys import ids_of, in_order_of, key_index

DAYS = pd.to_datetime(["2024-07-01 00:00", "2024-01-31 09:30", "1999-12-31 00:00"])
KEYS = {
    "text": ["007", "7", "a/b"],
    "digits as text": ["10", "9", "8"],
    "int": [10, 9, -2],
    "large int": [2**62 + 1, 2**62, 3],
    "uint8": np.array([10, 9, 200], np.uint8),
    "nullable": pd.array([10, 9, 2], "Int64"),
    "float64": [10.0, 0.1 + 0.2, -1e-30],
    "float32": np.array([0.1, 10, -4.99999], np.float32),
    "bool": [True, False, True],
    "days": DAYS,
    "seconds": DAYS.as_unit("s"),
    "zoned": DAYS.tz_localize("Europe/Berlin"),
    "dates": list(DAYS.date),
    "times": [datetime.time(9), datetime.time(0), datetime.time(23, 5)],
    "decimals": [Decimal("1.10"), Decimal("10.00"), Decimal("2.00")],
    "durations": pd.to_timedelta(["1h", "25h", "-3s"]),
    "durations in seconds": pd.to_timedelta(["1h", "25h", "3s"]).as_unit("s"),
    "periods": DAYS.to_period("Q"),
    "categories": pd.Categorical([10, 9, 2]),
    "ordered": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True),
    "cut": pd.cut([5, 20, 200], [0, 9, 100, 1000]),
    "qcut": pd.qcut([5.5, 20, 200], 3),
}


def means(units):
    sizes = units["row_size"].values
    sums = np.add.reduceat(units["samples"].values[:, 0], np.cumsum(sizes) - sizes)
    return pd.Series(sums / sizes, key_index(units), name="mean")


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("key", [["k"], ["k", "wave"]])
def test_keys_come_back_in_their_types(kind, key):
    frame = pd.DataFrame({"k": KEYS[kind], "wave": [2, 10, 2], "v": [1.0, 2, 1]})
    frame["v"] = frame.groupby(key, observed=True).ngroup()
    units = wt.read_units(frame, unit=key, features="v")
    found = means(units)
    assert found.index.names == key
    expected = "int64" if kind == "nullable" else frame["k"].dtype
    assert found.index.get_level_values("k").dtype == expected
    assert frame.join(found, on=key)["mean"].tolist() == frame["v"].tolist()
    assert ids_of(found.index).tolist() == units["unit"].values.tolist()
    by_key = frame.groupby(key, observed=True)["v"].first()
    assert np.array_equal(in_order_of(units, by_key), found)


@pytest.mark.parametrize(
    "column", ["10 9 -2", "1.0 2.50 1e3", "True False TRUE", "2024-01-31 2023-02-01 x", "1 2 x"]
)
def test_keys_of_a_text_file_join_with_pandas(tmp_path, column):
    text = "k,v\n" + "".join(f"{k},{at}\n" for at, k in enumerate(column.split()[:2]))
    text += "" if "True" in column else f"{column.split()[2]},2\n"
    (tmp_path / "t.csv").write_text(text)
    units, frame = wt.read_units(tmp_path / "t.csv", unit="k"), pd.read_csv(io.StringIO(text))
    assert frame.join(means(units), on="k")["mean"].tolist() == frame["v"].tolist()
    assert np.array_equal(in_order_of(units, frame.set_index("k")["v"]), means(units))


@pytest.mark.parametrize("ids", [["007", "8"], ["1.1", "1.10"], ["1", "1" * 20]])
def test_text_stays_where_a_number_would_lose_something(tmp_path, ids):
    (tmp_path / "t.csv").write_text("k,v\n" + "".join(f"{unit},1\n" for unit in ids))
    assert key_index(wt.read_units(tmp_path / "t.csv", unit="k")).tolist() == ids


def test_dates_of_a_workbook_and_unknown_categories_of_dask(tmp_path):
    frame = pd.DataFrame({"day": DAYS, "k": [10, 9, 2], "v": [1.0, 2, 3]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    for source in (tmp_path / "t.xlsx", dd.from_pandas(frame, 2).astype({"k": "category"})):
        found = means(wt.read_units(source, unit="day,k"))
        assert frame.join(found, on=["day", "k"])["mean"].tolist() == [1, 2, 3]


def test_a_table_of_units_lands_on_its_grid(tmp_path):
    axes = {"lat": np.float32([-10.1, 2.2, 9.3]), "lon": np.float32([0.7, 20.9, 100.3])}
    grid = xr.DataArray(np.arange(9.0).reshape(3, 3), axes, name="v")
    units = wt.read_units(grid.to_dataframe(), store=tmp_path / "store")
    assert means(units).to_xarray().equals(grid)


def test_units_without_recorded_types_get_those_of_their_text():
    frame = pd.DataFrame({"State": "01", "year": [1992, 998], "v": 1})
    units = wt.read_units(frame, unit="state,year")
    del units.attrs["keys"], units.attrs["covariates"]
    assert key_index(units).names == ["State", "year"]
    assert key_index(units).tolist() == [("01", 1992), ("01", 998)]
    described = [(each.kind, each.levels, each.is_key) for each in covariates_of(units)]
    assert described == [("class", [], True), ("ordered", ["998", "1992"], True)]


def leader(*ids):
    return xr.DataArray(np.zeros(len(ids)), {"unit": list(ids)})


@pytest.mark.parametrize(
    ("ids", "index", "expected"),
    [
        (["1", "10", "2"], pd.Index([1, 2, 10]), "acb"),
        (["0", "2", "1"], pd.RangeIndex(3), "abc"),
        (["0", "2", "1"], pd.RangeIndex(3, name="school"), "acb"),
        (["01", "10", "02"], pd.Index([1, 2, 10], name="land"), "acb"),
        (["1", "2"], pd.Index([2.0, 3.0, 1.0]), "ca"),
        (["x", "y", "1"], pd.Index([7, 1, 3]), "abc"),
        (["a/1.0", "b/2.0"], pd.MultiIndex.from_tuples([("b", 2), ("a", 2), ("a", 1)]), "ca"),
    ],
)
def test_labelled_arguments_are_matched_by_id(ids, index, expected):
    assert "".join(in_order_of(leader(*ids), pd.Series(list("abc"), index))) == expected


@pytest.mark.parametrize(
    ("ids", "index", "message"),
    [
        (["1", "2", "4"], [1, 2, 3], "lacks the units '4'"),
        (["7", "07", "8"], [7, 8, 9], "lacks the units '07'"),
        (["1", "2"], [1, 2, 2], "given twice: '2'"),
        (["x", "y", "z"], ["a", "b", "c"], "lacks the units 'x'"),
    ],
)
def test_labels_that_do_not_fit_are_refused(ids, index, message):
    with pytest.raises(wt.InputError, match=message):
        in_order_of(leader(*ids), pd.Series(list("abc"), pd.Index(index, name="school")))
