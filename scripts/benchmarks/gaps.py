"""Imputing: its error on the ESS against that of dropping, and its memory at 10 million rows."""

import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from harness import DATA, Result, duration
from ingest import apart

import wtsne_dask as wt

SEEDS = range(5)
ITEMS = {"val_": ([7, 8, 9], 0.06), "trust_": ([77, 88, 99], 0.12)}  # codes, and share removed
ERROR_RATIO = 0.3
ROWS, PART_ROWS, FEATURES, LIMIT_GIB = 10_000_000, 500_000, 10, 4


def measure(folder: Path) -> Iterator[Result]:
    survey = pd.read_csv(DATA / "surveys/ess1_values_trust.csv.gz")
    for prefix, (codes, share) in ITEMS.items():
        yield accuracy(survey, prefix, codes, share)
    for units in (100_000, 3):
        yield memory(folder / f"{units}.parquet", units)


def accuracy(survey: pd.DataFrame, prefix: str, codes: list[int], share: float) -> Result:
    """Compare the distances between countries × age groups with those of the complete rows."""
    items = [column for column in survey if column.startswith(prefix)]
    rows = survey[survey["age"] < 999].copy()
    rows[items] = rows[items].mask(rows[items].isin(codes))
    rows = rows.dropna(subset=items)

    def distances(frame: pd.DataFrame, **options: object) -> np.ndarray:
        units = wt.read_units(
            frame, unit="country,age", bin="age=30,45,60", features=items, **options
        )
        return wt.distance_matrix(units).values[np.triu_indices(units.sizes["unit"], 1)]

    truth, errors = distances(rows), []
    for seed in SEEDS:
        gappy = with_gaps(rows, items, share, np.random.default_rng(seed))
        found = [distances(gappy, gaps=way, seed=seed) for way in ("impute", "drop")]
        errors.append([np.sqrt(np.mean((each - truth) ** 2)) for each in found])
    imputed, dropped = np.transpose(errors)
    ratios = imputed / dropped
    return Result(
        f"ESS, {len(items)} items with {share:.0%} removed: error of imputing ÷ that of dropping",
        f"{ratios.min():.2f}–{ratios.max():.2f} "
        f"({imputed.mean():.3f} against {dropped.mean():.3f})",
        f"≤ {ERROR_RATIO}",
        bool(ratios.max() <= ERROR_RATIO),
    )


def with_gaps(
    rows: pd.DataFrame, items: list[str], share: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Remove answers at a rate that varies by unit and with the first item, which stays."""
    unit = rows.groupby(["country", np.digitize(rows["age"], [30, 45, 60])]).ngroup().to_numpy()
    first, others = rows[items[0]], items[1:]
    rate = share * rng.uniform(0.3, 1.7, unit.max() + 1)[unit]
    rate *= np.where(first > first.median(), 1.6, 0.5)
    gappy = rows.copy()
    gappy[others] = rows[others].mask(rng.random((len(rows), len(others))) < rate[:, None])
    return gappy


def memory(table: Path, units: int) -> Result:
    apart(write_rows, table, units)
    seconds, peak, imputed = apart(read_rows, table)
    return Result(
        f"{ROWS:,} rows × {FEATURES} in {units:,} units, {imputed:,} of them imputed",
        f"{peak:.2f} GiB, {duration(seconds)}",
        f"< {LIMIT_GIB} GiB",
        peak < LIMIT_GIB,
    )


def write_rows(path: Path, units: int) -> None:
    """Write shuffled rows of correlated features, a tenth of the values missing."""
    rng = np.random.default_rng(0)
    schema = pa.schema([("unit", pa.int64()), *((f"x{j}", pa.float64()) for j in range(FEATURES))])
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for _ in range(ROWS // PART_ROWS):
            values = rng.normal(size=(FEATURES, PART_ROWS)) + rng.normal(size=PART_ROWS)
            values[rng.random(values.shape) < 0.1] = np.nan
            unit = rng.integers(units, size=PART_ROWS)
            writer.write_table(pa.table([unit, *values], schema=schema))


def read_rows(table: Path) -> tuple[float, float, int]:
    """Return the seconds taken, this process's peak resident GiB, and the rows imputed."""
    start = time.perf_counter()
    store = table.with_suffix(".zarr")
    units = wt.read_units(table, unit="unit", features="x*", gaps="impute", store=store)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gib = peak / (2**30 if sys.platform == "darwin" else 2**20)
    return time.perf_counter() - start, gib, int(units["rows_imputed"].sum())
