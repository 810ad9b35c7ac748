"""The whole distance matrix, as a blockwise Dask array."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from wtsne_dask.distances.blas import one_blas_thread
from wtsne_dask.distances.catalog import Catalog, checked_moments, cut_moments
from wtsne_dask.distances.filling import fill_tiles
from wtsne_dask.distances.ledger import open_ledger
from wtsne_dask.distances.limits import check_pairs_fit
from wtsne_dask.distances.methods import Method, method_for
from wtsne_dask.distances.source import UnitSource, as_source
from wtsne_dask.distances.tiling import Grid
from wtsne_dask.errors import ComputeError
from wtsne_dask.kernels.blend import blend_tile
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.metric import Metric
from wtsne_dask.progress import showing
from wtsne_dask.store.distances import Tiles
from wtsne_dask.store.format import StorePath
from wtsne_dask.store.rows import Rows


class _Block(NamedTuple):
    number: int
    units: Catalog


def distance_matrix(
    units: xr.Dataset,
    *,
    method: str = Metric.method,
    lam: float = Metric.lam,
    p: float = Metric.p,
    covariance: str = Metric.covariance,
    store: StorePath | None = None,
    tile: int | None = None,
    progress: bool = False,
) -> xr.DataArray:
    """Return the distances between all units, as a lazy DataArray(unit, other).

    With `store`, the tiles that it lacks are computed now, the matrix reads from it, and the
    attributes `pairs_solved` and `pot_fallbacks` count this call's work. `tile` is the side of a
    tile in units; it never changes a value, and a stored matrix keeps the side it began with.
    """
    metric = Metric(method=method, lam=lam, p=p, covariance=covariance)
    if tile is not None:
        check_count("tile", tile, 1)
    with showing(progress):
        return matrix_with(as_source(units), metric, store, tile)


def matrix_with(
    source: UnitSource, metric: Metric, store: StorePath | None, side: int | None = None
) -> xr.DataArray:
    """`distance_matrix` for options that are already checked."""
    method = method_for(metric)
    check_pairs_fit(source, method)
    grid = Grid.choose(source, method, side)
    counts = {} if store is None else {"pairs_solved": 0, "pot_fallbacks": 0}
    if store is None or not metric.weights[1]:
        matrix = _solved_on_demand(source, method, grid)
    else:
        with open_ledger(store, source, metric) as ledger:
            assert ledger is not None
            tiles, counts = fill_tiles(ledger, source, method, grid)
        matrix = _read_on_demand(source, metric, tiles)
    coords = {"unit": source.ids, "other": source.ids}
    return xr.DataArray(matrix, coords, ("unit", "other"), name="distance", attrs=counts)


def _solved_on_demand(source: UnitSource, method: Method, grid: Grid) -> da.Array:
    def load(number: int, span: range) -> Callable[[], _Block]:
        rows = source.rows.between(span.start, span.stop)
        return partial(_load_block, number, source.ids[span.start : span.stop], rows)

    blocks = _block_vector(grid, load)
    upper = _blockwise(partial(_solve_upper, method), "solve", blocks, "i", blocks, "j")
    # Using `upper` twice also stops Dask from fusing the layers, which would solve tiles twice.
    return _blockwise(_mirror, "mirror", upper, "ij", upper, "ji")


def _read_on_demand(source: UnitSource, metric: Metric, tiles: Tiles) -> da.Array:
    def load(number: int, span: range) -> Callable[[], tuple[Any, ...]]:
        return partial(tuple, (number, cut_moments(source.moments, slice(span.start, span.stop))))

    blocks = _block_vector(Grid(len(source.ids), tiles.side), load)
    return _blockwise(partial(_read_tile, tiles, metric), "read", blocks, "i", blocks, "j")


def _block_vector(grid: Grid, load: Callable[[int, range], Callable[[], Any]]) -> da.Array:
    """Return a vector over the units whose chunks are whatever a tile needs of its block."""
    name = f"block-{uuid.uuid4().hex}"
    graph = {(name, number): (load(number, grid.span(number)),) for number in range(len(grid))}
    return da.Array(graph, name, (grid.chunks,), meta=np.empty(0))


def _blockwise(function: Callable[..., Any], label: str, *inputs: Any) -> da.Array:
    # Without `meta`, Dask would call the function on empty arrays to find it out.
    name = f"{label}-{uuid.uuid4().hex}"
    return da.blockwise(
        function, "ij", *inputs, name=name, align_arrays=False, meta=np.empty((0, 0))
    )


def _load_block(number: int, ids: np.ndarray, rows: Rows) -> _Block:
    return _Block(number, Catalog(ids, checked_moments(rows.first(len(ids)), ids), rows))


def _solve_upper(method: Method, left: _Block, top: _Block) -> np.ndarray | None:
    if left.number > top.number:
        return None
    units, rows = left.units, range(len(left.units))
    columns = rows
    if left.number != top.number:
        units = left.units.followed_by(top.units)
        columns = range(len(rows), len(units))
    weights = method.metric.weights
    if weights[1]:
        with one_blas_thread():
            shape2 = method.solve_tile(units, rows, columns).squared
    else:
        shape2 = np.zeros((len(rows), len(columns)))
    return blend_tile(left.units.moments, top.units.moments, shape2, weights)


def _mirror(tile: np.ndarray | None, opposite: np.ndarray) -> np.ndarray:
    return opposite.T if tile is None else tile


def _read_tile(
    tiles: Tiles, metric: Metric, left: tuple[int, Moments], top: tuple[int, Moments]
) -> np.ndarray:
    shape2 = tiles.read_either(left[0], top[0])
    if shape2 is None:
        raise ComputeError(
            f"Tile {left[0]}, {top[0]} of {tiles.path} is missing or damaged. Calling "
            "distance_matrix with the same store computes it again"
        )
    return blend_tile(left[1], top[1], shape2, metric.weights)
