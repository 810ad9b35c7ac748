"""`neighbors` in its worst cases against our own matrix."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from harness import DATA, Result, best_times, duration, one_thread

import wtsne_dask as wt

K = 90


def measure(_: Path) -> Iterator[Result]:
    with one_thread():
        for job, method, clouds in worst_cases():
            yield against_matrix(job, wt.read_units(dict(enumerate(clouds))), method)


def worst_cases() -> Iterator[tuple[str, str, np.ndarray]]:
    rng = np.random.default_rng(0)
    blob = rng.normal(size=(5001, 30, 10))
    yield "a blob of 5,001 units, d = 10", "gaussian", blob
    yield "a blob of 400 units, d = 10", "exact", blob[:400]
    twins = rng.normal(size=(20, 3)) + 1e-12 * rng.normal(size=(4000, 20, 3))
    yield "4,000 units within 1e-12", "gaussian", twins
    yield "400 units within 1e-12", "exact", twins[:400]
    words = pd.read_csv(DATA / "vectors/glove6b_50d_5000.csv.gz").select_dtypes("number").values
    documents = words[rng.integers(len(words), size=(300, 20))]
    for method in ("gaussian", "exact", "sliced"):
        yield "300 documents of 20 words", method, documents


def against_matrix(job: str, units: xr.Dataset, method: str) -> Result:
    ours, matrix = best_times(
        lambda: wt.neighbors(units, K, method=method),
        lambda: wt.distance_matrix(units, method=method).values,
        repeats=2,
    )
    measured = f"{ours / matrix:.2f}× ({duration(ours)} against {duration(matrix)})"
    job = f"{method} neighbours against the matrix, {job}"
    return Result(job, measured, "≤ 1.5×", ours <= 1.5 * matrix)
