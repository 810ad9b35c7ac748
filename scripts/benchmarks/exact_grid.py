"""Exact distances against POT's emd2 over a grid of sizes, dimensions and kinds of data."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import ot
from harness import Result, best_time, one_thread, speedup
from scipy.spatial.distance import cdist

import wtsne_dask as wt

# The sizes of the units in each matrix, and the cell's two sizes. Our time for the whole matrix is
# charged to the cell's pairs alone, so the pairs of 20 × 20 count against us.
CELLS = {(10, 10): [10] * 60, (20, 2000): [20] * 12 + [2000], (500, 500): [500] * 5}


def draw(rng: np.random.Generator, kind: str, n: int, d: int) -> np.ndarray:
    """Draw one unit."""
    if kind == "heavy-tailed":
        return rng.standard_t(2, size=(n, d))
    if kind == "clustered":
        return rng.normal(size=(n, d)) + rng.normal(scale=5, size=(5, d))[rng.integers(5, size=n)]
    return rng.normal(size=(n, d)) @ rng.normal(size=(d, d))


def compare(cell: tuple[int, int], d: int, kind: str) -> Result:
    """Time one cell, and check that both solvers agree on it."""
    rng, sizes = np.random.default_rng(0), CELLS[cell]
    clouds = [draw(rng, kind, n, d) for n in sizes]
    units = wt.read_units({f"{k:02}": cloud for k, cloud in enumerate(clouds)})
    weights = [ot.unif(n) for n in sizes]
    every_pair = zip(*np.triu_indices(len(sizes), 1), strict=True)
    pairs = [(i, j) for i, j in every_pair if (sizes[i], sizes[j]) == cell]
    matrix, costs = np.empty((len(sizes),) * 2), np.empty(len(pairs))

    def ours() -> None:
        matrix[:] = wt.distance_matrix(units, method="exact").values

    def peer() -> None:
        for k, (i, j) in enumerate(pairs):
            cost = cdist(clouds[i], clouds[j], "sqeuclidean")
            costs[k] = ot.emd2(weights[i], weights[j], cost, numItermax=10**9)

    with one_thread():
        times = best_time(ours) / len(pairs), best_time(peer) / len(pairs)
    np.testing.assert_allclose([matrix[pair] for pair in pairs], np.sqrt(costs), rtol=1e-9)
    return speedup(f"exact pair, {cell[0]} × {cell[1]:,}, d = {d}, {kind}", *times, 1)


def measure(folder: Path) -> Iterator[Result]:
    for cell, d, kind in product(CELLS, (1, 6, 50), ("Gaussian", "clustered", "heavy-tailed")):
        yield compare(cell, d, kind)
