"""One job on a tall source, in a process of its own. It uses only what version 1.1 can do.

Run as a program: tall_job.py STEP SOURCE OUT [SCHEDULER]
It leaves the seconds of each stage in OUT/timings.json.
"""

import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

GRID, GRID_CHUNKS = {"time": 500, "lat": 500, "lon": 500}, (10, 500, 500)
VARIABLES = ["heat", "salt", "east", "north"]  # each 1 GB
LAND_ROWS = 100


def lazy_grid(steps: int) -> Any:
    """The first variable is the time step, and is NaN over a band of land."""
    import dask.array as da
    import numpy as np
    import xarray as xr

    sizes, rng = GRID | {"time": steps}, da.random.default_rng(0)
    arrays = {n: (list(GRID), rng.random([*sizes.values()], chunks=GRID_CHUNKS)) for n in VARIABLES}
    grid = xr.Dataset(arrays, {dim: np.arange(n, dtype=np.float32) for dim, n in sizes.items()})
    first = VARIABLES[0]
    grid[first] = (0 * grid[first] + grid["time"]).where(grid["lat"] >= LAND_ROWS)
    return grid


def opened(source: str) -> tuple[Any, dict[str, Any]]:
    """A source is a folder of files, frame:FOLDER for a Dask frame of them, or grid:STEPS."""
    kind, _, rest = source.partition(":")
    if kind == "grid":
        return lazy_grid(int(rest)), {"unit": "lat,lon", "features": VARIABLES}
    if kind == "frame":
        import dask.dataframe as dd

        return dd.read_parquet(rest), {"unit": "unit", "features": "x*"}
    return source, {"unit": "unit", "features": "x*"}


def sort_with_polars(source: str, out: Path) -> dict[str, float]:
    import polars

    start = time.perf_counter()
    rows = polars.scan_parquet(f"{source}/*.parquet").sort("unit", maintain_order=True)
    rows.sink_parquet(out / "sorted.parquet", compression="lz4")
    return {"read": time.perf_counter() - start}


def run_command(source: str, out: Path, scheduler: str | None) -> dict[str, float]:
    from wtsne_dask.cli.main import program

    sys.argv[1:] = ["run", source, "--unit=unit", "--features=x*", "-o", str(out / "run")]
    sys.argv += ["--scheduler", scheduler] if scheduler else []
    if status := program():
        raise SystemExit(status)
    return dict(json.loads((out / "run/summary.json").read_bytes())["timings"])


def work(step: str, source: str, out: Path) -> dict[str, float]:
    if step == "polars":
        return sort_with_polars(source, out)
    import wtsne_dask as wt

    data, options = opened(source)
    read_units, start = wt.read_units, time.perf_counter()
    read_units(data, store=out / "units.zarr", **options)
    return {"read": time.perf_counter() - start}


def main(step: str, source: str, out: str, scheduler: str | None = None) -> None:
    if step == "run":
        timings = run_command(source, Path(out), scheduler)
    else:
        if scheduler:
            from distributed import Client
        with Client(scheduler) if scheduler else nullcontext():
            timings = work(step, source, Path(out))
    Path(out, "timings.json").write_text(json.dumps(timings))


if __name__ == "__main__":
    main(*sys.argv[1:])
