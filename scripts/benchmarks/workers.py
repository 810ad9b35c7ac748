"""The exact election matrix on one and two worker processes, and its neighbours by bounds."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from distributed import Client, get_task_stream
from harness import Result, best_time, duration, election, speedup

import wtsne_dask as wt
from wtsne_dask.cli.workers import local_cluster
from wtsne_dask.execution.tasks import gather_tasks

K = 90


def measure(folder: Path) -> Iterator[Result]:
    wt.save_units(election(folder), folder / "units.zarr")
    units = wt.open_units(folder / "units.zarr")
    runs: dict[int, list] = {1: [], 2: []}
    for turn, count in enumerate([1, 2] * 3):
        runs[count].append(on_workers(units, count, folder / f"{turn}.zarr"))
    alone = min(seconds for seconds, _, _ in runs[1])
    paired, tasks, matrix = min(runs[2], key=lambda run: run[0])
    yield speedup("exact election matrix, two workers against one", paired, alone, 1.8)
    overhead = 1 - tasks.sum() / (2 * paired)
    measured = f"{overhead:.1%} of the workers' time is outside the {len(tasks)} tasks"
    yield Result("scheduler overhead, idle workers included", measured, "< 5%", overhead < 0.05)

    yield Result("an empty task, client and scheduler included", duration(empty_task_seconds()))

    nearest = wt.neighbors(units, K, method="exact")
    share = nearest.attrs["pairs_solved"] / (matrix.size - len(matrix)) * 2
    np.fill_diagonal(matrix, np.inf)
    index = np.argsort(matrix, axis=1, kind="stable")[:, :K]
    same = np.array_equal(nearest["index"], index) and np.array_equal(
        nearest["distance"], np.take_along_axis(matrix, index, axis=1)
    )
    measured = f"{share:.1%} of pairs; {'identical to' if same else 'DIFFERENT from'} the matrix's"
    yield Result(f"exact election neighbours, k = {K}", measured, "≤ 40%", same and share <= 0.4)


def on_workers(units: xr.Dataset, count: int, store: Path) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the wall time, the time of each task, and the matrix."""
    with local_cluster(count) as cluster, Client(cluster) as client:
        few = wt.select_units(units, units["unit"].values[:3]).compute()
        client.run(load_kernels, few)
        with get_task_stream(client) as stream:
            start = time.perf_counter()
            matrix = wt.distance_matrix(units, method="exact", store=store)
            seconds = time.perf_counter() - start
        spans = [span for task in stream.data for span in task["startstops"]]
        tasks = [span["stop"] - span["start"] for span in spans if span["action"] == "compute"]
        return seconds, np.array(tasks), matrix.values


def empty_task_seconds(count: int = 2000) -> float:
    """Return the time per task when nothing but handing tasks out limits the pace."""
    with local_cluster(2) as cluster, Client(cluster):
        jobs = [(number,) for number in range(count)]
        return best_time(lambda: gather_tasks(abs, jobs, stage="empty"), 2) / count


def load_kernels(units: xr.Dataset) -> None:
    wt.distance_matrix(units, method="exact").compute(scheduler="synchronous")
