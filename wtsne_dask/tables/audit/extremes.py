"""A column's range, and the values beyond it that look like codes for a missing answer."""

from collections import Counter

import numpy as np

_REPEATED = [int(digit * length) for digit in "6789" for length in range(2, 11)]
_NINES = [10**length - below for length in range(2, 11) for below in (2, 3, 4)]
_POSITIVE = {7, 8, 9, 55, *_REPEATED, *_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99}
CODES = frozenset({*_POSITIVE, *(-code for code in _POSITIVE)})


class Extremes:
    """Sets aside the code-like values at both ends of a stream of numbers."""

    def __init__(self) -> None:
        self.low, self.high = np.inf, -np.inf  # of the other values
        self.counts: Counter[float] = Counter()
        self.total = 0

    def add(self, values: np.ndarray) -> None:
        self.total += len(values)
        while len(values):
            low, high = float(values.min()), float(values.max())
            if low not in CODES and high not in CODES:
                self.low, self.high = min(self.low, low), max(self.high, high)
                if high == 6:
                    self.counts[6] += int((values == 6).sum())
                return
            code = high if high in CODES else low
            rest = values[values != code]
            self.counts[code] += len(values) - len(rest)
            values = rest

    def likely_codes(self) -> list[float]:
        """Return the codes that stand well apart from the other values."""
        low, high, counts = self.low, self.high, self.counts
        if low > high:
            return []
        found = []
        # After a scale of up to six points, the codes 7, 8 and 9 leave a small gap or a dip.
        dip = high == 6 and 3 * counts[7] < min(counts[6], counts[8] + counts[9] - 5)
        if low in (0, 1) and (dip or (high in (2, 3, 4, 5) and self.total > 50)):
            found = [float(code) for code in (7, 8, 9) if counts[code]]
        for code in sorted(counts, key=abs):
            gap = code - high if code > 0 else low - code
            if code in found or gap <= 0:
                continue
            if gap > max(2, (high - low) / 2) or (code < 0 <= low and counts[code] > 1):
                found.append(code)
            else:
                low, high = min(low, code), max(high, code)
        return sorted(found)
