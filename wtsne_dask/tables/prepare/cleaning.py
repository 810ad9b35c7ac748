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
from wtsne_dask.tables.audit.extremes import Extremes
from wtsne_dask.tables.cells.keys import join_key
from wtsne_dask.tables.cells.numbers import NumberReader
from wtsne_dask.tables.cells.text import as_text, is_blank
from wtsne_dask.tables.formats.table import Batch, Table
from wtsne_dask.tables.prepare.covariates import is_quantity, known_classes
from wtsne_dask.tables.prepare.filters import Filter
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
    """Applies the options that look at one row at a time. A row is dropped for one reason."""

    def __init__(self, table: Table, roles: Roles, options: TableOptions) -> None:
        self.table, self.roles, self.transform = table, roles, options.transform
        codes = assign_codes(options.missing_codes, table.columns, roles)
        self.filters = [
            Filter(text, table, lambda column: codes.get(column, ()))
            for text in as_list(options.where)
        ]
        numeric = [name for name in (*roles.measured, roles.weight, roles.per) if name is not None]
        self.readers = {name: NumberReader(table, name, codes.get(name, ())) for name in numeric}
        self.side_readers = {
            name: NumberReader(table, name, codes.get(name, ()))
            for name in (*roles.bins, *roles.covariates)
        }
        self.quantities: dict[str, bool | None] = dict.fromkeys(roles.bins, False)
        self.types: dict[str, set[pa.DataType]] = {name: set() for name in roles.key}
        self.text_codes = {name: codes[name] for name in roles.others if name in codes}
        self.extremes = {name: Extremes() for name in roles.measured}
        self.side_extremes = {n: Extremes() for n in self.side_readers if n not in self.extremes}
        self.rows_read = 0
        self.dropped: Counter[str] = Counter()
        self.gaps: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Cleaned]:
        names = [*self.roles.others, *self.readers, *(each.column for each in self.filters)]
        for batch in self.table.batches(list(dict.fromkeys(names))):
            self.rows_read += len(batch.rows)
            yield self._clean(batch)
        self.rows_read += self.table.skipped.total()
        self.dropped += self.table.skipped

    def _clean(self, batch: Batch) -> Cleaned:
        roles = self.roles
        passed = np.ones(len(batch.rows), bool)
        for passes in self.filters:
            # Each filter sees only what the earlier ones left, so one can shield another.
            verdict = passes(batch.keep(passed))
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
        fate = np.where(used, USED, np.where(passed, LOST, FILTERED)).astype(np.int8)
        text = Batch(text, batch.rows).keep(keyed).cells
        covariates = self._covariates(batch.keep(used)) if roles.covariates else {}
        return Cleaned(fate[keyed], text, samples, weight, covariates)

    def _covariates(self, batch: Batch) -> dict[str, pa.Array]:
        found = {}
        for column in self.roles.covariates:
            if self.quantities.get(column) is None:
                answered = batch.cells[column].filter(~is_blank(self._text(batch, column)))
                self.quantities[column] = is_quantity(self.table, column, answered, 0.5)
            if self.quantities[column]:
                found[column] = pa.array(self._side_numbers(batch, column))
            elif self.quantities[column] is not None:
                found[column] = known_classes(self._text(batch, column), self.table)
        return found

    def _side_numbers(self, batch: Batch, column: str) -> np.ndarray:
        """Read a binned column or a covariate."""
        values = self.side_readers[column](batch)
        self._refuse(batch, column, values, np.abs(values) > LARGEST_VALUE, _TOO_LARGE)
        if column in self.side_extremes:
            self.side_extremes[column].add(values[~np.isnan(values)])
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
        if column not in self.text_codes:
            return text
        return pc.if_else(pc.is_in(text, pa.array(self.text_codes[column])), "", text)

    def _drop(self, used: np.ndarray, bad: np.ndarray, reason: str) -> None:
        self.dropped[reason] += int((used & bad).sum())
        used &= ~bad

    @np.errstate(all="ignore")
    def _measure(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roles, count = self.roles, len(batch.rows)
        numbers = {name: read(batch) for name, read in self.readers.items()}
        for name, values in numbers.items():
            self._refuse(batch, name, values, np.abs(values) > LARGEST_VALUE, _TOO_LARGE)
        used, weight = np.ones(count, bool), np.ones(count)
        if roles.weight is not None:
            weight = numbers[roles.weight]
            problem = "is a negative weight. Correct it, or drop such rows with --where"
            self._refuse(batch, roles.weight, weight, weight < 0, problem)
            self._drop(used, np.isnan(weight), "missing weight")
            self._drop(used, weight == 0, "zero weight")
        incomplete = np.zeros(count, bool)
        for name in roles.measured:
            gaps = np.isnan(numbers[name])
            self.gaps[name] += int(gaps.sum())
            incomplete |= gaps
        self._drop(used, incomplete, "missing feature")
        features = np.empty((len(roles.features), count))
        for row, terms in zip(features, roles.features.values(), strict=True):
            row[:] = sum((numbers[term] for term in terms[1:]), numbers[terms[0]])
        if roles.per is not None or roles.per_sum:
            divisor = np.add.reduce(features) if roles.per is None else numbers[roles.per]
            self._drop(used, np.isnan(divisor), "missing divisor")
            self._drop(used, divisor == 0, "zero divisor")
            features /= divisor
        for name, extremes in self.extremes.items():
            extremes.add(numbers[name][used])
        for name, row in zip(roles.features, features, strict=True):
            if roles.per is not None or roles.per_sum:
                problem = "is too large after --per. Drop rows with a tiny divisor with --where"
                self._refuse(batch, name, row, used & (np.abs(row) > LARGEST_VALUE), problem)
            if self.transform == "log10":
                problem = "has no logarithm. Use --transform asinh, or drop such rows with --where"
                self._refuse(batch, name, row, used & (row <= 0), problem)
        if self.transform != "none":
            features = np.log10(features) if self.transform == "log10" else np.arcsinh(features)
        return (features if used.all() else features[:, used]).T, weight[used], used

    def _refuse(
        self, batch: Batch, column: str, values: np.ndarray, bad: np.ndarray, problem: str
    ) -> None:
        if bad.any():
            first = int(np.argmax(bad))
            place = self.table.locate(column, batch.rows[first])
            raise InputError(f"{place}: {values[first]:g} {problem}.")
