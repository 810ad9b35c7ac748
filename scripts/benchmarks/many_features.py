"""The Gaussian matrix per pair with 50 to 768 features, against NumPy's SVD."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, best_times, one_thread, speedup

import wtsne_dask as wt

# (features, samples): units
JOBS = {(50, 20): 400, (300, 20): 300, (768, 20): 200}
JOBS |= {(50, 1000): 200, (300, 1000): 24, (768, 1000): 12}


def measure(folder: Path) -> Iterator[Result]:
    with one_thread():
        for (d, samples), count in JOBS.items():
            yield against_numpy(d, samples, count)


def against_numpy(d: int, samples: int, count: int) -> Result:
    """Our time includes the moments. NumPy gets the smaller factors for nothing."""
    rng = np.random.default_rng(d)
    clouds = rng.normal(size=(count, samples, d)) * rng.uniform(0.5, 2, (count, 1, d))
    units = wt.read_units({f"{at:03}": cloud for at, cloud in enumerate(clouds)})
    rows = (clouds - clouds.mean(axis=1, keepdims=True)) / np.sqrt(samples - 1)
    factors = rows if samples <= d else np.linalg.qr(rows, mode="r")
    found = {}

    def by_numpy() -> None:
        products = (factors[0] @ other.T for other in factors[1:])
        found["shared"] = [np.linalg.svd(each, compute_uv=False).sum() for each in products]

    ours, peer = best_times(
        lambda: found.update(matrix=wt.distance_matrix(units).values), by_numpy, repeats=2
    )
    traces, means = (factors**2).sum(axis=(1, 2)), clouds.mean(axis=1)
    apart = (traces[0] + traces + ((means - means[0]) ** 2).sum(axis=1))[1:]
    expected = np.sqrt(apart - 2 * np.array(found["shared"]))
    np.testing.assert_allclose(found["matrix"][0, 1:], expected, rtol=1e-10)
    job = f"Gaussian pair, d = {d}, {samples:,} samples, {count} units: NumPy's SVD"
    return speedup(
        job, ours / (count * (count - 1) / 2), peer / (count - 1), 1 if samples <= d else 0.8
    )
