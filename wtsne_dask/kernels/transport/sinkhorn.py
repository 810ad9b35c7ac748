"""Rough potentials from a few over-relaxed Sinkhorn sweeps at falling temperature.

Exponentials and logarithms are read off the bits of a float32. They are good to 6%, which moves
a potential by far less than the temperature does.
"""

from typing import Any

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.transport.dual import FAR
from wtsne_dask.kernels.transport.simd import (
    LANES,
    from_bits,
    inner,
    lane_min,
    lane_sum,
    load,
    maximum,
    minimum,
    offset,
    padded,
    splat,
    store,
    to_bits,
)

SCRATCH_LINES = 16
_OCTAVE = 2.0**23  # what doubling a float32 adds to its bits
_ONE = 127 * _OCTAVE
_LOW, _HIGH = _ONE - 50 * _OCTAVE, _ONE + 50 * _OCTAVE  # products of two stay normal numbers


@inner
def warm_potentials(matrix: Any, n: int, m: int, mass: Any, scratch: Any, potential: Any) -> None:
    """Set dual feasible potentials, close to the optimal ones, for the padded cost matrix."""
    width = padded(m)
    f, g, a, b = (
        scratch,
        offset(scratch, width),
        offset(scratch, 2 * width),
        offset(scratch, 3 * width),
    )
    for k in range(width):
        a[k] = mass[k] if k < n else 0.0
        b[k] = mass[n + k] if k < m else 0.0
        f[k] = g[k] = 0.0
    for i in range(n):
        lowest = splat(FAR)
        for j in range(0, width, LANES):
            lowest = minimum(load(matrix, i * width + j), lowest)
        f[i] = lane_min(lowest)
    second = offset(scratch, 4 * width)
    _column_minima(matrix, n, width, f, g, second)
    roots = 0.0
    for j in range(m):
        roots += np.sqrt(second[j] - g[j])
    spacing = (roots / m) ** 2
    sweeps = 10
    if sweeps and 1e-20 < spacing < 1e20:
        for j in range(m, width):
            g[j] = 0.0
        heat = 1.0 * spacing
        for sweep in range(int(sweeps)):
            _sweep(matrix, n, width, scratch, heat, 0.5 if sweep else 0.0)
            heat *= (0.3 / 1.0) ** (1 / sweeps)
        _column_minima(matrix, n, width, f, g, second)
    for i in range(n):
        potential[i] = f[i]
    for j in range(m):
        potential[n + j] = -g[j]
    store(potential, n + m, splat(0.0))


@inner
def _column_minima(matrix: Any, n: int, width: int, f: Any, least: Any, second: Any) -> None:
    """Find the two smallest of cost − f in each column."""
    for j in range(0, width, LANES):
        store(least, j, splat(FAR))
        store(second, j, splat(FAR))
    for i in range(n):
        level = f[i]
        for j in range(0, width, LANES):
            value, lowest = load(matrix, i * width + j) - level, load(least, j)
            store(least, j, minimum(value, lowest))
            store(second, j, minimum(maximum(value, lowest), load(second, j)))


@inner
def _sweep(matrix: Any, n: int, width: int, scratch: Any, heat: float, overshoot: float) -> None:
    """Balance the rows, then the columns, of aᵢbⱼ·2^((fᵢ + gⱼ − cost) / heat), in one reading."""
    f, g, a, b = (
        scratch,
        offset(scratch, width),
        offset(scratch, 2 * width),
        offset(scratch, 3 * width),
    )
    level, received = offset(scratch, 4 * width), offset(scratch, 5 * width)
    sent, block = offset(scratch, 6 * width), offset(scratch, 7 * width)
    rate = np.float32(_OCTAVE / heat)
    for j in range(0, width, LANES):
        store(level, j, load(g, j) * rate + to_bits(load(b, j)))
        store(received, j, splat(np.float32(0)))
    for top in range(0, n, LANES):
        for row in range(0, LANES, 2):
            i = top + row
            own, next_own = f[i] * rate, f[i + 1] * rate
            total = next_total = splat(np.float32(0))
            for j in range(0, width, LANES):
                base = load(level, j)
                entry = _clipped_power(base + own - load(matrix, i * width + j) * rate)
                next_entry = _clipped_power(
                    base + next_own - load(matrix, (i + 1) * width + j) * rate
                )
                store(block, j * LANES + row * LANES, entry)
                store(block, j * LANES + (row + 1) * LANES, next_entry)
                total, next_total = total + entry, next_total + next_entry
            sent[row], sent[row + 1] = lane_sum(total), lane_sum(next_total)
        step = _step(load(sent, 0), overshoot)
        store(f, top, load(f, top) + step / rate)
        store(sent, 0, _clipped_power(step + to_bits(load(a, top))))
        s0, s1, s2, s3 = sent[0], sent[1], sent[2], sent[3]
        s4, s5, s6, s7 = sent[4], sent[5], sent[6], sent[7]
        for j in range(0, width, LANES):
            at = offset(block, j * LANES)
            total = load(received, j) + load(at, 0) * s0 + load(at, 8) * s1
            total = total + load(at, 16) * s2 + load(at, 24) * s3 + load(at, 32) * s4
            store(received, j, total + load(at, 40) * s5 + load(at, 48) * s6 + load(at, 56) * s7)
    for j in range(0, width, LANES):
        step = _step(load(received, j) / maximum(load(b, j), 1e-15), overshoot)
        store(g, j, load(g, j) + step / rate)


@kernel(inline="always")
def _clipped_power(bits: Any) -> Any:
    return from_bits(minimum(maximum(bits, _LOW), _HIGH))


@kernel(inline="always")
def _step(ratio: Any, overshoot: float) -> Any:
    """Return the change of exponent that undoes `ratio`, overshooting only by a little."""
    step = _ONE - to_bits(ratio)
    return step + minimum(maximum(step, -2 * _OCTAVE), 2 * _OCTAVE) * overshoot
