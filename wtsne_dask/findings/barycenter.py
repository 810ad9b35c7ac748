"""The Wasserstein barycentre of Gaussians, from factors of their covariances."""

import numpy as np

_TOLERANCE = 1e-5


def factors_of(covariances: np.ndarray) -> np.ndarray:
    """Return matrices L with LLᵀ = C. Going through correlations spares the small features."""
    spread = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))[:, :, None]
    divisor = np.where(spread > 0, spread, 1)
    values, vectors = np.linalg.eigh(covariances / divisor / divisor.transpose(0, 2, 1))
    root = (vectors * np.sqrt(values.clip(0))[:, None, :]) @ vectors.transpose(0, 2, 1)
    return spread * root


def barycenter(factors: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    """Return a factor of the covariance with the least mean Bures², and its last relative change.

    Each round turns all factors towards the estimate and averages them. That is the usual
    fixed-point iteration, in a form without inverses, so singular covariances do no harm.
    """
    center = factors.mean(axis=0)
    for _ in range(rounds):
        before, center = center, _turned(factors, center).mean(axis=0)
        step, spread = (np.linalg.norm(rows, axis=1) for rows in (center - before, center))
        if (change := float(np.max(step / np.where(spread > 0, spread, 1)))) <= _TOLERANCE:
            break
    return center, change


def bures_to(factors: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Return Bures² from each factor to one."""
    return ((_turned(factors, center) - center) ** 2).sum(axis=(1, 2))


def _turned(factors: np.ndarray, center: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(factors.transpose(0, 2, 1) @ center)
    return factors @ left @ right
