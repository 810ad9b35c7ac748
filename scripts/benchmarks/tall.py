"""Tall tables and a grid on one and on two worker processes, and the client's share of the work."""

import compileall
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jobs
import tall_job
from distributed import Client
from harness import Result, duration, speedup
from simulated import GIB
from tall_tables import repeated, tall_table

import wtsne_dask as wt
from wtsne_dask.cli.workers import local_cluster

LIMIT_GIB, TURNS = 2, 2
PARQUET = "100 million rows of Parquet"


class OnWorkers(NamedTuple):
    client: jobs.Outcome  # its summary holds the seconds of each stage
    client_share: float  # of all CPU time, with the scheduler's
    busy: float  # the share of their time in which the workers used their cores
    peak: int  # of the largest process


def measure(folder: Path) -> Iterator[Result]:
    compileall.compile_dir(wt.__path__[0], quiet=1)  # as an install does
    for job, (step, source) in sources(folder).items():
        turns = [[on_workers(step, source, folder, n) for n in (1, 2)] for _ in range(TURNS)]
        one, two = (
            min(runs, key=lambda run: run.client.seconds) for runs in zip(*turns, strict=True)
        )
        yield from compared(job, step, one, two)


def sources(folder: Path) -> dict[str, tuple[str, str]]:
    """The grid's 200,000 units are noise. Their neighbours and map would hide the reading."""
    parquet = tall_table(folder, "parquet", 100)
    return {
        PARQUET: ("run", str(parquet)),
        "25 million rows of CSV": ("run", str(tall_table(folder, "csv", 25))),
        "20 million rows of a Dask frame": ("read", f"frame:{repeated(parquet, 20)}"),
        "a grid of 4 GB on Dask": ("read", f"grid:{tall_job.GRID['time']}"),
    }


def compared(job: str, step: str, one: OnWorkers, two: OnWorkers) -> Iterator[Result]:
    reading = (each.client.summary["read"] for each in (two, one))
    yield speedup(f"{job}, reading, two workers against one", *reading, 1.7)
    if step == "run":
        whole = two.client.seconds, one.client.seconds
        yield speedup(f"{job}, whole process to the report, likewise", *whole, 1.7)
    share = two.client_share
    target = ("< 10%", share < 0.1) if job == PARQUET else ()
    yield Result(f"{job}, the client's share of CPU time", f"{share:.1%}", *target)
    # Two busy cores of a virtual machine may each be slower than one, which caps the ratio.
    growth = 2 * two.busy * two.client.seconds / (one.busy * one.client.seconds)
    yield Result(f"{job}, CPU time of two workers against one's", f"{growth:.2f}")
    yield Result(f"{job}, workers' cores in use", f"{one.busy:.0%} of one, {two.busy:.0%} of two")
    yield within_limit(job, max(one.peak, two.peak), two.client.seconds)


def within_limit(job: str, peak: int, seconds: float) -> Result:
    measured = f"{peak / GIB:.2f} GiB, {duration(seconds)}"
    return Result(f"{job}, largest process", measured, f"< {LIMIT_GIB} GiB", peak < LIMIT_GIB * GIB)


def in_a_process(
    step: str, source: str, folder: Path, *more: str, before: Sequence[str] = ()
) -> jobs.Outcome:
    """Do a step of `tall_job`. `before` is a command that starts it."""
    os.sync()  # or this job would pay for what the last one wrote
    with tempfile.TemporaryDirectory(dir=folder) as out:
        command = [*before, sys.executable, tall_job.__file__, step, source, out, *more]
        outcome = jobs.succeeded(jobs.metered(command))
        return outcome._replace(summary=json.loads(Path(out, "timings.json").read_bytes()))


def on_workers(step: str, source: str, folder: Path, count: int) -> OnWorkers:
    """Each worker is held to a core, since zarr's threads would let a single one use both."""
    with local_cluster(count) as cluster, Client(cluster) as client:
        for worker, core in zip(client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False):
            client.run(prepare_worker, core, workers=[worker])
        before = sum(client.run(time.process_time).values()), time.process_time()
        outcome = in_a_process(step, source, folder, cluster.scheduler_address)
        workers = sum(client.run(time.process_time).values()) - before[0]
        own = outcome.cpu_seconds + time.process_time() - before[1]
        peak = max(outcome.peak, *client.run(peak_bytes).values())
    return OnWorkers(outcome, own / (own + workers), workers / count / outcome.seconds, peak)


def prepare_worker(core: int) -> None:
    import psutil

    import wtsne_dask.pipeline.running  # noqa: F401

    for thread in psutil.Process().threads():
        os.sched_setaffinity(thread.id, {core})


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
