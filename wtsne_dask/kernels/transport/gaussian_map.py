"""The potentials that would be optimal if both clouds were Gaussian.

With B·Cy·B = Cx they are xᵀB⁻¹x and yᵀBy. Adding them to −2x·y changes no plan's rank, and
leaves a cost that is small only between points that the Gaussian map brings close.
"""

from typing import Any

import numpy as np

from wtsne_dask.kernels.simd import (
    LANES,
    inner,
    lane_sum,
    load,
    offset,
    splat,
    store,
)
from wtsne_dask.kernels.transport.products import Side

_RIDGE = 1e-9  # of the total variance, so that singular covariances have a map too


@inner
def gaussian_potentials(x: Side, y: Side, squares: Any) -> None:
    """Set the duals of two centred sides. `squares` is room for four d × d matrices."""
    d, x_factor = x.d, squares
    y_factor, axes = offset(squares, d * d), offset(squares, 2 * d * d)
    lengths = offset(squares, 3 * d * d)
    _factor(x, x_factor)
    _factor(y, y_factor)
    # The rows of LxᵀLy, once rotated to be orthogonal, are the eigenvectors of LyᵀCxLy.
    for k in range(d):
        for r in range(d):
            total = 0.0
            for s in range(max(k, r), d):
                total += x_factor[s * d + k] * y_factor[s * d + r]
            axes[k * d + r] = total
    _orthogonalise(axes, d, lengths)
    # Make the rows of `forward` a factor of B⁻¹, and those of `axes` a factor of B.
    forward = x_factor
    for k in range(d):
        length = np.sqrt(lengths[k])
        for r in range(d):
            total = 0.0
            for s in range(r + 1):
                total += y_factor[r * d + s] * axes[k * d + s]
            forward[k * d + r] = total / (length * np.sqrt(length))
        for r in range(d - 1, -1, -1):
            total = axes[k * d + r] / np.sqrt(length)
            for s in range(r + 1, d):
                total -= y_factor[s * d + r] * axes[k * d + s]
            axes[k * d + r] = total / y_factor[r * d + r]
    _mapped_norms(x, forward)
    _mapped_norms(y, axes)


@inner
def _factor(side: Side, factor: Any) -> None:
    """Set the lower triangle to the Cholesky factor of the covariance."""
    points, mass, width, d, trace = side.points, side.mass, side.width, side.d, 0.0
    for r in range(d):
        for s in range(r + 1):
            total = splat(0.0)
            for i in range(0, width, LANES):
                total += load(points, r * width + i) * load(mass, i) * load(points, s * width + i)
            factor[r * d + s] = lane_sum(total)
        trace += factor[r * d + r]
    for r in range(d):
        factor[r * d + r] += _RIDGE * trace
        for s in range(r + 1):
            rest = factor[r * d + s]
            for k in range(s):
                rest -= factor[r * d + k] * factor[s * d + k]
            factor[r * d + s] = np.sqrt(rest) if s == r else rest / factor[s * d + s]


@inner
def _orthogonalise(rows: Any, d: int, squares: Any) -> None:
    """Rotate the rows until they are nearly orthogonal (Jacobi), and set their squared norms."""
    for r in range(d):
        squares[r] = _dot(rows, r, r, d)
    for _ in range(8):
        settled = True
        for r in range(d):
            for s in range(r):
                overlap = _dot(rows, r, s, d)
                if overlap * overlap > 1e-4 * squares[r] * squares[s]:
                    settled = False
                    half = (squares[s] - squares[r]) / (2 * overlap)
                    tangent = np.copysign(1.0, half) / (abs(half) + np.sqrt(1 + half * half))
                    cosine = 1 / np.sqrt(1 + tangent * tangent)
                    for k in range(d):
                        u, v = rows[r * d + k], rows[s * d + k]
                        rows[r * d + k] = cosine * (u - tangent * v)
                        rows[s * d + k] = cosine * (v + tangent * u)
                    squares[r], squares[s] = _dot(rows, r, r, d), _dot(rows, s, s, d)
        if settled:
            break


@inner
def _dot(rows: Any, r: int, s: int, d: int) -> float:
    total = 0.0
    for k in range(d):
        total += rows[r * d + k] * rows[s * d + k]
    return total


@inner
def _mapped_norms(side: Side, mapping: Any) -> None:
    points, width, d = side.points, side.width, side.d
    for i in range(0, width, LANES):
        total = splat(0.0)
        for r in range(d):
            image = splat(0.0)
            for k in range(d):
                image += load(points, k * width + i) * mapping[r * d + k]
            total += image * image
        store(side.dual, i, total)
