"""One step of openTSNE's gradient descent, to the bit, without its temporary arrays."""

import numpy as np

from wtsne_dask.kernels.jit import kernel

_LEAST_GAIN = 0.01
_LONGEST_STEP = 5.0


@kernel()
def take_step(
    points: np.ndarray,
    gradient: np.ndarray,
    step: np.ndarray,
    gains: np.ndarray,
    rate: float,
    momentum: float,
) -> None:
    """Move the points and centre them. `step` and `gains` carry over from the last step.

    A coordinate's gain grows while it keeps going downhill, and shrinks once it overshoots.
    """
    n, dims = points.shape
    slopes, steps, flat_gains = gradient.reshape(-1), step.reshape(-1), gains.reshape(-1)
    for at in range(n * dims):
        slope, before, gain = slopes[at], steps[at], flat_gains[at]
        downhill = ((before > 0) != (slope > 0)) | ((before < 0) != (slope < 0))
        flat_gains[at] = gain = gain + 0.2 if downhill else gain * 0.8 + _LEAST_GAIN
        steps[at] = momentum * before - rate * gain * slope
    solid = dims == 3
    x = y = z = 0.0
    for i in range(n):
        squared = step[i, 0] ** 2 + step[i, 1] ** 2 + (step[i, 2] ** 2 if solid else 0.0)
        if squared > _LONGEST_STEP**2:
            length = np.sqrt(squared)
            for axis in range(dims):
                step[i, axis] = step[i, axis] / length * _LONGEST_STEP
        x, y = x + (points[i, 0] + step[i, 0]), y + (points[i, 1] + step[i, 1])
        z += points[i, 2] + step[i, 2] if solid else 0.0
    x, y, z = x / n, y / n, z / n
    for i in range(n):
        points[i, 0] = points[i, 0] + step[i, 0] - x
        points[i, 1] = points[i, 1] + step[i, 1] - y
        if solid:
            points[i, 2] = points[i, 2] + step[i, 2] - z
