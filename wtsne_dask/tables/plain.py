"""A whole table in memory, for vectors and matrices that are not grouped into units."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wtsne_dask.errors import InputError
from wtsne_dask.options.file import FileOptions
from wtsne_dask.tables.cells.numbers import NumberReader, look_numeric
from wtsne_dask.tables.cells.text import as_text
from wtsne_dask.tables.formats.sheet import Sheet
from wtsne_dask.tables.formats.sources import open_table
from wtsne_dask.tables.prepare.roles import holds_numbers


def read_table(
    source: Any, *, text: Collection[str | int] = (), options: FileOptions | None = None
) -> pd.DataFrame:
    """Return numeric columns as float64, NaN where missing, and the others as text.

    The columns in `text`, given by name or position, stay text whatever they hold. Columns with
    neither name nor values are left out. A file that starts with numbers gets the column names
    x1, x2, … attrs["warnings"] tells of any skipped lines.
    """
    options = options or FileOptions()
    table = open_table(source, options)
    if isinstance(table, Sheet) and options.header_row is None and _is_data(table.header):
        if table.header_at:
            raise InputError(f"{table.title} has no column names. Give --header-row.")
        table = open_table(source, replace(options, header_row=0))
    names = table.columns.names
    literal = {names[at] if isinstance(at, int) else table.columns.find(at, "text") for at in text}
    batches = list(table.batches(names))
    if not batches:
        raise InputError(f"{table.title} has no rows below its header.")
    columns = {}
    for name in names:
        if name not in literal and holds_numbers(batches[0].cells[name], table.typed):
            columns[name] = np.concatenate(list(map(NumberReader(table, name), batches)))
            continue
        cells = [as_text(batch.cells[name], literal=table.typed) for batch in batches]
        values = pa.chunked_array(cells).to_numpy()
        if name in table.columns.named or values.any():
            columns[name] = values
    frame = pd.DataFrame(columns)
    skipped = [f"Skipped {count:,} lines ({why})." for why, count in table.skipped.items()]
    frame.attrs["warnings"] = table.warnings + skipped
    return frame


def _is_data(header: list[str]) -> bool:
    """Whole numbers can be ids or years, but no column is named 0.37."""
    numeric, _ = look_numeric(pa.array(header))
    fractional = any(not name.strip().isdigit() for name in header[1:])
    return header[0] not in ("", "unit") and bool(numeric[1:].all()) and fractional
