"""The sliced method on the mice: its speed and values against POT, and what it tells apart."""

import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import ot
import xarray as xr
from harness import Result, best_time, mice, one_thread, speedup

import wtsne_dask as wt

UNITS, CELLS, PART = 100, 50_000, 2000
# POT's value at this many projections still scatters by about 1%.
CONVERGED = 2000


def measure(_: Path) -> Iterator[Result]:
    cells, rng = mice(), np.random.default_rng(0)
    with one_thread():
        yield values(cells)
        yield equal_moments(cells, rng)
        yield speed(cells, rng)


def matrix(clouds: list[np.ndarray], method: str = "sliced") -> np.ndarray:
    return wt.distance_matrix(units_of(clouds), method=method).values


def speed(cells: list[np.ndarray], rng: np.random.Generator) -> Result:
    drawn = [cells[i % 6][rng.integers(len(cells[i % 6]), size=CELLS)] for i in range(UNITS)]
    units = units_of(drawn)
    start = time.perf_counter()
    wt.distance_matrix(units, method="sliced").load()
    ours = time.perf_counter() - start
    pair = best_time(lambda: ot.sliced_wasserstein_distance(*drawn[:2], n_projections=100), 2)
    job = f"sliced matrix, {UNITS} units of {CELLS:,} cells, against POT with 100 projections"
    return speedup(job, ours, pair * UNITS * (UNITS - 1) / 2, 300)


def values(cells: list[np.ndarray]) -> Result:
    errors = []
    for d, ties in ((2, False), (2, True), (4, True), (13, False), (13, True)):
        parts = [mouse[:PART, :d] for mouse in cells[:3]]
        parts = [np.round(part) for part in parts] if ties else parts
        found = matrix(parts)
        for a, b in combinations(range(3), 2):
            peer = ot.sliced_wasserstein_distance(
                parts[a], parts[b], n_projections=CONVERGED, seed=0
            )
            errors.append(found[a, b] / (peer * d**0.5) - 1)
    job = f"sliced values against POT's × √d: {len(errors)} pairs, d = 2 to 13, also with ties"
    measured = f"{min(errors):+.1%} to {max(errors):+.1%}"
    return Result(job, measured, "within 5%", np.abs(errors).max() <= 0.05)


def equal_moments(cells: list[np.ndarray], rng: np.random.Generator) -> Result:
    parts, owner = [], []
    for number, mouse in enumerate(cells):
        # Whitening by the symmetric root keeps the axes, so that the mice stay comparable.
        spreads, axes = np.linalg.eigh(np.cov(mouse.T))
        white = rng.permutation((mouse - mouse.mean(0)) @ axes / np.sqrt(spreads) @ axes.T)
        parts += np.split(white, np.cumsum([2000, 3000, 5000, 8000, 12_000, 20_000]))[:6]
        owner += [number] * 6
    shares = []
    for method in ("sliced", "gaussian"):
        nearest = wt.neighbors(units_of(parts), 1, method=method)["index"].values[:, 0]
        shares.append(np.mean(np.array(owner)[nearest] == owner))
    job = "mice with equal moments, parts of 2,000 to 20,000: nearest is of the same mouse"
    return Result(job, "{:.0%} (Gaussian: {:.0%})".format(*shares), "≥ 90%", shares[0] >= 0.9)


def units_of(clouds: list[np.ndarray]) -> xr.Dataset:
    return wt.read_units({f"{number:03}": cloud for number, cloud in enumerate(clouds)})
