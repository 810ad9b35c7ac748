"""What a set of units was made from: its options, and a hash of them and of the files."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from wtsne_dask import __version__
from wtsne_dask.options.table import TableOptions
from wtsne_dask.tables.formats.binary import parquet_files
from wtsne_dask.tables.formats.sources import as_path


def recorded(options: TableOptions) -> dict[str, Any]:
    """Return the options that affect the units, fit for JSON."""
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    is_path = isinstance(options.unit_info, str | os.PathLike)
    values["unit_info"] = os.fspath(options.unit_info) if is_path else None
    if options.max_samples is None and getattr(options, "gaps", "drop") == "drop":
        del values["seed"]
    return _plain(values)


def source_identity(source: Any, options: TableOptions) -> str | None:
    """Hash the files' content and the options. Data in memory has no identity."""
    choices = {**recorded(options), "unit_info": None}  # its content counts, not its path
    digest = hashlib.sha256(json.dumps([__version__, choices]).encode())
    for table in [source] if options.unit_info is None else [source, options.unit_info]:
        if (path := as_path(table)) is None:
            return None
        for file in parquet_files(path):
            # The suffix chooses the reader, and the names of a folder's parts can be a column.
            digest.update(os.fsencode(f"{file.relative_to(path)}{file.suffix.lower()}\0"))
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return [_plain(item) for item in value] if hasattr(value, "__iter__") else str(value)
