"""Cells to text: unit ids, names and labels."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wtsne_dask.errors import InputError

_PART = re.compile(r"((?:[^\\/]|\\.)*)/", re.DOTALL)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def spell(value: object) -> str:
    """Return a value as a person would write it: 7 for 7.0, and a day without its midnight."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e22:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00") if hasattr(value, "hour") else str(value)


def as_text(cells: pa.Array, *, literal: bool = True) -> pa.Array:
    """Return the cells as text, "" where missing.

    Unless literal, outer spaces are dropped and accents are composed, as neither can be seen.
    """
    if is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_binary(cells.type):
        text = cells.cast(pa.string()).fill_null("")
    elif pa.types.is_nested(cells.type):
        raise InputError(f"Cells of type {cells.type} hold several values. Split the column.")
    elif pa.types.is_null(cells.type):
        text = pa.repeat("", len(cells))
    else:
        if pa.types.is_float32(cells.type):  # so that 0.1 is not spelled 0.10000000149
            cells = cells.cast(pa.string()).cast(pa.float64())
        coded = cells.dictionary_encode(null_encoding="encode")
        spelled = [spell(value) for value in coded.dictionary.to_pylist()]
        text = pa.array(spelled, pa.string()).take(coded.indices)
    if literal:
        return text
    text = pc.utf8_trim_whitespace(text)
    if pc.string_is_ascii(text).false_count:
        coded = text.dictionary_encode()
        composed = [unicodedata.normalize("NFC", value) for value in coded.dictionary.to_pylist()]
        text = pa.array(composed, pa.string()).take(coded.indices)
    return text


def loosely(text: pa.Array) -> pa.Array:
    """Return text without what a slip changes: case, width, spaces and a final "." or ".0"."""
    if pc.string_is_ascii(text).false_count:
        text = pa.array([unicodedata.normalize("NFKC", value) for value in text.to_pylist()])
    return pc.replace_substring_regex(pc.utf8_lower(text), r"[\s\x00]+|\.0*$", "")


def is_blank(text: pa.Array) -> np.ndarray:
    return pc.binary_length(text).to_numpy() == 0


def join_key(parts: Sequence[pa.Array]) -> pa.Array:
    """Join the parts of a composite key with "/", so that different keys stay different."""
    if len(parts) == 1:
        return parts[0]
    escaped = [
        pc.replace_substring(pc.replace_substring(part, "\\", "\\\\"), "/", "\\/") for part in parts
    ]
    return pc.binary_join_element_wise(*escaped, "/")


def split_key(key: str) -> list[str]:
    """Undo `join_key` for a key of several parts."""
    if "\\" not in key:
        return key.split("/")
    return [re.sub(r"\\(.)", r"\1", part) for part in _PART.findall(f"{key}/")]


class Codebook:
    """Numbers the distinct values of a stream of text, in order of first appearance."""

    def __init__(self) -> None:
        self.values = pa.array([], pa.large_string())

    def __len__(self) -> int:
        return len(self.values)

    def encode(self, text: pa.Array) -> np.ndarray:
        """Return each value's number. A call also costs time for every value known so far."""
        known = len(self.values)
        coded = pa.concat_arrays([self.values, text.cast(pa.large_string())]).dictionary_encode()
        self.values = coded.dictionary
        return coded.indices.to_numpy()[known:]

    def order(self) -> np.ndarray:
        """Return the numbers sorted by their text. UTF-8 bytes sort as Python's strings do."""
        return pc.sort_indices(self.values).to_numpy().astype(np.int64)
