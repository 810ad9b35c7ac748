"""Gaussian neighbours of 100,000 units: against openTSNE, against 10,000, and the run's memory."""

import time
from collections.abc import Iterator
from pathlib import Path

import openTSNE
import xarray as xr
from harness import Result, best_time, duration
from simulated import GIB, measured_run, mixture, stage_times

import wtsne_dask as wt

K = 90


def measure(folder: Path) -> Iterator[Result]:
    seconds, peak, summary = measured_run(100_000, folder)
    measured = f"{peak / GIB:.2f} GiB, {duration(seconds)} ({stage_times(summary)})"
    yield Result("100,000 units, table to map", measured, "< 3 GiB", peak < 3 * GIB)

    small, large = mixture(10_000), mixture(100_000)
    few = best_time(lambda: wt.neighbors(small, K))
    start = time.perf_counter()
    nearest = wt.neighbors(large, K)
    many = time.perf_counter() - start
    measured = f"{many / few:.1f}× ({duration(many)} against {duration(few)})"
    yield Result("neighbours of 100,000 against 10,000 units", measured, "≤ 25×", many <= 25 * few)

    peer, steps = opentsne_time(nearest, limit=3 * many)
    measured = f"{duration(many)}; openTSNE had done {steps} of 750 steps after {duration(peer)}"
    yield Result("neighbours against embedding them", measured, "less", many < peer)


def opentsne_time(nearest: xr.Dataset, limit: float) -> tuple[float, int]:
    """Embed on all cores, from a random start, which is free. Stops once `limit` has passed."""
    start, steps = time.perf_counter(), 0

    def too_long(*_: object) -> bool:
        nonlocal steps
        steps += 1
        return time.perf_counter() - start > limit

    index = openTSNE.nearest_neighbors.PrecomputedNeighbors(
        nearest["index"].values.astype(int), nearest["distance"].values
    )
    affinities = openTSNE.affinity.PerplexityBasedNN(knn_index=index, perplexity=K / 3, n_jobs=-1)
    embedder = openTSNE.TSNE(n_jobs=-1, random_state=0, callbacks=too_long, callbacks_every_iters=1)
    embedder.fit(affinities=affinities, initialization="random")
    return time.perf_counter() - start, steps
