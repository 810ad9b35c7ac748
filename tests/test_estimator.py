import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from wtsne_dask.simulate import figure5_classes

CLOUDS = random_clouds(30)


def test_it_is_the_functions():
    units = units_from(CLOUDS)
    model = clone(wt.WassersteinTSNE(lam=0.8, perplexity=5)).set_params(q=1.5, resolution=1)
    matrix = wt.distance_matrix(units, lam=0.8)
    expected = wt.embed(matrix, perplexity=5, q=1.5)
    pd.testing.assert_frame_equal(model.fit_transform(units), expected.to_pandas())
    np.testing.assert_array_equal(model.labels_, wt.cluster(matrix, resolution=1))
    assert model.kl_divergence_ == expected.attrs["kl_divergence"]


def test_transform_of_the_fitted_units_is_the_map_even_after_pickling():
    model = pickle.loads(pickle.dumps(wt.WassersteinTSNE(perplexity=5, resolution=1).fit(CLOUDS)))
    assert list(model.embedding_.index) == list(range(30))
    np.testing.assert_array_equal(model.transform(CLOUDS[::-1]), model.embedding_[::-1])
    np.testing.assert_array_equal(model.predict(CLOUDS), model.labels_)


def test_new_rows_get_the_fitted_scaling():
    frame = pd.DataFrame(np.concatenate(CLOUDS) * [1, 50, 900], columns=list("abc"))
    frame["group"] = np.repeat([f"g{i}" for i in range(30)], list(map(len, CLOUDS)))
    model = wt.WassersteinTSNE(unit="group", read_options={"scale": "standard"}).fit(frame)
    placed = model.transform(frame[frame["group"] == "g7"])
    np.testing.assert_array_equal(placed.loc["g7"], model.embedding_.loc["g7"])
    assert any("Perplexity 30" in warning for warning in model.warnings_)


def test_it_works_in_a_pipeline():
    units = wt.simulate_units(figure5_classes(units=25))
    clouds, labels = units["samples"].values.reshape(100, 30, 2), units["label"].values
    pipeline = make_pipeline(wt.WassersteinTSNE(lam=0.75, perplexity=8), KNeighborsClassifier(3))
    assert cross_val_score(pipeline, clouds, labels, cv=2).mean() > 0.9


def test_errors():
    with pytest.raises(NotFittedError):
        wt.WassersteinTSNE().transform(CLOUDS)
    with pytest.raises(wt.InputError, match="q must"):
        wt.WassersteinTSNE(q=5).fit(CLOUDS)
