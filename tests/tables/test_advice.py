import numpy as np
import pandas as pd
import pytest

import wtsne_dask as wt
from wtsne_dask.tables.audit.extremes import Extremes


def warnings_of(columns, **options):
    features = [name for name in columns if name != "u"]
    units = wt.read_units(pd.DataFrame(columns), unit="u", features=features, **options)
    return "\n".join(units.attrs["warnings"])


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(11), 77, 88, 99], [77, 88, 99]),
        ([*range(101), -9, -9], [-9]),
        ([1500.5, 82000, 99999999], [99999999]),
        ([*range(1, 7)] * 50 + [7] + [8] * 10 + [9] * 5, [7, 8, 9]),
        ([*range(1, 6)] * 50 + [8], [8]),
        ([*range(18, 100)], []),
        ([*range(10)] * 50, []),
        ([*range(1, 8)] * 50, []),
        ([*range(-9, 10)] * 5, []),
        ([99] * 5, []),
    ],
)
def test_likely_missing_codes(values, codes):
    extremes = Extremes()
    for part in np.array_split(np.array(values, float), 3):
        extremes.add(part)
    assert extremes.likely_codes() == codes


def test_declared_codes_are_no_longer_suspected():
    columns = {"u": "a", "x": [*range(11), 88, 99]}
    assert "--missing-codes=88,99" in warnings_of(columns)
    assert "--missing-codes=x=88,99" in warnings_of({**columns, "y": range(13)})
    assert "--missing-codes" not in warnings_of(columns, missing_codes="88,99")


def test_features_without_a_say():
    columns = {"u": "a", "income": [1000, 3000], "trust": [1, 5], "year": 0.1}
    assert "no say in the distances: 'trust'," in warnings_of(columns)
    assert warnings_of(columns, scale="standard").endswith("add nothing to the map: 'year'.")


def test_units_that_lose_their_rows_are_named():
    columns = {"u": list("aabbbcd"), "x": [None, None, None, None, 1, 2, -1]}
    text = warnings_of(columns, where="x != -1")
    assert "lost all their rows and are left out: 'a'." in text
    assert "lost most of their rows: 'b'." in text
    assert "--where leaves without rows: 'd'." in text


@pytest.mark.parametrize(
    "ids", [["West", "west"], ["West", "West "], ["1", "1.0"], ["West", "Ｗest"]]
)
def test_ids_that_differ_by_a_slip_stay_apart_with_a_warning(ids):
    assert "count as different values" in warnings_of({"u": ids, "x": [1, 2]})


def test_clean_data_gives_no_warning():
    assert warnings_of({"u": ["007", "7", "A1", "A10"], "x": [1, 2, 3, 4]}) == ""
