"""The one place that sets numba's options."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

_KERNELS = Path(__file__).parent


@cache
def _edition(folder: Path) -> str:
    """Hash the sources that a folder's kernels can call: its own, and those directly in here.

    numba renews its cache of a kernel only when that kernel's own file changes, so after an update
    it would go on running old copies of the kernels that it calls. The cache goes by name.

    The CPU counts too: numba numbers a name's files without a lock, so unlike machines that
    compile into one shared cache could otherwise be handed each other's code.
    """
    sources = sorted({*_KERNELS.glob("*.py"), *folder.glob("*.py")})
    cpu = binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + cpu.encode()).hexdigest()[:8]


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on first use, without the GIL, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def compile_lazily(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_edition(Path(function.__code__.co_filename).parent)}"
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder is writable
            return numba.njit(**options)(function)

    return compile_lazily
