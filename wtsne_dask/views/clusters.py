"""Clusters on the map: where each lies, and colours that keep neighbours apart."""

import numpy as np
import pandas as pd

from wtsne_dask.findings.traits import sample_positions
from wtsne_dask.views.coloring import PALETTE, Classes

_MOST_SPACED, _MOST_POINTS = 2_000, 3_000


def cluster_colors(points: np.ndarray, clusters: Classes) -> list[str]:
    """Give each cluster a colour. One that must repeat is the one that is used farthest away."""
    colors = clusters.colors
    if len(colors) <= len(PALETTE):
        return colors
    from scipy.spatial.distance import cdist

    central = central_members(points, clusters.codes)[:_MOST_SPACED]
    some = np.union1d(central, sample_positions(len(points), _MOST_POINTS))
    points, codes = points[some], clusters.codes[some]
    gaps = np.full((len(PALETTE), len(points)), np.inf)  # from each colour to each point
    for cluster in range(len(central)):
        members = codes == cluster
        color = int(gaps[:, members].min(axis=1).argmax())
        gaps[color] = np.minimum(gaps[color], cdist(points[members], points).min(axis=0))
        colors[cluster] = PALETTE[color]
    return colors


def central_members(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each class's member nearest to its median: the median may lie between two parts."""
    known = np.flatnonzero(codes >= 0)
    points, codes = points[known], codes[known]
    medians = pd.DataFrame(points).groupby(codes).transform("median").to_numpy()
    offset = pd.Series(((points - medians) ** 2).sum(axis=1))
    return known[offset.groupby(codes).idxmin().to_numpy()]
