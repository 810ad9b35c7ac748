"""What summary.json says of the call and of its input."""

import json
import os
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from wtsne_dask import __version__
from wtsne_dask.options.run import RunOptions, command_line
from wtsne_dask.options.table import NOT_ONLY_FOR_READING
from wtsne_dask.schema import Notes, Reading, RunRecord
from wtsne_dask.store.files import StorePath

_LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "zarr", "POT", "leidenalg")


def start_record(
    source: Any, units: xr.Dataset, options: RunOptions, out: StorePath | None
) -> RunRecord:
    """Return the record of a run as far as it is known once the units are read."""
    parameters = json.loads(json.dumps(options.values(), default=_plain))
    paths = source if isinstance(source, list | tuple) else [source]
    on_disk = paths and all(isinstance(path, str | os.PathLike) for path in paths)
    folder = "DIR" if out is None else os.fspath(out)
    if not on_disk and out is not None:  # data from memory now lives in the store
        reading = {name for name in vars(options.table) if name not in NOT_ONLY_FOR_READING}
        flags = {name: value for name, value in parameters.items() if name not in reading}
        command = command_line([f"{folder}/store.zarr"], flags, folder)
    else:
        command = command_line(
            [*map(os.fspath, paths)] if on_disk else ["TABLE"], parameters, folder
        )
    versions = {"wtsne_dask": __version__, "python": platform.python_version()}
    versions.update({name: version(name) for name in _LIBRARIES})
    read, features = Reading.of(units), [str(name) for name in units["feature"].values]
    return RunRecord(
        command,
        parameters,
        versions,
        units.sizes["unit"],
        features,
        read.audit,
        Notes(read.warnings),
    )


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if hasattr(value, "columns") else list(value)
