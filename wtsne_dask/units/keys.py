"""Ids are text. This is how keys of any type spell them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wtsne_dask.errors import InputError, listed
from wtsne_dask.schema import KeyPart, Reading

_PART = re.compile(r"((?:[^\\/]|\\.)*)/", re.DOTALL)


def spell(value: object) -> str:
    """Return a value as a person would write it: 7 for 7.0, and a day without its midnight."""
    if value is None or value != value:
        return ""
    if isinstance(value, np.floating):  # by way of text, so that 0.1 is not 0.10000000149
        value = float(str(value))
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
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
    return "/".join(spell(part).replace("\\", "\\\\").replace("/", "\\/") for part in key)


def ids_of(keys: Iterable[object]) -> np.ndarray:
    """Return the ids that keys spell."""
    if isinstance(keys, pd.MultiIndex):
        keys = zip(*(keys.get_level_values(at).array for at in range(keys.nlevels)), strict=True)
    elif isinstance(keys, pd.Index | pd.Series):
        keys = keys.array  # unlike an index, it yields float32 as float32
    return np.array([id_of(key) for key in keys], dtype=object)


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
        wanted, ids = pd.Index(ids_of(wanted)), pd.Index(ids_of(given))
        positions = ids.get_indexer(wanted) if ids.is_unique else np.full(len(wanted), -1)
        if (positions >= 0).all():
            return np.asarray(rows)[positions]
        # Unnamed row numbers that were sorted or filtered are no ids, unless they spell ours.
        if given.inferred_type == "string" or any(given.names) or given.dtype.kind != "i":
            if not ids.is_unique:
                raise InputError(f"Units that are given twice: {listed(ids[ids.duplicated()])}.")
            if (positions >= 0).any() or given.inferred_type == "string":
                lacking = listed(wanted[positions < 0])
                raise InputError(f"The second argument lacks the units {lacking}.")
    count = leader.sizes["unit"] if isinstance(leader, xr.Dataset) else len(leader)
    if len(rows) != count:
        raise InputError(f"One argument has {count:,} units and the other {len(rows):,}.")
    return rows


def key_index(units: xr.Dataset) -> pd.Index:
    """Return the units' keys in the types that their source had."""
    ids, parts = units["unit"].values, Reading.of(units).keys or [KeyPart("unit")]
    columns = [ids] if len(parts) == 1 else zip(*map(split_key, ids), strict=True)
    levels = [
        pd.Index(text, dtype=object, name=part.column).astype(part.dtype)
        for text, part in zip(columns, parts, strict=True)
    ]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
