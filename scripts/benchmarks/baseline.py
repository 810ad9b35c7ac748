"""Exact distances beside an earlier version, in two processes that take turns.

WTSNE_BASELINE names that version: a checkout's path, or a git commit. The default is 1.1.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import xarray as xr
from exact import gaussian_units, real_data
from exact_grid import CELLS, draw
from harness import Result, best_time, election, mice, one_thread, speedup
from million import checkout

import wtsne_dask as wt

TURNS = 7
TURN_SECONDS = 1.0  # a shorter job is repeated, as a single run of it varies by more than 5%
Job = tuple[Callable[[], xr.Dataset], float, float]  # the units, p, and the least speed-up


def jobs(folder: Path) -> dict[str, Job]:
    """Return the jobs by name. They use only what version 1.1 can do."""
    rng = np.random.default_rng(0)
    unequal = [rng.lognormal(rng.normal(), 0.6, (n, 1)) for n in rng.integers(100, 301, 600)]
    shapes = {
        (cell, d): [draw(rng, "Gaussian", n, d) for n in CELLS[cell]]
        for cell in CELLS
        for d in (1, 6, 50)
    }

    def listed(clouds: list[np.ndarray]) -> Callable[[], xr.Dataset]:
        return lambda: wt.read_units(dict(enumerate(clouds)))

    def some_counties() -> xr.Dataset:
        units = election(folder)
        return wt.select_units(units, units["unit"].values[::5])

    squared = {
        "every fifth county": some_counties,
        "30 samples, d = 6": lambda: gaussian_units(300, 30),
        "2,000 samples, d = 6": lambda: gaussian_units(4, 2000),
        "ESS trust items": lambda: real_data()["ESS"],
        "the mice, 5,000 × 5,000": lambda: listed([x[:5000] for x in mice()[:4:3]])(),
        **{f"{n} × {m:,}, d = {d}": listed(clouds) for ((n, m), d), clouds in shapes.items()},
    }
    return {
        **{f"{name}, p = 2": (units, 2, 0.95) for name, units in squared.items()},
        **{f"100 to 300 samples, d = 1, p = {p}": (listed(unequal), p, 3) for p in (1, 2, 3)},
    }


def serve(folder: Path) -> None:
    """Run each job named on standard input, save its matrix and print its seconds."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # cores can differ in speed
    known = jobs(folder)
    units_of = cache(lambda name: known[name][0]())
    for name in map(str.strip, sys.stdin):
        units, p, found = units_of(name), known[name][1], []

        def work(units: xr.Dataset = units, p: float = p, found: list = found) -> None:
            found[:] = [wt.distance_matrix(units, method="exact", p=p).values]

        with one_thread():
            seconds = best_time(work, 1)
            if repeats := int(TURN_SECONDS / seconds):
                seconds = min(seconds, best_time(work, repeats))
        np.save(folder / "matrix.npy", found[0])
        print(seconds, flush=True)


def measure(folder: Path) -> Iterator[Result]:
    version = os.environ.get("WTSNE_BASELINE", "f5b8740")
    with ExitStack() as stack:
        servers = []
        for code in (Path(wt.__file__).parents[1], checkout(version, folder)):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command, env = (
                [sys.executable, __file__, folder],
                os.environ | {"PYTHONPATH": str(code)},
            )
            servers.append(stack.enter_context(subprocess.Popen(command, env=env, **pipes)))

        def ask(server: subprocess.Popen, name: str) -> tuple[float, np.ndarray]:
            print(name, file=server.stdin, flush=True)
            return float(server.stdout.readline()), np.load(folder / "matrix.npy")

        for name, (_, _, target) in jobs(folder).items():
            turns = [[ask(server, name) for server in servers] for _ in range(TURNS)]
            ours, theirs = (
                min(seconds for seconds, _ in side) for side in zip(*turns, strict=True)
            )
            (_, new), (_, old) = turns[-1]
            np.testing.assert_allclose(new, old, rtol=1e-9)
            bits = "the same bits" if np.array_equal(new, old) else "other last bits"
            yield speedup(
                f"exact matrix beside the baseline, {name} ({bits})", ours, theirs, target
            )


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
