"""The estimates of `--dry-run` against the time and memory of the runs themselves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from harness import Result, duration, election, mice
from many_features import JOBS
from neighbors import worst_cases
from simulated import GIB, mixture

import wtsne_dask as wt


def measure(folder: Path) -> Iterator[Result]:
    for job, store, method in grid(folder):
        estimate = wt.run(store, method=method, out=folder / "none", dry_run=True).attrs["summary"]
        yield compared(
            f"{method}, {job}", estimate["estimate"], jobs.run(store, ["--method", method])
        )


def grid(folder: Path) -> Iterator[tuple[str, Path, str]]:
    rng, cells = np.random.default_rng(0), mice()
    for (d, samples), count in JOBS.items():
        clouds = rng.normal(size=(count, samples, d)) * rng.uniform(0.5, 2, (count, 1, d))
        yield f"{count} units of {samples:,} × {d}", jobs.stored(clouds, folder), "gaussian"
    yield "3 units of 20 × 5,000", jobs.stored(rng.normal(size=(3, 20, 5000)), folder), "gaussian"
    for job, method, clouds in worst_cases():
        yield job, jobs.stored(clouds, folder), method
    for job, units, method in (
        ("the election", election(folder), "exact"),
        ("100,000 units", mixture(100_000), "gaussian"),
    ):
        wt.save_units(units, folder / f"{method}.zarr")
        yield job, folder / f"{method}.zarr", method
    for count, size in ((6, 5000), (4, 10_000), (3, 50_000)):
        parts = [mouse[:size] for mouse in cells[:count]]
        yield f"{count} mice of {size:,} cells", jobs.stored(parts, folder), "exact"
    drawn = (rng.choice(cells[i % 6], 50_000) for i in range(100))
    yield "100 units of 50,000 cells", jobs.stored(drawn, folder), "sliced"


def compared(job: str, estimate: dict[str, Any], real: jobs.Outcome) -> Result:
    """Where the estimate is a range, its end nearer to the truth counts."""
    if real.status:
        raise RuntimeError(real.said)
    time = np.clip(real.seconds, *estimate["seconds"]) / real.seconds
    memory = estimate["memory_bytes"] / real.peak
    span = "{:.0f} to {:.0f} s".format(*estimate["seconds"])
    measured = f"time {time:.2f} ({span}; {duration(real.seconds)}), "
    measured += f"memory {memory:.2f} ({real.peak / GIB:.2f} GiB)"
    met = 1 / 3 <= time <= 3 and 1 / 2 <= memory <= 2
    return Result(f"estimate ÷ real: {job}", measured, "within 3 and 2", met)
