"""The optimiser's schedules, and the descent that follows them."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.tsne.step import take_step
from wtsne_dask.maps.initialisation import group_means, spectral_layout
from wtsne_dask.maps.objective import Objective
from wtsne_dask.options.mapping import MapOptions
from wtsne_dask.progress import bar

_START_SPREAD = 1e-4
_JITTER = 0.01


class Phase(NamedTuple):
    """A phase of the descent. The rate multiplies `Objective.gradient`."""

    iterations: int
    exaggeration: float
    momentum: float
    rate: float


def phases_of(options: MapOptions, n: int) -> list[Phase]:
    """Return the early exaggeration and the main phase."""
    if options.schedule == "paper":
        # The paper's 200, which would keep a small map from settling, in our coordinates.
        rate = min(200, n / 2) * 4 / (3 - options.q)
        return [Phase(250, 12, 0.5, rate), Phase(750, 1, 0.8, rate)]
    return [Phase(250, 12, 0.8, n / 12), Phase(500, 1, 0.8, n)]  # openTSNE's defaults


def starting_layout(objective: Objective, component: np.ndarray, options: MapOptions) -> np.ndarray:
    """Return the schedule's first layout, at no particular scale."""
    if options.schedule == "paper":
        return np.random.default_rng([options.seed, 1]).normal(size=(len(component), options.dims))
    return spectral_layout(objective, component, options.dims)


def descend(
    objective: Objective, layout: np.ndarray, duplicates: np.ndarray, options: MapOptions
) -> np.ndarray:
    """Optimise a layout. Units that share a number in `duplicates` move as one."""
    tied = duplicates.max() + 1 < len(duplicates)
    rng = np.random.default_rng(options.seed)
    phases = phases_of(options, len(layout))

    def together(rows: np.ndarray) -> np.ndarray:
        return group_means(rows, duplicates) if tied else rows

    def restart(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        centred = points - points.mean(axis=0)
        jittered = centred / (centred.std() or 1) + rng.normal(0, _JITTER, points.shape)
        return together(_START_SPREAD * jittered), np.zeros(points.shape), np.ones(points.shape)

    points, step, gains = restart(layout)
    with bar("map", sum(phase.iterations for phase in phases)) as progress:
        for phase in phases:
            # Exaggeration shrinks a small or shapeless map almost to a point, and flattens it.
            if points.std() < _START_SPREAD / 2:
                points, step, gains = restart(points)
            for _ in range(phase.iterations):
                gradient = together(objective.gradient(points, phase.exaggeration))
                take_step(points, gradient, step, gains, float(phase.rate), phase.momentum)
                if not progress.n:  # the first step may compile, and is no guide to the time left
                    progress.unpause()
                progress.update()
            # This re-sorts the tree, on whose order the rounding of seeded maps depends.
            objective.gradient(points)
    return points
