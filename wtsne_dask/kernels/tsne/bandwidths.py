"""Gaussians of a given perplexity over each unit's neighbours."""

import math

import numpy as np

from wtsne_dask.kernels.jit import kernel

_TOLERANCE, _MOST_STEPS, _LONGEST_STEP = 1e-8, 200, 2.0


@kernel()
def fit_gaussians(
    excess: np.ndarray, perplexity: float, bisect: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's probabilities, in proportion to exp(−β·excess), and their entropy.

    A row holds squared distances, moved and scaled to run from 0 to 1. Where more of them are 0
    than the perplexity allows, those share all the weight.

    Newton's method takes far fewer steps than bisection. But bisection stops where openTSNE's
    does, and a seeded map depends on those last digits.
    """
    weights, entropies = np.empty(excess.shape), np.empty(len(excess))
    for row in range(len(excess)):
        if bisect:
            entropies[row], total = _by_bisection(excess[row], math.log(perplexity), weights[row])
        else:
            entropies[row], total = _by_newton(excess[row], math.log(perplexity), weights[row])
        weights[row] /= total
    return weights, entropies


@kernel()
def _by_bisection(excess: np.ndarray, wanted: float, weights: np.ndarray) -> tuple[float, float]:
    beta, low, high = 0.5, 0.0, math.inf
    entropy = total = 0.0
    for _ in range(_MOST_STEPS):
        entropy, total = _weigh(excess, beta, weights)[:2]
        if abs(entropy - wanted) <= _TOLERANCE:
            break
        low, high = (beta, high) if entropy > wanted else (low, beta)
        beta = 2 * beta if high == math.inf else (low + high) / 2
    return entropy, total


@kernel()
def _by_newton(excess: np.ndarray, wanted: float, weights: np.ndarray) -> tuple[float, float]:
    log_beta, low, high = 2.0, -math.inf, math.inf
    entropy = total = 0.0
    for _ in range(_MOST_STEPS // 2):
        entropy, total, variance = _weigh(excess, math.exp(log_beta), weights)
        surplus = entropy - wanted
        if abs(surplus) < _TOLERANCE:
            break
        low, high = (log_beta, high) if surplus > 0 else (low, log_beta)
        # The entropy falls with log β at the rate of the energies' variance.
        log_beta += min(max(surplus / max(variance, 1e-300), -_LONGEST_STEP), _LONGEST_STEP)
        if not low < log_beta < high:
            log_beta = (low + high) / 2
    return entropy, total


@kernel()
def _weigh(excess: np.ndarray, beta: float, weights: np.ndarray) -> tuple[float, float, float]:
    """Set the weights. Return their entropy, their sum, and the variance of the energies."""
    total = first = second = 0.0
    for j in range(len(excess)):
        energy = beta * excess[j]
        weights[j] = weight = math.exp(-energy)
        total += weight
        first += weight * energy
        second += weight * energy * energy
    mean = first / total
    return math.log(total) + mean, total, second / total - mean * mean
