"""Which placed units are unlike the map.

A new unit from the mapped population is about as far from its nearest mapped unit as those are
from theirs. So the mapped units' own gaps say what is usual, whatever the method or dimension.
"""

import math

import numpy as np

from wtsne_dask.errors import listed

_FLAGGED = 0.01  # of the mapped population; a map of n < 99 units can only tell 1 in n + 1
_FEWEST_TO_RANK = 19
_FAR = 2  # times the limit: worth a warning, however many units are placed
_FALSE_WARNINGS = 0.01
_SHIFTED = 1.5  # ratio of median gaps from which the new units differ as a group


def unlike_map(
    ids: np.ndarray, gaps: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Flag each new unit by its own gap to the map, given the mapped units' gaps, and warn."""
    from scipy.stats import betabinom, mannwhitneyu

    n = len(usual)
    rank = min(n, math.ceil((1 - _FLAGGED) * (n + 1)))
    limit = np.partition(usual, rank - 1)[rank - 1]
    far = gaps > _FAR * limit
    flagged = gaps > limit if n >= _FEWEST_TO_RANK else far
    # Among many new units a few are flagged by chance. Their number has this distribution.
    many = betabinom.sf(flagged.sum() - 1, len(gaps), n + 1 - rank, rank) < _FALSE_WARNINGS
    new, old = np.median(gaps), np.median(usual)
    shifted = (
        new > _SHIFTED * old
        and mannwhitneyu(gaps, usual, alternative="greater", method="asymptotic").pvalue
        < _FALSE_WARNINGS
    )
    warnings = []
    if (many or shifted) and not far.all():
        farthest = ids[np.argsort(-gaps, kind="stable")[: flagged.sum()]]
        named = f" Flagged as unlike_map: {listed(farthest)}." if flagged.any() else ""
        warnings.append(
            f"New units are unlike the map: their median distance to the nearest mapped unit is "
            f"{new:.3g}, against {old:.3g} among the mapped, and {flagged.sum():,} of "
            f"{len(gaps):,} are beyond {limit:.3g}.{named} Lying beside a mapped unit does not "
            "make them like it; map old and new together to compare them."
        )
    if far.any():
        warnings.append(
            f"Unlike every mapped unit: {listed(ids[far])}. The map has no place for that, and "
            "shows them beside the least distant units."
        )
    return flagged, warnings
