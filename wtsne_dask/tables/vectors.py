"""A table with a row per unit: its ids, its labels, and its vectors or distances."""

import numpy as np
import pandas as pd

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.file import FileOptions
from wtsne_dask.options.vectors import VectorOptions
from wtsne_dask.tables.cells.columns import Columns
from wtsne_dask.tables.formats.sources import open_table
from wtsne_dask.tables.plain import read_table


def read_vectors(
    table: str, file: FileOptions, reading: VectorOptions
) -> tuple[pd.DataFrame, np.ndarray | None, list[str]]:
    """Return the numbers indexed by id, the labels and any warnings."""
    columns = open_table(table, file).columns
    label = columns.find(reading.label, "label") if reading.label else columns.get("label")
    first = next((name for name in columns.names if name != label), None)
    if reading.distances:
        key = first
    elif reading.unit:
        key = columns.find(reading.unit, "unit")
    else:  # pandas and R write ids under an empty name
        key = (
            columns.get("unit") or columns.get("id") or (None if first in columns.named else first)
        )
    frame = read_table(table, text=[name for name in (key, label) if name], options=file)
    warnings = frame.attrs["warnings"]
    labels = None if label is None else frame[label].to_numpy()
    if label not in (None, key):
        del frame[label]
    if reading.distances:
        headed_only = len(frame) == len(frame.columns) and key in columns.named
        return frame if headed_only else frame.set_index(key), labels, warnings
    text = [name for name, kind in frame.dtypes.items() if kind != np.float64]
    if key is None and first in text and frame[first].is_unique:
        key = first
    frame = frame.set_axis(range(1, len(frame) + 1)) if key is None else frame.set_index(key)
    if reading.features:
        return (
            frame[_chosen(reading.features, Columns(list(frame), columns.title))],
            labels,
            warnings,
        )
    text = [name for name in text if name != key]
    if len(text) == len(frame.columns):
        raise InputError(f"{columns.title} has no column of numbers to map.")
    if text:
        warnings.append(f"Columns that hold text are not used: {listed(text)}.")
    return frame.drop(columns=text), labels, warnings


def _chosen(features: str, columns: Columns) -> list[str]:
    found = columns.split(
        features, ",", lambda item: columns.matching(item) or [columns.find(item, "feature")]
    )
    return list(dict.fromkeys(name for names in found for name in names))
