"""Which files a source names, and in which format each is."""

import glob
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from wtsne_dask.errors import InputError, listed
from wtsne_dask.tables.formats.own_files import STORE_NAME, results_in

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_SUFFIXES = {
    "parquet": ".parquet .pq .parq",
    "survey": ".sav .zsav .por .dta .sas7bdat .xpt",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    "anndata": ".h5ad",
    "netcdf": ".nc .nc4 .cdf .netcdf",
    "zarr": ".zarr",
    "fcs": ".fcs .lmd",
    "r": ".rds .rda .rdata",
    "text": ".csv .tsv .tab",
    "notes": ".txt .dat",  # text too, but more often a README than a table
}
FORMATS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
FCS_SIGNATURE = re.compile(rb"FCS\d\.\d {2}")  # instruments often put a well or number as suffix
URL = re.compile(r"[a-z][a-z0-9+.:-]+:/", re.IGNORECASE)  # Path() folds "://" into ":/"
# The folders of these keep deleted and replaced rows in their Parquet files.
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}

_parts = attrgetter("parts")  # sorts as paths do, several times as fast


class Listing(NamedTuple):
    """The files of a source. A zarr store counts as one."""

    files: list[Path]
    root: Path | None  # what the files' names are relative to; None for a single table
    left_out: list[Path]  # other tables in the folder
    broken: list[Path]  # symbolic links to nothing


def list_files(source: Any, spared: Any = None) -> Listing | None:
    """Resolve a path, folder, pattern or list of them. Data in memory give None.

    `spared` is a file with another role, which may lie among the others.
    """
    if isinstance(source, Listing):
        return source
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    first = _absolute(items[0])
    if not isinstance(source, list | tuple) and _is_table(first):
        # A cytometry file is always one sample, which its name identifies.
        return Listing([first], first.parent if format_of(first) == "fcs" else None, [], [])
    other = _absolute(spared) if isinstance(spared, str | os.PathLike) else None
    found = [_expand(item, other) for item in items]
    files = [file for each in found for file in each.files]
    if twice := [file for file, count in Counter(files).items() if count > 1]:
        raise InputError(f"{twice[0]} is named twice, so its rows would count twice.")
    folders = [_absolute(item) for item in items if _absolute(item).is_dir()]
    root = os.path.commonpath([*folders, *{file.parent for file in files}])
    left_out = [file for each in found for file in each.left_out]
    return Listing(files, Path(root), left_out, [link for each in found for link in each.broken])


def with_files_listed(source: Any, spared: Any = None) -> Any:
    """Return a source whose files are looked up once, so that all later steps see the same ones."""
    return list_files(source, spared) or source


def format_of(path: Path) -> str | None:
    """Return a file's format, if its name, or else its first bytes, tell it."""
    if path.is_dir():
        return "zarr"
    if path.suffix.lower() in COMPRESSIONS:
        return "notes" if FORMATS.get(Path(path.stem).suffix.lower()) != "text" else "text"
    kind = FORMATS.get(path.suffix.lower())
    if kind not in (None, "notes") or not os.access(path, os.R_OK):
        return kind
    with path.open("rb") as file:
        head = file.read(8)
    if FCS_SIGNATURE.match(head):
        return "fcs"
    return kind or ("parquet" if head.startswith(b"PAR1") else None)


def stem_of(path: PurePath) -> PurePath:
    """Drop the suffixes that name the format: a.1.csv.gz is a.1."""
    for suffixes in (COMPRESSIONS, FORMATS):
        path = path.with_suffix("") if path.suffix.lower() in suffixes else path
    return path


def catalog_of(path: Path) -> list[Path]:
    """Return the file, if there is one, in which SAS keeps the value labels of this one."""
    if path.suffix.lower() != ".sas7bdat":
        return []
    beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    return [file for file in beside if file.is_file()][:1]


def _absolute(item: str | os.PathLike) -> Path:
    return Path(os.path.abspath(Path(item).expanduser()))  # noqa: PTH100 - links keep their names


def _is_table(path: Path) -> bool:
    marks = (path / name for name in ("zarr.json", ".zgroup"))
    return path.is_file() or (path.is_dir() and any(mark.is_file() for mark in marks))


def _expand(item: str | os.PathLike, spared: Path | None) -> Listing:
    path = _absolute(item)
    if _is_table(path):
        return Listing([path], None, [], [])
    if path.is_dir():
        return _in_folder(path, spared)
    if path.exists():
        raise InputError(f"{path} is a pipe or a device. Save the table as a file first.")
    if URL.match(os.fspath(item)):
        raise InputError(
            f"{os.fspath(item)!r} is a URL, and only files on this machine are read by name. In "
            "Python, open it with `dd.read_parquet(url)`, `dd.read_csv(url)` or "
            "`xr.open_zarr(url)`, and pass the result. Otherwise download it, or give its path."
        )
    if path.is_symlink():
        raise InputError(f"{path} is a link to {path.readlink()}, which is not there.")
    pattern = os.path.expanduser(item)  # noqa: PTH111
    matches = list(map(_absolute, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    if files := [file for file in matches if _is_table(file) and file != spared]:
        results = set().union(*map(results_in, {file.parent for file in files}))
        # A pattern that finds nothing but results asks for them.
        files = [file for file in files if file not in results] or files
        return Listing(_in_natural_order(files), None, [], sorted(filter(_is_broken, matches)))
    raise InputError(f"There is no file {os.fspath(item)!r}. Check the path.")


def _in_folder(folder: Path, spared: Path | None) -> Listing:
    """Return the tables of the folder's main format, and the others."""
    for mark, system in _VERSIONED.items():
        if any(folder.glob(mark)):
            raise InputError(
                f"{folder} is a {system} table, whose files also hold rows that were deleted. "
                f"Load it with a library for {system}, and pass the frame or save it as Parquet."
            )
    found = {file: file.exists() for file in sorted(_walk(folder), key=_parts) if file != spared}
    broken = [link for link in found if not found[link]]
    kinds = {file: kind for file in found if found[file] and (kind := format_of(file))}
    tables = [file for file in kinds if kinds[file] != "notes"] or list(kinds)
    if not tables and broken:
        raise InputError(f"{folder} holds no tables, but links to nothing: {listed(broken, 3)}.")
    if not tables and _is_output(folder):
        raise InputError(f"{folder} holds a run, and no tables. Its units are in {STORE_NAME}.")
    if not tables:
        raise InputError(f"{folder} is a folder without tables. Name a file, or a pattern.")
    # Parquet datasets nest. Otherwise subfolders hold results, unless they hold all there is.
    taken = [file for file in tables if kinds[file] == "parquet"]
    if not taken:
        # Beside other tables, R's files are more often a script's saved models.
        plain = [file for file in tables if kinds[file] != "r"] or tables
        top = [file for file in plain if file.parent == folder] or plain
        main = Counter(kinds[file] for file in top).most_common(1)[0][0]
        taken = [file for file in top if kinds[file] == main]
    return Listing(_in_natural_order(taken), folder, sorted({*tables} - {*taken}), broken)


def _walk(folder: Path) -> Iterator[Path]:
    """Yield files, stores and broken links. A folder with several ways to it is entered once."""
    waiting, seen = deque([folder]), set(folder.resolve().parents)
    while waiting:
        if (current := waiting.popleft()).resolve() in seen:
            continue
        seen.add(current.resolve())
        results = results_in(current)
        for path in sorted(current.iterdir(), key=_parts):
            # Hidden files and Excel's locks are skipped too.
            if path.name.startswith((".", "_", "~$")) or path in results:
                continue
            if _is_table(path) or _is_broken(path):
                yield path
            elif path.is_dir() and not _is_output(path):
                # Links wait until last, so that a folder keeps its own name.
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)


def _is_broken(path: Path) -> bool:
    return path.is_symlink() and not path.exists()


def _is_output(folder: Path) -> bool:
    """A run's results may lie among its tables, and must not be read on the next run."""
    return (folder / STORE_NAME).is_dir()


def _in_natural_order(files: list[Path]) -> list[Path]:
    """Put part.2 before part.10."""

    def padded(file: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix())

    return sorted(files, key=lambda file: (padded(file), file.parts))
