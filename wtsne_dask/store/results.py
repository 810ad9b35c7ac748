"""Results on disk: groups of the store that are replaced whole."""

import shutil
from pathlib import Path

import xarray as xr

from wtsne_dask.errors import InputError
from wtsne_dask.store.format import (
    DAMAGE,
    StorePath,
    ensure_group,
    read_dataset,
    write_dataset,
    writing,
)
from wtsne_dask.store.units import open_units

STORE_NAME = "store.zarr"


def save_group(store: StorePath, name: str, dataset: xr.Dataset) -> None:
    """Replace a group. A crash leaves the old one, the new one or none, never a mixture."""
    with writing(store) as root:
        staging, target = root / ".incoming", root / name
        write_dataset(dataset, staging)
        ensure_group(target.parent)
        (target / "zarr.json").unlink(missing_ok=True)
        shutil.rmtree(target, ignore_errors=True)
        staging.rename(target)


def load_group(store: StorePath, name: str) -> xr.Dataset | None:
    """Return a group, or None if it is missing or damaged."""
    path = Path(store) / name
    try:
        return read_dataset(path) if (path / "zarr.json").exists() else None
    except DAMAGE:
        return None


def store_in(folder: StorePath) -> Path:
    """Return the store of an output folder. The store itself may be named instead."""
    return Path(folder) if (Path(folder) / "zarr.json").exists() else Path(folder) / STORE_NAME


def open_run(folder: StorePath) -> xr.Dataset:
    """Open what `run` saved: its units, lazily, with its results beside them."""
    store = store_in(folder)
    units = open_units(store)
    results = load_group(store, "results")
    if results is None:
        raise InputError(f"{folder} holds no finished run. Repeat the `wtsne run` command.")
    return units.assign(results).assign_attrs(results.attrs)
