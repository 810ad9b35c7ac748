"""Reading: the election file against pandas, and 100 million shuffled rows into a store."""

import multiprocessing
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from harness import ELECTION_RECIPE, Result, best_time, duration, election_csv, speedup

import wtsne_dask as wt

UNITS = 1_000_000
FEATURES = [f"x{number}" for number in range(1, 7)]
PART_ROWS = 1_000_000
JOBS = {"Parquet": 100_000_000, "CSV": 25_000_000}
LIMIT_GIB = 4


def measure(folder: Path) -> Iterator[Result]:
    path = election_csv(folder)
    ours = best_time(lambda: wt.read_units(path, **ELECTION_RECIPE))
    peer = best_time(lambda: pd.read_csv(path, sep=";", low_memory=False))
    yield speedup("election file to units, against pandas.read_csv alone", ours, peer)
    for kind, rows in JOBS.items():
        yield ingest(folder / kind, kind, rows)


def ingest(folder: Path, kind: str, rows: int) -> Result:
    """Write a table, read it, and check the store against what was written."""
    folder.mkdir()
    table, store = folder / f"rows.{kind.lower()}", folder / "store.zarr"
    written = apart(write_rows, table, rows)
    seconds, peak = apart(read_rows, table, store, "unit", FEATURES)
    count = apart(check_store, store, *written)
    shutil.rmtree(folder)
    return Result(
        f"{rows:,} shuffled rows of {kind} into {count:,} stored units",
        f"{peak:.2f} GiB, {duration(seconds)}",
        f"< {LIMIT_GIB} GiB",
        peak < LIMIT_GIB,
    )


def apart(step: Callable[..., Any], *args: Any) -> Any:
    """Run a step in a fresh process. This one stays small, as a child inherits its peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(step, *args).result()


def write_rows(path: Path, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each unit's number of rows and its sum of the first feature."""
    rng = np.random.default_rng(0)
    sizes, totals = np.zeros(UNITS, np.int64), np.zeros(UNITS)
    schema = pa.schema([("unit", pa.int64()), *((name, pa.float64()) for name in FEATURES)])
    with (
        pyarrow.csv.CSVWriter(path, schema)
        if path.suffix == ".csv"
        else pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False)
    ) as writer:
        for _ in range(rows // PART_ROWS):
            unit = rng.integers(UNITS, size=PART_ROWS)
            values = rng.random((len(FEATURES), PART_ROWS)).round(6)
            writer.write_table(pa.table([unit, *values], schema=schema))
            sizes += np.bincount(unit, minlength=UNITS)
            totals += np.bincount(unit, values[0], minlength=UNITS)
    return sizes, totals


def read_rows(
    source: Any, store: Path, unit: str | None, features: list[str]
) -> tuple[float, float]:
    """Return the seconds taken and this process's peak resident GiB."""
    start = time.perf_counter()
    wt.read_units(source, unit=unit, features=features, store=store)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - start, peak / (2**30 if sys.platform == "darwin" else 2**20)


def check_store(store: Path, sizes: np.ndarray, totals: np.ndarray) -> int:
    """Return the number of units, if they are the ones that were written."""
    units = wt.open_units(store)
    order = units["unit"].values.astype(int)
    starts = np.cumsum(sizes[order]) - sizes[order]
    stored = np.add.reduceat(units["samples"][:, 0].values, starts)
    if (units["row_size"] != sizes[order]).any() or not np.allclose(stored, totals[order]):
        raise AssertionError("the store does not hold the table's units")
    return len(order)
