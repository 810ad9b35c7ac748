"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.file import FileOptions
from wtsne_dask.tables.cells.columns import fold
from wtsne_dask.tables.formats.sheet import HEAD_ROWS, Sheet, names_any
from wtsne_dask.tables.formats.table import Batch
from wtsne_dask.units.keys import spell


class Worksheet(Sheet):
    """One sheet: the largest of those that name the unit column."""

    def __init__(self, path: Path, options: FileOptions, expected: Sequence[str]) -> None:
        try:
            with CalamineWorkbook.from_path(path) as book:
                names = [str(name) for name in book.sheet_names]
                asked = [name for name in names if fold(name) == fold(options.sheet)]
                if options.sheet is not None and not asked:
                    raise InputError(
                        f"{path.name} has no sheet {options.sheet!r}. It has {listed(names)}."
                    )
                sheets = {name: _rows(book.get_sheet_by_name(name)) for name in asked or names}
        except (CalamineError, OSError) as error:
            raise InputError(
                f"Cannot read {path} as a workbook ({error}). Save it again."
            ) from error
        extent = HEAD_ROWS + (options.header_row or 0)
        heads = {
            name: [[spell(cell) for cell in row] for row in rows[:extent]]
            for name, rows in sheets.items()
        }
        fitting = [name for name in heads if any(names_any(row, expected) for row in heads[name])]
        name = max(fitting or sheets, key=lambda name: sum(map(len, sheets[name])))
        super().__init__(path.name, heads[name], options, expected)
        self.rows = sheets[name][self.header_at + 1 :]
        self.format["sheet"] = name
        if others := [other for other in fitting or sheets if other != name and sheets[other]]:
            self.warnings.append(
                f"Read the sheet {name!r} of {path.name}, and not {listed(others)}. "
                "Choose another with --sheet."
            )

    def cells(self, names: Sequence[str]) -> Iterator[Batch]:
        self.progress = 1
        cells = {name: pa.array(map(spell, self._column(name)), pa.string()) for name in names}
        yield Batch(cells, np.arange(len(self.rows)) + self.header_at + 2)

    def decimal_mark(self, column: str) -> str | None:
        stored = any(isinstance(cell, float) and cell % 1 for cell in self._column(column))
        return "." if stored else self.decimal

    def _column(self, name: str) -> Iterator[Any]:
        position = self.columns.position[name]
        return (row[position] for row in self.rows)


def _rows(sheet: Any) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards, often the unit, is stored in its first row alone.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows
