"""Dates in a filtered column."""

import pandas as pd
import pytest

import wtsne_dask as wt
from wtsne_dask.tables.formats import delimited

DAYS = pd.date_range("2024-01-01", "2024-03-05")


def kept(read_text, cells, where):
    content = "u;x;day\n" + "".join(f"a;{n};{cell}\n" for n, cell in enumerate(cells))
    return read_text(content, features="x", where=where)["samples"].values.ravel().tolist()


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%Y%m%d", "%d-%m-%Y", "%B %d, %Y"),
        *("%d%b%Y", "%Y-%m-%dT23:30:00+09:00", "%m/%d/%Y 11:59 PM"),
    ],
)
def test_spellings_of_dates(read_text, form):
    assert kept(read_text, DAYS.strftime(form), "day <= 2024-02-03") == list(range(34))


def test_the_last_day_of_the_calendar(read_text):
    assert kept(read_text, ["2024-01-01", "9999-12-31", ""], "day > 2024-06-01") == [1]
    assert kept(read_text, ["2024-01-01", "9999-12-31"], "day != 9999-12-31") == [0]


def test_rows_far_down_settle_the_order(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 50)
    cells = pd.date_range("2024-01-02", "2024-01-13").repeat(40).strftime("%d/%m/%Y")
    assert kept(read_text, cells, "day < 2024-01-04") == list(range(80))
    with pytest.raises(wt.InputError, match=r"line 2 .* day or the month first"):
        kept(read_text, cells[:-40], "day < 2024-01-04")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/01/2024", "01/13/2024", "01/02/2024"], "line 4 .* day or the month first"),
        (["2024-01-01", "2024-02-30"], "line 3 .* not a date"),
        (["2024-01-01 25:61"], "line 2 .* not a date"),
    ],
)
def test_what_is_no_single_date_is_refused(read_text, cells, message):
    with pytest.raises(wt.InputError, match=message):
        kept(read_text, cells, "day > 2020-01-01")


def test_whole_numbers_can_be_dates():
    frame = pd.DataFrame({"u": "a", "x": [1, 2], "day": [20240101, 20240301]})
    assert wt.read_units(frame, unit="u", features="x", where="day > 2024-02-01")["samples"] == 2
