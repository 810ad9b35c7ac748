"""W₂ between near twins: units with nearly the same mass at the same points.

Centring would separate the points that they share, and their distance would be lost in the rounding
of the duals. So they are solved as given, without most of the shared mass, and the distance between
their means is subtracted afterwards.
"""

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.clouds import Clouds, cloud_at
from wtsne_dask.kernels.transport.shared import cancel

_MOST_MOVING = 0.5  # the share of their mass that may have to move between near twins
_LIKE_MASSES = (
    2.0**-9
)  # the summed differences of shares, below which centring seldom gives a proof


@kernel(_nrt=False)
def mark_like_masses(clouds: Clouds, ends: np.ndarray, alike: np.ndarray) -> None:
    """Mark the pairs whose masses differ, but barely: likely near twins, found at little cost."""
    for pair in range(len(alike)):
        x, y = cloud_at(clouds, ends[0, pair]), cloud_at(clouds, ends[1, pair])
        differences, most = 0.0, _LIKE_MASSES * x.total * y.total
        if len(x.mass) == len(y.mass):
            for i in range(len(x.mass)):
                differences += abs(x.mass[i] * y.total - y.mass[i] * x.total)
                if differences > most:
                    break
        alike[pair] = 0 < differences <= most


@kernel()
def squared_shifts(clouds: Clouds, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared distance between each pair's means, or NaN if they are no near twins.

    It comes from the mass that moves, as the means themselves would cancel.
    """
    squared, nodes = np.full(len(first), np.nan), 2 * np.diff(clouds.offsets).max()
    mass, scratch = np.empty(nodes), np.empty(nodes, np.int64)
    for pair in range(len(first)):
        x, y = cloud_at(clouds, first[pair]), cloud_at(clouds, second[pair])
        n, factor = len(x.mass), cancel(x, y, False, mass, scratch)
        if not 0 < factor * mass[:n].sum() < _MOST_MOVING:
            continue
        origin, squared[pair] = x.points[mass[:n].argmax()], 0.0
        for k in range(len(origin)):
            shift = 0.0
            for i in range(n):
                shift += mass[i] * (x.points[i, k] - origin[k])
            for j in range(len(y.mass)):
                shift -= mass[n + j] * (y.points[j, k] - origin[k])
            squared[pair] += (shift * factor) ** 2
    return squared


def centred(whole: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return W₂² less the means' part, or NaN where the subtraction would lose digits."""
    return np.where(shifts < whole / 2, whole - shifts, np.nan)
