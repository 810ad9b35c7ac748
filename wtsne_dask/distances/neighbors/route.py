"""Neighbours by the cheaper way: off the matrix, or without it. They are the same either way."""

import dask
import dask.threaded
import xarray as xr

from wtsne_dask.distances.matrix.lazy import distance_matrix
from wtsne_dask.distances.methods import method_for
from wtsne_dask.distances.neighbors.nearest import neighbors
from wtsne_dask.distances.neighbors.ranking import nearest_in_matrix
from wtsne_dask.distances.scanned import ScannedUnits, copies, scanned
from wtsne_dask.options.metric import Metric
from wtsne_dask.store.format import StorePath
from wtsne_dask.units.layout import make_neighbors

MATRIX_UNITS = 5000


def uses_matrix(units: int, metric: Metric) -> bool:
    """Whether the whole matrix is cheap enough to be the better way: it serves any λ and k."""
    return method_for(metric).cheap and units <= MATRIX_UNITS


def nearest_units(
    units: xr.Dataset | ScannedUnits,
    k: int,
    metric: Metric,
    store: StorePath | None = None,
    keep_matrix: bool = False,
) -> xr.Dataset:
    """Return each unit's k nearest, and with `keep_matrix` the variable `matrix` as well."""
    source = scanned(units)
    n = len(source.ids)
    if not keep_matrix and not uses_matrix(n, metric):
        return neighbors(source, k, metric=metric, store=store)
    matrix = distance_matrix(source, metric=metric, store=store)
    if store is None:
        matrix.attrs["pairs_solved"] = n * (n - 1) // 2 if metric.blend.shape else 0
        if keep_matrix:
            matrix.load()
    # A stored matrix is read here: no reason to depend on the workers for that.
    with dask.config.set({} if store is None else {"scheduler": dask.threaded.get}):
        found = make_neighbors(source.ids, *nearest_in_matrix(matrix.data, k))
    found = found.assign_coords(copies(source, source, source.fitted(metric)))
    return (found.assign(matrix=matrix) if keep_matrix else found).assign_attrs(matrix.attrs)
