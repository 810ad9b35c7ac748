"""Cells of any type to text."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wtsne_dask.errors import InputError
from wtsne_dask.units.keys import spell


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def as_text(cells: pa.Array, *, literal: bool = True) -> pa.Array:
    """Return the cells as text, "" where missing.

    Unless literal, outer spaces are dropped and accents are composed, as neither can be seen.
    """
    if is_text(cells) or pa.types.is_integer(cells.type):
        text = cells.cast(pa.string()).fill_null("")
    elif pa.types.is_nested(cells.type):
        raise InputError(f"Cells of type {cells.type} hold several values. Split the column.")
    elif pa.types.is_null(cells.type):
        text = pa.repeat("", len(cells))
    elif isinstance(cells.type, pa.ExtensionType):  # pandas' periods and intervals
        codes, distinct = pd.factorize(cells.to_pandas(), use_na_sentinel=False)
        text = pa.array(map(spell, distinct), pa.string()).take(codes)
    elif isinstance(cells.type, pa.BaseExtensionType):  # Arrow's own, such as UUIDs
        text = pa.array(map(spell, cells.to_pylist()), pa.string())
    else:
        coded = cells.dictionary_encode(null_encoding="encode")
        text = pa.array(_spelled(coded.dictionary), pa.string()).take(coded.indices)
    if literal:
        return text
    text = pc.utf8_trim_whitespace(text)
    if pc.string_is_ascii(text).false_count:
        coded = text.dictionary_encode()
        composed = [unicodedata.normalize("NFC", value) for value in coded.dictionary.to_pylist()]
        text = pa.array(composed, pa.string()).take(coded.indices)
    return text


def _spelled(distinct: pa.Array) -> list[str]:
    if pa.types.is_float32(distinct.type):  # so that 0.1 is not spelled 0.10000000149
        distinct = distinct.cast(pa.string()).cast(pa.float64())
    return [_spell_cell(cell) for cell in distinct]


def _spell_cell(cell: pa.Scalar) -> str:
    try:
        value = cell.as_py()
    except OverflowError:  # Python's dates end with the year 9999
        return str(cell.cast(pa.string()))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else spell(value)


def is_blank(text: pa.Array) -> np.ndarray:
    return pc.binary_length(text).to_numpy() == 0
