"""Refuse work that cannot fit, before any of it starts."""

import shutil
from pathlib import Path

import numpy as np
import psutil
from dask.utils import format_bytes

from wtsne_dask.distances.methods import Method
from wtsne_dask.distances.source import UnitSource
from wtsne_dask.distances.tasks import active_client, local_threads
from wtsne_dask.errors import InputError


def task_memory() -> float:
    """Return the bytes that one task can count on, with all threads at work."""
    if (client := active_client()) is not None:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [w["memory_limit"] / w["nthreads"] for w in workers if w["memory_limit"]]
        if shares:
            return min(shares)
    return psutil.virtual_memory().total / local_threads()


def check_pairs_fit(source: UnitSource, method: Method) -> None:
    """Refuse units whose largest pair needs more memory than a task has."""
    if len(source.ids) < 2 or not method.metric.weights[1]:
        return
    sizes, counted = source.sizes.copy(), set()
    while True:
        a, b = (int(unit) for unit in np.argsort(-sizes, kind="stable")[:2])
        needed = method.pair_bytes(sizes[a], sizes[b], source.dimension)
        if not needed or needed <= (available := task_memory()):
            return
        if {a, b} <= counted:
            raise InputError(
                f"Units {source.ids[a]!r} and {source.ids[b]!r} have {sizes[a]:,} and "
                f"{sizes[b]:,} distinct samples. Their pair needs {format_bytes(int(needed))}, and "
                f"a task has {format_bytes(int(available))}. Subsample with --max-samples, or use "
                "--method gaussian."
            )
        # Ties are merged before a solve, so only distinct rows count.
        for unit in {a, b} - counted:
            sizes[unit] = len(np.unique(source.rows.take(np.array([unit])).samples, axis=0))
            counted.add(unit)


def check_disk(path: Path, needed: float, what: str) -> None:
    """Refuse to start writing what the disk under `path` cannot hold."""
    existing = next(
        folder for folder in (path.resolve(), *path.resolve().parents) if folder.exists()
    )
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{what} needs {format_bytes(int(needed))} of disk, and {path} has "
            f"{format_bytes(free)} free. A map needs only neighbours: leave out --matrix, or call "
            "neighbors."
        )
