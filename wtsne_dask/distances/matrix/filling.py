"""Bring a stored matrix to completion, repeating no finished work."""

import numpy as np

from wtsne_dask.distances.ledger import Ledger, by_tile
from wtsne_dask.distances.limits import check_matrix_fits
from wtsne_dask.distances.matrix.tiling import TileGrid
from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.execution.tasks import run_tasks
from wtsne_dask.store.distances import Tiles

Known = tuple[np.ndarray, np.ndarray, np.ndarray]


def fill_tiles(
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
    rows, columns = grid.span(row), grid.span(column)
    if known is None:
        solved = method.solve_tile(units, rows, columns)
    else:
        tile = np.full((len(rows), len(columns)), np.nan)
        tile[known[0], known[1]] = known[2]
        solved = method.complete_tile(units, rows, columns, tile)
    tiles.write(row, column, solved.squared)
    return solved.fallbacks
