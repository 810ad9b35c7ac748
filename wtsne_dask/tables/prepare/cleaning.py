"""From cells to prepared rows, a batch at a time, with a count of every row that is dropped."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import as_list
from wtsne_dask.options.table import TableOptions
from wtsne_dask.tables.audit.extremes import Extremes, labelled_as_missing
from wtsne_dask.tables.audit.totals import Totals
from wtsne_dask.tables.cells.keys import join_key, plain_codes
from wtsne_dask.tables.cells.numbers import NumberReader
from wtsne_dask.tables.cells.text import as_text, is_blank
from wtsne_dask.tables.formats.table import Batch, Table
from wtsne_dask.tables.prepare.answers import Answers
from wtsne_dask.tables.prepare.covariates import is_quantity, known_classes
from wtsne_dask.tables.prepare.filters import Filter
from wtsne_dask.tables.prepare.rescaling import Rescaling
from wtsne_dask.tables.prepare.roles import Roles, assign_codes
from wtsne_dask.units.layout import LARGEST_VALUE

USED, FILTERED, LOST = range(3)
_TOO_LARGE = f"is not a finite number below {LARGEST_VALUE:g}. Correct it, or declare it missing"


class Cleaned(NamedTuple):
    """Rows that have a key. All but `fate` and `text` hold only those whose fate is USED."""

    fate: np.ndarray
    text: dict[str, pa.Array]  # "unit", and perhaps "psu", "name" and "label"
    samples: np.ndarray
    weight: np.ndarray
    covariates: dict[str, pa.Array]  # numbers or text; absent until a column has shown which


class Cleaner:
    """Applies the options that look at one row at a time. A row is dropped for one reason.

    With imputing or categories the samples stay `raw`, for `Completion`: NaN in a gap, a number for
    an answer, and after the features the divisor, if that is a column.
    """

    def __init__(self, table: Table, roles: Roles, options: TableOptions) -> None:
        self.table, self.roles, self.rescaling = table, roles, Rescaling(options)
        self.imputing = options.gaps == "impute"
        self.raw = self.imputing or bool(roles.categorical)
        self.codes = assign_codes(options.missing_codes, table.columns, roles)
        self.filters = [Filter(text, table, self.codes) for text in as_list(options.where)]
        self.answers = {name: Answers(roles.features[name][0]) for name in roles.categorical}
        self.totals = Totals(table, {*roles.others, *roles.measured})
        numeric = [*roles.numeric, roles.weight, roles.per]
        self._numeric = [name for name in dict.fromkeys(numeric) if name is not None]
        side = [*roles.bins, *roles.covariates]
        self._readers = {
            name: NumberReader(table, name, self.codes.get(name, ()))
            for name in (*self._numeric, *side)
        }
        self.extremes = {
            name: Extremes(labelled_as_missing(table.value_labels.get(name, {})))
            for name in (*roles.numeric, *side)
        }
        self._quantities: dict[str, bool | None] = dict.fromkeys(roles.bins, False)
        self.types: dict[str, set[pa.DataType]] = {name: set() for name in roles.key}
        self.rows_read = 0
        self.dropped: Counter[str] = Counter()
        self.gaps: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Cleaned]:
        names = [*self.roles.others, *self.roles.measured, *(each.column for each in self.filters)]
        for batch in self.table.batches(list(dict.fromkeys([*names, *self.totals.columns]))):
            self.rows_read += len(batch.rows)
            yield self._clean(batch)
        self.rows_read += self.table.skipped.total()
        self.dropped += self.table.skipped

    def _clean(self, batch: Batch) -> Cleaned:
        roles = self.roles
        passed = np.ones(len(batch.rows), bool)
        for passes in self.filters:
            # Each filter sees only what the earlier ones left, so one can shield another.
            verdict = passes(batch.keep(passed), shielded=not passed.all())
            self.dropped[f"where {passes.text}"] += int((~verdict).sum())
            passed[passed] = verdict
        for column, seen in self.types.items():
            seen.add(batch.cells[column].type)
        parts = [self._text(batch, column, passed) for column in roles.key]
        keyed = ~np.any([is_blank(part) for part in parts], axis=0)
        text = {"unit": join_key(parts)}
        text |= {role: self._text(batch, name, passed) for role, name in roles.described.items()}
        used = passed.copy()
        self._drop(used, ~keyed, "missing key")
        if roles.psu is not None:
            text["psu"] = self._text(batch, roles.psu, passed)
            self._drop(used, is_blank(text["psu"]), "missing psu")
        samples, weight, whole = self._measure(batch.keep(used))
        used[used] = whole
        self.totals.add(batch, used)
        fate = np.where(used, USED, np.where(passed, LOST, FILTERED)).astype(np.int8)
        text = Batch(text, batch.rows).keep(keyed).cells
        covariates = self._covariates(batch.keep(used)) if roles.covariates else {}
        return Cleaned(fate[keyed], text, samples, weight, covariates)

    def _covariates(self, batch: Batch) -> dict[str, pa.Array]:
        found = {}
        for column in self.roles.covariates:
            if self._quantities.get(column) is None:
                answered = batch.cells[column].filter(~is_blank(self._text(batch, column)))
                self._quantities[column] = is_quantity(self.table, column, answered, 0.5)
            if self._quantities[column]:
                found[column] = pa.array(self._side_numbers(batch, column))
            elif self._quantities[column] is not None:
                found[column] = known_classes(self._text(batch, column), self.table)
        return found

    def _numbers(self, batch: Batch, column: str) -> np.ndarray:
        values = self._readers[column](batch)
        self._refuse(batch, column, values, np.abs(values) > LARGEST_VALUE, _TOO_LARGE)
        return values

    def _side_numbers(self, batch: Batch, column: str) -> np.ndarray:
        """Read a binned column or a covariate."""
        values = self._numbers(batch, column)
        if column not in self.roles.numeric:
            self.extremes[column].add(values[~np.isnan(values)])
        return values

    def _text(self, batch: Batch, column: str, passed: np.ndarray | None = None) -> pa.Array:
        """Read a column as text. Bins are found only for the rows that passed the filters."""
        cells = batch.cells[column]
        if column in self.roles.bins:
            passed = np.ones(len(cells), bool) if passed is None else passed
            values = np.full(len(cells), np.nan)
            values[passed] = self._side_numbers(batch.keep(passed), column)
            return self.roles.bins[column].name(values, cells.type)
        text = as_text(cells, literal=self.table.typed)
        if column not in self.codes:
            return text
        coded = pc.is_in(plain_codes(text), plain_codes(pa.array(self.codes[column])))
        return pc.if_else(coded, "", text)

    def _drop(self, used: np.ndarray, bad: np.ndarray, reason: str) -> None:
        self.dropped[reason] += int((used & bad).sum())
        used &= ~bad

    @np.errstate(all="ignore")
    def _measure(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roles, count = self.roles, len(batch.rows)
        numbers = {name: self._numbers(batch, name) for name in self._numeric}
        used, weight = np.ones(count, bool), np.ones(count)
        if roles.weight is not None:
            weight = numbers[roles.weight]
            problem = "is a negative weight. Correct it, or drop such rows with --where"
            self._refuse(batch, roles.weight, weight, weight < 0, problem)
            self._drop(used, np.isnan(weight), "missing weight")
            self._drop(used, weight == 0, "zero weight")
        features = np.empty((len(roles.features), count))
        for row, (name, terms) in zip(features, roles.features.items(), strict=True):
            if name in self.answers:
                text = known_classes(self._text(batch, terms[0]), self.table)
                row[:] = self.answers[name].encode(text)
                self.gaps[terms[0]] += int(np.isnan(row).sum())
            else:
                row[:] = sum((numbers[term] for term in terms[1:]), numbers[terms[0]])
        self.gaps.update({name: int(np.isnan(numbers[name]).sum()) for name in roles.numeric})
        gaps = np.isnan(features)
        allowed = len(features) // 2 if self.imputing else 0
        self._drop(used, gaps.sum(axis=0, dtype=np.int32) > allowed, "missing feature")
        column = None if roles.per is None else numbers[roles.per]
        divided = self._divide(batch, features, column, used)
        for name in roles.numeric:
            values = numbers[name][used]
            self.extremes[name].add(values[~np.isnan(values)] if self.imputing else values)
        for name, row, lacking in zip(roles.features, features, gaps, strict=True):
            if name in self.answers:
                self.answers[name].count(row[used & ~lacking])
        if not self.raw:
            features = self.rescaling.finish(divided)
        elif column is not None:
            features = np.vstack([features, column])
        return (features if used.all() else features[:, used]).T, weight[used], used

    def _divide(
        self, batch: Batch, features: np.ndarray, column: np.ndarray | None, used: np.ndarray
    ) -> np.ndarray:
        """Return the numeric features after `per`. Here their faults can still be located."""
        names = [name for name in self.roles.features if name not in self.answers]
        if self.answers:
            features = features[[name in names for name in self.roles.features]]
        divisor = self.rescaling.divisor(features, column)
        if divisor is not None:
            self._drop(used, np.isnan(divisor), "missing divisor")
            self._drop(used, divisor == 0, "zero divisor")
            features = features / divisor
        for name, row in zip(names, features, strict=True):
            if divisor is not None:
                problem = "is too large after --per. Drop rows with a tiny divisor with --where"
                self._refuse(batch, name, row, used & (np.abs(row) > LARGEST_VALUE), problem)
            if self.rescaling.lowest > -np.inf:
                problem = "has no logarithm. Use --transform asinh, or drop such rows with --where"
                self._refuse(batch, name, row, used & (row <= self.rescaling.lowest), problem)
        return features

    def _refuse(
        self, batch: Batch, column: str, values: np.ndarray, bad: np.ndarray, problem: str
    ) -> None:
        if bad.any():
            first = int(np.argmax(bad))
            place = self.table.locate(column, batch.rows[first])
            raise InputError(f"{place}: {values[first]:g} {problem}.")
