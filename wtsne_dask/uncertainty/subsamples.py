"""A bounded look at the rows, for the checks that every run makes."""

import numpy as np

from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.units.packed import PackedUnits, offsets_of

Sample = tuple[np.ndarray, np.ndarray]  # rows and their weights

VALUES_READ = 2**24  # by one check, unless its very first units are larger


def affordable(source: ScannedUnits, groups: np.ndarray, least: int) -> np.ndarray:
    """Return the leading groups (units, or pairs of them) that fit VALUES_READ."""
    values = source.sizes[groups].reshape(len(groups), -1).sum(1) * source.dimension
    return groups[: max(least, np.count_nonzero(np.cumsum(values) <= VALUES_READ))]


def some_rows(weight: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Return the numbers of at most this many rows of positive weight, without replacement."""
    kept = np.flatnonzero(weight > 0)
    return rng.choice(kept, most, replace=False) if len(kept) > most else kept


def thinned(sample: Sample, most: int, rng: np.random.Generator) -> Sample:
    """Return a sample with at most this many rows."""
    kept = some_rows(sample[1], most, rng)
    return sample[0][kept], sample[1][kept]


def as_packed(samples: list[Sample]) -> PackedUnits:
    """Return the samples as units."""
    rows, weights = zip(*samples, strict=True)
    offsets = offsets_of(np.array([len(weight) for weight in weights]))
    return PackedUnits(np.concatenate(rows), np.concatenate(weights), offsets)


def alternate(packed: PackedUnits) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs (0, 1), (2, 3), … of the units."""
    first = np.arange(0, len(packed.offsets) - 1, 2)
    return first, first + 1
