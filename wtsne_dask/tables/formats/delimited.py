"""CSV and its relatives. Every line of the file ends up in a row, in a count or in an error."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, NamedTuple

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wtsne_dask.errors import InputError
from wtsne_dask.options.file import FileOptions
from wtsne_dask.tables.cells.numbers import look_numeric
from wtsne_dask.tables.cells.text import is_blank
from wtsne_dask.tables.formats.archives import open_bytes
from wtsne_dask.tables.formats.sheet import HEAD_ROWS, Sheet, is_empty, names_any
from wtsne_dask.tables.formats.table import Batch, join_batches

# Small blocks are parsed in the same memory again and again. Large batches show a decimal mark.
BLOCK_CHARACTERS, _BLOCKS_PER_BATCH = 2**20, 8
_ENCODING_BYTES = 2**21
# Left to choose among all code pages, detectors misread the few accents of a table.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_NAME_ENCODING = (
    "Name its encoding: --encoding cp1252 if it was saved on Windows, or mac_roman on an old Mac."
)
# Where several fit, the comma may be a decimal mark and the space part of a name.
_SEPARATORS = "\t;,| "
_PADDING = re.compile(r"^ +| (?= |$)", re.MULTILINE)
_MOST_LINES_IN_A_ROW = 100_000
# A column of shapes or free text can pass the csv module's limit, used or not.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


class _Record(NamedTuple):
    cells: list[str]
    lines: list[str]  # several, where a quoted cell holds line breaks
    start: int  # the number of the first


class Delimited(Sheet):
    """A text file, read a block of lines at a time.

    Arrow parses the blocks in which every line is one whole row, and the csv module the others.
    """

    row_word = "line"

    def __init__(self, path: Path, options: FileOptions, expected: Sequence[str]) -> None:
        self.path, self.member, self.title = path, options.sheet, path.name
        self.encoding = options.encoding or self._detect_encoding()
        with self._text() as (text, _):
            lines = list(islice(text, HEAD_ROWS + (options.header_row or 0)))
            if "\0" in "".join(lines[:1]):
                raise self._not_text()
            below = lines[(options.header_row or 1) - 1 :]
            self.separator = options.separator or _detect_separator(below, expected)
            self.head = list(self._records(lines, text, 0))
        super().__init__(path.name, [record.cells for record in self.head], options, expected)
        self.format.update(encoding=self.encoding, separator=self.separator)
        if self.encoding == "windows-1252" and not options.encoding:
            self.warnings.append(
                f"{self.title} is not UTF-8 and was read as Windows-1252. If names look garbled, "
                "give --encoding, such as mac_roman or cp1250."
            )
        # Rows and header may disagree on empty cells at the end of the line.
        widths = [len(row) for row in self.body if sum(map(bool, row)) > 1]
        self.needed = 1 + max(at for at, name in enumerate(self.header) if name)
        usual = int(np.bincount(widths).argmax()) if widths else len(self.header)
        self.width = max(self.needed, usual)
        for record in self.head:
            self._check_quotes(record)

    def cells(self, names: Sequence[str]) -> Iterator[Batch]:
        size = self.path.stat().st_size
        done = sum(len(record.lines) for record in self.head[: self.body_at])
        with self._text() as (text, file):
            for _ in range(done):
                text.readline()
            block, parts = _next_block(text), []
            while block:
                part, lines = self._regular(block, names, done) or self._irregular(
                    block, text, names, done
                )
                block, done = _next_block(text), done + lines
                self.progress = min(file.tell() / size, 0.999) if block.strip() else 1
                parts.append(part)
                if len(parts) == _BLOCKS_PER_BATCH or self.progress == 1:
                    yield join_batches(parts)
                    parts = []

    def _regular(self, block: str, names: Sequence[str], done: int) -> tuple[Batch, int] | None:
        """Return the rows and the number of lines, unless some line is not one whole row."""
        quoted = '"' in block
        if self.separator == " ":  # several count as one, but not within quotes
            block, padded = _PADDING.subn("", block)
            if padded and quoted:
                return None
        fields = {name: str(self.columns.position[name]) for name in names}
        beyond = [str(at) for at in range(len(self.header), self.width)]
        wanted = [*fields.values(), *beyond]
        data = (block + "\n").encode()  # a quote that the last line leaves open swallows this one
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=[str(at) for at in range(self.width)],
                    block_size=len(data) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    include_missing_columns=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        count = table.num_rows - 1
        if quoted and count != block.count("\n"):
            return None
        columns = {at: table[at].combine_chunks().fill_null("")[:count] for at in wanted}
        if any(not _blank(columns[at]).all() for at in beyond):
            return None
        rows = np.arange(done + 1, done + count + 1)
        batch = Batch({name: columns[at] for name, at in fields.items()}, rows)
        empty = np.ones(count, bool)
        for at in wanted:
            if not np.logical_and(empty, _blank(columns[at]), out=empty).any():
                return batch, count
        lines = block.split("\n")  # the columns that are not in use may yet hold something
        rest = csv.reader((lines[at] for at in np.flatnonzero(empty)), delimiter=self.separator)
        empty[empty] = [is_empty(cells) for cells in rest]
        return batch.keep(~empty), count

    def _irregular(
        self, block: str, text: IO[str], names: Sequence[str], done: int
    ) -> tuple[Batch, int]:
        """Return the rows and the number of lines, reading on if the block ends inside a cell."""
        rows, starts, count = [], [], 0
        for record in self._records(io.StringIO(block).readlines(), text, done):
            cells, count = record.cells, count + len(record.lines)
            self._check_quotes(record)
            if is_empty(cells):
                continue
            if len(cells) == 1 < self.needed and len(record.lines) == 1:
                self.skipped["note outside the table"] += 1
            elif len(cells) < self.needed or not is_empty(cells[len(self.header) :]):
                raise InputError(
                    f"Line {record.start:,} of {self.title} has {len(cells)} fields, but the "
                    f"header (line {self.format['header row']}) has {len(self.header)}: "
                    f"{record.lines[0][:80].rstrip()!r}. Put values that hold {self.separator!r} "
                    "in quotes, or check --separator and --header-row."
                )
            else:
                rows.append(cells + [""] * (len(self.header) - len(cells)))
                starts.append(record.start)
        places = {name: self.columns.position[name] for name in names}
        columns = {n: pa.array([row[at] for row in rows], pa.string()) for n, at in places.items()}
        return Batch(columns, np.array(starts, np.int64)), count

    def _records(self, lines: list[str], rest: Iterable[str], done: int) -> Iterator[_Record]:
        """Yield the records that start in `lines`. The last may run on into the `rest`."""
        taken: list[str] = []
        end = done + len(lines)

        def feed() -> Iterator[str]:
            for line in chain(lines, rest):
                taken.append(line)
                if len(taken) > _MOST_LINES_IN_A_ROW:
                    break
                yield line
            raise InputError(
                f"{self.title} has a quotation mark that is never closed, near line {done + 1:,}. "
                "Close or remove it."
            )

        reader = _reader(feed(), self.separator)
        while done < end:
            cells = next(reader)
            if self.separator == " " and taken[-1].rstrip("\n").endswith(" "):
                cells.pop()
            yield _Record(cells, taken, done + 1)
            done, taken = done + len(taken), []

    def _check_quotes(self, record: _Record) -> None:
        """Refuse a cell of several lines that is really two stray quotes with rows between them."""
        if len(record.lines) == 1:
            return
        try:
            next(_reader(record.lines, self.separator, strict=True))
        except csv.Error:
            stray = True
        else:
            first, *later = (line.rstrip("\n").split(self.separator) for line in record.lines)
            alike = [row for row in later if len(row) >= self.needed]
            stray = len(first) >= self.needed > 1 and any(_fits(first, row) for row in alike)
        if stray:
            raise InputError(
                f"A quotation mark in line {record.start:,} of {self.title} opens a cell that "
                f"runs on to line {record.start + len(record.lines) - 1:,} and seems to swallow "
                "rows. Remove the stray mark or, if it is one cell, its line breaks."
            )

    def _has_row_names(self) -> bool:
        """R writes no name above its row names. Decimal commas or spaces in names look alike."""
        records = [each for each in self.head[self.header_at + 1 :] if not is_empty(each.cells)]
        rows = [record.cells for record in records]
        if not rows or any(len(row) != len(self.header) + 1 for row in rows):
            return False
        if not any(row[-1].strip() for row in rows):  # a separator ends each line
            return False
        if self.separator in ", " and len({row[0] for row in rows}) < len(rows):
            return False
        lines = [self.head[self.header_at].lines[0], *(record.lines[0] for record in records)]
        quoted = all(line.startswith('"') for line in lines)
        return self.separator != "," or quoted or not all(map(_may_be_decimal_comma, rows))

    def _detect_encoding(self) -> str:
        with open_bytes(self.path, self.member) as (stream, _):
            sample = stream.read(_ENCODING_BYTES)
        found = chardet.detect(sample, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise self._not_text()
        return found["encoding"].lower().replace("ascii", "utf-8")  # accents may yet follow

    def _not_text(self) -> InputError:
        return InputError(
            f"{self.title} does not read as text. {_NAME_ENCODING} If it is no text, give it the "
            "extension of its format, such as .parquet, .xlsx, .sav, .nc, .fcs or .gz."
        )

    @contextmanager
    def _text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        utf8 = codecs.lookup(self.encoding).name == "utf-8"
        with open_bytes(self.path, self.member) as (stream, file):
            try:
                with io.TextIOWrapper(stream, "utf-8-sig" if utf8 else self.encoding) as text:
                    yield text, file
            except UnicodeError as error:
                raise InputError(
                    f"{self.title} is not {self.encoding} throughout. {_NAME_ENCODING}"
                ) from error


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict)


def _detect_separator(lines: list[str], expected: Sequence[str]) -> str:
    """Take the one that cuts the longest run of lines alike, which titles and notes cannot."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = [row for row in _reader(lines, separator) if not is_empty(row)]
        best, run, headed = (False, 0), 0, False
        for above, row in pairwise([[], *rows]):
            alike = len(above) == len(row) or _filled(above) == _filled(row)
            run = (run + 1 if alike else 1) if len(row) > 1 else 0
            headed = headed if run > 1 else names_any(row, expected) or names_any(above, expected)
            best = max(best, (run > 1 and headed and separator != " ", run))
        return best

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][1] else ","  # a single column


def _filled(row: list[str]) -> int:
    """Count the cells up to the last that holds something."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip()), 0)


def _fits(row: list[str], other: list[str]) -> bool:
    """Say whether another line has numbers, or gaps, wherever a row has numbers."""
    count = min(len(row), len(other))
    numeric = look_numeric(pa.array(row[:count]))[0]
    return bool(np.logical_or(*look_numeric(pa.array(other[:count])))[numeric].all())


def _may_be_decimal_comma(row: list[str]) -> bool:
    return any(re.fullmatch(r" *[-+−]?[\d.]+,\d+ *", f"{a},{b}") for a, b in pairwise(row))


def _blank(cells: pa.Array) -> np.ndarray:
    return pc.utf8_is_space(cells).to_numpy(zero_copy_only=False) | is_blank(cells)


def _next_block(text: IO[str]) -> str:
    """Read whole lines."""
    block = text.read(BLOCK_CHARACTERS) + text.readline()
    return block if block.endswith("\n") or not block else block + "\n"
