"""Exact distances for p other than 2 against POT and `wasserstein`: digits, speeches, election.

`wasserstein` needs NumPy 1, so it is installed into an environment of its own, unless
WTSNE_WASSERSTEIN names a Python that has it.
"""

import os
import subprocess
import sys
import venv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import ot
import pandas as pd
import xarray as xr
from exact import against_pot
from harness import DATA, Result, best_times, election, one_thread, speedup
from scipy.spatial.distance import cdist

import wtsne_dask as wt

PIXELS = np.indices((8, 8)).reshape(2, -1).T.astype(float)
BY_WASSERSTEIN = """
import sys, time, numpy as np, wasserstein
given = np.load(sys.argv[1])
events = [np.c_[row[row > 0], given["points"][row > 0]] for row in given["counts"]]
times = []
for _ in range(3):
    pairs = wasserstein.PairwiseEMD(norm=True, num_threads=1, verbose=0)
    start = time.perf_counter()
    pairs(events)
    times.append(time.perf_counter() - start)
np.savez(sys.argv[1], matrix=pairs.emds(), seconds=min(times))
"""


def digits() -> tuple[xr.Dataset, np.ndarray]:
    """Return scikit-learn's 8 × 8 digits as units of weighted pixels, and as histograms."""
    from sklearn.datasets import load_digits

    counts = load_digits().data
    image, pixel = np.nonzero(counts)
    rows = pd.DataFrame(PIXELS[pixel], columns=["y", "x"])
    rows = rows.assign(image=[f"{k:04}" for k in image], ink=counts[image, pixel])
    return wt.read_units(rows, unit="image", features="y,x", weight="ink"), counts


def speech_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the counts of words in the speeches, and GloVe's vectors of those words."""
    rows = pd.read_csv(DATA / "histograms/speeches.csv.gz", keep_default_na=False)
    return rows, pd.read_csv(DATA / "vectors/glove6b_50d_5000.csv.gz", keep_default_na=False)


def speeches(step: int = 1) -> tuple[xr.Dataset, np.ndarray, np.ndarray]:
    """Return every so many speeches as units over GloVe's words, as histograms, and the words."""
    rows, words = speech_tables()
    rows = rows[rows["speech"].isin(rows["speech"].unique()[::step])]
    units = wt.read_units(rows, unit="speech", counts="count", support=words)
    counts = rows.pivot(index="speech", columns="word", values="count")
    counts = counts.reindex(index=units["unit"].values, columns=words["word"]).fillna(0)
    return units, counts.to_numpy(float), words.drop(columns="word").to_numpy(float)


def against_histograms(
    units: xr.Dataset, counts: np.ndarray, points: np.ndarray, sample: int, cancel: bool
) -> tuple[np.ndarray, float, float]:
    """Return our matrix of W₁, and the time of a pair for us and for POT on a sample.

    The sample is spread evenly over the pairs' sizes. POT gets the table of all distances free of
    charge, and no empty bins.
    """
    shares, table = counts / counts.sum(axis=1, keepdims=True), cdist(points, points)
    pairs = np.transpose(np.triu_indices(len(counts), 1))
    by_size = np.argsort(np.count_nonzero(counts, axis=1)[pairs].prod(axis=1), kind="stable")
    chosen = pairs[by_size[(np.arange(1, 2 * sample, 2) * len(pairs)) // (2 * sample)]]
    matrix, costs = np.empty((len(counts),) * 2), np.empty(len(chosen))

    def ours() -> None:
        matrix[:] = wt.distance_matrix(units, method="exact", p=1).values

    def peer() -> None:
        for k, (i, j) in enumerate(chosen):
            a, b = shares[i], shares[j]
            a, b = (a - b, b - a) if cancel else (a, b)
            rows, columns = np.flatnonzero(a > 0), np.flatnonzero(b > 0)
            costs[k] = ot.emd2(a[rows], b[columns], table[rows[:, None], columns], numItermax=10**9)

    with one_thread():
        few = wt.select_units(units, units["unit"].values[:3])
        wt.distance_matrix(few, method="exact", p=1).load()
        our_time, pot_time = best_times(ours, peer)
    np.testing.assert_allclose(matrix[tuple(chosen.T)], costs, rtol=1e-9)
    return matrix, our_time / len(pairs), pot_time / len(chosen)


def by_wasserstein(counts: np.ndarray, folder: Path) -> tuple[np.ndarray, float]:
    """Return that package's matrix of W₁ between images, and its time for a pair."""
    if not (python := os.environ.get("WTSNE_WASSERSTEIN")):
        venv.create(folder / "peer", with_pip=True)
        python = str(folder / "peer/bin/python")
        install = [python, "-m", "pip", "install", "--quiet", "wasserstein==1.1.0"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    np.savez(file := folder / "peer.npz", counts=counts, points=PIXELS)
    subprocess.run([python, "-I", "-c", BY_WASSERSTEIN, file], check=True)
    with np.load(file) as found:
        return found["matrix"], float(found["seconds"]) / (len(counts) * (len(counts) - 1) / 2)


def measure(folder: Path) -> Iterator[Result]:
    units, counts = digits()
    matrix, ours, pot = against_histograms(units, counts, PIXELS, 10_000, cancel=False)
    yield speedup("W₁ pair, 1,797 digits, against POT", ours, pot, 15)
    theirs, seconds = by_wasserstein(counts[:250], folder)
    np.testing.assert_allclose(matrix[:250, :250], theirs, rtol=1e-9)
    yield speedup("W₁ pair, 1,797 digits, against wasserstein", ours, seconds, 4)
    _, ours, pot = against_histograms(*speeches(3), 300, cancel=True)
    yield speedup("W₁ pair, every third speech, against POT, shared mass cancelled", ours, pot, 8)
    units = election(folder)
    for p in (1, 3):
        yield against_pot(f"exact pair, election, p = {p}", units, 8, sample=1000, repeats=1, p=p)
