"""Which units stay, and what became of the others and of every row."""

import numpy as np

from wtsne_dask.errors import InputError, listed
from wtsne_dask.messages import Option
from wtsne_dask.schema import Audit
from wtsne_dask.tables.prepare.cleaning import EMPTY, LOST, USED, Cleaner
from wtsne_dask.tables.prepare.filters import filter_warnings
from wtsne_dask.tables.prepare.measuring import ZERO_COUNT
from wtsne_dask.tables.prepare.tally import UnitTally

MOST_DROPPED_UNITS = 2000  # that the attributes name; the audit counts them all
_MANY_ROWS = 0.1
_UNANSWERED = "never answered"


class DropAudit:
    """Made once all rows are read. Its arrays have an entry per unit, in the order of the ids."""

    def __init__(self, cleaner: Cleaner, tally: UnitTally, min_samples: int) -> None:
        self._cleaner, self._min_samples = cleaner, min_samples
        order = tally.units.order()
        self._ids, self._features = tally.units.values.take(order), list(cleaner.roles.features)
        used, lost = self._used, self._lost = tally.fates[order, USED], tally.fates[order, LOST]
        # Without imputing there is no count of answers, and every used row has them all.
        draws = cleaner.roles.design.draws
        self._answered = tally.answered[order] // draws if cleaner.imputing else used[:, None]
        # Shares of a census, which may add up to just under 1, count as at least one sample.
        counted = (
            np.ceil(tally.counted[order] - 1e-6).clip(used > 0) if cleaner.roles.counted else used
        )
        samples = self._samples = counted.astype(np.int64)
        lost = lost + tally.fates[order, EMPTY]
        unanswered = (used > 0) & (self._answered == 0).any(axis=1)
        self._why = {
            "no usable row": (used == 0) & (lost > 0),
            _UNANSWERED: unanswered,
            "min_samples": (used > 0) & (samples < min_samples) & ~unanswered,
            "where": (used == 0) & (lost == 0),
        }
        self._stays = (samples >= min_samples) & ~unanswered
        if not self._stays.any():
            raise self._nothing_left()
        self.kept = order[self._stays]  # their numbers in the tally
        self.sizes, self.samples = tally.stored[self.kept], samples[self._stays]
        self.used, self.lost = used[self._stays], self._lost[self._stays]

    def audit(self, rows_used: int, rows_imputed: int) -> Audit:
        """Count the source's rows, of which so many are left once large units are subsampled."""
        rows = {
            **self._cleaner.tally.dropped,
            **{why: self._used[self._why[why]].sum() for why in (_UNANSWERED, "min_samples")},
            "max_samples": self.used.sum() - rows_used,
        }
        units = {why: self._why[why].sum() for why in ("where", *self._why)}
        return Audit(
            self._cleaner.tally.rows_read,
            rows_used,
            {reason: int(count) for reason, count in rows.items() if count},
            {reason: int(count) for reason, count in units.items() if count},
            rows_imputed,
        )

    def dropped_units(self) -> dict[str, str]:
        """Return the reason for each id. The empty cells of a grid are too many, and no news."""
        found: dict[str, str] = {}
        for why, which in self._why.items():
            if why == "no usable row" and self._cleaner.table.gaps_expected:
                continue
            for at in np.flatnonzero(which)[: MOST_DROPPED_UNITS - len(found)]:
                lacks = [self._features[j] for j in np.flatnonzero(self._answered[at] == 0)]
                reason = f"{why} {listed(lacks, 3)}" if why == _UNANSWERED else why
                found[self._ids[at].as_py()] = reason
        return found

    def warnings(self) -> list[str]:
        return [*filter_warnings(self._cleaner.filters), *self._on_rows(), *self._on_units()]

    def _on_rows(self) -> list[str]:
        """Report the rows that were dropped without being asked for."""
        cleaner = self._cleaner
        lost = {
            why: n for why, n in (+cleaner.tally.dropped).items() if not why.startswith("where")
        }
        lost.pop(ZERO_COUNT, None)
        wanted = cleaner.tally.rows_read - cleaner.tally.dropped.total() + sum(lost.values())
        warnings = []
        if cleaner.table.gaps_expected and (empty := lost.pop("missing feature", 0)):
            units = self._why["no usable row"].sum()
            cells = "cells" if wanted == cleaner.tally.rows_read else "chosen cells"
            warnings.append(
                f"{empty:,} of {wanted:,} {cells} are empty and were left out"
                + (f", and with them {units:,} units that have no other." if units else ".")
            )
        if not lost:
            return warnings
        reasons = ", ".join(f"{why}: {count:,}" for why, count in lost.items())
        text = f"Dropped {sum(lost.values()):,} of {cleaner.tally.rows_read:,} rows ({reasons})."
        if gappy := lost.get("missing feature"):
            gaps = ", ".join(
                f"{name!r} ({n:,})" for name, n in (+cleaner.tally.gaps).most_common(3)
            )
            text += f" Most gaps are in {gaps}."
            many = sum(lost.values()) > _MANY_ROWS * wanted and 2 * gappy > _MANY_ROWS * wanted
            if many and not cleaner.imputing and len(self._features) > 1:
                text += (
                    f" {Option('gaps', 'impute')} keeps the rows that have at least half of their "
                    "features."
                )
        return [*warnings, text, *self._on_categories()]

    def _on_categories(self) -> list[str]:
        unknown, categories = self._cleaner.tally.unknown, self._cleaner.roles.categories
        if categories is None or not unknown:
            return []
        names = sorted(unknown, key=lambda name: (-unknown[name], name))
        return [
            f"The table of {Option(categories.keyword)} lacks {len(names):,} of the values in "
            f"{categories.column!r}: {listed(names, 10)}. Their rows are left out, "
            f"{unknown.total():,} in all."
        ]

    def _on_units(self) -> list[str]:
        """Name the units that lost most or all of their rows, or that rest on few answers."""
        why, faulty = self._why, not self._cleaner.table.gaps_expected
        thin = self._stays & (2 * self._answered.min(axis=1) < self._used)
        cases = {
            "Units that lost all their rows and are left out": why["no usable row"] & faulty,
            self._unanswered_case(): why[_UNANSWERED],
            f"Units that {Option('where')} leaves without rows": why["where"],
            f"Units left out with fewer than {self._min_samples} rows": why["min_samples"],
            "Units that lost most of their rows": self._stays & (self._lost > self._used) & faulty,
            "Units in which most values of some feature are imputed": thin,
        }
        return [
            f"{case}: {listed(self._ids.filter(which), 10)}."
            for case, which in cases.items()
            if which.any()
        ]

    def _unanswered_case(self) -> str:
        lacked = np.flatnonzero((self._answered[self._why[_UNANSWERED]] == 0).any(axis=0))
        names = listed([self._features[at] for at in lacked])
        return f"Units left out because they never answered a feature ({names})"

    def _nothing_left(self) -> InputError:
        cleaner, title = self._cleaner, self._cleaner.table.title
        if not cleaner.tally.rows_read:
            return InputError(f"{title} has no rows below its header.")
        if largest := self._samples[self._why["min_samples"]].max(initial=0):
            return InputError(
                f"No unit has {self._min_samples} usable rows; the largest has {largest}. Lower "
                f"{Option('min_samples')}."
            )
        if self._why[_UNANSWERED].any():
            return InputError(f"{self._unanswered_case()}: all. Leave such features out.")
        reasons = ", ".join(f"{why}: {count:,}" for why, count in (+cleaner.tally.dropped).items())
        hints = [*filter_warnings(cleaner.filters), *self._on_categories()]
        if cleaner.tally.dropped["missing feature"]:
            hints.append(f"Most gaps are in {cleaner.tally.gaps.most_common(1)[0][0]!r}.")
            if not cleaner.imputing and len(self._features) > 1:
                hints.append(
                    f"{Option('gaps', 'impute')} keeps rows that have at least half of their "
                    "features."
                )
        remedy = " ".join([*hints, "Check the filters and the choice of columns."])
        return InputError(f"No row of {title} is left ({reasons}). {remedy}")
