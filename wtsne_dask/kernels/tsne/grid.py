"""Between the points of a flat map and a regular grid, by cubic B-splines."""

import numpy as np

from wtsne_dask.kernels.jit import kernel

f32 = np.float32
REACH = 4  # a point touches this many nodes along each axis
_Four = tuple[np.float32, np.float32, np.float32, np.float32]


@kernel(fastmath=True, inline="always")
def _weights(t: np.float32) -> _Four:
    """Return the shares of four nodes in a point that lies t past the second."""
    s, sixth = f32(1) - t, f32(1 / 6)
    return (
        sixth * s * s * s,
        f32(2 / 3) - t * t * (f32(1) - f32(0.5) * t),
        f32(2 / 3) - s * s * (f32(1) - f32(0.5) * s),
        sixth * t * t * t,
    )


@kernel(fastmath=True, inline="always")
def _slopes(t: np.float32) -> _Four:
    """Return the derivatives of `_weights`."""
    s = f32(1) - t
    return (
        f32(-0.5) * s * s,
        t * (f32(1.5) * t - f32(2)),
        s * (f32(2) - f32(1.5) * s),
        f32(0.5) * t * t,
    )


@kernel(fastmath=True)
def spread(points: np.ndarray, low: np.ndarray, spacing: float, mass: np.ndarray) -> None:
    """Add each point's mass of 1 to the nodes around it. Node (1, 1) lies at `low`."""
    for at in range(len(points)):
        x, y = (points[at, 0] - low[0]) / spacing, (points[at, 1] - low[1]) / spacing
        row, column = np.uint32(x), np.uint32(y)
        down, across = _weights(f32(x - row)), _weights(f32(y - column))
        for i in range(REACH):
            for j in range(REACH):
                mass[np.uint64(row + i), np.uint64(column + j)] += down[i] * across[j]


@kernel(fastmath=True)
def sample(
    points: np.ndarray, low: np.ndarray, spacing: float, field: np.ndarray, push: np.ndarray
) -> float:
    """Write −½ of the field's slope at each point, and return the sum of its values there."""
    total, scale = 0.0, -0.5 / spacing
    for at in range(len(points)):
        x, y = (points[at, 0] - low[0]) / spacing, (points[at, 1] - low[1]) / spacing
        row, column = np.uint32(x), np.uint32(y)
        down, across = _weights(f32(x - row)), _weights(f32(y - column))
        fall, tilt = _slopes(f32(x - row)), _slopes(f32(y - column))
        value = slope_x = slope_y = f32(0)
        for j in range(REACH):
            level = slope = f32(0)
            for i in range(REACH):
                node = field[np.uint64(row + i), np.uint64(column + j)]
                level, slope = level + down[i] * node, slope + fall[i] * node
            value += across[j] * level
            slope_x, slope_y = slope_x + across[j] * slope, slope_y + tilt[j] * level
        total += float(value)
        push[at, 0], push[at, 1] = scale * slope_x, scale * slope_y
    return total


@kernel()
def extent(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest coordinates of a flat map."""
    left = right = points[0, 0]
    bottom = top = points[0, 1]
    for at in range(len(points)):
        x, y = points[at, 0], points[at, 1]
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    return np.array([left, bottom]), np.array([right, top])
