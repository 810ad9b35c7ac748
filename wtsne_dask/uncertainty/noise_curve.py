"""How far apart sampling alone puts the shapes of two samples, as a function of their size.

Two disjoint sets of rows from one unit are independent samples of its distribution, with its
ties, tails and weights. A few units lend their rows for a ladder of sizes, up to half their own.
"""

from dataclasses import replace

import numpy as np

from wtsne_dask.distances.local import pair_distances
from wtsne_dask.distances.methods import method_for
from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.execution.tasks import gather_tasks
from wtsne_dask.kernels.moments import unit_moments
from wtsne_dask.options.metric import Metric
from wtsne_dask.store.readers import SampleReader
from wtsne_dask.uncertainty.subsamples import Sample, affordable, alternate, as_packed, thinned
from wtsne_dask.units.packed import PackedUnits

RANDOM_DONORS, LARGEST_DONORS = 64, 4
TOP_RUNG = 256
_DONORS_PER_TASK = 16
_ROWS_PER_RUNG, _MOST_DRAWS = 2**14, 256


def choose_donors(source: ScannedUnits, seed: int) -> np.ndarray:
    """Return a few units whose rows differ: the largest, then some at random."""
    moments = source.moments
    varied = np.flatnonzero(moments.factor.any(axis=(1, 2)))
    largest = varied[np.argsort(-moments.count[varied], kind="stable")[:LARGEST_DONORS]]
    others = np.random.default_rng([seed, 0]).permutation(np.setdiff1d(varied, largest))
    chosen = np.concatenate([largest, others[:RANDOM_DONORS]])
    return affordable(source, chosen, 1) if len(chosen) else chosen


def shape_noise(
    source: ScannedUnits, chosen: np.ndarray, variance: np.ndarray, metric: Metric, seed: int
) -> np.ndarray:
    """Return each unit's expected shape² between two independent samples of its size."""
    unitless = metric.covariance == "correlation"
    scale = np.ones_like(variance) if unitless else variance
    starts = range(0, len(chosen), _DONORS_PER_TASK)
    jobs = [(chosen[start : start + _DONORS_PER_TASK], seed) for start in starts]
    parts = gather_tasks(_lend, jobs, stage="noise", shared=(source.rows,))
    samples, scales = [sample for part in parts for sample in part], scale[chosen]

    top = min(min(len(weight) for _, weight in samples[:LARGEST_DONORS]) // 2, TOP_RUNG)
    pooled = top < 4
    if pooled:
        rows, weight = _pool_residuals(samples, scales)
        spread = np.average((rows**2).sum(1), weights=weight)
        samples, scales, top = [(rows, weight)], np.array([1.0 if unitless else spread]), 8
    smallest = 2 if metric.p == 2 else 1  # single rows have no shape, but for p ≠ 2 a distance
    sizes = sorted({*range(smallest, 5), *(top >> k for k in range(top.bit_length() - 2))})
    shape = replace(metric, lam=1) if metric.p == 2 else metric
    rungs = gather_tasks(
        _measure_rung,
        [(size, pooled, shape, seed) for size in sizes],
        stage="noise",
        shared=(as_packed(samples), scales),
        costs=sizes,
    )
    n_eff, level = np.array(rungs).T
    # Well above d rows, the error of a smooth function of the moments falls as 1/n.
    regular = method_for(metric).bound().tight and top >= 8 * source.dimension
    curve = _read_curve(source.moments.n_eff, n_eff, level, regular)
    if metric.p == 2:  # a unit with nearly all its weight on one row has hardly any shape
        curve *= np.clip(2 - 2 / source.moments.n_eff, 0, 1)
    return scale * curve


def _lend(rows: SampleReader, positions: np.ndarray, seed: int) -> list[Sample]:
    packed = rows.take(positions)
    rng = np.random.default_rng([seed, 1, positions[0]])
    return [thinned(packed.unit(at), 8 * TOP_RUNG, rng) for at in range(len(positions))]


def _pool_residuals(samples: list[Sample], scales: np.ndarray) -> Sample:
    """Let units too small to be halved lend their rows together, each about its own mean."""
    residuals = [
        ((x - np.average(x, 0, w)) / np.sqrt(scale), w / w.mean())
        for (x, w), scale in zip(samples, scales, strict=True)
    ]
    return as_packed(residuals)[:2]


def _measure_rung(
    donors: PackedUnits, scales: np.ndarray, size: int, pooled: bool, shape: Metric, seed: int
) -> tuple[float, float]:
    """Return the effective size and the mean scaled shape² of pairs of samples of `size` rows."""
    rng = np.random.default_rng([seed, 2, size])
    lent = np.diff(donors.offsets)
    able = np.flatnonzero(pooled | (lent >= 2 * size))
    turns = np.resize(able, min(_ROWS_PER_RUNG // size, _MOST_DRAWS))
    drawn = np.array([rng.choice(count, 2 * size, replace=pooled) for count in lent[turns]])
    rows = (drawn + donors.offsets[turns, None]).ravel()
    packed = PackedUnits(
        donors.samples[rows], donors.weight[rows], np.arange(0, len(rows) + 1, size)
    )
    squared = pair_distances(packed, *alternate(packed), shape) ** 2
    return 1 / np.mean(1 / unit_moments(packed).n_eff), np.mean(squared / scales[turns])


def _read_curve(at: np.ndarray, sizes: np.ndarray, levels: np.ndarray, regular: bool) -> np.ndarray:
    """Interpolate on log scales, and go on past the last rung by the power law of the last few."""
    if not levels.all():  # nothing varies that the metric sees, such as one feature's correlation
        return np.interp(at, sizes, levels)
    order = np.argsort(sizes)
    x, y, wanted = np.log(sizes[order]), np.log(levels[order]), np.log(at)
    if regular:
        slope, last = -1.0, np.mean(y[-2:] + x[-2:]) - x[-1]
    else:
        run = x[-3:] - x[-3:].mean()
        slope, last = np.clip(run @ y[-3:] / max(run @ run, 1e-12), -1, 0), y[-1]
    return np.exp(
        np.where(wanted > x[-1], last + slope * (wanted - x[-1]), np.interp(wanted, x, y))
    )
