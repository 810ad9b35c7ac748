"""The true k nearest units, in memory linear in n·k, by whichever way costs least."""

from dataclasses import replace

import numpy as np
import xarray as xr

from wtsne_dask.distances.limits import check_pairs_fit
from wtsne_dask.distances.neighbors.exhaustive import exhaustive_seconds, nearest_exhaustively
from wtsne_dask.distances.neighbors.query import NeighborQuery, NeighborResult
from wtsne_dask.distances.neighbors.rounds import nearest_in_rounds
from wtsne_dask.distances.neighbors.search import Search, build_seconds, first_copies
from wtsne_dask.distances.scanned import ScannedUnits, as_scanned, copies
from wtsne_dask.distances.workload import expected_cores, task_seconds
from wtsne_dask.errors import InputError
from wtsne_dask.execution.tasks import run_tasks
from wtsne_dask.kernels.search.heaps import NOBODY, Heaps
from wtsne_dask.messages import Option
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.metric import Metric
from wtsne_dask.store.distances import Batches
from wtsne_dask.store.files import StorePath
from wtsne_dask.units.comparable import check_comparable
from wtsne_dask.units.layout import make_neighbors

_QUERIES_PER_TASK = 4096
# A tree may turn out useless, so it is tried only where it adds this little to measuring all pairs.
_TRIAL_SHARE = 0.25


@with_keywords()
def neighbors(
    units: xr.Dataset | ScannedUnits, k: int, *, metric: Metric, store: StorePath | None = None
) -> xr.Dataset:
    """Return each unit's k nearest units.

    They are those of the full matrix, to the bit, with ties in order of position.

    Parameters
    ----------
    units : xarray.Dataset
        Units, as from `read_units`, or a run.
    k : int
        How many neighbours each unit gets. A unit is not its own neighbour.
    store : path, optional
        A store that keeps finished work for later calls.

    Returns
    -------
    xarray.Dataset
        `index` (positions among the units) and `distance`, over `(unit, neighbor)` and ascending.
        The attribute `pairs_solved` counts this call's work.

    Examples
    --------
    >>> import wtsne_dask as wt
    >>> units = wt.read_units({"a": [0, 2], "b": [1, 3], "c": [7, 9]})
    >>> nearest = wt.neighbors(units, 1, method="exact")
    >>> units["unit"].values[nearest["index"]].tolist()
    [['b'], ['a'], ['b']]
    """
    scanned = as_scanned(units)
    method, everyone = scanned.fitted(metric), range(len(scanned.ids))
    _check_k(k, len(everyone) - 1)
    check_pairs_fit(scanned, method)
    with scanned.cache(store, method) as cache:
        summaries, cores = scanned.summarised(method, cache), expected_cores()
        query = NeighborQuery(summaries, method, everyone, everyone, k, cache, run_tasks, cores)
        index, distance, counts = find_nearest(query, scanned.digests)
    found = make_neighbors(scanned.ids, index, distance).assign_attrs(counts)
    return found.assign_coords(copies(scanned, scanned, method))


def cross_neighbors(
    units: xr.Dataset | ScannedUnits, reference: xr.Dataset | ScannedUnits, k: int, metric: Metric
) -> xr.Dataset:
    """Return the k nearest of the reference units, as positions among them, for each of `units`."""
    new, old = as_scanned(units), as_scanned(reference)
    check_comparable(new.dataset, old.dataset)
    method = old.fitted(metric)
    _check_k(k, len(old.ids))
    for scanned in (new, old):
        check_pairs_fit(scanned, method)
    both = old.summarised(method).followed_by(new.summarised(method))
    members, queries = range(len(old.ids)), range(len(old.ids), len(both))
    query = NeighborQuery(both, method, members, queries, k, None, run_tasks, expected_cores())
    index, distance, counts = find_nearest(query, np.concatenate([old.digests, new.digests]))
    found = make_neighbors(new.ids, index, distance).assign_attrs(counts)
    return found.assign_coords(copies(new, old, method))


def find_nearest(query: NeighborQuery, digests: np.ndarray) -> NeighborResult:
    """Answer a query about units with these digests."""
    method, queries, k, cache = query.method, query.queries, query.k, query.cache
    if method.metric.blend.shape_weight and method.cache_pairs:
        return nearest_in_rounds(query, first_copies([digests], query.members, k + 1))
    heaps = Heaps.empty(len(queries), k)

    def keep(table: np.ndarray) -> None:
        rows, width = table[:, 0].astype(np.int64) - queries.start, table.shape[1] // 2
        if width >= k:
            heaps.position[rows] = table[:, 1 : 1 + k]
            heaps.distance[rows] = table[:, 1 + width : 1 + width + k]

    name = f"nearest-{float(method.metric.lam)!r}"
    kept = None if cache is None else Batches.open(cache.folder, name)
    for table in kept or ():
        keep(table)
    todo, measured = queries.start + np.flatnonzero(heaps.position[:, 0] == NOBODY), 0
    if not len(todo):
        return NeighborResult(*heaps, {"pairs_solved": 0, "pot_fallbacks": 0})
    search, seconds = cheaper_search(query, todo)
    if search is None:
        return nearest_exhaustively(query, kept)
    tasks = max(len(todo) / _QUERIES_PER_TASK, seconds / task_seconds(seconds, query.cores))
    blocks = np.array_split(search.near_together(todo), min(int(np.ceil(tasks)), len(todo)))
    jobs = [(block, k) for block in blocks]
    for _, (table, pairs) in query.run(_search, jobs, stage="neighbours", shared=(search, kept)):
        keep(table)
        measured += pairs
    return NeighborResult(*heaps, {"pairs_solved": measured, "pot_fallbacks": 0})


def cheaper_search(query: NeighborQuery, queries: np.ndarray) -> tuple[Search | None, float]:
    """Return a tree, or None if measuring all pairs beats it, and that way's seconds.

    How much the tree rules out depends on the data, so a few of the queries try it.
    """
    units, blend, k = query.units, query.method.metric.blend, query.k
    exhaustive = exhaustive_seconds(query)
    # Without shapes, the means are all that is left of any method.
    if blend.shape_weight and not query.method.bound().is_gaussian:
        return None, exhaustive
    if (building := build_seconds(units, blend)) > _TRIAL_SHARE * exhaustive:
        return None, exhaustive
    keys = [units.moments.mean, units.moments.mean_residual] if blend.mean_weight else []
    keys += [units.moments.factor] if blend.shape_weight else []
    keys += [] if units.posterior_variance is None else [units.blended_variance(blend)]
    search = Search.build(units, blend, first_copies(keys, query.members, k + 1))
    search = replace(search, pair_seconds=query.pair_seconds)  # shrunk pairs cost more
    searching = search.trial_seconds(queries, k)
    return (
        (search, building + searching) if searching < exhaustive else (None, building + exhaustive)
    )


def _search(
    search: Search, kept: Batches | None, queries: np.ndarray, k: int
) -> tuple[np.ndarray, int]:
    index, distance, measured, _ = search.nearest(queries, k)
    table = np.column_stack([queries, index, distance])
    if kept is not None:
        kept.add(table)
    return table, measured


def _check_k(k: int, available: int) -> None:
    check_count("k", k, 1)
    if k > available:
        raise InputError(
            f"{Option('k', k)} is more than the {available} units that could be neighbours."
        )
