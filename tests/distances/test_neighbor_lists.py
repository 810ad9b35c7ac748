import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.sparse import coo_matrix, csr_array
from scipy.spatial.distance import cdist

import wtsne_dask as wt
from tests.support import random_clouds, units_from
from wtsne_dask.distances.neighbors import lists as module
from wtsne_dask.distances.neighbors.lists import neighbor_lists
from wtsne_dask.units.layout import make_neighbors

IDS = list("fedcba")
POINTS = np.array([[0], [1], [3], [7], [15], [31.0]])
MATRIX = cdist(POINTS, POINTS)
FRAME = pd.DataFrame(MATRIX, IDS, IDS)
INDEX = np.array([[1, 2], [0, 2], [1, 0], [2, 1], [3, 2], [4, 3]])


def two_nearest(distances):
    return neighbor_lists(distances, lambda n: 2)


def changed(array, at, value):
    copy = np.array(array)
    copy[at] = value
    return copy


@pytest.mark.parametrize(
    "given",
    [
        MATRIX,
        MATRIX.tolist(),
        MATRIX.astype(int),
        FRAME,
        FRAME[sorted(IDS)],
        pd.DataFrame(MATRIX, columns=IDS),
        xr.DataArray(FRAME),
        da.from_array(MATRIX, 4),
        MATRIX + np.triu(MATRIX) * 1e-12,
    ],
)
def test_every_form_of_a_matrix_gives_the_same_neighbours(given):
    lists = two_nearest(given)
    np.testing.assert_array_equal(lists.index, INDEX)
    np.testing.assert_allclose(lists.distance, np.take_along_axis(MATRIX, INDEX, 1))
    assert list(lists.ids) == (IDS if hasattr(given, "loc") else list("012345"))
    assert not lists.warnings


def test_a_large_lazy_matrix_is_ranked_without_loading_it(monkeypatch):
    monkeypatch.setattr(module, "_MOST_LOADED", 3)
    lazy = da.from_array(MATRIX, 4)
    assert isinstance(module.checked_matrix(lazy)[1], da.Array)
    np.testing.assert_array_equal(two_nearest(lazy).index, INDEX)


@pytest.mark.parametrize(
    "half", [np.triu(MATRIX), np.tril(MATRIX), np.where(np.tril(MATRIX), MATRIX, np.nan)]
)
def test_a_triangle_is_mirrored(half):
    lists = two_nearest(half)
    np.testing.assert_array_equal(lists.index, INDEX)
    assert "mirrored" in lists.warnings[0]


def test_a_duplicate_is_a_neighbour_and_the_unit_itself_is_not():
    assert two_nearest(np.zeros((4, 4))).index.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (changed(MATRIX, (1, 2), np.nan), "from '1' to '2' is nan"),
        (changed(MATRIX, (1, 2), np.inf), "finite"),
        (changed(MATRIX, (1, 2), -1), "not negative"),
        (changed(MATRIX, (1, 2), 9), "symmetric"),
        (1 / (1 + MATRIX), "similarities"),
        (MATRIX[:, :4], "embed_vectors"),
        ([[0, 1, 2], [1, 0], [2]], "square"),
        (MATRIX[:2, :2], "at least 3 units"),
        (changed(MATRIX.astype(object), (1, 2), "far"), "numbers only"),
        (FRAME.rename(columns={"a": "z"}), "row 'a' but no such column"),
        (FRAME.rename(index={"a": "b"}), "'b' heads two rows"),
        (units_from(random_clouds(4)), "distance_matrix or neighbors first"),
    ],
)
def test_bad_matrices_are_refused(given, message):
    with pytest.raises(wt.InputError, match=message):
        two_nearest(given)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("index", 2, "include the unit itself"),
        ("index", 6, "point outside"),
        ("index", -1, "point outside"),
        ("index", 1, "name a unit twice"),
        ("distance", np.nan, "have a distance that is negative or not finite"),
        ("distance", 0.5, "are not in order"),
    ],
)
def test_bad_neighbours_are_refused_by_unit(name, value, message):
    arrays = {"index": INDEX, "distance": np.take_along_axis(MATRIX, INDEX, 1)}
    arrays[name] = changed(arrays[name], (2, 1), value)
    with pytest.raises(wt.InputError, match=f"of 'd' {message}"):
        two_nearest(make_neighbors(np.array(IDS, object), **arrays))


@pytest.mark.parametrize("use", [wt.embed, wt.cluster])
@pytest.mark.parametrize("kind", [csr_array, coo_matrix])
def test_a_sparse_matrix_is_refused_as_such(use, kind):
    with pytest.raises(wt.InputError, match=r"sparse matrix.*toarray"):
        use(kind(MATRIX))
