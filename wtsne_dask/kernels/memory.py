"""Arrays that start where the hardware likes them to."""

import math

import numpy as np

_CACHE_LINE, _HUGE_PAGE = 64, 2**21


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Allocate from the start of a cache line, so that no vector straddles two.

    A large array gets whole huge pages: touching its ends 4 KiB at a time would cost more than
    filling all the rest.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE else _CACHE_LINE
    memory = np.empty(size + 2 * boundary, np.uint8)
    skip = -memory.ctypes.data % boundary
    return memory[skip : skip + size].view(dtype).reshape(shape)
