import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread

import wtsne_dask as wt
from wtsne_dask.views.canvas import new_figure
from wtsne_dask.views.sweep import write_sweep

GRID = {
    "covariance": ["full", "diagonal"],
    "lam": [0, 0.5, 1],
    "q": [2.0],
    "perplexity": [30.0],
    "seed": [0, 1],
}
VALUES = np.random.default_rng(0).random((3, 2, 3, 1, 1, 2))
SWEEP = xr.Dataset(
    {
        name: (tuple(GRID), VALUES[i])
        for i, name in enumerate(("knn_accuracy", "ari", "neighbor_recall"))
    },
    GRID,
)


def test_curves_are_means_over_the_seeds():
    ax = wt.plot_sweep(SWEEP, ax=new_figure().axes[0])
    assert ax.get_xlabel() == "λ"
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    curve = ax.lines[names.index("adjusted Rand index, diagonal")]
    np.testing.assert_allclose(curve.get_ydata(), VALUES[1, 1].mean(axis=(1, 2, 3)))
    assert len(ax.lines) == 4


def test_without_labels_and_along_another_setting():
    blind = SWEEP[["neighbor_recall"]].sel(lam=1, seed=0)
    ax = wt.plot_sweep(blind, along="covariance", ax=new_figure().axes[0])
    assert ax.get_ylabel() == "10 nearest kept"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), VALUES[2, :, 2, 0, 0, 0])
    with pytest.raises(wt.InputError, match="no score 'ari'"):
        wt.plot_sweep(blind, scores="ari")


def test_the_file_has_a_panel_per_score(tmp_path):
    assert write_sweep(SWEEP, tmp_path / "sweep.png") == []
    height, width, _ = imread(tmp_path / "sweep.png").shape
    assert width > 3 * height


def test_scores_that_do_not_depend_on_the_resolution_are_level_along_it():
    sweep = SWEEP.assign(ari=SWEEP["ari"] * xr.DataArray([1, 2], {"resolution": [0.1, 1]}))
    sweep = sweep.isel(covariance=0, lam=0).assign(knn_accuracy_chance=0.25)
    ax = wt.plot_sweep(sweep, scores="knn_accuracy", ax=new_figure().axes[0])
    assert ax.get_xlabel() == "resolution" and [text.get_text() for text in ax.texts] == ["chance"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [VALUES[0, 0, 0].mean()] * 2)
