"""Exact distances between large units: parts of two mice against POT's emd2, and whole mice."""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import ot
from harness import Result, duration, mice, one_thread, speedup
from scipy.spatial.distance import cdist

import wtsne_dask as wt

SIZES = ((5000, 5000), (4001, 5000), (10_000, 10_000), (8001, 10_000))


def ours(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return W₂ and its seconds. A value without a certificate would be an error."""
    units = wt.read_units({"x": x, "y": y})
    with one_thread():
        start = time.perf_counter()
        value = wt.distance_matrix(units, method="exact").values[0, 1]
    return value, time.perf_counter() - start


def against_pot(x: np.ndarray, y: np.ndarray) -> Result:
    """Time one pair, and check that both solvers agree on it."""
    value, seconds = min((ours(x, y) for _ in range(2)), key=lambda found: found[1])
    with one_thread():
        start = time.perf_counter()
        cost = ot.emd2([], [], cdist(x, y, "sqeuclidean"), numItermax=10**10)
    peer = time.perf_counter() - start
    np.testing.assert_allclose(value, np.sqrt(cost), rtol=1e-9)
    return speedup(f"exact pair, the mice, {len(x):,} × {len(y):,}", seconds, peer, 8)


def whole_mice() -> Result:
    """Run in a process of its own, whose peak memory is then this pair's and Python's."""
    x, _, _, y, *_ = mice()
    ours(x[:3000], y[:3000])  # loads the kernels
    _, seconds = ours(x, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    measured = f"certified in {duration(seconds)}, {peak:.2f} GiB"
    return Result(f"exact pair, whole mice, {len(x):,} each", measured, "< 2 GiB", peak < 2)


def many_against_five() -> Result:
    """Compare the times of two sizes, of which the larger has four times the samples."""
    x, y = np.split(np.random.default_rng(0).normal(size=(256_005, 3)), [256_000])
    small, large = (min(ours(x[:n], y)[1] for _ in range(2)) for n in (64_000, 256_000))
    measured = f"{duration(large)}, {large / small:.1f}× the time of 64,000"
    return Result("exact pair, 256,000 × 5, d = 3", measured, "< 8×", large < 8 * small)


def measure(folder: Path) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    x, _, _, y, *_ = (rng.permutation(mouse) for mouse in mice())
    # Not a child of this process, which would start with our peak memory on its record.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        yield pool.submit(whole_mice).result()
    for n, m in SIZES:
        yield against_pot(x[:n], y[:m])
    yield many_against_five()
