"""Exact distances against POT's emd2 over a grid of sizes, dimensions, costs and kinds of data."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import ot
import pandas as pd
import xarray as xr
from exact import ground_cost
from harness import Result, best_times, one_thread, speedup
from scipy.spatial.distance import pdist, squareform

import wtsne_dask as wt

# The sizes of the units for each cell of the table. Where the cell's two sizes differ, only the
# pairs with the last unit are solved.
CELLS = {(10, 10): [10] * 60, (20, 2000): [20] * 12 + [2000], (500, 500): [500] * 5}
KINDS = ("Gaussian", "clustered", "heavy-tailed")
ANSWERS = 500  # the most that a table of costs may have
TABLE_CELLS = {(10, 10): [10] * 60, (20, 500): [20] * 48 + [500], (500, 500): [500] * 5}


def draw(rng: np.random.Generator, kind: str, n: int, d: int) -> np.ndarray:
    """Draw one unit."""
    if kind == "heavy-tailed":
        return rng.standard_t(2, size=(n, d))
    if kind == "clustered":
        return rng.normal(size=(n, d)) + rng.normal(scale=5, size=(5, d))[rng.integers(5, size=n)]
    return rng.normal(size=(n, d)) @ rng.normal(size=(d, d))


def draw_table(rng: np.random.Generator, kind: str) -> np.ndarray:
    """Draw distances between the answers that break the triangle inequality."""
    if kind == "squared":
        return squareform(pdist(rng.normal(size=(ANSWERS, 2)), "sqeuclidean"))
    pairs = ANSWERS * (ANSWERS - 1) // 2
    return squareform(rng.random(pairs) if kind == "uniform" else 1.0 * rng.integers(0, 10, pairs))


def race(
    units: xr.Dataset,
    cell: tuple[int, int],
    weights: list[np.ndarray],
    cost: Callable[[int, int], np.ndarray],
    p: float,
) -> tuple[float, float]:
    """Return our time and POT's for a pair of the cell, and check that both agree."""
    ids, last = units["unit"].values, len(weights) - 1
    if cell[0] == cell[1]:
        rows, other, pairs = units, None, list(zip(*np.triu_indices(len(ids), 1), strict=True))
    else:
        rows, other = wt.select_units(units, ids[:last]), wt.select_units(units, ids[last:])
        pairs = [(i, last) for i in range(last)]
    matrix, costs = np.empty((len(ids),) * 2), np.empty(len(pairs))

    def ours() -> None:
        found = wt.distance_matrix(rows, other=other, method="exact", p=p).values
        matrix[: len(found), -found.shape[1] :] = found

    def peer() -> None:
        for k, (i, j) in enumerate(pairs):
            costs[k] = ot.emd2(weights[i], weights[j], cost(i, j), numItermax=10**9)

    with one_thread():
        our_time, pot_time = best_times(ours, peer)
    np.testing.assert_allclose([matrix[pair] for pair in pairs], costs ** (1 / p), rtol=1e-9)
    return our_time / len(pairs), pot_time / len(pairs)


def on_points(cell: tuple[int, int], d: int, p: float, kind: str) -> tuple[float, float]:
    """Time one cell of units with coordinates."""
    rng = np.random.default_rng(0)
    clouds = [draw(rng, kind, n, d) for n in CELLS[cell]]
    units = wt.read_units({f"{k:02}": cloud for k, cloud in enumerate(clouds)})
    weights = [ot.unif(n) for n in CELLS[cell]]
    return race(units, cell, weights, lambda i, j: ground_cost(clouds[i], clouds[j], p), p)


def on_table(cell: tuple[int, int], kind: str) -> tuple[float, float]:
    """Time one cell of histograms under a table of costs, with p = 1."""
    rng, sizes = np.random.default_rng(0), TABLE_CELLS[cell]
    table = draw_table(rng, kind)
    codes = [np.sort(rng.choice(ANSWERS, n, replace=False)) for n in sizes]
    weights = [rng.dirichlet(np.ones(n)) for n in sizes]
    ids = np.repeat([f"{k:02}" for k in range(len(sizes))], sizes)
    rows = pd.DataFrame({"id": ids, "answer": np.hstack(codes), "share": np.hstack(weights)})
    costs = pd.DataFrame(table)
    units = wt.read_units(rows, unit="id", categorical="answer", weight="share", costs=costs)
    return race(units, cell, weights, lambda i, j: table[codes[i][:, None], codes[j]], 1)


def lowest(job: str, times: dict[str, tuple[float, float]], target: float) -> Result:
    """Report the kind of data on which we gain least."""
    kind = min(times, key=lambda kind: times[kind][1] / times[kind][0])
    return speedup(f"exact pair, {job}, at worst {kind}", *times[kind], target)


def measure(folder: Path) -> Iterator[Result]:
    for p, cell, d in product((2, 1, 1.5, 3), CELLS, (1, 6, 50)):
        times = {kind: on_points(cell, d, p, kind) for kind in KINDS}
        yield lowest(f"p = {p}, {cell[0]} × {cell[1]:,}, d = {d}", times, 1 if p == 2 else 2)
    for cell in TABLE_CELLS:
        times = {kind: on_table(cell, kind) for kind in ("uniform", "tied", "squared")}
        yield lowest(f"a table that is no metric, {cell[0]} × {cell[1]}", times, 2)
