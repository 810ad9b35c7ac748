"""Workbooks, Parquet, SPSS, Stata and AnnData."""

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import scipy.sparse

import wtsne_dask as wt

FRAME = pd.DataFrame({"u": [2.0, 1, 2, 1], "x": [1.234, 88, 3, 4], "c": [1.0, 2, 1, 2]})


def test_a_workbook_with_notes_a_title_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], ["u", "x", "y"], [7, 1.234, "2,5"], [None, 3, 4], [], ["007", 5, 6]]:
        sheet.append([None, *row])
    sheet.merge_cells("B4:B5")
    book.save(path := tmp_path / "book.XLSX")
    units = wt.read_units(path, unit="u")
    assert units["unit"].values.tolist() == ["007", "7"]
    assert units["samples"].values.tolist() == [[5, 6], [1.234, 2.5], [3, 4]]
    with pytest.raises(wt.InputError, match=r"no sheet 'Date'.*'Sheet', 'Data'"):
        wt.read_units(path, unit="u", sheet="Date")


def test_folders_of_a_partitioned_parquet_are_text(tmp_path):
    FRAME.assign(u=["007", "7", "a/b", None]).to_parquet(tmp_path / "rows", partition_cols=["u"])
    units = wt.read_units(tmp_path / "rows", unit="u", features="x")
    assert units["unit"].values.tolist() == ["007", "7", "a/b"]
    assert units["samples"].values.ravel().tolist() == [1.234, 88, 3]


def test_a_parquet_index_is_a_key_only_if_named(tmp_path):
    FRAME.set_index("u").to_parquet(path := tmp_path / "rows.parquet")
    assert wt.read_units(path)["unit"].values.tolist() == ["1", "2"]
    FRAME.iloc[[3, 0, 1]].to_parquet(path)
    assert wt.read_units(path, unit="u")["feature"].values.tolist() == ["x", "c"]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_survey_files_give_codes_and_honour_declared_gaps(tmp_path, suffix):
    path = str(tmp_path / f"survey.{suffix}")
    labels = {"u": {1: "Same", 2: "Same"}, "c": {1: "City", 2: "Country"}, "x": {3: "three"}}
    if suffix == "sav":
        pyreadstat.write_sav(FRAME, path, variable_value_labels=labels, missing_ranges={"x": [88]})
    else:
        gaps = FRAME.assign(x=[1.234, "a", 3.0, 4.0])
        pyreadstat.write_dta(
            gaps, path, variable_value_labels=labels, missing_user_values={"x": ["a"]}
        )
    units = wt.read_units(path, unit="u", label="c")
    assert units["unit"].values.tolist() == ["1", "2"]
    assert units["name"].values.tolist() == ["Same", "Same"]
    assert units["label"].values.tolist() == ["Country", "City"]
    assert units["samples"].values.ravel().tolist() == [4, 1.234, 3]
    assert wt.read_units(path, unit="u", where="c == City")["unit"].item() == "2"


@pytest.mark.parametrize("matrix", [np.asarray, scipy.sparse.csr_matrix])
def test_anndata(tmp_path, matrix):
    values = np.arange(6, dtype=np.float32).reshape(3, 2)
    obs = pd.DataFrame({"donor": ["b", "a", "b"], "depth": [7, 8, 9]}, index=list("pqr"))
    cells = anndata.AnnData(matrix(values), obs, pd.DataFrame(index=["CD4", "CD8"]))
    cells.obsm["X_pca"] = -values
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    np.testing.assert_array_equal(wt.read_units(path, unit="donor")["samples"], values[[1, 0, 2]])
    chosen = wt.read_units(path, unit="donor", features="X_pca_*,depth,cd8")
    assert chosen["samples"].values[0].tolist() == [-2, -3, 8, 3]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "dta", "h5ad"])
def test_a_file_that_is_not_what_its_name_says(read_text, suffix):
    with pytest.raises(wt.InputError, match=f"Cannot read .*t.{suffix} as"):
        read_text("u,x\na,1\n", f"t.{suffix}")
