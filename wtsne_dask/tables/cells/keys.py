"""Columns of keys: joining their parts, and numbering their values."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def loosely(text: pa.Array) -> pa.Array:
    """Return text without what a slip changes: case, width, spaces and a final "." or ".0"."""
    if pc.string_is_ascii(text).false_count:
        text = pa.array([unicodedata.normalize("NFKC", value) for value in text.to_pylist()])
    return pc.replace_substring_regex(pc.utf8_lower(text), r"[\s\x00]+|\.0*$", "")


def join_key(parts: Sequence[pa.Array]) -> pa.Array:
    """Join the parts of a composite key with "/", so that different keys stay different."""
    if len(parts) == 1:
        return parts[0]
    escaped = [
        pc.replace_substring(pc.replace_substring(part, "\\", "\\\\"), "/", "\\/") for part in parts
    ]
    return pc.binary_join_element_wise(*escaped, "/")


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
