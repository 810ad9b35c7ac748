"""How much less a unit's rows say when they come in primary sampling units."""

import numpy as np
import xarray as xr

from wtsne_dask.execution.tasks import gather_tasks
from wtsne_dask.kernels.moments import Moments
from wtsne_dask.store.readers import SampleReader
from wtsne_dask.units.packed import offsets_of

_UNITS_ASKED, _VALUES_READ = 68, 2**24


def design_effect(
    rows: SampleReader, psu: xr.Variable, sizes: np.ndarray, moments: Moments
) -> float:
    """Return the variance of a typical unit's mean by PSUs over that by rows, at least 1."""
    varied = np.flatnonzero(moments.factor.any(axis=(1, 2)))
    asked = np.random.default_rng(0).permutation(varied)[:_UNITS_ASKED]
    read = (np.cumsum(sizes[asked]) - sizes[asked]) * moments.mean.shape[1]
    offsets = offsets_of(sizes)
    jobs = [(u, psu[offsets[u] : offsets[u + 1]].values) for u in asked[read <= _VALUES_READ]]
    parts = gather_tasks(_clustered_variance, jobs, stage="design effect", shared=(rows,))
    freedom, effect = np.reshape(parts, (-1, 2)).T
    return max(float(np.average(effect, weights=freedom)), 1.0) if freedom.any() else 1.0


def _clustered_variance(rows: SampleReader, unit: int, psu: np.ndarray) -> tuple[int, float]:
    """Return one unit's degrees of freedom, and its mean's variance by PSUs over that by rows."""
    samples, weight, _ = rows.take(np.array([unit]))
    samples, psu, weight = samples[weight > 0], psu[weight > 0], weight[weight > 0] / weight.sum()
    scores = weight[:, None] * (samples - weight @ samples)
    names, group = np.unique(psu, return_inverse=True)
    if len(names) < 2:
        return 0, 1.0
    by_psu = sum((np.bincount(group, column) ** 2).sum() for column in scores.T)
    by_row = (scores**2).sum()
    return len(names) - 1, by_psu / (1 - 1 / len(names)) / (by_row / (1 - 1 / len(psu)))
