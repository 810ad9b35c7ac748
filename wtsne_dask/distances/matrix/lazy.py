"""The whole distance matrix, as a blockwise Dask array."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from wtsne_dask.distances.ledger import Ledger, by_tile, open_ledger
from wtsne_dask.distances.limits import check_matrix_fits, check_pairs_fit
from wtsne_dask.distances.matrix.tiling import TileGrid
from wtsne_dask.distances.methods.base import Known, Method
from wtsne_dask.distances.scanned import ScannedUnits, copies, scanned
from wtsne_dask.distances.summaries import Summaries, checked_moments
from wtsne_dask.errors import ComputeError
from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.execution.tasks import run_tasks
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
    tiles = None
    with open_ledger(store if metric.blend.shape else None, source, method) as ledger:
        if ledger is not None:
            tiles, counts = _fill_tiles(ledger, source, method, grid)
            grid = TileGrid(grid.units, tiles.side)
    blocks = _blocks(source, method, grid, None if tiles is None else source.summarised(method))
    upper = _blockwise(partial(_upper_tile, method, tiles), "tile", blocks, "i", blocks, "j")
    # Using `upper` twice also stops Dask from fusing the layers, which would solve tiles twice.
    matrix = _blockwise(_mirror, "mirror", upper, "ij", upper, "ji")
    coords = {"unit": source.ids, "other": source.ids, **copies(source, source, method)}
    return xr.DataArray(matrix, coords, ("unit", "other"), name="distance", attrs=counts)


def _blocks(
    source: ScannedUnits, method: Method, grid: TileGrid, known: Summaries | None
) -> da.Array:
    """Return a vector over the units whose chunks are what a tile needs of its block."""
    name, graph = f"block-{uuid.uuid4().hex}", {}
    for number, span in enumerate(map(grid.span, range(len(grid)))):
        if known is None:
            ids, rows = source.ids[span], source.rows.between(span.start, span.stop)
            graph[name, number] = (partial(_load_block, method, number, ids, rows),)
        else:
            graph[name, number] = (partial(_Block, number, known.between(span)),)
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


def _upper_tile(
    method: Method, tiles: Tiles | None, left: _Block, top: _Block
) -> np.ndarray | None:
    if left.number > top.number:
        return None
    same, blend = left.number == top.number, method.metric.blend
    if tiles is not None:
        if (shape2 := tiles.read_either(left.number, top.number)) is None:
            raise ComputeError(
                f"Tile {left.number}, {top.number} of {tiles.path} is missing or damaged. "
                "Calling distance_matrix with the same store computes it again"
            )
    else:
        units = left.units if same else left.units.followed_by(top.units)
        columns = range(len(units) - len(top.units), len(units))
        with one_blas_thread():
            shape2 = method.tile(units, range(len(left.units)), columns).squared
    return left.units.tile_distances((left if same else top).units, shape2, blend)


def _mirror(tile: np.ndarray | None, opposite: np.ndarray) -> np.ndarray:
    return opposite.T if tile is None else tile


def _fill_tiles(
    ledger: Ledger, source: ScannedUnits, method: Method, grid: TileGrid
) -> tuple[Tiles, dict[str, int]]:
    """Solve the tiles that are missing or damaged. Returns the tiles and a count of the work."""
    tiles = Tiles.find(ledger.folder)
    if tiles is None:
        check_matrix_fits(grid.units, ledger.folder)
        tiles = Tiles.create(ledger.folder, source.ids, grid.side)
    grid = TileGrid(grid.units, tiles.side)
    todo = [at for at in grid.upper() if not tiles.mend(*at)]
    keys, shape2 = ledger.listed if todo else (np.empty(0, int), np.empty(0))
    first, second = np.divmod(keys, grid.units)
    known = {
        at: (first[inside] % grid.side, second[inside] % grid.side, shape2[inside])
        for at, inside in by_tile(first, second, grid.side)
    }

    def describe(number: int) -> str:
        a, b = (source.ids[grid.span(block)[0]] for block in todo[number])
        return f"tile {todo[number]}, the {grid.side} units from {a!r} against those from {b!r}"

    results = run_tasks(
        _fill_tile,
        [(*at, known.get(at)) for at in todo],
        stage="distances",
        shared=(source.summarised(method), method, tiles),
        costs=[grid.seconds(source, method, *at) for at in todo],
        describe=describe,
    )
    fallbacks = sum(count for _, count in results)
    solved = sum(grid.pairs(*at) - (len(known[at][0]) if at in known else 0) for at in todo)
    return tiles, {"pairs_solved": solved, "pot_fallbacks": int(fallbacks)}


def _fill_tile(
    units: Summaries, method: Method, tiles: Tiles, row: int, column: int, known: Known | None
) -> int:
    # Dask runs finished tasks again when their worker dies.
    if tiles.mend(row, column):
        return 0
    grid = TileGrid(len(units), tiles.side)
    solved = method.tile(units, grid.span(row), grid.span(column), known)
    tiles.write(row, column, solved.squared)
    return solved.fallbacks
