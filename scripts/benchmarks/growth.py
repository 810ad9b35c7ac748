"""The exact election matrix when a county is added and a row corrected: pairs solved, and bits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, election

import wtsne_dask as wt


def measure(folder: Path) -> Iterator[Result]:
    whole = election(folder)
    corrected = whole.copy(deep=True)
    corrected["samples"][40_000, 0] += 0.01
    options = {"method": "exact", "matrix": True}
    wt.run(
        wt.select_units(whole, np.delete(whole["unit"].values, 200)), out=folder / "out", **options
    )
    for job, units in (("one county added", whole), ("one row corrected", corrected)):
        grown = wt.run(units, out=folder / "out", **options)
        fresh = wt.run(units, out=folder / job, **options)
        same = all(grown[name].equals(fresh[name]) for name in ("matrix", "embedding", "cluster"))
        solved = grown.attrs["summary"]["pairs_solved"]
        measured = f"{solved} pairs; {'the same as' if same else 'DIFFERENT from'} a fresh run"
        yield Result(f"exact election, {job}", measured, "412", same and solved == 412)
