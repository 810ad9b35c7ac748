"""What a run would take, worked out from its units and a few timed pairs."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask.distances.limits import largest_pair
from wtsne_dask.distances.methods import Method, method_for
from wtsne_dask.distances.neighbors.route import uses_matrix
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.execution.tasks import active_client, local_threads
from wtsne_dask.options.run import RunOptions
from wtsne_dask.pipeline.folder import OutputFolder
from wtsne_dask.pipeline.intake import take_in
from wtsne_dask.pipeline.outputs import CSV_BYTES_PER_DISTANCE
from wtsne_dask.pipeline.summary import start_record
from wtsne_dask.store.format import writing
from wtsne_dask.store.results import STORE_NAME

# Fitted to the runs of scripts/benchmark on 100,000 and a million units.
_START_SECONDS, _START_BYTES = 3.0, 800 * 2**20
_SEARCH_SECONDS, _SEARCH_GROWTH = 2e-8, 1.4  # times k · n^growth
_MAP_SECONDS_PER_UNIT, _SERIAL_SECONDS_PER_UNIT = 1.1e-3, 3e-4
_BYTES_PER_NEIGHBOR = 40
_MOST_CANDIDATES_PER_NEIGHBOR = 20
_TIMING_SECONDS = 1.0


def price(source: Any, options: RunOptions, folder: OutputFolder | None) -> xr.Dataset:
    """Return the units' sizes, with the estimate in the attribute `summary`. Nothing is kept."""
    # The rows go to the disk that the run would use, which may be the only one with room.
    near = None if folder is None else next(p for p in folder.store.resolve().parents if p.exists())
    with (
        tempfile.TemporaryDirectory(prefix=".wtsne-dry-run-", dir=near or Path.cwd()) as scratch,
        writing(Path(scratch) / STORE_NAME) as store,
    ):
        start = time.perf_counter()
        units = take_in(source, options, store)
        estimate = _estimate(units, options, time.perf_counter() - start)
    record = start_record(source, units.dataset, options, None)
    record.notes.measures["estimate"] = estimate
    return units.dataset[["row_size"]].assign_attrs(summary=record.summary())


def _estimate(units: ScannedUnits, options: RunOptions, reading: float) -> dict[str, Any]:
    method, n, d = method_for(options.metric), len(units.ids), units.dimension
    pairs, k = n * (n - 1) // 2, options.neighbors_needed(n)
    whole = options.job.matrix or uses_matrix(n, options.metric)
    if not options.metric.blend.shape:
        least = most = 0
    elif whole:
        least = most = pairs
    elif method.cheap:
        least, most = n * k, n * min(n - 1, k * _MOST_CANDIDATES_PER_NEIGHBOR)
    else:  # how many pairs the bounds rule out is known only once some are solved
        least, most = n * k // 2, pairs
    client = active_client()
    cores = (client and sum(client.nthreads().values())) or local_threads()
    searching = 0 if whole else _SEARCH_SECONDS * k * n**_SEARCH_GROWTH / cores
    mapping = n * (_MAP_SECONDS_PER_UNIT / local_threads() + _SERIAL_SECONDS_PER_UNIT)
    fixed = _START_SECONDS + reading + searching + mapping
    per_pair = _pair_seconds(units, method) / cores if most else 0
    solving = largest_pair(units, method)[2] * (1 if client else cores)
    stored = 8 * n * n if whole else 16 * n * k if method.cheap else 24 * most
    written = 8 * int(units.sizes.sum()) * (d + 1) + n * (12 * k + 8 * d * d + 200) + 4 * 2**20
    return {
        "pairs": pairs,
        "pairs_to_solve": [least, most],
        "cores": cores,
        "seconds": [fixed + count * per_pair for count in (least, most)],
        "memory_bytes": int(_START_BYTES + solving + n * (k * _BYTES_PER_NEIGHBOR + 32 * d * d)),
        "disk_bytes": stored + written + options.job.matrix * CSV_BYTES_PER_DISTANCE * n * n,
    }


def _pair_seconds(units: ScannedUnits, method: Method) -> float:
    """Return the model's mean time per pair, corrected by solving a second's worth of pairs."""
    d = units.dimension
    modelled = method.mean_pair_seconds(units.sizes, d)
    if method.cheap:
        return modelled
    chosen = np.random.default_rng(0).permutation(len(units.ids))[:64]
    second, first = (chosen[side] for side in np.tril_indices(len(chosen), -1))
    expected = np.cumsum(method.pair_seconds(units.sizes[first], units.sizes[second], d))
    if expected[0] > 10 * _TIMING_SECONDS:
        return modelled
    count = max(1, int(np.searchsorted(expected, _TIMING_SECONDS)))
    with one_blas_thread():
        method.solve(units.plain, first[:1], second[:1])  # loads the kernels
        start = time.perf_counter()
        method.solve(units.plain, first[:count], second[:count])
    return modelled * (time.perf_counter() - start) / float(expected[count - 1])
