"""CSV and its relatives, plain or compressed."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.file import FileOptions
from wtsne_dask.tables.formats.sheet import HEAD_ROWS, Sheet, names_any
from wtsne_dask.tables.formats.table import Batch, join_batches

# Small blocks are parsed in the same memory again and again. Large batches show a decimal mark.
BLOCK_CHARACTERS, _BLOCKS_PER_BATCH = 2**20, 8
_ENCODING_BYTES = 2**21
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Where several fit, the comma may be a decimal mark and the space part of a name.
_SEPARATORS = "\t;,| "
_QUOTED = r'"[^"]*"|["\']'
_PADDING = re.compile(r"^ +| (?= |$)", re.MULTILINE)
_SNIFFED_LINES = 10
_MOST_LINES_IN_A_CELL = 1000
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_BROKEN = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error)
# A column of shapes or free text can pass the csv module's limit, used or not.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


class Delimited(Sheet):
    """A text file, read a block of lines at a time."""

    row_word = "line"

    def __init__(self, path: Path, options: FileOptions, expected: Sequence[str]) -> None:
        self.path, self.member = path, options.sheet
        self.encoding = options.encoding or self._detect_encoding()
        with self._text() as (text, _):
            lines = list(islice(text, HEAD_ROWS + (options.header_row or 0)))
            if "\0" in "".join(lines[:1]):
                raise self._undecodable()
            sniffed = lines[(options.header_row or 1) - 1 :]
            self.separator = options.separator or _detect_separator(sniffed, expected)
            reader = csv.reader(map(self._unaligned, lines), delimiter=self.separator)
            records = [(row, reader.line_num) for row in reader]
        super().__init__(path.name, [row for row, _ in records], options, expected)
        self.header_lines = records[self.header_at][1] if self.header_at >= 0 else 0
        self.format.update(encoding=self.encoding, separator=self.separator)
        if self.encoding == "windows-1252" and not options.encoding:
            self.warnings.append(
                f"{self.title} is not UTF-8 and was read as Windows-1252. "
                "If names look garbled, give --encoding."
            )
        # Rows and header may disagree on empty cells at the end of the line.
        widths = [len(row) for row in self.body if sum(map(bool, row)) > 1]
        named = 1 + max(at for at, name in enumerate(self.header) if name)
        self.width = max(named, int(np.bincount(widths).argmax()) if widths else len(self.header))
        for number, row in enumerate(self.body, self.header_lines + 1):
            if any(cell.strip() for cell in row[len(self.header) :]):
                raise self._misshapen(number, self.separator.join(row), len(row))

    def cells(self, names: Sequence[str]) -> Iterator[Batch]:
        size, done = self.path.stat().st_size, self.header_lines
        with self._text() as (text, file):
            for _ in range(self.header_lines):
                text.readline()
            block, parts = _next_block(text), []
            while block:
                following = _next_block(text)
                self.progress = min(file.tell() / size, 0.999) if following.strip() else 1
                part, lines = self._parse(self._unaligned(block).encode(), names, done)
                parts.append(part)
                if len(parts) == _BLOCKS_PER_BATCH or self.progress == 1:
                    yield join_batches(parts)
                    parts = []
                block, done = following, done + lines

    def _has_row_names(self) -> bool:
        """R writes no name above its row names. With commas, that could be a decimal comma."""
        rows = [row for row in self.body if row]
        longer = all(len(row) == len(self.header) + 1 and row[-1].strip() for row in rows)
        return bool(rows) and longer and self.separator not in ", "

    def _unaligned(self, lines: str) -> str:
        """Where spaces separate the cells, several count as one."""
        return _PADDING.sub("", lines) if self.separator == " " else lines

    def _parse(self, block: bytes, names: Sequence[str], done: int) -> tuple[Batch, int]:
        fields = {name: str(self.columns.position[name]) for name in names}
        odd: list[Any] = []

        def set_aside(row: Any) -> str:
            odd.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=[str(at) for at in range(self.width)],
                block_size=len(block) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(fields.values(), pa.string()),
                include_columns=list(fields.values()),
                include_missing_columns=True,
                check_utf8=False,
            ),
        )
        count = table.num_rows + len(odd)
        if b'"' in block and block.count(b'"') % 2 and block.count(b"\n", 0, -1) >= count:
            raise InputError(
                f"{self.title} has a quotation mark that is never closed, near line "
                f"{done + _first_open_quote(block):,}. Close or remove it."
            )
        rows = np.delete(np.arange(done + 1, done + count + 1), [row.number - 1 for row in odd])
        cells = {name: table[at].combine_chunks().fill_null("") for name, at in fields.items()}
        batch = Batch(cells, rows)
        return (self._with_odd_rows(batch, odd, done) if odd else batch), count

    def _with_odd_rows(self, batch: Batch, odd: list[Any], done: int) -> Batch:
        """Put back the rows that only have more or fewer empty cells at their end."""
        named = len("\0".join(self.header).rstrip("\0").split("\0"))
        mended = {}
        for row in odd:
            cells = next(csv.reader([row.text], delimiter=self.separator), [])
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) == 1 and "\n" not in row.text:
                self.skipped["note outside the table"] += 1
            elif len(cells) < named or any(cell.strip() for cell in cells[len(self.header) :]):
                raise self._misshapen(done + row.number, row.text, len(cells))
            else:
                mended[done + row.number] = cells + [""] * len(self.header)
        rows = np.concatenate([batch.rows, np.array(list(mended), np.int64)])
        order = np.argsort(rows)
        columns = {}
        for name, column in batch.cells.items():
            more = [cells[self.columns.position[name]] for cells in mended.values()]
            columns[name] = pa.concat_arrays([column, pa.array(more, pa.string())]).take(order)
        return Batch(columns, rows[order])

    def _misshapen(self, line: int, text: str, fields: int) -> InputError:
        return InputError(
            f"Line {line:,} of {self.title} has {fields} fields, but the header (line "
            f"{self.header_lines}) has {len(self.header)}: {text[:80]!r}. Put values that hold "
            f"{self.separator!r} in quotes, or check --separator and --header-row."
        )

    def _detect_encoding(self) -> str:
        with self._bytes() as (stream, _):
            sample = stream.read(_ENCODING_BYTES)
        # Left to choose among all code pages, detectors misread the few accents of a table.
        found = chardet.detect(sample, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise self._undecodable()
        return found["encoding"].lower().replace("ascii", "utf-8")  # accents may yet follow

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self.path.name} does not read as text. Name its encoding, as in --encoding cp1252, "
            "or give it the extension of its format (.parquet, .xlsx, .sav, .dta, .h5ad, .gz)."
        )

    @contextmanager
    def _text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        with self._bytes() as (stream, file):
            try:
                utf8 = codecs.lookup(self.encoding).name == "utf-8"
                with io.TextIOWrapper(stream, "utf-8-sig" if utf8 else self.encoding) as text:
                    yield text, file
            except UnicodeError as error:
                raise self._undecodable() from error

    @contextmanager
    def _bytes(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Open the table's bytes, and the file, whose position tells the progress."""
        suffix = self.path.suffix.lower()
        try:
            with ExitStack() as stack:
                stream: IO[bytes]
                stream = file = stack.enter_context(self.path.open("rb"))
                if suffix == ".zip":
                    archive = stack.enter_context(zipfile.ZipFile(file))
                    stream = stack.enter_context(archive.open(self._choose(archive)))
                elif suffix in _DECOMPRESSORS:
                    stream = stack.enter_context(_DECOMPRESSORS[suffix](file))
                yield stream, file
        except _BROKEN as error:
            raise InputError(f"Cannot read {self.path} ({error}). Copy it again.") from error

    def _choose(self, archive: zipfile.ZipFile) -> str:
        files = [name for name in map(PurePosixPath, archive.namelist()) if name.name[:1] != "."]
        tables = [name for name in files if name.suffix.lower() in (".csv", ".tsv", ".tab")]
        tables = tables or [name for name in files if name.suffix.lower() == ".txt"]
        chosen = [name for name in tables if self.member in (None, name.name, str(name))]
        if len(chosen) == 1:
            return str(chosen[0])
        if not tables:
            raise InputError(f"{self.path.name} holds no CSV file. Unpack the table first.")
        raise InputError(
            f"{self.path.name} holds the tables {listed(tables)}. "
            "Choose one with --sheet NAME, or unpack it."
        )


def _detect_separator(lines: list[str], expected: Sequence[str]) -> str:
    """Show the sniffer what titles and notes cannot spoil: the header, or else some middle rows."""
    filled = [line for line in lines if line.strip()]
    split = ((line, re.split(r"[\t;,|]", line.replace('"', ""))) for line in filled)
    headers = (line for line, cells in split if len(cells) > 1 and names_any(cells, expected))
    middle = filled[len(filled) // 2 :][: max(1, min(_SNIFFED_LINES, len(filled) // 3))]
    sample = next(headers, "".join(middle))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(re.sub(_QUOTED, "x", sample), _SEPARATORS).delimiter
    except csv.Error:  # a single column
        return ","


def _next_block(text: IO[str]) -> str:
    """Read whole lines, and do not stop inside a quoted cell."""
    parts = [text.read(BLOCK_CHARACTERS), text.readline()]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and len(parts) < _MOST_LINES_IN_A_CELL:
        parts.append(text.readline())
        quotes += parts[-1].count('"')
    return "".join(parts)


def _first_open_quote(block: bytes) -> int:
    return next(at for at, line in enumerate(block.split(b"\n"), 1) if line.count(b'"') % 2)
