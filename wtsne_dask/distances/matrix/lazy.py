"""The whole distance matrix, as a blockwise Dask array."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from wtsne_dask.distances.ledger import open_ledger
from wtsne_dask.distances.limits import check_pairs_fit
from wtsne_dask.distances.matrix.filling import fill_tiles
from wtsne_dask.distances.matrix.tiling import TileGrid
from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.scanned import ScannedUnits, copies, scanned
from wtsne_dask.distances.summaries import Summaries, checked_moments
from wtsne_dask.errors import ComputeError
from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.metric import Metric
from wtsne_dask.store.distances import Tiles
from wtsne_dask.store.format import StorePath
from wtsne_dask.store.readers import SampleReader


class _Block(NamedTuple):
    number: int
    units: Summaries


@with_keywords()
def distance_matrix(
    units: xr.Dataset | ScannedUnits,
    *,
    metric: Metric,
    store: StorePath | None = None,
    tile: int | None = None,
) -> xr.DataArray:
    """Return the distances between all units, as a lazy DataArray(unit, other).

    With `store`, the tiles that it lacks are computed now, the matrix reads from it, and the
    attributes `pairs_solved` and `pot_fallbacks` count this call's work. `tile` is the side of a
    tile in units; it never changes a value, and a stored matrix keeps the side it began with.
    """
    if tile is not None:
        check_count("tile", tile, 1)
    source = scanned(units)
    method = source.fitted(metric)
    check_pairs_fit(source, method)
    grid = TileGrid.choose(source, method, tile)
    counts = {} if store is None else {"pairs_solved": 0, "pot_fallbacks": 0}
    if store is None or not metric.blend.shape:
        matrix = _solved_on_demand(source, method, grid)
    else:
        with open_ledger(store, source, method) as ledger:
            assert ledger is not None
            tiles, counts = fill_tiles(ledger, source, method, grid)
        matrix = _read_on_demand(source.summarised(method), metric, tiles)
    coords = {"unit": source.ids, "other": source.ids, **copies(source, source, method)}
    return xr.DataArray(matrix, coords, ("unit", "other"), name="distance", attrs=counts)


def _solved_on_demand(source: ScannedUnits, method: Method, grid: TileGrid) -> da.Array:
    def load(number: int, span: range) -> Callable[[], _Block]:
        rows = source.rows.between(span.start, span.stop)
        return partial(_load_block, method, number, source.ids[span.start : span.stop], rows)

    blocks = _block_vector(grid, load)
    upper = _blockwise(partial(_solve_upper, method), "solve", blocks, "i", blocks, "j")
    # Using `upper` twice also stops Dask from fusing the layers, which would solve tiles twice.
    return _blockwise(_mirror, "mirror", upper, "ij", upper, "ji")


def _read_on_demand(units: Summaries, metric: Metric, tiles: Tiles) -> da.Array:
    def load(number: int, span: range) -> Callable[[], tuple[Any, ...]]:
        return partial(tuple, (number, units.between(span)))

    blocks = _block_vector(TileGrid(len(units), tiles.side), load)
    return _blockwise(partial(_read_tile, tiles, metric), "read", blocks, "i", blocks, "j")


def _block_vector(grid: TileGrid, load: Callable[[int, range], Callable[[], Any]]) -> da.Array:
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


def _load_block(method: Method, number: int, ids: np.ndarray, rows: SampleReader) -> _Block:
    units = Summaries(ids, checked_moments(rows.first(len(ids)), ids), rows)
    with one_blas_thread():
        return _Block(number, method.summarise(units))


def _solve_upper(method: Method, left: _Block, top: _Block) -> np.ndarray | None:
    if left.number > top.number:
        return None
    units, rows = left.units, range(len(left.units))
    columns = rows
    if left.number != top.number:
        units = left.units.followed_by(top.units)
        columns = range(len(rows), len(units))
    blend = method.metric.blend
    if blend.shape:
        with one_blas_thread():
            shape2 = method.solve_tile(units, rows, columns).squared
    else:
        shape2 = np.zeros((len(rows), len(columns)))
    return left.units.tile_distances((left if rows == columns else top).units, shape2, blend)


def _mirror(tile: np.ndarray | None, opposite: np.ndarray) -> np.ndarray:
    return opposite.T if tile is None else tile


def _read_tile(
    tiles: Tiles, metric: Metric, left: tuple[int, Summaries], top: tuple[int, Summaries]
) -> np.ndarray:
    shape2 = tiles.read_either(left[0], top[0])
    if shape2 is None:
        raise ComputeError(
            f"Tile {left[0]}, {top[0]} of {tiles.path} is missing or damaged. Calling "
            "distance_matrix with the same store computes it again"
        )
    return left[1].tile_distances((left if left[0] == top[0] else top)[1], shape2, metric.blend)
