"""The few arcs that an optimal plan is likely to use, from rough duals of the targets.

Each point lists its cheapest arcs, Sinkhorn sweeps over these alone sharpen the duals, and the
points list again. Nothing here has to be right: a missing arc only costs time.
"""

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.listed import Problem, union

_ARCS, _ARCS_OF_MANY = 9, 4  # that a point lists; and a source, if they far outnumber the targets
# Temperatures, in typical gaps between a source's two cheapest targets.
_WARM, _COLD = np.array([1.2, 0.6]), np.array([0.4, 0.15])
_MOST_LISTINGS = 7  # at the warm ones; the first is enough unless weights or tails are heavy
_ASTRAY = 0.05  # the share of the mass that may have had no good arc on a list
_SWEEPS = 20  # at each temperature
_OVERSHOOT = 0.6
_RANGE = 100  # of all exponents, so that products of three stay finite


def shortlist(problem: Problem, g: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a list of arcs, and the duals f and g by which they are cheap."""
    count = _ARCS if len(problem.x.mass) < 8 * len(g) else _ARCS_OF_MANY
    keys, level = problem.scan_sources(g, count)
    f = level[:, 0].copy()
    # A mean of roots is robust to both outliers and ties.
    gap = np.sqrt(level[:, :2].max(axis=1) - f).mean() ** 2
    keys = union(keys, problem.scan_targets(f, _ARCS)[0])
    if gap > 0:
        for _ in range(_MOST_LISTINGS):
            f, g = _sharpened(problem, keys, f, g, gap * _WARM)
            fresh, level = problem.scan_sources(g, count)
            keys = union(tightest(problem, keys, f, g), fresh, problem.scan_targets(f, _ARCS)[0])
            if np.average(f - level[:, 0] > 3 * gap, weights=problem.x.mass) <= _ASTRAY:
                break
        f, g = _sharpened(problem, keys, f, g, gap * _COLD)
    return tightest(problem, keys, f, g), f, g


def tightest(problem: Problem, keys: np.ndarray, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    """Keep the arcs of least reduced cost, once every point has been given a tight one."""
    source, target, reduced = problem.arcs(keys)
    reduced -= f[source] + g[target]
    _subtract_least(reduced, source, len(f))
    _subtract_least(reduced, target, len(g))
    # Most sources of a much larger side send all their mass to one target.
    return keys[_smallest(reduced, 2 * len(f) + 14 * len(g))]


@kernel()
def _subtract_least(reduced: np.ndarray, end: np.ndarray, points: int) -> None:
    """Lower each arc's reduced cost by the least among the arcs with the same end."""
    least = np.full(points, np.inf)
    for arc in range(len(end)):
        least[end[arc]] = min(least[end[arc]], reduced[arc])
    for arc in range(len(end)):
        reduced[arc] -= least[end[arc]]


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` smallest values, and among equal ones the first, without sorting."""
    values, count = np.fmin(values, np.inf), min(count, len(values))  # NaN counts as largest
    largest = np.partition(values, count - 1)[count - 1]
    marked = values < largest
    marked[np.flatnonzero(values == largest)[: count - marked.sum()]] = True
    return marked


def _sharpened(
    problem: Problem, keys: np.ndarray, f: np.ndarray, g: np.ndarray, heats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Balance rows and columns of aᵢbⱼ·exp((fᵢ + gⱼ − cost) / heat), over-relaxed."""
    from scipy.sparse import csr_array

    source, target, cost = problem.arcs(keys)
    starts = np.searchsorted(source, np.arange(len(f) + 1))
    scale = len(g) / problem.y.mass.sum()  # a typical target has mass 1
    a, b = problem.x.mass * scale, problem.y.mass * scale
    with np.errstate(all="ignore"):
        for heat in heats:
            entries = np.exp(np.clip((f[source] + g[target] - cost) / heat, -_RANGE, _RANGE))
            rows = csr_array((entries, target, starts), (len(f), len(g)))
            columns, u, v = rows.T, np.zeros(len(f)), np.zeros(len(g))
            for sweep in range(_SWEEPS):
                overshoot = _OVERSHOOT if sweep else 0.0
                u = _moved(u, -np.log(rows @ (b * np.exp(v))), overshoot)
                v = _moved(v, -np.log(columns @ (a * np.exp(u))), overshoot)
            f, g = f + heat * u, g + heat * v
            problem.pulse()
    return f, g


def _moved(old: np.ndarray, new: np.ndarray, overshoot: float) -> np.ndarray:
    return np.clip(new + overshoot * np.clip(new - old, -1, 1), -_RANGE, _RANGE)
