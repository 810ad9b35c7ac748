"""AnnData, wherever it is held."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import wtsne_dask as wt
from tests.support import SHARED_DATA, require
from wtsne_dask.tables.formats import annotated, table

VALUES = np.arange(15, dtype=np.float32).reshape(5, 3)
ORDER = [1, 3, 0, 2, 4]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make_cells(matrix=np.asarray):
    obs = pd.DataFrame({"donor": list("babab"), "depth": range(5)}, index=list("pqrst"))
    cells = anndata.AnnData(matrix(VALUES), obs, pd.DataFrame(index=["CD4", "CD8", "CD3"]))
    cells.obsm["X_pca"], cells.layers["counts"] = -VALUES, matrix(2 * VALUES)
    return cells


@pytest.mark.parametrize("matrix", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("held", ["memory", "view", "h5ad", "backed", "zarr"])
def test_every_form_gives_the_same_units(tmp_path, monkeypatch, matrix, held):
    monkeypatch.setattr(table, "BATCH_VALUES", 12)
    monkeypatch.setattr(annotated, "_VALUES_AT_ONCE", 6)
    source = make_cells(matrix)
    if held == "view":
        source = source[np.ones(5, bool)]
    elif held == "zarr":
        source.write_zarr(source := tmp_path / "cells.zarr")
    elif held != "memory":
        source.write_h5ad(source := tmp_path / "cells.h5ad")
        source = anndata.read_h5ad(source, backed="r") if held == "backed" else source
    np.testing.assert_array_equal(wt.read_units(source, unit="donor")["samples"], VALUES[ORDER])
    chosen = wt.read_units(source, unit="donor", features="X_pca[:2],depth,cd3,cd4", layer="counts")
    assert chosen["feature"].values.tolist() == ["X_pca_1", "X_pca_2", "depth", "CD3", "CD4"]
    assert chosen["samples"].values[0].tolist() == [-3, -4, 1, 10, 6]


@pytest.mark.parametrize(
    ("features", "names"),
    [("X_pca", "X_pca_1 X_pca_2 X_pca_3"), ("x_pca[1:]", "X_pca_2 X_pca_3"), ("X[1:2]", "CD8")],
)
def test_ranges_cut_as_python_does(features, names):
    units = wt.read_units(make_cells(), unit="donor", features=features)
    assert units["feature"].values.tolist() == names.split()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (make_cells(), {"layer": "count"}, r"no layer 'count' \(layer=\). It has 'counts'"),
        (make_cells(), {"features": "X_pca[:30]"}, "only 3 columns of X_pca"),
        (make_cells().obs, {"layer": "counts"}, "is for AnnData"),
    ],
)
def test_bad_requests(source, options, message):
    with pytest.raises(wt.InputError, match=message):
        wt.read_units(source, unit="donor", **options)


def test_only_the_columns_used_are_loaded(tmp_path):
    obs = pd.DataFrame({"donor": np.arange(2000) % 5}, index=map(str, range(2000)))
    wide = np.ones((2000, 1000), np.float32)
    cells = anndata.AnnData(wide, obs, layers={"counts": wide}, obsm={"X_pca": wide[:, :3].copy()})
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    wt.read_units(path, unit="donor", features="X_pca[:1]")  # imports what it needs
    tracemalloc.start()
    wt.read_units(path, unit="donor", features="X_pca[:2]")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 4


def test_the_kidneys_in_memory_equal_their_file_and_join_back():
    path = SHARED_DATA / "patients/kidney_igan.h5ad"
    require(path.exists(), "the shared data are absent")
    cells = anndata.read_h5ad(path)
    run = wt.run(cells, unit="sampleID", scale="standard")
    stored = wt.read_units(path, unit="sampleID", scale="standard")
    assert all(run[name].equals(stored[name]) for name in ("samples", "row_size"))
    joined = cells.obs.join(wt.to_frame(run)["cluster"], on="sampleID")
    expected = run["cluster"].sel(unit=cells.obs["sampleID"].astype(str).to_numpy())
    np.testing.assert_array_equal(joined["cluster"], expected)
