"""The Gaussian matrix per pair, against POT's batched call and the authors' package."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import ot
import xarray as xr
from harness import Result, best_time, best_times, one_thread, speedup
from llvmlite import binding
from peak import against_peak

import wtsne_dask as wt
from wtsne_dask.kernels.bures import bures_tile, nuclear

# d: (our units, POT's units, target with AVX-512). POT's batch holds n² d × d matrices.
JOBS = {2: (4096, 512, None), 6: (4096, 256, 100), 12: (2048, 128, 40), 30: (768, 40, 25)}
CLASSES, SAMPLES = 16, 40


def simulated(count: int, d: int) -> xr.Dataset:
    """Return units in classes that have means and covariances of their own."""
    rng = np.random.default_rng(d)
    classes = [
        wt.UnitClass(
            mean=rng.normal(0, 2, d),
            scale=np.cov(rng.normal(size=(d, 2 * d + 2))),
            dof=2 * d + 2,
            units=count // CLASSES,
            samples=SAMPLES,
        )
        for _ in range(CLASSES)
    ]
    return wt.simulate_units(classes)


def measure(folder: Path) -> Iterator[Result]:
    wide = binding.get_host_cpu_features().get("avx512f", False)
    with one_thread():
        yield Result("AVX-512", "yes" if wide else "no")
        for d, (count, peer_count, target) in JOBS.items():
            scaled = target and target * (1 if wide else 0.6)
            yield from against_peers(simulated(count, d), peer_count, scaled)
            yield kernel_alone(d)


def against_peers(units: xr.Dataset, peer_count: int, target: float | None) -> Iterator[Result]:
    """POT solves every ordered pair, and is credited with all of them."""
    n, d = units.sizes["unit"], units.sizes["feature"]
    some = np.linspace(0, n - 1, peer_count).astype(int)
    clouds = units["samples"].values.reshape(n, SAMPLES, d)[some]
    means, covariances = clouds.mean(1), np.array([np.cov(cloud.T) for cloud in clouds])

    def by_pot() -> np.ndarray:
        return ot.gaussian.bures_wasserstein_distance(means, means, covariances, covariances)

    matrix = wt.distance_matrix(units).values[np.ix_(some, some)]
    above = np.triu_indices(peer_count, 1)
    np.testing.assert_allclose(matrix[above], by_pot()[above], rtol=1e-7)
    ours, peer = best_times(lambda: wt.distance_matrix(units).compute(), by_pot, repeats=7)
    ours /= n * (n - 1) / 2
    job = f"Gaussian pair, d = {d}, {n:,} units"
    yield speedup(f"{job}: POT", ours, peer / peer_count**2, target)
    if d == 6:
        yield speedup(f"{job}: authors' package", ours, authors_seconds(clouds[:128]))


def authors_seconds(clouds: np.ndarray) -> float:
    """Return the time per pair of WassersteinTSNE's Gaussian matrix."""
    import pandas as pd
    import WassersteinTSNE as authors

    n, rows, d = clouds.shape
    table = pd.DataFrame(clouds.reshape(-1, d), index=np.repeat(np.arange(n), rows))
    gaussians = authors.Dataset2Gaussians(table)
    seconds = best_time(lambda: authors.GaussianWassersteinDistance(gaussians).matrix(w=0.5))
    return seconds / (n * (n - 1) / 2)


def kernel_alone(d: int) -> Result:
    """Time one tile, without the means, Dask or the assembly of the matrix."""
    n = 1024 if d == 2 else 1536 // d
    a, b = np.linalg.qr(np.random.default_rng(0).normal(size=(2, n, 4 * d, d)), mode="r").mT
    seconds = best_time(lambda: bures_tile(a, b), 7) / n**2
    if d <= nuclear.LARGEST_POLYNOMIAL:  # these factors are far from singular
        integral = len(nuclear.short_rule()[0]) * (4 * d + 1)
    else:
        integral = len(nuclear.full_rule()[0]) * 15 * d
    product, reflections = d * (d + 1) * (2 * d + 1) / 3, 8 * d**3 / 3
    flops = 20 if d == 2 else product + reflections + integral
    return against_peak(f"Bures kernel alone, d = {d}", flops, seconds)
