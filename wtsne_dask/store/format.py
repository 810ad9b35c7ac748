"""What every part of a store shares: the format version, the codecs and the lock."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from filelock import FileLock, Timeout
from zarr.codecs import BloscCodec, Crc32cCodec

from wtsne_dask.errors import InputError

FORMAT_VERSION = 1
VERSION_KEY = "wtsne_format"
# Without the checksum a flipped bit decodes silently into other numbers.
CODECS = (BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec())
# What zarr and its codecs raise for a chunk or a description that is cut short or garbled.
DAMAGE = (ValueError, RuntimeError, KeyError, FileNotFoundError)

StorePath = str | os.PathLike[str]


def read_attrs(path: StorePath) -> dict[str, Any]:
    """Return a group's attributes, or none where there is no readable group."""
    try:
        return json.loads((Path(path) / "zarr.json").read_bytes())["attributes"]
    except (*DAMAGE, NotADirectoryError):
        return {}


def check_version(path: StorePath) -> None:
    """Refuse a folder that is no store of ours, or one from a later release."""
    version = read_attrs(path).get(VERSION_KEY)
    if version is None:
        raise InputError(f"{path} is not a wtsne store. Make one with `wtsne run` or save_units.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has store format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade wtsne-dask."
        )


def unseen(path: StorePath) -> InputError:
    """Return the error for a store that a worker cannot reach."""
    return InputError(
        f"The worker on {socket.gethostname()} cannot see or write {path}. Put the output on a "
        "file system that all workers share under the same path."
    )


@contextmanager
def writing(path: StorePath) -> Iterator[Path]:
    """Hold a store as its only writer, creating it if need be. Calls may nest.

    The operating system frees the lock when its process dies, so a killed run leaves none.
    """
    root = Path(path).resolve()
    root.parent.mkdir(parents=True, exist_ok=True)
    # Beside the store, because zarr warns of any file of ours inside it.
    lock = FileLock(root.with_name(f".{root.name}.lock"), timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {path}. Wait for it, or choose another folder."
        ) from None
    try:
        if VERSION_KEY not in read_attrs(root):
            if root.is_file() or any(entry.suffix != ".partial" for entry in root.glob("*")):
                raise InputError(f"{path} is not a wtsne store. Move it, or choose another path.")
            zarr.create_group(root, attributes={VERSION_KEY: FORMAT_VERSION})
        check_version(root)
        yield root
    finally:
        lock.release()


def ensure_group(path: Path) -> Path:
    """Make `path` a zarr group, keeping whatever it holds."""
    if not (path / "zarr.json").exists():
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
    plain = dataset.drop_encoding()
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
        for name in dataset.variables:
            array = zarr.open_array(path / str(name), mode="r")
            if array.nchunks_initialized != array.nchunks:
                raise FileNotFoundError(f"a chunk of {name} is missing")
        dataset = dataset.load().drop_encoding()
    text = [name for name, variable in dataset.variables.items() if variable.dtype.kind == "T"]
    for name in text:
        dataset[name] = dataset[name].variable.to_base_variable().astype(object)
    return dataset
