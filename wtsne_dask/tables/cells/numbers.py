"""Cells to correctly rounded float64, however the numbers are spelled."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wtsne_dask.errors import InputError
from wtsne_dask.tables.cells.text import as_text, is_text
from wtsne_dask.tables.formats.table import Batch, Table

# "-" is not among them: official statistics write it for zero.
MISSING_WORDS = (
    *("", "na", "n/a", "nan", "null", "none", "<na>", ".", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
_GAPS = " '’\u00a0\u2009\u202f"
_MARK_NAMES = {".": "point", ",": "comma"}


def _spelling(mark: str) -> str:
    groups = f"[{',' if mark == '.' else '.'}{_GAPS}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+)"
    return rf"(?i)^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"


_SPELLINGS = {mark: _spelling(mark) for mark in ".,"}


def _plain(text: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_trim_whitespace(text), "−", "-")


def _fits(text: pa.Array, mark: str) -> np.ndarray:
    fits = pc.match_substring_regex(text, _SPELLINGS[mark]).fill_null(False)
    return fits.to_numpy(zero_copy_only=False)


def _is_word(text: pa.Array, words: Collection[str]) -> np.ndarray:
    found = pc.is_in(pc.utf8_lower(text.fill_null("")), pa.array(list(words), text.type))
    return found.to_numpy(zero_copy_only=False)


def _may_hold(text: pa.Array, character: str) -> bool:
    """Search the column's bytes at once, which is many times quicker than cell by cell."""
    data = text.buffers()[2]
    return data is not None and bool((np.frombuffer(data, np.uint8) == ord(character)).any())


def is_number(cells: pa.Array) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def look_numeric(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return which cells are numbers under either decimal mark, and which are missing."""
    text = _plain(text)
    return _fits(text, ".") | _fits(text, ","), _is_word(text, MISSING_WORDS)


def evident_mark(text: pa.Array) -> str | None:
    """Return the decimal mark of most cells that allow only one: 0.125 and 1,5, but not 1.234."""
    text = _plain(text)
    point, comma = _fits(text, "."), _fits(text, ",")
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    if not (point ^ comma).any():
        return None
    return "." if lead >= 0 else ","


class NumberReader:
    """Reads one column batch by batch, and keeps to the decimal mark that it first finds.

    An unclear 1.234 among whole numbers never becomes a sample. A filter reads it as a decimal,
    with a warning, and may so keep the row out.
    """

    def __init__(
        self, table: Table, column: str, codes: Collection[str] = (), *, filtering: bool = False
    ) -> None:
        self.table, self.column, self.filtering = table, column, filtering
        self.mark = table.decimal_mark(column)
        self.words = [*MISSING_WORDS, *(code.lower() for code in codes)]
        self.codes = [number for code in codes if (number := to_number(code)) is not None]

    def __call__(self, batch: Batch, *, strict: bool = True) -> np.ndarray:
        """Return the column, with NaN where it is missing or, unless strict, holds text."""
        cells = batch.cells[self.column]
        if pa.types.is_float32(cells.type) and self.codes:  # 99999999 is rounded there
            coded = pc.is_in(cells, pa.array(self.codes).cast(pa.float32()))
            cells = pc.if_else(coded, None, cells)
        if pa.types.is_decimal(cells.type):  # only the way through text rounds correctly
            cells = cells.cast(pa.string()).cast(pa.float64())
        elif is_number(cells) or pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.float64(), safe=False)
        else:
            cells = self._parse(cells if is_text(cells) else as_text(cells), batch.rows, strict)
        values = cells.to_numpy(zero_copy_only=False)
        return np.where(np.isin(values, self.codes), np.nan, values) if self.codes else values

    def _parse(self, text: pa.Array, rows: np.ndarray, strict: bool) -> pa.Array:
        if self.mark is None and (_may_hold(text, ".") or _may_hold(text, ",")):
            self.mark = self._find_mark(text, rows)
        mark = self.mark or "."
        if not _may_hold(text, "," if mark == "." else "."):
            quick = text if mark == "." else pc.replace_substring(text, ",", ".")
            gaps = pc.is_in(quick, pa.array(["", "NA"], quick.type))
            try:
                return (pc.if_else(gaps, None, quick) if gaps.true_count else quick).cast("float64")
            except pa.ArrowInvalid:
                pass  # some cell needs the closer look below
        text = _plain(text)
        missing = _is_word(text, self.words)
        valid = _fits(text, mark) & ~missing
        if strict and not (valid | missing).all():
            first = int(np.argmin(valid | missing))
            raise self._not_a_number(text[first].as_py(), rows[first])
        groups = f"[{',' if mark == '.' else '.'}{_GAPS}]|^\\+"
        digits = pc.replace_substring_regex(pc.if_else(pa.array(valid), text, None), groups, "")
        return pc.replace_substring(digits, ",", ".").cast(pa.float64())

    def _find_mark(self, text: pa.Array, rows: np.ndarray) -> str | None:
        if mark := evident_mark(text[:1000]) or evident_mark(text):
            return mark
        text = _plain(text)
        marked = pc.match_substring_regex(text, r"[.,]").fill_null(False)
        numeric = _fits(text, ".") & ~_is_word(text, self.words)
        unclear = numeric & marked.to_numpy(zero_copy_only=False)
        if not unclear.any():
            return None
        first = int(np.argmax(unclear))
        value, place = text[first].as_py(), self.table.locate(self.column, rows[first])
        usual = self.table.usual_mark()
        if self.table.format.get("separator") != ",":
            if usual:
                return usual
        elif usual == "." or (usual is None and "." in value):
            return "."
        # With a mark in every cell, a wrong guess would only change the column's scale.
        if "." in value and (self.filtering or unclear.sum() == numeric.sum()):
            self.table.warnings.append(
                f"{place}: {value!r} and others like it were read as decimals"
                f"{' by --where' if self.filtering else ''}. If their point separates thousands, "
                "give --decimal comma."
            )
            return "."
        raise InputError(
            f"{place}: {value!r} can be read with a decimal mark or with a thousands separator. "
            "Give --decimal point or --decimal comma."
        )

    def _not_a_number(self, value: str, row: int) -> InputError:
        place = self.table.locate(self.column, row)
        if self.mark and look_numeric(pa.array([value]))[0][0]:
            return InputError(
                f"{place}: {value!r} does not fit the decimal {_MARK_NAMES[self.mark]} that the "
                "column is read with. Spell all its numbers alike, or check --decimal."
            )
        return InputError(
            f"{place}: {value[:60]!r} is not a number. Correct it, declare it with "
            "--missing-codes, drop such rows with --where, or leave the column out."
        )


def to_number(text: str) -> float | None:
    """Read a number that was given in an option."""
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return None
    return None if "_" in text or number != number else number
