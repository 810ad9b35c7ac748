"""A unit's spreads and correlations, read off its covariance."""

import numpy as np


def sample_positions(count: int, most: int) -> np.ndarray:
    """Return all positions or a fixed random choice of them, ascending."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def spreads(covariance: np.ndarray) -> np.ndarray:
    """Return the standard deviations in a stack of covariances."""
    return np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))


def correlations(covariance: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlations of features first[i] and second[i]: NaN where one is constant."""
    scale = np.sqrt(covariance[..., first, first]) * np.sqrt(covariance[..., second, second])
    undefined = np.full(scale.shape, np.nan)
    ratio = np.divide(covariance[..., first, second], scale, out=undefined, where=scale > 0)
    return np.clip(ratio, -1, 1)
