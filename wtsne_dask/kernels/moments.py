"""Each unit's mean and a triangular factor of its covariance."""

from typing import NamedTuple

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.units.packed import PackedUnits

BLOCK = 128  # rows folded into the factor at a time; they stay in the first-level cache


class Moments(NamedTuple):
    """The true mean is mean + mean_residual; factor @ factor.T is the plain covariance."""

    mean: np.ndarray  # (units, d)
    mean_residual: np.ndarray  # (units, d), what rounding took from a mean far from zero
    factor: np.ndarray  # (units, d, d), lower triangular with no negative diagonal entry
    count: np.ndarray  # type: ignore[assignment]  # (units,) int64, rows of positive weight
    n_eff: np.ndarray  # (units,) Kish's effective sample size


def unit_moments(packed: PackedUnits) -> Moments:
    """Return the weighted moments of every unit."""
    n, d = len(packed.offsets) - 1, packed.samples.shape[1]
    moments = Moments(
        np.zeros((n, d)), np.zeros((n, d)), np.zeros((n, d, d)), np.zeros(n, np.int64), np.zeros(n)
    )
    _fill_moments(
        np.ascontiguousarray(packed.samples, np.float64),
        np.ascontiguousarray(packed.weight, np.float64),
        np.ascontiguousarray(packed.offsets, np.int64),
        *moments,
    )
    return moments


def covariance_factors(
    moments: Moments, covariance: str = "full", unbiased: bool = True
) -> np.ndarray:
    """Return factors of the matrices that the Gaussian method compares."""
    factor = moments.factor
    if unbiased and covariance != "correlation":
        count = moments.count
        factor = factor * np.sqrt(count / np.maximum(count - 1, 1))[:, None, None]
    if covariance == "full":
        return factor
    spread = np.sqrt(np.einsum("uij,uij->ui", factor, factor))[:, :, None]
    identity = np.eye(factor.shape[1])
    if covariance == "diagonal":
        return spread * identity
    # A constant feature's row and column of the factor are zero, so its 1 touches no other.
    return np.where(spread > 0, factor / np.where(spread > 0, spread, 1), identity)


@kernel()
def _fill_moments(
    samples: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    mean: np.ndarray,
    residual: np.ndarray,
    factor: np.ndarray,
    count: np.ndarray,
    n_eff: np.ndarray,
) -> None:
    d = samples.shape[1]
    block = np.empty((d, BLOCK))
    for unit in range(len(offsets) - 1):
        start, stop = offsets[unit], offsets[unit + 1]
        heaviest = start
        for row in range(start, stop):
            count[unit] += weight[row] > 0
            if weight[row] > weight[heaviest]:
                heaviest = row
        if count[unit] == 0:
            continue
        total = squares = 0.0
        for row in range(start, stop):
            relative = weight[row] / weight[heaviest]
            total += relative
            squares += relative * relative
        n_eff[unit] = total * total / squares

        # Starting from one of the rows makes the mean of a constant column exact.
        for j in range(d):
            mean[unit, j] = samples[heaviest, j]
        for refined in (False, True):
            for row in range(start, stop):
                if weight[row] > 0:
                    share = weight[row] / weight[heaviest] / total
                    for j in range(d):
                        residual[unit, j] += share * (samples[row, j] - mean[unit, j])
            if not refined:
                for j in range(d):
                    mean[unit, j] += residual[unit, j]
                    residual[unit, j] = 0.0

        size = 0
        for row in range(start, stop):
            if weight[row] > 0:
                root = np.sqrt(weight[row] / weight[heaviest] / total)
                for j in range(d):
                    block[j, size] = root * (samples[row, j] - mean[unit, j] - residual[unit, j])
                size += 1
            if size == BLOCK or row == stop - 1:
                _fold(factor[unit], block, size)
                size = 0


@kernel(fastmath={"reassoc", "contract"})
def _dot(block: np.ndarray, j: int, k: int, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += block[j, i] * block[k, i]
    return total


@kernel()
def _fold(factor: np.ndarray, block: np.ndarray, size: int) -> None:
    """Fold the block's first samples into the factor by Householder reflections.

    This is a QR decomposition of the centred, weighted rows. A root of their covariance would
    turn a rounding error of 1e-16 into a spread of 1e-8 wherever the covariance is singular.
    """
    d = len(factor)
    for j in range(d):
        added = _dot(block, j, j, size)
        if added < 1e-300:
            continue
        before = factor[j, j]
        after = np.sqrt(before * before + added)
        factor[j, j] = after
        for k in range(j + 1, d):
            old = factor[k, j]
            factor[k, j] = (before * old + _dot(block, j, k, size)) / after
            step = (old + factor[k, j]) / (before + after)
            for i in range(size):
                block[k, i] -= step * block[j, i]
