"""The whole distance matrix, as a blockwise Dask array over tiles that are solved or stored."""

import math
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from wtsne_dask.distances.limits import check_pairs_fit
from wtsne_dask.distances.matrix.stored import fill_tiles
from wtsne_dask.distances.matrix.tiling import TileGrid, side_for
from wtsne_dask.distances.methods import metric_for
from wtsne_dask.distances.methods.base import Method
from wtsne_dask.distances.scanned import ScannedUnits, as_scanned, copies
from wtsne_dask.distances.summaries import Summaries, checked_moments
from wtsne_dask.distances.vector_summaries import check_vectors_fit
from wtsne_dask.distances.workload import TASK_SECONDS, expected_cores
from wtsne_dask.errors import ComputeError, InputError
from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.execution.tasks import active_client
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.metric import Metric
from wtsne_dask.sampling.effects import DesignEffects
from wtsne_dask.store.distances import Tiles
from wtsne_dask.store.files import StorePath
from wtsne_dask.store.readers import MemoryReader, StoreReader
from wtsne_dask.units.comparable import check_comparable

# Fewer bytes stay in the graph, which can then be computed after the client has closed.
_BYTES_IN_GRAPH = 2**22
_MOST_SUMMARY_BLOCKS = 64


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
    other: xr.Dataset | ScannedUnits | None = None,
) -> xr.DataArray:
    """Return the distances between all units, as a lazy array.

    Parameters
    ----------
    units : xarray.Dataset
        Units, as from `read_units`, or a run.
    store : path, optional
        A store that keeps the distances. The pairs that it lacks are solved now, and the matrix
        reads from it. Without one, each `compute` solves the pairs again.
    tile : int, optional
        The side of a tile, in units. It never changes a value, and a stored matrix keeps the side
        it began with.
    other : xarray.Dataset, optional
        Units or a run to take as the columns, prepared like `units`. A method that learns keeps to
        what it learnt from them.

    Returns
    -------
    xarray.DataArray
        The distances over `(unit, other)`. With `store`, the attributes `pairs_solved` and
        `pot_fallbacks` count this call's work.

    Examples
    --------
    >>> import wtsne_dask as wt
    >>> units = wt.read_units({"a": [0, 2], "b": [1, 3], "c": [7, 9]})
    >>> print(wt.distance_matrix(units, method="exact").values)
    [[0. 1. 7.]
     [1. 0. 6.]
     [7. 6. 0.]]
    """
    if tile is not None:
        check_count("tile", tile, 1)
    scanned = as_scanned(units)
    if other is not None:
        if store is not None:
            raise InputError("A matrix against other units is not stored. Leave out store=.")
        reference = other if isinstance(other, ScannedUnits) else ScannedUnits.of_run(other)
        return _against(scanned, reference, metric, tile)
    method = scanned.fitted(metric)
    check_pairs_fit(scanned, method)
    counts = {} if store is None else {"pairs_solved": 0, "pot_fallbacks": 0}
    with scanned.cache(store if metric.blend.shape_weight else None, method) as cache:
        if cache is None:
            tiles, blocks = None, _loaded_blocks(scanned, method, tile or _side(method, scanned))
        else:
            summaries = scanned.summarised(method, cache)
            tiles, counts = fill_tiles(cache, summaries, method, tile)
            blocks = _blocks_to_blend(summaries, tiles.side)
    upper = _blockwise(partial(_upper_tile, method, tiles), "tile", blocks, "i", blocks, "j")
    # Using `upper` twice also stops Dask from fusing the layers, which would solve tiles twice.
    matrix = _blockwise(_mirror, "mirror", upper, "ij", upper, "ji")
    coords = {"unit": scanned.ids, "other": scanned.ids, **copies(scanned, scanned, method)}
    return xr.DataArray(matrix, coords, ("unit", "other"), name="distance", attrs=counts)


def _against(
    scanned: ScannedUnits, reference: ScannedUnits, metric: Metric, tile: int | None
) -> xr.DataArray:
    check_comparable(scanned.dataset, reference.dataset)
    metric_for(scanned.dataset, metric)  # the new units, too, must have what the method needs
    method = reference.fitted(metric)
    for each in (scanned, reference):
        check_pairs_fit(each, method)
    side = tile or _side(method, scanned, reference)
    left, top = (_loaded_blocks(each, method, side) for each in (scanned, reference))
    matrix = _blockwise(partial(_solved_tile, method), "tile", left, "i", top, "j")
    coords = {"unit": scanned.ids, "other": reference.ids}
    return xr.DataArray(matrix, coords, ("unit", "other"), name="distance")


def _side(method: Method, *sources: ScannedUnits) -> int:
    """Return a side that shares out both the pairs and the blocks' summaries."""
    sizes, d = np.concatenate([each.sizes for each in sources]), sources[0].dimension
    counts, cores = [len(each.ids) for each in sources], expected_cores()
    pairs = math.prod(counts) if len(sources) == 2 else None
    side = side_for(max(counts), method.mean_pair_seconds(sizes, d), cores, pairs)
    tasks = min(method.vector_seconds(sizes, d).sum() / TASK_SECONDS, 4 * cores)
    return min(side, math.ceil(len(sizes) / np.clip(tasks, 1, _MOST_SUMMARY_BLOCKS)))


def _loaded_blocks(scanned: ScannedUnits, method: Method, side: int) -> da.Array:
    """Return blocks that read and summarise their units when they are computed."""
    check_vectors_fit(len(scanned.ids), scanned.dimension, method)
    rows, client = scanned.rows, active_client()
    sent, effects = None, scanned.design.effects if method.learns else None
    if client and isinstance(rows, MemoryReader) and rows.packed.samples.nbytes > _BYTES_IN_GRAPH:
        from wtsne_dask.execution.remote import send

        sent = send(client, rows)

    def load(number: int, span: range) -> tuple[Any, ...]:
        own = effects and effects.take(slice(span.start, span.stop))
        task = partial(_load_block, method, number, scanned.ids[span], own)
        if sent is not None:
            return partial(_from_sent, task, span), sent
        return (partial(task, range(len(span)), rows.between(span.start, span.stop)),)

    return _block_vector(TileGrid(len(scanned.ids), side), load)


def _from_sent(task: Callable[..., _Block], span: range, sent: Any) -> _Block:
    return task(span, sent.value)


def _blocks_to_blend(units: Summaries, side: int) -> da.Array:
    """Return blocks that hold no more than λ needs beside a stored shape²."""
    means = replace(units, moments=units.moments._replace(factor=np.empty((len(units), 0, 0))))
    return _block_vector(
        TileGrid(len(units), side),
        lambda number, span: (partial(_Block, number, means.between(span)),),
    )


def _block_vector(grid: TileGrid, task: Callable[[int, range], tuple[Any, ...]]) -> da.Array:
    """Return a vector over the units whose chunks are blocks."""
    name = f"block-{uuid.uuid4().hex}"
    graph = {(name, number): task(number, grid.span(number)) for number in range(len(grid))}
    return da.Array(graph, name, (grid.chunks,), meta=np.empty(0))


def _blockwise(function: Callable[..., Any], label: str, *inputs: Any) -> da.Array:
    # Without `meta`, Dask would call the function on empty arrays to find it out.
    name = f"{label}-{uuid.uuid4().hex}"
    return da.blockwise(
        function, "ij", *inputs, name=name, align_arrays=False, meta=np.empty((0, 0))
    )


def _load_block(
    method: Method,
    number: int,
    ids: np.ndarray,
    effects: DesignEffects | None,
    span: range,
    rows: MemoryReader | StoreReader,
) -> _Block:
    own = rows.between(span.start, span.stop)
    units = Summaries(ids, checked_moments(own.first(len(ids)), ids), own, effects=effects)
    with one_blas_thread():
        return _Block(number, method.summarise(units))


def _solved_tile(method: Method, left: _Block, top: _Block) -> np.ndarray:
    units = left.units if left is top else left.units.followed_by(top.units)
    columns = range(len(units) - len(top.units), len(units))
    with one_blas_thread():
        shape2 = method.tile(units, range(len(left.units)), columns).squared
    return left.units.tile_distances(top.units, shape2, method.metric.blend)


def _upper_tile(
    method: Method, tiles: Tiles | None, left: _Block, top: _Block
) -> np.ndarray | None:
    if left.number > top.number:
        return None
    top = left if left.number == top.number else top
    if tiles is None:
        return _solved_tile(method, left, top)
    if (shape2 := tiles.read_either(left.number, top.number)) is None:
        raise ComputeError(
            f"Tile {left.number}, {top.number} of {tiles.path} is missing or damaged. "
            "Calling distance_matrix with the same store computes it again"
        )
    return left.units.tile_distances(top.units, shape2, method.metric.blend)


def _mirror(tile: np.ndarray | None, opposite: np.ndarray) -> np.ndarray:
    return opposite.T if tile is None else tile
