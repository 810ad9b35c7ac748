"""Warnings about data that can be mapped, but perhaps not as the user thinks."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wtsne_dask.errors import listed
from wtsne_dask.tables.cells.dates import looks_like_date
from wtsne_dask.tables.cells.keys import loosely
from wtsne_dask.tables.formats.sheet import TOTAL_WORDS
from wtsne_dask.tables.prepare.cleaning import LOST, USED, Cleaner
from wtsne_dask.units.keys import spell

# A feature's share of a squared distance goes with the square of this: about 0.1%.
_FAINT = 0.03


def on_dropped_rows(cleaner: Cleaner) -> list[str]:
    """Report the rows that were dropped without being asked for."""
    lost = {why: count for why, count in (+cleaner.dropped).items() if not why.startswith("where")}
    if not lost:
        return []
    reasons = ", ".join(f"{why}: {count:,}" for why, count in lost.items())
    gaps = ", ".join(f"{name!r} ({count:,})" for name, count in (+cleaner.gaps).most_common(3))
    return [
        f"Dropped {sum(lost.values()):,} of {cleaner.rows_read:,} rows ({reasons})."
        + (f" Most gaps are in {gaps}." if "missing feature" in lost else "")
    ]


def on_dropped_units(ids: pa.Array, fates: np.ndarray, min_samples: int) -> list[str]:
    """Name the units that lost most or all of their rows."""
    used, lost = fates[:, USED], fates[:, LOST]
    cases = {
        "Units that lost all their rows and are left out": (used == 0) & (lost > 0),
        "Units that --where leaves without rows": (used == 0) & (lost == 0),
        f"Units left out with fewer than {min_samples} rows": (used > 0) & (used < min_samples),
        "Units that lost most of their rows": (used >= min_samples) & (lost > used),
    }
    return [
        f"{case}: {listed(ids.filter(which), 10)}." for case, which in cases.items() if which.any()
    ]


def on_codes(cleaner: Cleaner) -> list[str]:
    """Point out undeclared missing codes, in one warning for the columns that share them."""
    columns = defaultdict(list)
    for name, extremes in (cleaner.extremes | cleaner.side_extremes).items():
        if likely := extremes.likely_codes():
            columns[",".join(map(spell, likely))].append(name)
    warnings = []
    for codes, names in columns.items():
        scope = "" if names == list(cleaner.extremes) else f"{','.join(names)}="
        warnings.append(
            f"In {listed(names)}, the values {codes} stand apart and look like codes for missing "
            f"answers. If they are, declare them: --missing-codes={shlex.quote(scope + codes)}"
        )
    return warnings


def on_spread(features: Sequence[str], deviation: np.ndarray, scaled: bool) -> list[str]:
    """Point out features that hardly count."""
    names, warnings = np.array(features, object), []
    if (constant := deviation == 0).any():
        warnings.append(f"Constant features add nothing to the map: {listed(names[constant])}.")
    if not scaled and (faint := ~constant & (deviation < _FAINT * deviation.max())).any():
        warnings.append(
            f"Almost no say in the distances: {listed(names[faint])}, with under {_FAINT:.0%} of "
            f"the spread of {names[deviation.argmax()]!r}. --scale standard evens that out."
        )
    return warnings


def on_spelling(columns: Mapping[str, np.ndarray], key: Sequence[str]) -> list[str]:
    """Point out ids and labels that are taken literally, but may not be meant so."""
    warnings = []
    for column, values in columns.items():
        distinct = pa.array(values, pa.string()).unique()
        coded = loosely(distinct).dictionary_encode()
        codes = coded.indices.to_numpy()
        if len(coded.dictionary) < len(distinct):
            alike = distinct.filter(codes == np.bincount(codes).argmax())
            warnings.append(
                f"In {column!r}, {listed(alike)} count as different values. "
                "Spell them alike if they are the same."
            )
        if column not in key:
            continue
        totals = pc.is_in(coded.dictionary, loosely(pa.array(TOTAL_WORDS))).take(codes)
        if totals.true_count:
            warnings.append(
                f"In {column!r}, {listed(distinct.filter(totals))} looks like a total row, but is "
                "read as data. --where can leave it out."
            )
        first = distinct[0].as_py()
        if looks_like_date(first) and not re.match(r"\d{4}-\d\d-\d\d", first):
            warnings.append(
                f"The dates in {column!r}, such as {first!r}, become ids as they are spelled. "
                "Write them as 2024-01-31 to have them sort by time."
            )
    return warnings
