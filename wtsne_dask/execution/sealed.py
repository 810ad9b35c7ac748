"""Values that cross a Dask cluster as bytes, and are unpickled only by a task that uses them.

To open a task, the scheduler would import most of this package, which stalls it for seconds. And a
worker would pickle a shared value anew for each other worker that fetches it.
"""

from functools import cached_property
from typing import Any

import numpy as np
from distributed.protocol import pickle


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
