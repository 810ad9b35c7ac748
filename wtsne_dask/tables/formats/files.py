"""Many files as one table."""

import os
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from operator import attrgetter
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import pyarrow as pa

from wtsne_dask.errors import InputError, listed
from wtsne_dask.messages import Option
from wtsne_dask.tables.cells.columns import fold, tidy
from wtsne_dask.tables.cells.numbers import is_number
from wtsne_dask.tables.cells.text import as_text
from wtsne_dask.tables.formats.parts import Conventions, Part, Position
from wtsne_dask.tables.formats.paths import Listing, format_of, stem_of
from wtsne_dask.tables.formats.table import Batch, Table

_ROWS_PER_FILE = 2**40  # a row's number also tells its file
_MOST_WARNINGS = 8
Labels = dict[str, dict[str, str]]  # by column, then by spelled code


class FileNotes(NamedTuple):
    """What reading one file, or a stretch of it, came across."""

    title: str
    warnings: list[str]
    labels: Labels  # of the columns in use, where they are not the first file's
    empty: bool


class Files(Table):
    """The first file's columns, a column for each key=value folder, and the column `file`.

    One file is open at a time, and its columns are found by name.
    """

    def __init__(self, listing: Listing, open_file: Callable[[Path], Table]) -> None:
        assert listing.root is not None
        self.root, self.open_file = listing.root, open_file
        relative = [path.relative_to(listing.root) for path in listing.files]
        self.relative = list(map(str, relative))  # text travels far faster than paths do
        self.chosen = range(len(relative))  # the files that `batches` reads
        self._latest: tuple[int, Table] | None = None
        self._notes: list[FileNotes] = []
        self._empty: list[str] = []
        first, own = self.first, self.first.columns
        self.file_column = "file"
        taken = {*map(fold, first.given_names), *_folders(self.relative[0])}
        while self.file_column in taken:
            self.file_column = f"source_{self.file_column}"
        self.added = [key for key in _folders(self.relative[0]) if key not in own.position]
        self.added.append(self.file_column)
        super().__init__(listing.root.name or str(listing.root), [*first.given_names, *self.added])
        self.columns.groups, self.columns.synonyms = own.groups, own.synonyms
        self.kinds = list(map(format_of, listing.files))
        self.typed = first.typed and not {*self.kinds} & {"text", "notes", "workbook", None}
        # The parts of a Parquet dataset are pieces of one frame, whose index they store.
        self.index = (first.index if {*self.kinds} == {"parquet"} else []) or [self.file_column]
        self.measured, self.gaps_expected = first.measured, first.gaps_expected
        self.questions, self.nominal = first.questions, first.nominal
        self.value_labels = {name: dict(labels) for name, labels in first.value_labels.items()}
        self.format = {"files": len(relative), **first.format}
        self.names = _distinct_names(relative)
        if others := [path.name for path in listing.left_out]:
            self.warnings.append(
                f"Read {len(relative):,} files such as {self.relative[0]} in {self.title}, and "
                f"not {listed(others)}. To choose others, give a pattern such as '*.csv'."
            )
        if listing.broken:
            links = [os.path.relpath(link, listing.root) for link in listing.broken]
            self.warnings.append(f"These links lead nowhere, and were not read: {listed(links)}.")

    @cached_property
    def first(self) -> Table:
        return self._opened(0)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.skipped.clear()
        for number in self.chosen:
            file = self._file(number)
            added = self._added_to(file, number)
            inside = {name: self._find(file, name) for name in names if name not in added}
            said, rows = self._differences(file, inside), 0
            labels = self._own_labels(file, inside)
            self._take_labels(file.title, labels)
            for batch in file.batches(_asked_of(file, inside)):
                cells = {name: self._alike(batch.cells[own]) for name, own in inside.items()}
                for name in added.keys() & names:
                    cells[name] = pa.repeat(added[name], len(batch.rows))
                self.progress = (number - self.chosen.start + file.progress) / len(self.chosen)
                rows += len(batch.rows)
                yield Batch(cells, batch.rows + number * _ROWS_PER_FILE)
            self.skipped += file.skipped
            self.end = file.end if self.span else self.end
            # Writers of Parquet leave empty files as a matter of course.
            empty = not rows and file.is_whole and self.kinds[0] != "parquet"
            self._notes.append(FileNotes(file.title, said + file.warnings, labels, empty))
            self._take_warnings(self._notes[-1])
        self.conclude()

    def file_spans(self, number: int, names: Sequence[str]) -> list[Any]:
        """Return the spans of one file."""
        file = self._opened(number)
        added = self._added_to(file, number)
        inside = {name: self._find(file, name) for name in names if name not in added}
        return file.spans(_asked_of(file, inside))

    def paths(self, part: Part | None = None) -> list[Path]:
        return [self.root / self.relative[at] for at in (part and part.files) or self.chosen]

    def detached(self, names: Sequence[str]) -> Table:
        twin = copy(self)
        twin._latest = None
        vars(twin).pop("first", None)
        return twin

    def narrowed(
        self,
        part: Part,
        start: Position,
        conventions: Conventions,
        loaded: Sequence[Any] | None = None,
    ) -> Self:
        first, twin = self.first, super().narrowed(part, start, conventions)
        twin.first, twin.chosen, twin._latest = first, part.files or self.chosen, None
        twin._notes, twin._empty = [], []
        twin.value_labels = {name: dict(labels) for name, labels in self.value_labels.items()}
        return twin

    @property
    def is_whole(self) -> bool:
        return self.span is None and len(self.chosen) == len(self.relative)

    def notes(self) -> list[FileNotes]:
        return [each for each in self._notes if each.warnings or each.labels or each.empty]

    def absorb(self, notes: list[FileNotes]) -> None:
        for each in notes:
            self._take_labels(each.title, each.labels)
            self._take_warnings(each)

    def conclude(self) -> None:
        if self._empty:
            self.warnings.append(f"Files without rows: {listed(self._empty)}.")
        self._empty = []

    def passes(self, names: Sequence[str]) -> list[list[str]]:
        groups = self.first.passes([name for name in names if name not in self.added])
        groups[-1] += [name for name in names if name in self.added]
        return groups

    def source_of(self, batch: Batch) -> Table:
        return self._file(int(batch.rows[0]) // _ROWS_PER_FILE)

    def dtype(self, column: str) -> Any:
        return None if column in self.added else self.first.dtype(column)

    def locate(self, column: str, row: int) -> str:
        number, row = divmod(int(row), _ROWS_PER_FILE)
        return self._file(number).locate(column, row)

    def _opened(self, number: int) -> Table:
        file = self.open_file(self.root / self.relative[number])
        file.title = self.relative[number]
        return file

    def _file(self, number: int) -> Table:
        """A whole file has conventions of its own. A stretch shares them with its neighbours."""
        if self._latest is None or self._latest[0] != number:
            whole = self._opened(number) if number else self.first
            conventions = self.conventions if self.span else Conventions()
            file = whole.narrowed(Part(self.span), self.start, conventions)
            file.warnings += whole.warnings
            self._latest = number, file
        return self._latest[1]

    def _added_to(self, file: Table, number: int) -> dict[str, str]:
        folders = _folders(self.relative[number]).items()
        added = {name: text for name, text in folders if name not in file.columns.position}
        return added | {self.file_column: self.names[number]}

    def _find(self, file: Table, name: str) -> str:
        if (found := file.counterpart(self.first, name)) is not None:
            return found
        instead = f" It has {listed(extra)} instead." if (extra := self._extra(file)) else ""
        raise InputError(
            f"{file.title} lacks the column {name!r} of {self.first.title}.{instead} Rename it, "
            f"leave it out of {Option('features')}, or choose the files with a pattern."
        )

    def _extra(self, file: Table) -> list[str]:
        """Return the columns that the first file lacks."""
        unknown = [name for name in file.columns.named if self.columns.get(name) is None]
        return [name for name in unknown if self.first.counterpart(file, name) is None]

    def _differences(self, file: Table, inside: dict[str, str]) -> list[str]:
        """Say where a column of the same name may not mean the same."""
        said, first = [], self.first.title
        if extra := self._extra(file):
            said.append(f"{file.title} has columns that {first} lacks, unused: {listed(extra)}.")
        for name, own in inside.items():
            if name not in self.added and (differs := file.difference(self.first, name, own)):
                said.append(differs)
        return said

    def _own_labels(self, file: Table, inside: dict[str, str]) -> Labels:
        found = {name: file.value_labels.get(own) for name, own in inside.items()}
        return {n: own for n, own in found.items() if own and own != self.first.value_labels.get(n)}

    def _take_labels(self, title: str, found: Labels) -> None:
        for name, own in found.items():
            labels = self.value_labels.get(name, {})
            for code, label in own.items():
                if labels.setdefault(code, label) != label:
                    self._warn(
                        f"In {name!r}, {code} is {labels[code]!r} in an earlier file, but "
                        f"{label!r} in {title}. Codes are compared as they are."
                    )
                    break

    def _take_warnings(self, notes: FileNotes) -> None:
        self._warn(*notes.warnings)
        self._empty += [notes.title] if notes.empty else []

    def _warn(self, *warnings: str) -> None:
        """Hundreds of files may each have the same to say."""
        for warning in warnings:
            if len(self.warnings) < _MOST_WARNINGS and warning not in self.warnings:
                self.warnings.append(warning)
            elif len(self.warnings) == _MOST_WARNINGS and warning not in self.warnings:
                self.warnings.append("Further files have warnings too. Inspect them one by one.")

    def _alike(self, cells: pa.Array) -> pa.Array:
        """Beside text files, what is no number is text."""
        nested = pa.types.is_nested(cells.type)
        return cells if self.typed or nested or is_number(cells) else as_text(cells)


def _asked_of(file: Table, inside: dict[str, str]) -> list[str]:
    return list(dict.fromkeys(inside.values())) or file.measured[:1]


def _folders(file: str) -> dict[str, str]:
    pairs = [name.split("=", 1) for name in PurePath(file).parts[:-1] if "=" in name]
    return {key: unquote(text).replace("__HIVE_DEFAULT_PARTITION__", "") for key, text in pairs}


def _distinct_names(files: Sequence[Path]) -> list[str]:
    """Name files by their stems, or else by as much of their paths as tells them apart."""
    stems = list(map(stem_of, files))
    for spelling in (attrgetter("name"), PurePath.as_posix):
        names = [tidy(spelling(stem)) for stem in stems]
        if len(set(names)) == len(files):
            return names
    return [file.as_posix() for file in files]
