"""What a set of units was made from: its options, and a hash of them and of the files."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize

from wtsne_dask import __version__
from wtsne_dask.execution.shared_files import check_source
from wtsne_dask.execution.tasks import gather_tasks
from wtsne_dask.options.table import SIDE_TABLES, TableOptions
from wtsne_dask.schema import Reading
from wtsne_dask.tables.formats.parts import grouped, part_size
from wtsne_dask.tables.formats.paths import catalog_of, list_files, stem_of
from wtsne_dask.tables.prepare.support import Categories

_HASHED_BYTES, _BYTES_AT_ONCE, _BYTES_PER_OPENING = 2**27, 2**18, 2**16
_TASK_SECONDS = 0.2


def recorded(options: TableOptions) -> dict[str, Any]:
    """Return the options that affect the units, fit for JSON."""
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    for name in SIDE_TABLES:
        is_path = isinstance(values[name], str | os.PathLike)
        values[name] = os.fspath(values[name]) if is_path else None
    if options.max_samples is None and options.gaps == "drop":
        del values["seed"]
    if not options.compensate:  # as it was recorded before the option existed
        del values["compensate"]
    return _plain(values)


def source_files(source: Any) -> list[Path]:
    """Return the files and zarr stores that a source reads. Data in memory have none."""
    listing = list_files(source)
    return [] if listing is None else [each for file in listing.files for each in _needed(file)]


def source_identity(source: Any, options: TableOptions) -> str | None:
    """Hash the files' content and the options. Data in memory has no identity."""
    if (files := _named_files(source, options)) is None:
        return None
    # Side tables are read on the client, and need not be where the workers can see them.
    of_source, of_sides = files
    contents = _hashes(list(of_source.values()), False), _hashes(list(of_sides.values()), True)
    return _with_options(options, [[*of_source, *of_sides], contents])


def reading_key(
    source: Any, options: TableOptions, like: xr.Dataset | None = None, named: Collection[str] = ()
) -> str | None:
    """Hash the options and what the file system notes of the files, which any write changes.

    Units to prepare the rows `like` count too, and which options were `named` beside them.
    """
    if (files := _named_files(source, options)) is None:
        return None
    found = {name: path.stat() for group in files for name, path in group.items()}
    notes = [(n, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for n, s in found.items()]
    if like is None:
        return _with_options(options, notes)
    earlier = tokenize(Reading.of(like).preparation, Categories.of(like))
    return _with_options(options, [notes, earlier, sorted(named)])


def _with_options(options: TableOptions, about_files: object) -> str:
    # Of a second table the content counts, not the path.
    given = {name: getattr(options, name) is not None for name in SIDE_TABLES}
    text = json.dumps([__version__, recorded(options) | given, about_files])
    return hashlib.sha256(text.encode()).hexdigest()


def _named_files(source: Any, options: TableOptions) -> list[dict[str, Path]] | None:
    """Return the source's files and the side tables', by names that say all that matters."""
    sides = {name: t for name in SIDE_TABLES if (t := getattr(options, name)) is not None}
    listings = {"": list_files(source, options.unit_info)}
    listings |= {role: list_files(side) for role, side in sides.items()}
    groups: list[dict[str, Path]] = [{}, {}]
    for role, listing in listings.items():
        if listing is None:
            return None
        for table in listing.files:
            # The suffix chooses the reader, and among several files the names are a column.
            suffix = table.name.removeprefix(stem_of(table).name).lower()
            name = f"{role}\0{table.relative_to(listing.root or table)}{suffix}"
            inside = sorted(table.rglob("*")) if table.is_dir() else []  # a store
            chunks = [file for file in inside if file.is_file()]
            for number, file in enumerate(chunks or _needed(table)):
                groups[bool(role)][f"{name}\0{file.relative_to(table) if chunks else number}"] = (
                    file
                )
    return groups


def _hashes(files: list[Path], here: bool) -> list[str]:
    """Hash large files in stretches and small ones in groups, each in a task."""
    stretches = [
        (file, start, min(size - start, _HASHED_BYTES))
        for file in files
        for size in [file.stat().st_size]
        for start in range(0, size or 1, _HASHED_BYTES)
    ]
    sizes = [size + _BYTES_PER_OPENING for *_, size in stretches]
    groups = grouped(sizes, part_size(sum(sizes), _HASHED_BYTES))
    jobs = [(stretches[group.start : group.stop],) for group in groups if group]
    return gather_tasks(_hash, jobs, stage="hashing files", here=here, job_seconds=_TASK_SECONDS)


def _hash(stretches: list[tuple[Path, int, int]]) -> str:
    digest = hashlib.sha256()
    for path, start, size in stretches:
        check_source(path)
        digest.update(f"{start} {size}\0".encode())
        with path.open("rb") as file:
            file.seek(start)
            for done in range(0, size, _BYTES_AT_ONCE):
                digest.update(file.read(min(size - done, _BYTES_AT_ONCE)))
    return digest.hexdigest()


def _needed(table: Path) -> list[Path]:
    return [table, *catalog_of(table)]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return [_plain(item) for item in value] if hasattr(value, "__iter__") else str(value)
