"""Covariates and bins, against pandas."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import wtsne_dask as wt
from wtsne_dask.schema import Reading
from wtsne_dask.tables.formats import table
from wtsne_dask.tables.prepare import descriptions
from wtsne_dask.tables.read import read_like
from wtsne_dask.units.covariates import covariate_values, covariates_of
from wtsne_dask.units.keys import key_index


def described(units):
    return {each.name: each for each in covariates_of(units)}


@pytest.mark.parametrize("kind", ["frame", "csv"])
def test_weighted_means_and_most_common_values(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(table, "BATCH_VALUES", 300)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((900, 3)), columns=["v", "w", "age"]).assign(
        u=rng.choice(list("abcdefg"), 900), faith=rng.choice(["x", "None", "z", None], 900)
    )
    frame["share"] = frame.u.map(ord) / 1000
    frame.loc[:200, ["age", "faith"]] = None
    frame.loc[frame.u == "g", ["age", "faith"]] = None
    frame.to_csv(tmp_path / "t.csv", index=False, na_rep="NA")
    source = frame if kind == "frame" else tmp_path / "t.csv"
    options = {"weight": "w", "covariates": "age,fai*,share", "where": "v > 0.1"}
    units = wt.read_units(source, unit="u", store=tmp_path / "store", **options)
    rows = frame[frame.v > 0.1]
    aged = rows.dropna(subset="age")
    mean = (aged.age * aged.w).groupby(aged.u).sum() / aged.w.groupby(aged.u).sum()
    mode = rows.pivot_table("w", "u", "faith", "sum").idxmax(axis=1)
    assert units["feature"].values.tolist() == ["v"]
    np.testing.assert_allclose(units["age"], [*mean, np.nan], rtol=1e-13)
    assert units["faith"].values.tolist() == [*mode, ""]
    assert units["share"].values.tolist() == [ord(unit) / 1000 for unit in "abcdefg"]
    assert [each.kind for each in covariates_of(units)] == ["number", "class", "number"]


def test_covariates_take_missing_codes_and_free_names(read_text):
    text = "u,v,x,zip\na,1,20,01\na,2,999,01\na,3,30,02\n"
    units = read_text(text, covariates="x,zip", missing_codes="x=999")
    assert (units["covariate_x"].item(), units["zip"].item()) == (25, "01")
    assert "x=999" in "".join(read_text(text, covariates="x,zip").attrs["warnings"])
    with pytest.raises(wt.InputError, match="Did you mean 'zip'"):
        read_text(text, covariates="zipp")


def test_every_column_of_unit_info_is_a_covariate(read_text, tmp_path):
    info = tmp_path / "info.csv"
    info.write_text("id;name;area;coast;since\na;A;1,5;yes;13.02.2001\nb;B;;NA;01.03.1999\n")
    units = read_text("u,v\na,1\nb,2\nc,3\n", unit_info=info)
    np.testing.assert_array_equal(units["area"], [1.5, np.nan, np.nan])
    assert units["coast"].values.tolist() == ["yes", "", ""]
    assert list(described(units)) == ["area", "coast", "since"]
    assert described(units)["since"].levels == ["01.03.1999", "13.02.2001"]


def test_unit_info_matches_typed_and_composite_keys(read_text):
    text = "s,year,v\na,1.0,1\na,2.5,2\n"
    info = pd.DataFrame({"s": "a", "year": [2.5, 1], "gdp": [25, 10]})
    for given in (info, info.set_index(["s", "year"]), info[["year", "s", "gdp"]]):
        assert read_text(text, unit="s,year", unit_info=given)["gdp"].values.tolist() == [10, 25]


def test_a_covariate_that_unit_info_gives_twice_is_unknown(read_text):
    info = pd.DataFrame({"u": list("aab"), "name": list("AAB"), "gdp": [1, 2, 3]})
    units = read_text("u,v\na,1\nb,2\n", unit_info=info)
    np.testing.assert_array_equal(units["gdp"], [np.nan, 3])
    assert "differing rows for 'a', so 'gdp'" in units.attrs["warnings"][-1]


@pytest.mark.parametrize(
    ("labels", "kind"),
    [("1;2;3", "class"), ("1.0;2.0;", "class"), ("1.5;x;2", "class"), ("1,5;NA;2", "number")],
)
def test_a_label_with_fractions_is_a_number(read_text, labels, kind):
    rows = "".join(f"{at};{at};{label}\n" for at, label in enumerate(labels.split(";")))
    units = read_text("u;v;c\n" + rows, label="c")
    [label] = covariates_of(units)
    assert (label.name, label.column, label.kind) == ("label", "c", kind)
    if kind == "number":
        np.testing.assert_array_equal(covariate_values(units, label), [1.5, np.nan, 2])


@pytest.mark.parametrize("most", [1, 1000])
def test_key_parts_that_have_an_order(read_text, monkeypatch, most):
    monkeypatch.setattr(descriptions, "_MOST_LEVELS", most)
    text = "cluster_id,wave,day,v\nb,10,13.01.2024,1\na,9,01.02.2024,2\n"
    units = read_text(text, unit="cluster_id,wave,day")
    assert [(c.name, c.kind, c.levels, c.is_key) for c in covariates_of(units)] == [
        ("cluster_id", "class", [], True),
        ("wave", "ordered", ["9", "10"], True),
        ("day", "ordered", ["13.01.2024", "01.02.2024"], True),
    ]
    assert units["wave"].values.tolist() == ["9", "10"]


def test_value_labels_and_questions(tmp_path):
    frame = pd.DataFrame({"land": [1, 1, 2], "wave": 3, "sex": [2, 2, 1], "happy": [0, 5, 10]})
    pyreadstat.write_sav(
        frame.assign(v=[1, 2, 3]),
        tmp_path / "t.sav",
        column_labels={"v": "How much?", "sex": "Sex"},
        variable_value_labels={
            "land": {1: "North", 2: "South", 3: "Unused"},
            "sex": {1: "Man", 2: "Woman"},
            "happy": {0: "Not at all", 10: "Very"},
        },
        variable_measure={"happy": "scale"},
    )
    units = wt.read_units(tmp_path / "t.sav", unit="land,wave", covariates="sex,happy")
    assert units["land"].values.tolist() == ["1", "2"]
    assert covariate_values(units, described(units)["land"]).tolist() == ["North", "South"]
    assert units["sex"].values.tolist() == ["Woman", "Man"]
    assert units["happy"].values.tolist() == [2.5, 10]
    assert Reading.of(units).questions == {"v": "How much?", "sex": "Sex"}


def test_dropped_units_are_recorded_with_their_reason(read_text):
    units = read_text("u,v\na,1\na,2\nb,\nc,1\nd,9\n", where="v != 9", min_samples=2)
    reasons = {"b": "no usable row", "c": "min_samples", "d": "where"}
    assert Reading.of(units).dropped_units == reasons


@pytest.mark.parametrize("bins", ["age=30,45.5", ["AGE=30,45.5"], {"age": [30, 45.5]}])
def test_bins_are_closed_on_the_left(bins):
    frame = pd.DataFrame({"u": "a", "age": [29.9, 30, 45.4, 45.5, 100, None, 999], "v": range(7)})
    units = wt.read_units(frame, unit="u,age", bin=bins, missing_codes="age=999")
    names = ["<30", "30 to <45.5", "45.5+"]
    sizes = pd.Series(units["row_size"], key_index(units)).sort_index()
    assert list(sizes.items()) == [(("a", n), k) for n, k in zip(names, [1, 2, 2], strict=True)]
    assert (described(units)["age"].kind, described(units)["age"].levels) == ("ordered", names)
    assert units.attrs["audit"]["rows_dropped"] == {"missing key": 2}
    assert read_like(frame, units.attrs["preparation"]).equals(units)


def test_bins_as_label_and_covariate_leave_the_feature_a_number():
    frame = pd.DataFrame({"u": list("aaab"), "dose": np.float32([0.7, 0.7, 0.1, 0.2])})
    info = pd.DataFrame({"u": ["a", "b"], "size": [5, 500]})
    options = {"features": "dose", "covariates": "dose", "unit_info": info, "label": "size"}
    units = wt.read_units(frame, unit="u", bin=["dose=0.7", "size=10"], **options)
    assert units["dose"].values.tolist() == ["0.7+", "<0.7"]
    assert described(units)["label"].levels == ["<10", "10+"]
    np.testing.assert_array_equal(units["samples"].values.ravel(), frame.dose)
    assert read_like(frame, units.attrs["preparation"])["dose"].equals(
        units["dose"].drop_vars("label")
    )


@pytest.mark.parametrize(
    ("bins", "message"),
    [("age", "rising"), ("age=3,2", "rising"), ("age=x", "rising"), ("v=1", "'v' are not used")],
)
def test_bad_bins(read_text, bins, message):
    with pytest.raises(wt.InputError, match=message):
        read_text("age,v\n1,2\n", unit="age", bin=bins)
