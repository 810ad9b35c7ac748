"""Units as tasks see them: ids and moments at hand, samples on demand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wtsne_dask.errors import InputError
from wtsne_dask.kernels.moments import Moments, unit_moments
from wtsne_dask.kernels.ragged import Ragged
from wtsne_dask.store.layout import LARGEST_VALUE, SMALLEST_SCALE
from wtsne_dask.store.rows import JoinedRows, Rows


@dataclass(frozen=True, eq=False)
class Catalog:
    """All that is needed to measure any pair of these units."""

    ids: np.ndarray
    moments: Moments
    rows: Rows

    def __len__(self) -> int:
        return len(self.ids)

    def followed_by(self, other: "Catalog") -> "Catalog":
        """Return both sets of units as one."""
        return Catalog(
            np.concatenate([self.ids, other.ids]),
            join_moments([self.moments, other.moments]),
            JoinedRows(self.rows, len(self), other.rows),
        )


def cut_moments(moments: Moments, units: slice | np.ndarray) -> Moments:
    """Return the moments of some units."""
    return Moments(*(part[units] for part in moments))


def join_moments(parts: Sequence[Moments]) -> Moments:
    """Return the moments of consecutive blocks of units as one."""
    return Moments(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def checked_moments(ragged: Ragged, ids: np.ndarray) -> Moments:
    """Return the units' moments, or refuse values from which no right distance could come."""
    samples, weight, offsets = ragged
    starts = offsets[:-1]
    largest = np.maximum.reduceat(np.abs(samples).ravel(), starts * samples.shape[1])
    total = np.add.reduceat(weight, starts)
    problems = {
        "a missing or infinite value. read_units finds such rows": ~np.isfinite(largest),
        f"values beyond ±{LARGEST_VALUE:g}. Rescale the features": largest > LARGEST_VALUE,
        f"only values within ±{SMALLEST_SCALE:g}. Rescale the features": (
            (largest > 0) & (largest < SMALLEST_SCALE)
        ),
        "a negative, missing or infinite weight. Correct the weights": (
            ~np.isfinite(total) | (np.minimum.reduceat(weight, starts) < 0)
        ),
        "no weight at all. Drop it with select_units": total == 0,
    }
    for problem, affected in problems.items():
        if affected.any():
            raise InputError(f"Unit {ids[np.argmax(affected)]!r} has {problem}.")
    return unit_moments(ragged)
