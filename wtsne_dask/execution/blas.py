"""Keep BLAS from starting threads of its own inside tasks."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_shared_limit, _lock, _users = ExitStack(), threading.Lock(), 0
_held: ThreadpoolController


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, and give the caller's setting back after the last task.

    NumPy's own OpenBLAS has one limit for the process; MKL and OpenMP builds have one per thread.
    """
    global _users, _held
    with _lock:
        if not _users:
            # Tasks that overlap share one list: a library loaded meanwhile has no saved setting.
            _held = _libraries(len(sys.modules))
            if any(found["num_threads"] != 1 for found in _held.info()):
                _shared_limit.enter_context(_limit_from_own_thread(_held))
        _users += 1
    try:
        with _held.limit(limits=1):
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _shared_limit.close()


@contextmanager
def _limit_from_own_thread(libraries: ThreadpoolController) -> Iterator[None]:
    """From threadpoolctl 3.8, only the thread that set a process's limit can lift it."""
    limit = ExitStack()
    with ThreadPoolExecutor(1) as owner:
        owner.submit(lambda: limit.enter_context(libraries.limit(limits=1))).result()
        try:
            yield
        finally:
            owner.submit(limit.close).result()


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController().select(user_api="blas")
