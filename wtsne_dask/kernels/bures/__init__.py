"""Squared Bures distances between covariances C = LLᵀ, from stacks of factors L."""

import numpy as np


def bures_pairs(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Bures² of a[first[i]] and b[second[i]]."""
    x, y = a[first], b[second]
    flat = (x - y).reshape(len(x), a.shape[1] ** 2)
    lead = flat[np.arange(len(x)), (flat != 0).argmax(1)]
    swap = (lead < 0)[:, None, None]
    x, y = np.where(swap, y, x), np.where(swap, x, y)
    left, _, right = np.linalg.svd(y.transpose(0, 2, 1) @ x)
    return np.where(lead == 0, 0, ((x - y @ (left @ right)) ** 2).sum((1, 2)))


def bures_tile(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Bures² of every factor in a with every factor in b."""
    first, second = np.indices((len(a), len(b))).reshape(2, -1)
    return bures_pairs(a, b, first, second).reshape(len(a), len(b))


def bures_triangle(a: np.ndarray) -> np.ndarray:
    """Return the matrix of Bures² within a, solving each unordered pair once."""
    first, second = np.triu_indices(len(a), 1)
    squared = np.zeros((len(a), len(a)))
    squared[first, second] = squared[second, first] = bures_pairs(a, a, first, second)
    return squared
