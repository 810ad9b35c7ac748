"""The true k nearest units, in memory linear in n·k."""

import numpy as np
import xarray as xr

from wtsne_dask.distances.ledger import Ledger, open_ledger
from wtsne_dask.distances.limits import check_pairs_fit
from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.neighbors.rounds import nearest_in_rounds
from wtsne_dask.distances.neighbors.search import Search, first_copies
from wtsne_dask.distances.scanned import ScannedUnits, copies, scanned
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.errors import InputError, listed
from wtsne_dask.execution.tasks import Runner, run_tasks
from wtsne_dask.kernels.search.heaps import NOBODY, Heaps
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.keywords import with_keywords
from wtsne_dask.options.metric import Metric
from wtsne_dask.store.distances import Batches
from wtsne_dask.store.format import StorePath
from wtsne_dask.units.layout import make_neighbors

_QUERIES_PER_TASK = 4096


@with_keywords()
def neighbors(
    units: xr.Dataset | ScannedUnits, k: int, *, metric: Metric, store: StorePath | None = None
) -> xr.Dataset:
    """Return each unit's k nearest: `index` (positions) and `distance`, ascending.

    They are those of the full matrix, to the bit, with ties in order of position. `store` keeps
    finished work for later calls; the attribute `pairs_solved` counts this call's.
    """
    source = scanned(units)
    method, everyone = source.fitted(metric), np.arange(len(source.ids))
    _check_k(k, len(everyone) - 1)
    check_pairs_fit(source, method)
    summaries = source.summarised(method)
    with open_ledger(store, source, method) as ledger:
        index, distance, counts = find_nearest(
            summaries, source.digests, method, everyone, everyone, k, ledger, run_tasks
        )
    found = make_neighbors(source.ids, index, distance).assign_attrs(counts)
    return found.assign_coords(copies(source, source, method))


def cross_neighbors(
    units: xr.Dataset | ScannedUnits, reference: xr.Dataset | ScannedUnits, k: int, metric: Metric
) -> xr.Dataset:
    """Return the k nearest of the reference units, as positions among them, for each of `units`."""
    new, old = scanned(units), scanned(reference)
    method = old.fitted(metric)
    features = [source.dataset["feature"].values.tolist() for source in (new, old)]
    if features[0] != features[1]:
        raise InputError(
            f"The new units have the features {listed(features[0])}, but the map has "
            f"{listed(features[1])}. Prepare them in the same way."
        )
    _check_k(k, len(old.ids))
    for source in (new, old):
        check_pairs_fit(source, method)
    both = old.summarised(method).followed_by(new.summarised(method))
    members, queries = np.split(np.arange(len(both)), [len(old.ids)])
    digests = np.concatenate([old.digests, new.digests])
    index, distance, counts = find_nearest(
        both, digests, method, members, queries, k, None, run_tasks
    )
    found = make_neighbors(new.ids, index, distance).assign_attrs(counts)
    return found.assign_coords(copies(new, old, method))


def find_nearest(
    units: Summaries,
    digests: np.ndarray,
    method: Method,
    members: np.ndarray,
    queries: np.ndarray,
    k: int,
    ledger: Ledger | None,
    run: Runner,
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """Return the k nearest among `members` for a run of `queries`, and a count of the work."""
    blend = method.metric.blend
    if blend.shape and not method.bound().tight:
        members = first_copies([digests], members, k + 1)
        return nearest_in_rounds(units, method, members, queries, k, ledger, run)
    heaps = Heaps.empty(len(queries), k)

    def keep(table: np.ndarray) -> None:
        rows, width = table[:, 0].astype(np.int64) - queries[0], table.shape[1] // 2
        if width >= k:
            heaps.position[rows] = table[:, 1 : 1 + k]
            heaps.distance[rows] = table[:, 1 + width : 1 + width + k]

    kept = ledger and Batches.open(ledger.folder, f"nearest-{float(method.metric.lam)!r}")
    for table in kept or ():
        keep(table)
    todo, measured = queries[heaps.position[:, 0] == NOBODY], 0
    if len(todo):
        keys = [units.moments.mean, units.moments.mean_residual] if blend.mean else []
        keys += [units.moments.factor] * bool(blend.shape)
        keys += [] if units.doubt is None else [units.surcharge(blend)]
        # Without shapes, the means are all that is left of any method.
        search = Search.build(units, blend, first_copies(keys, members, k + 1))
        blocks = np.array_split(search.near_together(todo), -(-len(todo) // _QUERIES_PER_TASK))
        jobs = [(block, k) for block in blocks]
        for _, (table, pairs) in run(_search, jobs, stage="neighbours", shared=(search, kept)):
            keep(table)
            measured += pairs
    return *heaps, {"pairs_solved": measured, "pot_fallbacks": 0}


def _search(
    search: Search, kept: Batches | None, queries: np.ndarray, k: int
) -> tuple[np.ndarray, int]:
    index, distance, measured = search.nearest(queries, k)
    table = np.column_stack([queries, index, distance])
    if kept is not None:
        kept.add(table)
    return table, measured


def _check_k(k: int, available: int) -> None:
    check_count("k", k, 1)
    if k > available:
        raise InputError(f"k = {k} is more than the {available} units that could be neighbours.")
