"""What one core can do at most, to set the kernels against."""

import numba
import numpy as np
from harness import Result, best_time, duration

from wtsne_dask.kernels import simd


def peak_flops() -> float:
    """Time multiply-adds that wait for nothing: three independent chains, held in registers."""

    @numba.njit
    def chains(rows: np.ndarray, steps: int) -> None:
        a, b, c = simd.load(rows, 0), simd.load(rows, 1), simd.load(rows, 2)
        u = simd.batch(rows[0, 0])
        for _ in range(steps):
            a, b, c = simd.fma(a, u, u), simd.fma(b, u, u), simd.fma(c, u, u)
        simd.store(rows, 0, a + b + c)

    steps = 10**7
    seconds = best_time(lambda: chains(np.full((3, simd.BATCH), 0.5), steps), 5)
    return steps * 6 * simd.BATCH / seconds


def against_peak(job: str, flops: float, seconds: float) -> Result:
    """Count a multiply-add as two operations, and a division or root as one."""
    rate, peak = flops / seconds, peak_flops()
    share = f"{rate / 1e9:.1f} of {peak / 1e9:.1f} GFLOP/s, {rate / peak:.0%} of peak"
    return Result(job, f"{duration(seconds)}, {share}")
