"""Ids are text. This is how keys of any type spell them."""

import datetime
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.options.declare import as_list
from wtsne_dask.schema import KeyPart, Reading
from wtsne_dask.units.key_types import TEXT, type_of_index, type_of_text, typed, without_category

_PART = re.compile(r"((?:[^\\/]|\\.)*)/", re.DOTALL)


def spell(value: object) -> str:
    """Return a value as a person would write it: 7 for 7.0, and a day without its midnight."""
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, np.floating):  # by way of text, so that 0.1 is not 0.10000000149
        value = float(str(value))
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        value = pd.Timedelta(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e22:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00") if hasattr(value, "hour") else str(value)


def split_key(key: str) -> list[str]:
    """Undo `join_key` for a key of several parts."""
    if "\\" not in key:
        return key.split("/")
    return [re.sub(r"\\(.)", r"\1", part) for part in _PART.findall(f"{key}/")]


def id_of(key: object) -> str:
    """Return the id that a key spells. A tuple is a key of several parts."""
    if not isinstance(key, tuple):
        return spell(key)
    if len(key) == 1:
        return spell(key[0])
    return "/".join(_escaped(spell(part)) for part in key)


def _escaped(part: str) -> str:
    return part.replace("\\", "\\\\").replace("/", "\\/")


def ids_of(keys: Iterable[object]) -> np.ndarray:
    """Return the ids that keys spell."""
    if isinstance(keys, pd.MultiIndex):
        spelled = [np.append(ids_of(level), "") for level in keys.levels]  # a gap's code is −1
        if len(spelled) > 1:
            spelled = [np.array(list(map(_escaped, text)), object) for text in spelled]
        parts = (text[codes] for text, codes in zip(spelled, keys.codes, strict=True))
        keys = map("/".join, zip(*parts, strict=True))
    elif isinstance(keys, pd.Index | pd.Series):
        keys = np.asarray(keys)  # unlike an index, it yields float32 as float32
    return np.array([key if type(key) is str else id_of(key) for key in keys], dtype=object)


def parts_of(ids: Sequence[str] | np.ndarray, count: int) -> list[Sequence[str]]:
    """Return the ids of a key with `count` parts, part by part. Other ids stay in one piece."""
    split = list(map(split_key, ids)) if count > 1 else []
    return list(zip(*split, strict=True)) if set(map(len, split)) == {count} else [list(ids)]


def positions_in(given: pd.Index, wanted: pd.Index) -> np.ndarray:
    """Return where each wanted key first stands among the given ones, or −1.

    Keys match if they spell the same id. Text also matches the typed key that it can be read as,
    `2.0` or `02` the number 2, provided that different ids stay different.
    """
    have, want = ids_of(given), ids_of(wanted)
    positions = _first_positions(have, want)
    if (positions < 0).any():
        again = _first_positions(_as_spelled_by(wanted, have), _as_spelled_by(given, want))
        positions = np.where(positions < 0, again, positions)
    return positions


def _first_positions(have: np.ndarray, want: np.ndarray) -> np.ndarray:
    first = np.flatnonzero(~pd.Index(have).duplicated())
    return np.append(first, -1)[pd.Index(have[first]).get_indexer(want)]


def _as_spelled_by(index: pd.Index, ids: np.ndarray) -> np.ndarray:
    types = [type_of_index(index.get_level_values(at)) for at in range(index.nlevels)]
    if set(types) == {TEXT} or len(parts := parts_of(ids, len(types))) != len(types):
        return ids
    levels = [typed(text, without_category(name)) for text, name in zip(parts, types, strict=True)]
    respelled = ids_of(pd.MultiIndex.from_arrays(levels))
    return respelled if len(set(respelled)) == len(set(ids)) else ids


def index_of(labelled: object) -> pd.Index | None:
    """Return the index of labelled data, or None if it only numbers the rows."""
    if isinstance(labelled, xr.DataArray | xr.Dataset):
        first = next(iter(labelled.dims), None)
        return labelled.indexes.get("unit" if "unit" in labelled.dims else first)
    if not isinstance(labelled, pd.Series | pd.DataFrame):
        return None
    numbered = isinstance(labelled.index, pd.RangeIndex) and labelled.index.name is None
    return None if numbered else labelled.index


def in_order_of(leader: Any, rows: Any) -> Any:
    """Match `rows` to the units of `leader`: by id where both carry ids, else by position."""
    wanted, given = index_of(leader), index_of(rows)
    if wanted is not None and given is not None and not wanted.equals(given):
        positions = positions_in(given, wanted)
        # Unnamed row numbers that were sorted or filtered are no ids, unless they spell ours.
        row_numbers = given.dtype.kind == "i" and given.name is None
        if given.is_unique and (positions >= 0).all():
            return np.asarray(rows)[positions]
        if not row_numbers and ((positions >= 0).any() or given.inferred_type == "string"):
            if not given.is_unique:
                twice = listed(ids_of(given[given.duplicated()]))
                raise InputError(f"Units that are given twice: {twice}.")
            lacking = listed(ids_of(wanted[positions < 0]))
            raise InputError(f"The second argument lacks the units {lacking}.")
    count = leader.sizes["unit"] if isinstance(leader, xr.Dataset) else len(leader)
    if len(rows) != count:
        raise InputError(f"One argument has {count:,} units and the other {len(rows):,}.")
    return rows


def key_parts(units: xr.Dataset) -> list[KeyPart]:
    """Return the columns of the key. Where no types were recorded, the text suggests them."""
    reading, ids = Reading.of(units), units["unit"].values
    if reading.keys:
        return reading.keys
    named = [str(item) for item in as_list(reading.preparation.get("unit"))]
    columns = [column.strip() for item in named for column in item.split(",")]
    # Only a key of several parts has coordinates, which spell the columns as the table did.
    spelled = {str(name).casefold(): str(name) for name in units.coords}
    parts = parts_of(ids, len(columns))
    if len(parts) != len(columns):
        columns = named if len(named) == 1 else ["unit"]
    return [
        KeyPart(spelled.get(column.casefold(), column), type_of_text(text))
        for column, text in zip(columns, parts, strict=True)
    ]


def key_index(units: xr.Dataset) -> pd.Index:
    """Return the units' keys in the types that their source had."""
    key = key_parts(units)
    parts = parts_of(units["unit"].values, len(key))
    if len(parts) != len(key):  # the ids were replaced by hand
        key = [KeyPart("unit")]
    levels = [
        typed(text, part.dtype, part.levels).rename(part.column)
        for text, part in zip(parts, key, strict=True)
    ]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
