"""Where one reading keeps its rows and runs its tasks, and what that took."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wtsne_dask.errors import ComputeError
from wtsne_dask.execution.memory import machine_memory
from wtsne_dask.execution.tasks import Job, active_client, local_threads, run_tasks
from wtsne_dask.tables.ingest.destination import Destination
from wtsne_dask.tables.ingest.scratch import Scratch

_BYTES_PER_THREAD = 2**29 + 2**28  # a task's peak, with room for the process itself
_TASK_SECONDS = 0.4  # about, for a part or a range of rows


@dataclass
class Effort:
    """What a reading took."""

    parts: int = 1
    scratch_bytes: int = 0
    waited: float = 0.0  # seconds during which tasks ran
    cores: int = 1  # that those could use

    def seconds_on(self, cores: int, seconds: float) -> float:
        """Return how long a reading that took `seconds` here would take on so many cores."""
        return seconds + self.waited * (min(self.cores, self.parts) / min(cores, self.parts) - 1)


class Workspace:
    """Without a folder the rows are in this process, and so are the tasks that need them."""

    def __init__(self, folder: Path | None) -> None:
        self.scratch = Scratch(folder)
        self._threads = min(local_threads(), max(1, machine_memory() // _BYTES_PER_THREAD))
        client = active_client()
        self.effort = Effort(
            cores=sum(client.nthreads().values()) or 1 if client else self._threads
        )

    def run(
        self, function: Callable[..., Any], jobs: Iterable[Job], **options: Any
    ) -> Iterator[tuple[int, Any]]:
        """Like `run_tasks`."""
        options.setdefault("here", self.scratch.folder is None)
        options |= {"most_threads": self._threads, "folder": self.scratch.folder}
        start = time.perf_counter()
        try:
            yield from run_tasks(function, jobs, job_seconds=_TASK_SECONDS, **options)
        finally:
            self.effort.waited += time.perf_counter() - start

    def in_order(
        self, function: Callable[..., Any], jobs: Iterable[Job], **options: Any
    ) -> Generator[Any, None, None]:
        """Yield the results in the order of the jobs, on which the last bits of sums depend."""
        waiting, due = {}, 0
        for number, result in self.run(function, jobs, **options):
            waiting[number] = result
            while due in waiting:
                yield waiting.pop(due)
                due += 1


@contextmanager
def workspace_for(store: Destination | None) -> Iterator[Workspace]:
    """Provide a workspace. Its files outlive only an interruption, so that the reading resumes."""
    if store is None:
        yield Workspace(None)
        return
    folder = store.scratch / (store.key or uuid.uuid4().hex)[:32]
    if not _is_ours(folder):
        shutil.rmtree(store.scratch, ignore_errors=True)
        folder.mkdir(parents=True)
    for unfinished in folder.glob("*.partial"):
        unfinished.unlink(missing_ok=True)
    resumable = False
    try:
        yield Workspace(folder)
    except (KeyboardInterrupt, SystemExit, ComputeError):
        resumable = store.key is not None
        raise
    finally:
        if not resumable:
            shutil.rmtree(store.scratch, ignore_errors=True)


def _is_ours(folder: Path) -> bool:
    """Bundles hold pickles, so those of another user are never loaded."""
    return folder.is_dir() and (not hasattr(os, "getuid") or folder.stat().st_uid == os.getuid())
