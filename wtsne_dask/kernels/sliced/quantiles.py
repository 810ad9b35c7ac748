"""A unit's summary: the mean of each quantile bin of its centred samples, along every line."""

import numpy as np

from wtsne_dask.kernels.jit import kernel
from wtsne_dask.kernels.sliced.directions import bin_edges, directions, layout
from wtsne_dask.units.packed import PackedUnits

_VALUES_PER_PASS = 2**19
_ROWS_IN_CACHE = 512


def quantile_vectors(packed: PackedUnits) -> np.ndarray:
    """Return a vector per unit, scaled so that the squared distance of two is their shape²."""
    n, d = len(packed.offsets) - 1, packed.samples.shape[1]
    lines, (bases, bins) = directions(d), layout(d)
    edges = bin_edges(bins)
    vectors = np.empty((n, len(lines), bins))
    for unit in range(n):
        columns, weight = _centred(*packed.unit(unit))
        alike = bool((weight == 1).all())
        step = max(1, _VALUES_PER_PASS // len(weight))
        for start in range(0, len(lines), step):
            values = _project(lines[start : start + step], columns)
            if alike:  # sorting values is several times faster than finding their order
                values.sort()
                masses = weight[None]
            else:
                order = values.argsort()
                values, masses = np.take_along_axis(values, order, 1), weight[order]
            _bin_means(values, masses, edges * weight.sum(), vectors[unit, start : start + step])
    vectors *= np.sqrt(np.diff(edges) / bases)
    return vectors.reshape(n, -1)


def _centred(samples: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that count as columns about their mean, and weights of at most 1."""
    weight = weight / weight.max()
    columns, weight = np.ascontiguousarray(samples[weight > 0].T), weight[weight > 0]
    # From one of the rows first, so that an offset costs no digits and a constant leaves zeros.
    columns -= columns[:, [weight.argmax()]]
    columns -= (columns * weight).sum(axis=1, keepdims=True) / weight.sum()
    return columns, weight


@kernel()
def _project(lines: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return lines @ columns. BLAS would give other bits with another number of threads."""
    values = np.zeros((len(lines), columns.shape[1]))
    for start in range(0, columns.shape[1], _ROWS_IN_CACHE):
        for line in range(len(lines)):
            out = values[line, start : start + _ROWS_IN_CACHE]
            for f in range(len(columns)):
                share, column = lines[line, f], columns[f, start : start + _ROWS_IN_CACHE]
                for i in range(len(out)):
                    out[i] += share * column[i]
    return values


@kernel()
def _bin_means(values: np.ndarray, masses: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Average each sorted row between the edges, splitting a sample that lies across one.

    `masses` has a row for each row of values, or one for all.
    """
    last = values.shape[1] - 1
    for line in range(len(values)):
        value, mass = values[line], masses[min(line, len(masses) - 1)]
        i, reached = 0, mass[0]
        for number in range(len(edges) - 1):
            low, high = edges[number], edges[number + 1]
            # Counting from the bin's first value keeps a bin within one tie exact.
            first, above = value[i], 0.0
            while reached < high and i < last:
                i += 1
                above += (value[i] - first) * min(mass[i], high - reached)
                reached += mass[i]
            out[line, number] = first + above / (high - low)
