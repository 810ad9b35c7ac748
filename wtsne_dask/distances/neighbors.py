"""The true k nearest units, in memory linear in n·k."""

import numpy as np
import xarray as xr

from wtsne_dask.distances.catalog import Catalog
from wtsne_dask.distances.ledger import Ledger, open_ledger
from wtsne_dask.distances.limits import check_pairs_fit
from wtsne_dask.distances.methods import Method, method_for
from wtsne_dask.distances.rounds import nearest_in_rounds
from wtsne_dask.distances.search import Search, first_copies
from wtsne_dask.distances.source import UnitSource, as_source
from wtsne_dask.distances.tasks import Runner, run_tasks
from wtsne_dask.errors import InputError, listed
from wtsne_dask.kernels.heaps import NOBODY, Heaps
from wtsne_dask.options.declare import check_count
from wtsne_dask.options.metric import Metric
from wtsne_dask.progress import showing
from wtsne_dask.store.distances import Batches
from wtsne_dask.store.format import StorePath
from wtsne_dask.store.layout import make_neighbors

_QUERIES_PER_TASK = 4096


def neighbors(
    units: xr.Dataset,
    k: int,
    *,
    method: str = Metric.method,
    lam: float = Metric.lam,
    p: float = Metric.p,
    covariance: str = Metric.covariance,
    store: StorePath | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Return each unit's k nearest: `index` (positions) and `distance`, ascending.

    They are those of the full matrix, to the bit, with ties in order of position. `store` keeps
    finished work for later calls; the attribute `pairs_solved` counts this call's.
    """
    metric = Metric(method=method, lam=lam, p=p, covariance=covariance)
    with showing(progress):
        return neighbors_with(as_source(units), k, metric, store)


def neighbors_with(
    source: UnitSource, k: int, metric: Metric, store: StorePath | None
) -> xr.Dataset:
    """`neighbors` for options that are already checked."""
    method, everyone = method_for(metric), np.arange(len(source.ids))
    _check_k(k, len(everyone) - 1)
    check_pairs_fit(source, method)
    with open_ledger(store, source, metric) as ledger:
        index, distance, counts = find_nearest(
            source.catalog, source.digests, method, everyone, everyone, k, ledger, run_tasks
        )
    return make_neighbors(source.ids, index, distance).assign_attrs(counts)


def cross_neighbors(
    units: xr.Dataset | UnitSource, reference: xr.Dataset | UnitSource, k: int, metric: Metric
) -> xr.Dataset:
    """Return the k nearest of the reference units, as positions among them, for each of `units`."""
    new, old, method = as_source(units), as_source(reference), method_for(metric)
    features = [source.dataset["feature"].values.tolist() for source in (new, old)]
    if features[0] != features[1]:
        raise InputError(
            f"The new units have the features {listed(features[0])}, but the map has "
            f"{listed(features[1])}. Prepare them in the same way."
        )
    _check_k(k, len(old.ids))
    for source in (new, old):
        check_pairs_fit(source, method)
    both = old.catalog.followed_by(new.catalog)
    members, queries = np.split(np.arange(len(both)), [len(old.ids)])
    digests = np.concatenate([old.digests, new.digests])
    index, distance, counts = find_nearest(
        both, digests, method, members, queries, k, None, run_tasks
    )
    return make_neighbors(new.ids, index, distance).assign_attrs(counts)


def find_nearest(
    units: Catalog,
    digests: np.ndarray,
    method: Method,
    members: np.ndarray,
    queries: np.ndarray,
    k: int,
    ledger: Ledger | None,
    run: Runner,
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """Return the k nearest among `members` for a run of `queries`, and a count of the work."""
    mean_weight, shape_weight = method.metric.weights
    if shape_weight and not method.closed_form:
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
        bound = method.bound(units.moments)
        if not shape_weight:  # whatever the method, the means are all that is left
            bound = bound._replace(weights=method.metric.weights)
        keys = [units.moments.mean, units.moments.mean_residual] if mean_weight else []
        members = first_copies(keys + [bound.factors] * bool(shape_weight), members, k + 1)
        search = Search.build(units.moments, bound, members)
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
