"""What the separators and quotation marks in some lines of text were meant to be."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from wtsne_dask.tables.cells.numbers import look_numeric
from wtsne_dask.tables.formats.sheet import is_empty, names_any

# Where several fit, the comma may be a decimal mark and the space part of a name.
_SEPARATORS = "\t;,| "
# A column of shapes or free text can pass the csv module's limit, used or not.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


def read_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict)


def detect_separator(lines: list[str], expected: Sequence[str]) -> str:
    """Take the one that cuts the longest run of lines alike, which titles and notes cannot."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = [row for row in read_rows(lines, separator) if not is_empty(row)]
        # A run that starts with the expected names beats any other.
        best, run, headed = (False, 0), 0, False
        for above, row in pairwise([[], *rows]):
            alike = len(above) == len(row) or _filled(above) == _filled(row)
            run = (run + 1 if alike else 1) if len(row) > 1 else 0
            if run == 1:
                headed = names_any(row, expected) or names_any(above, expected)
            best = max(best, (run > 1 and headed, run))
        return best

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][1] else ","  # a single column


def _filled(row: list[str]) -> int:
    """Count the cells up to the last that holds something."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip()), 0)


def swallows_rows(lines: list[str], separator: str, width: int) -> bool:
    """Say whether a row of several lines is malformed, or would be several rows without quotes."""
    try:
        next(read_rows(lines, separator, strict=True))
    except csv.Error:
        return True
    first, *later = (line.rstrip("\n").split(separator) for line in lines)
    return len(first) >= width > 1 and any(_fits(first, row) for row in later if len(row) >= width)


def _fits(row: list[str], other: list[str]) -> bool:
    """Say whether another line has a number, or a gap, below any number of a row.

    One is enough, as a column of names or notes may hold a number now and then.
    """
    count = min(len(row), len(other))
    numeric = look_numeric(pa.array(row[:count]))[0]
    below = np.logical_or(*look_numeric(pa.array(other[:count])))[numeric]
    return bool(below.any() or not numeric.any())


def may_be_decimal_comma(row: list[str]) -> bool:
    return any(re.fullmatch(r" *[-+−]?[\d.]+,\d+ *", f"{a},{b}") for a, b in pairwise(row))
