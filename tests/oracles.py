"""Distances worked out the slow, plain way, by POT and SciPy."""

import numpy as np
import ot
from scipy.spatial.distance import cdist


def blend(mean2, shape2, lam):
    return np.sqrt((2 - 4 * (lam - 0.5) ** 2) * ((1 - lam) * mean2 + lam * shape2))


def transport_cost(x, y, a=None, b=None, p=2):
    a, b = (np.ones(len(z)) if w is None else np.array(w, float) for z, w in ((x, a), (y, b)))
    cost = cdist(x, y) ** p
    top = cost.max() or 1
    value, log = ot.emd2(a / a.sum(), b / b.sum(), cost / top, numItermax=10**8, log=True)
    assert log["result_code"] == 1
    return value * top


def bures2(x, y, a=None, b=None):
    """From the singular values of the data, which stay accurate for singular covariances."""

    def factor(z, w):
        w = np.ones(len(z)) if w is None else np.asarray(w, float)
        centred = z - np.average(z, axis=0, weights=w)
        rows = centred * np.sqrt(w / w.sum() * len(z) / max(len(z) - 1, 1))[:, None]
        return np.linalg.qr(rows, mode="r")

    f, g = factor(x, a), factor(y, b)
    return max((f**2).sum() + (g**2).sum() - 2 * np.linalg.norm(f @ g.T, "nuc"), 0)


def distance(x, y, a=None, b=None, method="gaussian", lam=0.5, p=2):
    if p != 2:
        return transport_cost(x, y, a, b, p) ** (1 / p)
    mx, my = np.average(x, axis=0, weights=a), np.average(y, axis=0, weights=b)
    shape2 = bures2(x, y, a, b) if method == "gaussian" else transport_cost(x - mx, y - my, a, b)
    return blend(((mx - my) ** 2).sum(), shape2, lam)


def matrix(clouds, weights=None, **options):
    weights = weights or [None] * len(clouds)
    upper = np.zeros((len(clouds),) * 2)
    for i, j in zip(*np.triu_indices(len(clouds), 1), strict=True):
        upper[i, j] = distance(clouds[i], clouds[j], weights[i], weights[j], **options)
    return upper + upper.T


def nearest(distances, k):
    distances = np.array(distances)
    np.fill_diagonal(distances, np.inf)
    index = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return index, np.take_along_axis(distances, index, axis=1)
