"""The one place that sets numba's options."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# numba renews its cache of a kernel only when that kernel's own file changes, so after an update
# it would go on running old copies of the kernels that it calls. The cache goes by name.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_EDITION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on first use, without the GIL, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def compile_lazily(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_EDITION}"
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder is writable
            return numba.njit(**options)(function)

    return compile_lazily
