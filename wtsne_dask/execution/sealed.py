"""Values that pass through Dask's scheduler without being unpickled there.

To open a task, the scheduler would import most of this package, which stalls it for seconds.
"""

from typing import Any

import numpy as np
from distributed.protocol import pickle


class Sealed:
    """A pickled value. Its large arrays are not copied."""

    def __init__(self, value: Any) -> None:
        buffers: list[Any] = []
        self._pickled = pickle.dumps(value, buffer_callback=buffers.append)
        self._buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def open(self) -> Any:
        """Return the value."""
        return pickle.loads(self._pickled, buffers=self._buffers)
