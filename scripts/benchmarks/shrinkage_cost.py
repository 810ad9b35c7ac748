"""What --shrink adds to a whole run of 100,000 units."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Result, best_time, duration
from simulated import write_table


def measure(folder: Path) -> Iterator[Result]:
    write_table(100_000, folder / "table.parquet")
    command = [sys.executable, "-m", "wtsne_dask", "run", "table.parquet", "--unit", "id"]
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    plain, shrunk = (
        best_time(partial(run, [*command, *flags]), 1)
        for flags in (["-o", "plain"], ["--shrink", "-o", "shrunk"])
    )
    measured = f"{shrunk / plain - 1:+.0%} ({duration(shrunk)} against {duration(plain)})"
    yield Result("--shrink, a run of 100,000 units", measured, "< +25%", shrunk < 1.25 * plain)
