import numpy as np
import pytest

from wtsne_dask.errors import InputError
from wtsne_dask.units.features import find_feature_pair
from wtsne_dask.units.layout import make_units
from wtsne_dask.units.lookup import find_unit, namesakes

NAMES = {
    "1/11": "Leipzig",
    "11/1": "Leipzig, Stadt",
    "2/05": "Köln, Stadt",
    "3/a\\/b": "Hof",
    "4/1": "Hof",
    "5/1": "2/05",
    "6/1": "District 77 (a+b)",
}
UNITS = make_units(
    np.zeros((7, 3)),
    np.ones(7),
    np.ones(7),
    ids=NAMES,
    features=["a,b", "c", "Dd"],
    coords={"name": NAMES.values()},
)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("2/05", "2/05"),
        ("205", "2/05"),
        (205, "2/05"),
        ("3a/b", "3/a\\/b"),
        ("Leipzig", "1/11"),
        (" leipzig, STADT", "11/1"),
        ("Ko\u0308ln", "2/05"),
        ("(a+b)", "6/1"),
    ],
)
def test_finds_a_unit(text, unit):
    assert UNITS["unit"].values[find_unit(UNITS, text)] == unit


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("111", r"(?s)fits 2 units.*Leipzig \(1/11\).*Leipzig, Stadt \(11/1\)"),
        ("Hof", r"(?s)fits 2 units.*\(4/1\)"),
        ("Stadt", "fits 2 units"),
        ("Leipzik", "Did you mean 'Leipzig'"),
        ("77", "No unit"),
        ("", "No unit"),
    ],
)
def test_never_guesses(text, message):
    with pytest.raises(InputError, match=message):
        find_unit(UNITS, text)


def test_points_out_a_longer_name_that_may_have_been_meant():
    assert "not 'Leipzig, Stadt (11/1)'" in namesakes(UNITS, "Leipzig")[0]
    assert namesakes(UNITS, "1/11") == namesakes(UNITS, "Leipzig, Stadt") == []


def test_feature_pairs():
    assert find_feature_pair(UNITS, "a,b,c") == (0, 1)
    assert find_feature_pair(UNITS, "dd, c") == find_feature_pair(UNITS, ("Dd", "c")) == (2, 1)
    for bad in ("c", "c,c", "c,e"):
        with pytest.raises(InputError, match="'Dd'"):
            find_feature_pair(UNITS, bad)
