"""`where`: one comparison of a column with a value, parsed and never evaluated as code."""

import operator
import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pyarrow as pa

from wtsne_dask.errors import InputError
from wtsne_dask.tables.cells.dates import parse_day, parse_days
from wtsne_dask.tables.cells.keys import loosely
from wtsne_dask.tables.cells.numbers import NumberReader, is_number, to_number
from wtsne_dask.tables.cells.text import as_text, is_text
from wtsne_dask.tables.formats.table import Batch, Table

_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_SIGN = re.compile("|".join(_SIGNS))
_FORM = "Write one comparison, such as 'age >= 18' or 'country != DE', and repeat --where for more."


def _unquoted(text: str) -> str:
    text = text.strip()
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`"
    return text[1:-1] if quoted and text[0] not in text[1:-1] else text


class Filter:
    """Says which rows pass. A missing value passes only `!=`."""

    def __init__(self, text: object, table: Table, codes: Callable[[str], Collection[str]]) -> None:
        self.text, self.table = str(text).strip(), table
        self.column, sign, given = self._split()
        self.compare = _SIGNS[sign]
        self.ordered = sign[0] in "<>"
        self.value = unicodedata.normalize("NFC", _unquoted(given))
        quoted = _unquoted(given) != given
        if not quoted and (not given or re.search(r"[<>=]", given)):
            raise InputError(f"Cannot read the filter {self.text!r}. {_FORM}")
        self.number = to_number(self.value)
        # Quotes, or the leading zero of a code, ask for that very text.
        self.literal = not self.ordered and (quoted or bool(re.match(r"0\d", self.value)))
        self.long_id = not self.ordered and self.value.isdigit() and len(self.value) > 15
        self.day = None if self.number is not None else parse_day(self.value)
        if self.ordered and self.number is None and self.day is None:
            raise InputError(
                f"The filter {self.text!r} needs a number such as 2.5 or a date such as "
                f"2024-01-31 after {sign}. {_FORM}"
            )
        self.read = NumberReader(table, self.column, codes(self.column), filtering=True)
        self.near_misses: set[str] = set()
        self.matched = False

    def __call__(self, batch: Batch) -> np.ndarray:
        cells = batch.cells[self.column]
        as_written = self.long_id or (self.literal and is_text(cells))
        if self.number is not None and not as_written:
            values = self.read(batch, strict=self.ordered)
            stored = np.float32 if str(cells.type) == "float" else np.float64
            number = float(stored(self.number))
            self.matched |= bool((values == number).any())
            return self.compare(values, number)
        labelled = self.column in self.table.value_labels
        if is_number(cells) and self.value and not as_written and not labelled:
            raise InputError(
                f"The filter {self.text!r} compares a column of numbers with text. {_FORM}"
            )
        coded = as_text(cells, literal=self.table.typed).dictionary_encode()
        distinct, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        if self.day is None:
            return self.compare(self._equal(distinct), True)[codes]

        def locate(position: int) -> str:
            return self.table.locate(self.column, batch.rows[np.argmax(codes == position)])

        days = parse_days(distinct, locate)
        if self.day == self.day.normalize():  # a day stands for all of its hours
            days = days.normalize()
        self.matched |= bool((days == self.day).any())
        return np.asarray(self.compare(days, self.day))[codes]

    def warnings(self) -> list[str]:
        if self.near_misses:
            return [
                f"The filter {self.text!r} takes {sorted(self.near_misses)[0]!r} for another "
                f"value than {self.value!r}. Spell them alike if they are the same."
            ]
        if not self.ordered and not self.matched:
            return [f"The filter {self.text!r} found no such value in {self.column!r}."]
        return []

    def _equal(self, distinct: list[str]) -> np.ndarray:
        labels = self.table.value_labels.get(self.column, {})
        equal = np.array([self.value in (text, labels.get(text)) for text in distinct], bool)
        self.matched |= bool(equal.any())
        alike = loosely(pa.array([self.value, *distinct])).to_numpy(zero_copy_only=False)
        self.near_misses.update(np.array(distinct, object)[(alike[1:] == alike[0]) & ~equal])
        return equal

    def _split(self) -> tuple[str, str, str]:
        """Find the sign that follows a column's name, which may hold such signs itself."""
        signs = list(_SIGN.finditer(self.text))
        if not signs:
            raise InputError(f"Cannot read the filter {self.text!r}. {_FORM}")
        for sign in reversed(signs):
            left = self.text[: sign.start()]
            if column := self.table.columns.get(left) or self.table.columns.get(_unquoted(left)):
                return column, sign[0], self.text[sign.end() :].strip()
        raise self.table.columns.unknown(_unquoted(self.text[: signs[0].start()]), "--where")
