"""Time and size of the pictures and the report, and how a page of 100,000 units responds."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import ELECTION_RECIPE, Result, duration, election_csv

import wtsne_dask as wt

# In a process of its own, so that the import of matplotlib counts.
VIEWS = """
import sys, time
import scipy.sparse, scipy.spatial, wtsne_dask as wt
import wtsne_dask.distances.matrix.lazy  # as loaded in any run
run = wt.open_run(sys.argv[1])
start = time.perf_counter()
from wtsne_dask.views.outputs import write_views
write_views(run, sys.argv[1])
print(time.perf_counter() - start)
"""
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def measure(folder: Path) -> Iterator[Result]:
    small, large = folder / "election", folder / "large"
    wt.run(election_csv(folder), lam=0.75, out=small, **ELECTION_RECIPE)
    seconds = min(views_seconds(small) for _ in range(3))
    yield Result("election: map.png and report.html", duration(seconds), "< 3 s", seconds < 3)
    yield size("election: report.html", small, 8)

    run = wt.run(many_units(), out=large)
    yield Result("100,000 units: map.png and report.html", duration(views_seconds(large)))
    yield size("100,000 units: report.html", large, 40)
    if chromium := shutil.which("chromium"):
        yield from responses(chromium, large / "report.html", run["unit"].values[-1])


def many_units() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    kind = np.arange(100_000) % 20
    means = 2 * rng.normal(size=(20, 6))[kind] + rng.normal(size=(len(kind), 6))
    shapes = rng.normal(size=(20, 6, 6))[kind] / np.sqrt(6)
    clouds = means[:, None] + rng.normal(size=(len(kind), 40, 6)) @ shapes
    return {f"unit{number:06}": cloud for number, cloud in enumerate(clouds)}


def views_seconds(out: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", VIEWS, out]))


def size(job: str, out: Path, most: float) -> Result:
    megabytes = (out / "report.html").stat().st_size / 1e6
    return Result(job, f"{megabytes:.1f} MB", f"< {most} MB", megabytes < most)


def responses(chromium: str, report: Path, unit: str) -> Iterator[Result]:
    """Time each action until the page has painted, without a graphics card."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()

        def timed(action: Callable[[], object]) -> float:
            start = time.perf_counter()
            action()
            page.evaluate(PAINTED)
            return time.perf_counter() - start

        opening = timed(
            lambda: (page.goto(report.as_uri()), page.wait_for_selector("[data-ready]"))
        )
        actions: dict[str, Callable[[], object]] = {
            "search": lambda: (page.fill("#search", unit), page.press("#search", "Enter")),
            "compare": lambda: page.click("#neighbors >> text=compare"),
            "recolour": lambda: page.select_option("#color", index=2),
            "zoom": lambda: (page.click("#zoom-in"), page.wait_for_timeout(120)),
        }
        times = {name: timed(action) for name, action in actions.items()}
    yield Result("100,000 units: the page opens", duration(opening))
    measured = ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items())
    yield Result(
        "100,000 units: the page responds", measured, "each < 1 s", max(times.values()) < 1
    )
