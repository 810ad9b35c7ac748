"""Rough potentials from a few over-relaxed Sinkhorn sweeps at falling temperature.

Exponentials and logarithms are read off the bits of a float32. They are good to 6%, which moves
a potential by far less than the temperature does.
"""

import math
from typing import Any

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.simd import (
    LANES,
    fabs,
    from_bits,
    inner,
    lane_min,
    lane_sum,
    load,
    maximum,
    minimum,
    offset,
    padded,
    rint,
    splat,
    store,
    to_bits,
)
from wtsne_dask.kernels.transport.crossing import COST_SCALE, FAR, Costs, pad_and_transpose

SCRATCH_LINES = 7 + LANES
_FIRST_HEAT, _LAST_HEAT = 2.5, 0.35  # in typical gaps between a target's two cheapest sources
_OVERSHOOT = 0.8
# Without the Gaussian map, the first temperature is at least this share of a typical cost.
_FAR_FIRST_HEAT, _FAR_LAST_HEAT, _FAR_OVERSHOOT = 0.05, 0.25, 0.75
_MOST_TIES, _PATTERN = 5, 0.03  # ties left alone; the size of the pattern, in typical costs
_OCTAVE = 2.0**23  # what doubling a float32 adds to its bits
_ONE = 127 * _OCTAVE
_LOW, _HIGH = _ONE - 50 * _OCTAVE, _ONE + 50 * _OCTAVE  # products of two stay normal numbers


@inner
def warm_potentials(costs: Costs, n: int, m: int, mass: Any, far: bool, potential: Any) -> None:
    """Set dual feasible potentials that are close to the optimal ones. Needs n ≤ m.

    If those may be `far` from zero, the sweeps start hotter, where they take longer steps.
    """
    matrix, width = costs.by_source, padded(m)
    f, g, a, b, second = _lines(costs, width)
    for k in range(width):
        a[k] = mass[k] if k < n else 0.0
        b[k] = mass[n + k] if k < m else 0.0
        f[k] = 0.0
    gap, sweeps = _minima(matrix, n, m, f, g, second), int(2 * math.log2(n) - 3)
    tied = far and _tied_sources(costs, n, m, f, second) > _MOST_TIES
    if tied:
        pattern = _PATTERN * (_typical_cost(matrix, n, m, f, g) or COST_SCALE / 100)
        _break_ties(costs, n, m, pattern, second)
        gap = min(_minima(matrix, n, m, f, g, second), pattern / 20)
    if sweeps > 0 and 1e-20 < gap < 1e20:
        for j in range(m, width):
            g[j] = 0.0
        first, last, overshoot = _FIRST_HEAT, _LAST_HEAT, _OVERSHOOT
        if far:
            first = max(first, _FAR_FIRST_HEAT * _typical_cost(matrix, n, m, f, g) / gap)
            last, overshoot = _FAR_LAST_HEAT, _FAR_OVERSHOOT
            sweeps += int(3 * math.log2(min(first / _FIRST_HEAT, 1e9)) + 2 * math.log2(m / n))
        if tied:  # many plans are then as good, and the simplex needs less help
            sweeps = (sweeps + 1) // 2
        heat, cooling = first * gap, (last / first) ** (1 / sweeps)
        for sweep in range(sweeps):
            _sweep(costs, n, width, heat, overshoot if sweep else 0.0)
            heat *= cooling
        _column_minima(matrix, n, width, f, g, second)
    for i in range(n):
        potential[i] = f[i]
    for j in range(m):
        potential[n + j] = -g[j]
    store(potential, n + m, splat(0.0))  # vectors read past the last node


@inner
def _minima(matrix: Any, n: int, m: int, f: Any, g: Any, second: Any) -> float:
    """Set f and g to the rows' and then the columns' minima.

    Return the typical gap between a target's two cheapest sources.
    """
    width = padded(m)
    for i in range(n):
        lowest = splat(FAR)
        for j in range(0, width, LANES):
            lowest = minimum(load(matrix, i * width + j), lowest)
        f[i] = lane_min(lowest)
    _column_minima(matrix, n, width, f, g, second)
    roots = 0.0  # a mean of roots is robust to both outliers and ties
    for j in range(m):
        roots += math.sqrt(second[j] - g[j])
    return (roots / m) * (roots / m)


@inner
def _tied_sources(costs: Costs, n: int, m: int, f: Any, second: Any) -> float:
    """Return how many sources are as cheap as the second cheapest, in a few targets' mean."""
    count, height = 0, padded(n)
    for k in range(LANES):
        j = (2 * k + 1) * m // (2 * LANES)
        for i in range(n):
            count += costs.by_target[j * height + i] - f[i] <= second[j]
    return count / LANES


@inner
def _break_ties(costs: Costs, n: int, m: int, size: float, factors: Any) -> None:
    """Add a fixed, irregular pattern to the costs: among equal ones, the simplex would wander."""
    width = padded(m)
    for j in range(width):
        factors[j] = math.sqrt(j + 1.5)
    for top in range(0, n, LANES):
        for i in range(top, min(top + LANES, n)):
            row, factor = offset(costs.by_source, i * width), 3 + 61 * (0.618034 * i % 1)
            for j in range(0, width, LANES):
                turns = load(factors, j) * factor
                store(row, j, load(row, j) + fabs(turns - rint(turns)) * (2 * size))
        pad_and_transpose(costs, top, n, m)


@kernel(inline="always")
def _typical_cost(matrix: Any, n: int, m: int, f: Any, g: Any) -> float:
    """Return the squared mean root of reduced costs, of one arc in each column."""
    roots, i, width, step = 0.0, 0, padded(m), int(0.618 * n)
    for j in range(m):
        roots += math.sqrt(abs(matrix[i * width + j] - f[i] - g[j]))
        i += step - n if i + step >= n else step
    return (roots / m) * (roots / m)


@kernel(inline="always")
def _lines(costs: Costs, width: int) -> tuple[Any, Any, Any, Any, Any]:
    """Return where the potentials f and g and the masses a and b are, and where scratch starts."""
    f, a = costs.line, offset(costs.line, 2 * width)
    return f, offset(f, width), a, offset(a, width), offset(a, 2 * width)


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
def _sweep(costs: Costs, n: int, width: int, heat: float, overshoot: float) -> None:
    """Balance the rows, then the columns, of aᵢbⱼ·2^((fᵢ + gⱼ − cost) / heat), in one reading."""
    f, g, a, b, level = _lines(costs, width)
    matrix, received, sent = costs.by_source, offset(level, width), offset(level, 2 * width)
    block = offset(level, 3 * width)  # the kernel's entries in eight rows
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
                entry = _power(base + own - load(matrix, i * width + j) * rate)
                next_entry = _power(base + next_own - load(matrix, (i + 1) * width + j) * rate)
                store(block, j * LANES + row * LANES, entry)
                store(block, j * LANES + (row + 1) * LANES, next_entry)
                total, next_total = total + entry, next_total + next_entry
            sent[row], sent[row + 1] = lane_sum(total), lane_sum(next_total)
        step = _step(load(sent, 0), overshoot)
        store(f, top, load(f, top) + step / rate)
        store(sent, 0, _power(step + to_bits(load(a, top))))
        s0, s1, s2, s3 = sent[0], sent[1], sent[2], sent[3]
        s4, s5, s6, s7 = sent[4], sent[5], sent[6], sent[7]
        for j in range(0, width, LANES):
            at = offset(block, j * LANES)
            total = load(received, j) + load(at, 0) * s0 + load(at, 8) * s1
            total = total + load(at, 16) * s2 + load(at, 24) * s3 + load(at, 32) * s4
            store(received, j, total + load(at, 40) * s5 + load(at, 48) * s6 + load(at, 56) * s7)
    for j in range(0, width, LANES):
        got, wanted = load(received, j), load(b, j)
        store(g, j, load(g, j) + _step(got / maximum(wanted, 1e-15), overshoot) / rate)


@kernel(inline="always")
def _power(bits: Any) -> Any:
    return from_bits(minimum(maximum(bits, _LOW), _HIGH))


@kernel(inline="always")
def _step(ratio: Any, overshoot: float) -> Any:
    """Return the change of exponent that undoes `ratio`, overshooting only by a little."""
    step = _ONE - to_bits(ratio)
    return step + minimum(maximum(step, -2 * _OCTAVE), 2 * _OCTAVE) * overshoot
