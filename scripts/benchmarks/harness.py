"""What the benchmarks share: a clock, the real data and the table of results."""

import os
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import dask
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

import wtsne_dask as wt

DATA = Path(os.environ.get("WTSNE_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))


class Result(NamedTuple):
    """One line of the table. A line without a target has `met` None."""

    job: str
    measured: str
    target: str = ""
    met: bool | None = None


def speedup(job: str, ours: float, peer: float, target: float | None = None) -> Result:
    """Compare two times in seconds, taken in the same run."""
    digits = 2 if peer < 10 * ours else 1
    measured = f"{peer / ours:.{digits}f}× ({duration(ours)} against {duration(peer)})"
    if target is None:
        return Result(job, measured)
    return Result(job, measured, f"≥ {target:g}×", peer / ours >= target)


def duration(seconds: float) -> str:
    """Spell a time in the unit that suits it."""
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.{0 if seconds >= 1000 else 2}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def best_times(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """Return each one's shortest time. They take turns, so that a busy spell hits all alike."""
    rounds = [[best_time(work, 1) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


@contextmanager
def one_thread() -> Iterator[None]:
    """Run Dask tasks and BLAS on the calling thread alone."""
    with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
        yield


def election_csv(folder: Path) -> Path:
    """Unpack the published election file into `folder`."""
    with zipfile.ZipFile(DATA / "election2024/ew24_wbz.zip") as archive:
        return Path(archive.extract("Wbz_EW24_Ergebnisse.csv", folder))


ELECTION_RECIPE = {
    "unit": "Land,Reg.-Bezirk,Kreis",
    "features": "Union=CDU+CSU,SPD,AfD,GRÜNE,FDP,DIE LINKE",
    "per": "gültig",
    "where": "gültig > 20",
    "unit_info": str(DATA / "election2024/counties.csv"),
    "name": "name",
    "label": "region",
}


def election(folder: Path) -> xr.Dataset:
    """Return the election's units, in memory."""
    return wt.read_units(election_csv(folder), **ELECTION_RECIPE)


def election_command(folder: Path) -> list[str]:
    """Return the recipe as a `wtsne run` command, without its output folder."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in ELECTION_RECIPE.items()]
    return [sys.executable, "-m", "wtsne_dask", "run", str(election_csv(folder)), *flags]


def mice() -> list[np.ndarray]:
    """Return the six mice's cells in their 13 marker channels, as asinh(x / 150)."""
    import flowio

    clouds = []
    for path in sorted(p for p in (DATA / "cytometry/saeys").iterdir() if p.suffix == ".fcs"):
        file = flowio.FlowData(path)
        markers = [not name.startswith(("FSC", "SSC", "Time")) for name in file.pnn_labels]
        clouds.append(np.arcsinh(file.as_array(preprocess=False)[:, markers] / 150))
    return clouds
