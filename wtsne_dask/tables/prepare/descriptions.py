"""What is known of each unit as a whole: the parts of its key, its name and its label."""

import re
from collections.abc import Sequence

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.file import FileOptions
from wtsne_dask.options.table import TableOptions
from wtsne_dask.schema import RESERVED_NAMES
from wtsne_dask.tables.cells.columns import tidy
from wtsne_dask.tables.cells.text import as_text
from wtsne_dask.tables.formats.sources import open_table
from wtsne_dask.tables.formats.table import Table
from wtsne_dask.units.keys import split_key


def key_parts(ids: Sequence[str], key: Sequence[str]) -> dict[str, list[str]]:
    """Return a composite key's parts by column."""
    if len(key) == 1:
        return {key[0]: list(ids)}
    return dict(zip(key, map(list, zip(*map(split_key, ids), strict=True)), strict=True))


def coordinate_names(columns: Sequence[str]) -> list[str]:
    """Return names that are free in a run, and valid as folder names on any system."""
    names: list[str] = []
    for column in columns:
        name = re.sub(r'[/\\:*?"<>|\x00-\x1f]', "_", tidy(column))[:50].rstrip(". ")
        while (
            name.casefold() in {"", *RESERVED_NAMES, *map(str.casefold, names)} or name[0] in "._"
        ):
            name = f"key_{name}"
        names.append(name)
    return names


def labelled(table: Table, column: str, values: Sequence[str]) -> list[str]:
    """Replace codes by their SPSS or Stata value labels."""
    labels = table.value_labels.get(column, {})
    return [labels.get(value, value) for value in values]


class UnitInfo:
    """The table with a row per unit. It is read first, so that its faults show at once."""

    def __init__(self, options: TableOptions, main: Table) -> None:
        wanted = {"name": options.name, "label": options.label}
        self.left_to_main = {role: name for role, name in wanted.items() if name is not None}
        self.columns: dict[str, list[str]] = {}
        self.warnings: list[str] = []
        if options.unit_info is None:
            return
        table = open_table(options.unit_info, FileOptions())
        self.title, found = table.title, {}
        self.warnings += table.warnings
        for role, name in wanted.items():
            if column := table.columns.get(role if name is None else name):
                found[role] = column
                self.left_to_main.pop(role, None)
            elif name is not None and main.columns.get(name) is None:
                raise table.columns.unknown(name, f"--{role}")
        if not found:
            self.warnings.append(
                f"Nothing is taken from {table.title}: name its columns with --name or --label."
            )
            return
        key = table.index[0] if len(table.index) == 1 else table.columns.names[0]
        text: dict[str, list[str]] = {column: [] for column in (key, *found.values())}
        for batch in table.batches(list(text)):
            for column, values in text.items():
                values += as_text(batch.cells[column], literal=table.typed).to_pylist()
        self.keys = text[key]
        self.columns = {role: labelled(table, name, text[name]) for role, name in found.items()}

    def describe(self, ids: Sequence[str], composite: bool) -> dict[str, list[str]]:
        """Return the names and labels of these units, "" where the table has none."""
        if not self.columns:
            return {}
        rows = self._match(ids, composite)
        if absent := [unit for unit, row in zip(ids, rows, strict=True) if row is None]:
            message = (
                f"{self.title} has no row for the units {listed(absent)}. Its first column, which "
                f"holds {listed(self.keys, 2)}, must spell the ids alike, leading zeros included."
            )
            if len(absent) == len(ids):
                raise InputError(message)
            self.warnings.append(message)
        return {
            role: ["" if row is None else values[row] for row in rows]
            for role, values in self.columns.items()
        }

    def _match(self, ids: Sequence[str], composite: bool) -> list[int | None]:
        row_of: dict[str, int] = {}
        clashing = set()
        for row, key in enumerate(self.keys):
            first = row_of.setdefault(key, row)
            if first != row and any(text[first] != text[row] for text in self.columns.values()):
                clashing.add(key)
        owners: dict[str, str] = {}
        rows = []
        for unit in ids:
            key = "".join(split_key(unit)) if composite and unit not in row_of else unit
            if key in row_of and owners.setdefault(key, unit) != unit:
                raise InputError(
                    f"The key {key!r} in {self.title} fits the units {owners[key]!r} and "
                    f"{unit!r}. Write its keys with their slashes."
                )
            if key in clashing:
                raise InputError(f"{self.title} has differing rows for {key!r}. Keep one of them.")
            rows.append(row_of.get(key))
        return rows
