"""From whatever the user passed to an open table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dask
import pandas as pd

from wtsne_dask.errors import InputError
from wtsne_dask.options.file import FileOptions
from wtsne_dask.tables.formats.binary import PARQUET_SUFFIXES, Cells, Parquet, Survey
from wtsne_dask.tables.formats.frames import DaskFrame, Frame
from wtsne_dask.tables.formats.mapping import Stacked
from wtsne_dask.tables.formats.table import Table


def as_path(source: Any) -> Path | None:
    """Return the file or folder that a source names, or None for data in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {os.fspath(source)!r}. Check the path.")
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} is a pipe or a device. Save the table as a file first.")
    return path


def open_table(
    source: Any, options: FileOptions, unit: Sequence[str] = (), features: Sequence[str] = ()
) -> Table:
    """Open a source. `unit` helps to find a header, and `features` can name arrays' columns."""
    if (path := as_path(source)) is not None:
        return _open_file(path, options, unit)
    if isinstance(source, pd.DataFrame):
        return Frame(source)
    if dask.is_dask_collection(source) and hasattr(source, "columns"):
        return DaskFrame(source)
    if isinstance(source, Mapping):
        return Stacked(source, features)
    raise InputError(
        f"Cannot read units from a {type(source).__name__}. Pass a path, a pandas or Dask frame, "
        "or a mapping from ids to 2-D arrays."
    )


def _open_file(path: Path, options: FileOptions, unit: Sequence[str]) -> Table:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in PARQUET_SUFFIXES:
        return Parquet(path)
    if suffix in (".sav", ".zsav", ".dta"):
        return Survey(path, options.encoding)
    if suffix == ".h5ad":
        return Cells(path)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        from wtsne_dask.tables.formats.workbook import Worksheet

        return Worksheet(path, options, unit)
    from wtsne_dask.tables.formats.delimited import Delimited

    return Delimited(path, options, unit)
