"""Values that cross a Dask cluster as bytes, and are unpickled only by a task that uses them.

To open a task, the scheduler would import most of this package, which stalls it for seconds. And a
worker would pickle a shared value anew for each other worker that fetches it.
"""

import uuid
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from distributed.protocol import pickle

from wtsne_dask.execution.shared_files import unseen


class Sealed:
    """A pickled value. Its large arrays are not copied."""

    def __init__(self, value: Any) -> None:
        buffers: list[Any] = []
        self._pickled = pickle.dumps(value, buffer_callback=buffers.append)
        self._buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def __getstate__(self) -> dict[str, Any]:
        return {"_pickled": self._pickled, "_buffers": self._buffers}

    @property
    def nbytes(self) -> int:
        """Its size as it travels."""
        return len(self._pickled) + sum(map(len, self._buffers))

    @cached_property
    def value(self) -> Any:
        """The value, unpickled once."""
        return pickle.loads(self._pickled, buffers=self._buffers)


class SealedFile:
    """A pickled value in a folder that all workers see, from which each reads it for itself."""

    def __init__(self, sealed: Sealed, folder: Path) -> None:
        self._path = folder / f"{uuid.uuid4().hex}.partial"
        self._path.write_bytes(pickle.dumps(sealed))

    @property
    def value(self) -> Any:
        """The value, which a process keeps until later ones displace it."""
        return _loaded(self._path).value


@lru_cache(maxsize=2)  # the shared values of one stage
def _loaded(path: Path) -> Sealed:
    try:
        sealed: Sealed = pickle.loads(path.read_bytes())
    except FileNotFoundError:
        raise unseen(path.parent) from None
    return sealed
