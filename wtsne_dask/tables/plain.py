"""A whole table in memory, for vectors and matrices that are not grouped into units."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wtsne_dask.errors import InputError
from wtsne_dask.options.table import FileOptions
from wtsne_dask.tables.grid import Grid
from wtsne_dask.tables.numbers import NumberReader, look_numeric
from wtsne_dask.tables.roles import holds_numbers
from wtsne_dask.tables.sources import open_table
from wtsne_dask.tables.text import as_text


def read_table(
    source: Any, *, text: Collection[str | int] = (), options: FileOptions | None = None
) -> pd.DataFrame:
    """Return numeric columns as float64, NaN where missing, and the others as text.

    The columns in `text`, given by name or position, stay text whatever they hold. Columns with
    neither name nor values are left out. attrs["warnings"] tells of any skipped lines.
    """
    table = open_table(source, options or FileOptions())
    names = table.columns.names
    if isinstance(table, Grid) and _is_data(table.header):
        raise InputError(f"{table.title} starts with numbers. Add a line of column names above.")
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
    return bool(numeric[1:].all()) and any(not name.strip().isdigit() for name in header[1:])
