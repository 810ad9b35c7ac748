"""The simulated units of the scale benchmarks."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

import wtsne_dask as wt

CLASSES, FEATURES, SAMPLES = 20, 6, 40
GIB = 2**30


def mixture(units: int) -> xr.Dataset:
    """Class means are N(0, 4I), unit means N(class, I); each class has its own covariance."""
    rng, dof = np.random.default_rng(0), 30
    classes = []
    for _ in range(CLASSES):
        mixing = rng.normal(size=(FEATURES, FEATURES)) / np.sqrt(FEATURES)
        classes.append(
            wt.UnitClass(
                mean=2 * rng.normal(size=FEATURES),
                scale=mixing @ mixing.T / dof,
                dof=dof,
                units=units // CLASSES,
                samples=SAMPLES,
            )
        )
    return wt.simulate_units(classes)


def write_table(units: int, path: Path) -> None:
    """Write the mixture as Parquet. Ids are shuffled, so that their order says nothing."""
    simulated = mixture(units)
    ids = np.random.default_rng(1).permutation(units)
    labels = pa.DictionaryArray.from_arrays(
        np.arange(units * SAMPLES, dtype=np.int32) // (units * SAMPLES // CLASSES),
        [f"C{i}" for i in range(CLASSES)],
    )
    columns = dict(zip(simulated["feature"].values, simulated["samples"].values.T, strict=True))
    pq.write_table(pa.table({"id": np.repeat(ids, SAMPLES), "class": labels, **columns}), path)


def measured_run(
    units: int, folder: Path, code: Path | None = None
) -> tuple[float, int, dict[str, Any]]:
    """Run `wtsne run` on a table of the mixture. Returns seconds, peak bytes and the summary.

    `code` is a folder with another version of the package.
    """
    table = folder / f"{units}.parquet"
    if not table.exists():  # by another process, which gives the memory back
        subprocess.run([sys.executable, __file__, str(units), table], check=True)
    outcome = jobs.run(table, ["--unit", "id", "--label", "class"], code=code)
    if outcome.status:
        raise RuntimeError(outcome.said)
    return outcome.seconds, outcome.peak, outcome.summary


def stage_times(summary: dict[str, Any]) -> str:
    """List a run's timings."""
    return ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in summary["timings"].items())


if __name__ == "__main__":
    write_table(int(sys.argv[1]), Path(sys.argv[2]))
