"""Covariances of two features as ellipses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def draw_ellipses(ax: Axes, centers: np.ndarray, covariances: np.ndarray, **style: Any) -> None:
    """Draw the curves at one standard deviation. A singular covariance gives a line."""
    variances, directions = np.linalg.eigh(covariances)
    factors = directions * np.sqrt(variances.clip(0))[:, None, :]
    outlines = (factors @ np.stack([np.cos(_TURN), np.sin(_TURN)])).transpose(0, 2, 1)
    ax.add_collection(PolyCollection(list(centers[:, None] + outlines), **style))
    ax.autoscale_view()
