"""What every part of a store shares: the format version, the codecs, and whole groups."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from wtsne_dask.errors import InputError
from wtsne_dask.store.files import StorePath, local_path, locked
from wtsne_dask.store.messages import from_stored, to_stored
from wtsne_dask.units.attributes import convert_attrs, portable

FORMAT_VERSION = 2
# Units that need nothing newer are written in this one, which version 1.1 reads too.
FIRST_FORMAT = 1
VERSION_KEY = "wtsne_format"
# A group lists its arrays, since one that has lost its description would simply not be seen.
ARRAYS_KEY = "wtsne_arrays"
# Without the checksum a flipped bit decodes silently into other numbers.
CODECS = (BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec())
# What zarr and its codecs raise for a chunk or a description that is cut short or garbled.
DAMAGE = (ValueError, RuntimeError, KeyError, FileNotFoundError)


def read_attrs(path: StorePath) -> dict[str, Any]:
    """Return a group's attributes, or none where there is no readable group."""
    return (_description(Path(path)) or {}).get("attributes", {})


def _description(node: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((node / "zarr.json").read_bytes()))
    except (*DAMAGE, NotADirectoryError, TypeError):
        return None


def check_version(path: StorePath) -> None:
    """Refuse a folder that is no store of ours, or one from a later release."""
    version = read_attrs(path).get(VERSION_KEY)
    if version is None and (Path(path) / "row_size").is_dir():
        raise InputError(f"The description of {path} is damaged. Read the table into it again.")
    if version is None:
        raise InputError(f"{path} is not a wtsne store. Make one with `wtsne run` or save_units.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has store format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade wtsne-dask."
        )


@contextmanager
def writing(path: StorePath) -> Iterator[Path]:
    """Hold a store as its only writer, creating or mending it if need be. Calls may nest."""
    with locked(local_path(path)):
        root = local_path(path).resolve()
        if VERSION_KEY not in read_attrs(root):
            _start_store(root, path)
        check_version(root)
        for group in (root / "distances", root / "stages", root / "results", root / "sweep"):
            if group.is_dir():  # xarray cannot open the root while a child is garbled
                ensure_group(group)
        yield root


def _start_store(root: Path, path: StorePath) -> None:
    """Start a store in an empty place, or one without units where only its description is lost."""
    entries = {entry.name for entry in root.glob("*") if entry.suffix != ".partial"}
    lost = _description(root) is None and {"samples", "weight", "row_size"} <= entries
    if root.is_file() or (entries and not lost):
        raise InputError(f"{path} is not a wtsne store. Move it, or choose another path.")
    arrays = [n for n in entries if (_description(root / n) or {}).get("node_type") == "array"]
    (root / "zarr.json").unlink(missing_ok=True)
    zarr.create_group(root, attributes={VERSION_KEY: FIRST_FORMAT, ARRAYS_KEY: arrays})


def ensure_group(path: Path) -> Path:
    """Make `path` a zarr group, keeping whatever it holds."""
    if _description(path) is None:
        (path / "zarr.json").unlink(missing_ok=True)
        zarr.create_group(path)
    return path


def create_array(
    path: Path, dims: tuple[str, ...], shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any
) -> zarr.Array:
    """Create an array whose unwritten chunks read as NaN or −1, never as zeros."""
    fill = np.nan if np.dtype(dtype).kind == "f" else -1
    return zarr.create_array(
        path,
        shape=shape,
        chunks=tuple(max(1, side) for side in chunks),
        dtype=dtype,
        fill_value=fill,
        compressors=CODECS,
        dimension_names=dims,
        overwrite=True,
    )


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write labelled data that fits in memory as a new group, with every chunk on disk."""
    plain = dataset.drop_encoding().assign_attrs({ARRAYS_KEY: sorted(map(str, dataset.variables))})
    convert_attrs(plain, to_stored)
    encoding = {name: {"compressors": CODECS} for name in plain.variables}
    plain.to_zarr(
        path,
        mode="w",
        encoding=encoding,
        zarr_format=3,
        consolidated=False,
        write_empty_chunks=True,
    )


def read_dataset(path: Path, drop: tuple[str, ...] = ()) -> xr.Dataset:
    """Load what `write_dataset` wrote. Raises one of DAMAGE unless all of it is there."""
    with xr.open_zarr(
        path, consolidated=False, zarr_format=3, chunks=None, drop_variables=list(drop)
    ) as dataset:
        for name in {*dataset.variables, *dataset.attrs.pop(ARRAYS_KEY, ())} - set(drop):
            array = zarr.open_array(path / str(name), mode="r")
            if array.nchunks_initialized != array.nchunks:
                raise FileNotFoundError(f"a chunk of {name} is missing")
        dataset = dataset.load().drop_encoding()
    text = [name for name, variable in dataset.variables.items() if variable.dtype.kind == "T"]
    for name in text:
        dataset[name] = dataset[name].variable.to_base_variable().astype(object)
    for variable in dataset.variables.values():  # zarr spells the byte order, which netCDF minds
        if variable.dtype.byteorder == "<" and not isinstance(variable, xr.IndexVariable):
            variable.data = variable.data.view(variable.dtype.name)
    convert_attrs(dataset, from_stored)
    return portable(dataset)


def remove_group(path: Path) -> None:
    """Remove a group, its description first, so that a crash leaves nothing that opens."""
    (path / "zarr.json").unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)
