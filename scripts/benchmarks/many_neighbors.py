"""A simulation: exact neighbours of a core-hour on the real scheduler, with 256 threads asleep."""

import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import xarray as xr
from distributed import Client, LocalCluster
from harness import Result, duration, election, one_thread

import wtsne_dask as wt
from wtsne_dask.distances.methods import METHODS
from wtsne_dask.distances.methods.exact import Exact
from wtsne_dask.distances.summaries import Summaries
from wtsne_dask.kernels.bures import bures_pairs
from wtsne_dask.kernels.transport import Solved

PROCESSES, THREADS, K = 2, 128, 90
PAIR_SECONDS = 0.13  # the election's bounds leave a third of its pairs, so this makes a core-hour


class Sleeping(Exact):
    """Sleeps for each pair, and makes up a shape² that passes the bound as real ones do."""

    seconds = 0.0

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.seconds = Sleeping.seconds  # on the instance, which travels to the workers

    def solve(self, units: Summaries, first: np.ndarray, second: np.ndarray) -> Solved:
        # Real times scatter about the estimate.
        time.sleep(len(first) * self.seconds * np.random.default_rng(first).uniform(0.8, 1.2))
        factor = units.moments.factor
        noise = 0.1 * ((factor[first] ** 2).sum((1, 2)) + (factor[second] ** 2).sum((1, 2)))
        return Solved(bures_pairs(factor, factor, first, second) + noise, 0)

    def pair_seconds(self, n: np.ndarray, m: np.ndarray, d: int) -> np.ndarray:
        return np.full(np.broadcast(n, m).shape, self.seconds)


def measure(folder: Path) -> Iterator[Result]:
    wt.save_units(election(folder), folder / "units.zarr")
    units, cores = wt.open_units(folder / "units.zarr"), PROCESSES * THREADS
    METHODS["sleeping"] = Sleeping
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=PROCESSES,
            threads_per_worker=THREADS,
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=0,
            **loopback,
        ) as cluster,
        Client(cluster),
    ):
        Sleeping.seconds = 2e-4
        wt.neighbors(units, K, method="sleeping")  # loads the kernels
        Sleeping.seconds, store, start = PAIR_SECONDS, folder / "work.zarr", time.perf_counter()
        solved = wt.neighbors(units, K, method="sleeping", store=store).attrs["pairs_solved"]
        seconds = time.perf_counter() - start
        # Many cores may solve pairs that one would have ruled out. Those are no gain.
        needed = pairs_on_one_core(units) * PAIR_SECONDS
    del METHODS["sleeping"]
    share = needed / cores / seconds
    measured = f"{share:.0%} efficiency ({duration(seconds)} for {duration(needed)} of work)"
    job = f"exact neighbours, {PROCESSES} workers of {THREADS} threads (simulation)"
    yield Result(job, measured, "≥ 70%", share >= 0.7)
    files = sum(1 for _ in store.rglob("*")) * 3600 / (solved * PAIR_SECONDS)
    yield Result("their inodes per core-hour", f"{files:.0f}", "< 500", files < 500)


def pairs_on_one_core(units: xr.Dataset) -> int:
    with one_thread(), patch.object(time, "sleep"):
        return wt.neighbors(units, K, method="sleeping").attrs["pairs_solved"]
