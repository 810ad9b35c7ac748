"""A simulation: reading ten billion rows, on the real scheduler and 256 sleeping workers.

The table is 10,000 links to one file, so all its parts are alike. A rehearsal in this process runs
every task that counts, and a few of those that touch rows. Then the reading is repeated on the
cluster, where each task gets its real arguments, sleeps for its time and returns its result.
"""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import sleepers
from harness import Result, duration
from many_cores import WORKERS, sleeping_cluster
from tall_tables import FILE_ROWS, repeated, tall_table

import wtsne_dask as wt
from wtsne_dask.execution import tasks
from wtsne_dask.options.table import TableOptions
from wtsne_dask.tables import identity
from wtsne_dask.tables.formats.paths import with_files_listed
from wtsne_dask.tables.ingest import workspace

FILES, TIMED_TASKS = 10_000, 8
OPTIONS = {"unit": "unit", "features": "x*"}
_run_tasks = tasks.run_tasks


class Stage(NamedTuple):
    name: str
    seconds: list[float]  # of each task
    results: list[bytes]


def measure(folder: Path) -> Iterator[Result]:
    table, store = repeated(tall_table(folder, "parquet", 1), FILES), folder / "tall.zarr"
    stages = rehearse(table, store)
    parts = next(len(stage.results) for stage in stages if stage.name == "reading rows")
    others = sum(1 for path in folder.glob(".*spill/*/*") if not path.name.startswith("part"))
    with sleeping_cluster(0):
        seconds, spans = replay(table, store, stages)
    work = sum(sum(stage.seconds) for stage in stages)
    share = work / (WORKERS * seconds)
    job = (
        f"{FILES * FILE_ROWS:,} rows, {work / 3600:.1f} core-hours, {WORKERS} workers (simulation)"
    )
    yield Result(job, f"{share:.0%} efficiency ({duration(seconds)})", "≥ 70%", share >= 0.7)
    for stage, span in zip(stages, spans, strict=True):
        if stage.seconds:
            measured = f"{len(stage.seconds):,} tasks of {duration(np.mean(stage.seconds))}"
            yield Result(stage.name, f"{measured}, in {duration(span)}")
    chunks = sum(each.data.npartitions for each in wt.open_units(store).values() if each.chunks)
    yield Result("files", f"{parts + others:,} while reading, and {chunks:,} chunks of rows")


@contextmanager
def running_by(runner: Callable[..., Iterator[tuple[int, Any]]]) -> Iterator[None]:
    with patch.object(tasks, "run_tasks", runner), patch.object(workspace, "run_tasks", runner):
        yield


def read(table: Path, store: Path) -> None:
    """Do what a run does until its units are stored."""
    files = with_files_listed(table)
    identity.source_identity(files, TableOptions(**OPTIONS))
    wt.read_units(files, store=store, **OPTIONS)


def rehearse(table: Path, store: Path) -> list[Stage]:
    """It ends with an interruption, which leaves the tallies for the client to read again."""
    stages = []

    def rehearsing(
        function: Callable[..., Any], jobs: Iterable[Any], *, stage: str, shared: Any = (), **_: Any
    ) -> Iterator[tuple[int, Any]]:
        jobs, seconds, results = list(jobs), [], []
        step = 1 if stage == "counting" else max(1, len(jobs) // TIMED_TASKS)
        for job in jobs[::step]:
            start = time.process_time()
            results.append(pickle.dumps(function(*shared, *job)))
            seconds.append(time.process_time() - start)
        if step > 1:
            seconds, results = [np.median(seconds)] * len(jobs), results[:1] * len(jobs)
        stages.append(Stage(stage, seconds, results))
        if stage == "storing rows":
            raise KeyboardInterrupt
        yield from enumerate(map(pickle.loads, results))

    with running_by(rehearsing), suppress(KeyboardInterrupt):
        read(table, store)
    return stages


def replay(table: Path, store: Path, stages: list[Stage]) -> tuple[float, list[float]]:
    """Return the seconds from listing the files to the published units, and those of each stage."""
    due, spans = iter(stages), []

    def replaying(_: Any, jobs: Iterable[Any], **options: Any) -> Iterator[tuple[int, Any]]:
        stage, start = next(due), time.perf_counter()
        jobs = [(*job, *rest) for job, *rest in zip(jobs, *stage[1:], strict=True)]
        yield from _run_tasks(sleepers.replayed, jobs, **options)
        spans.append(time.perf_counter() - start)

    with running_by(replaying):
        start = time.perf_counter()
        read(table, store)
        return time.perf_counter() - start, spans
