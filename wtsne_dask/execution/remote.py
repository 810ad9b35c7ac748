"""Tasks on a `distributed` cluster whose workers come and go."""

import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import dask
from distributed import Client, Future, KilledWorker

from wtsne_dask.errors import ComputeError
from wtsne_dask.execution.dispatch import grouped_jobs
from wtsne_dask.execution.inputs import Inputs
from wtsne_dask.execution.sealed import Sealed, SealedFile
from wtsne_dask.execution.shared_files import unseen
from wtsne_dask.messages import Option
from wtsne_dask.options.workers import FIRST_WORKER_WAIT, WORKER_WAIT
from wtsne_dask.progress import bar

_MOST_IN_FLIGHT, _FEWEST_BATCHES, _MOST_PER_BATCH = 4096, 16, 128
_MOST_PER_FETCH, _FETCH_SECONDS = 32, 20
_BYTES_IN_TASK, _FEW_CORES = 2**14, 8
_had_workers: "weakref.WeakSet[Client]" = weakref.WeakSet()
_sent: "weakref.WeakKeyDictionary[Any, Future]" = weakref.WeakKeyDictionary()


def run_remotely(
    client: Client,
    task: Callable[..., Any],
    shared: tuple[Any, ...],
    queue: list[tuple[int, tuple[Any, ...]]],
    describe: Callable[[int], str],
    inputs: Inputs | None = None,
    job_seconds: float | None = None,
    folder: Path | None = None,
) -> Generator[tuple[int, Any], None, None]:
    """Yield (job number, result) as the jobs finish. Earlier jobs have priority."""
    name, cores = f"wtsne-{uuid.uuid4().hex}", _cores(client)
    groups = grouped_jobs(queue, cores, job_seconds if inputs is None else None)
    # The scheduler takes a batch far faster than its tasks one by one, but keeps no order in it.
    size = min(-(-len(groups) // _FEWEST_BATCHES), _MOST_PER_BATCH)
    # It spreads tasks at once only if it sees over two for each core. Fewer all go to the worker
    # that holds their shared values, and the others steal them over several seconds.
    size = max(size, 2 * cores + 1 if cores > _FEW_CORES else 1)
    size = size if inputs is None else max(len(groups), 1)  # a graph is run once, for all jobs
    starts = iter(range(0, len(groups), size))
    running: dict[Future, list[int]] = {}
    finished: SimpleQueue[Future] = SimpleQueue()
    # Each worker fetches each shared value from another, so they are packed as two. The first is
    # the bulk, which later stages use again.
    parcels = [shared[0], shared[1:]] if len(shared) > 1 else shared
    share = partial(send, client) if folder is None else partial(_saved, folder)
    common = list(map(share, parcels)) if queue and inputs is None else []
    try:
        while True:
            while len(running) < _MOST_IN_FLIGHT and (rank := next(starts, None)) is not None:
                batch = groups[rank : rank + size]
                keys = [(name, group[0][0]) for group in batch]
                with _large_graphs():
                    if inputs is None:
                        calls = [Sealed((task, [job for _, job in group])) for group in batch]
                        futures = client.map(_run, calls, key=keys, priority=-rank, shared=common)
                    else:
                        graph = inputs.graph_with(name, task, shared, queue)
                        futures = client.get(graph, keys, sync=False)
                for future, group in zip(futures, batch, strict=True):
                    running[future] = [number for number, _ in group]
                    future.add_done_callback(finished.put)
            if not running:
                return
            ready = _next_finished(client, finished)
            try:
                results = _fetch(client, ready)
            except TimeoutError:  # a worker left with its result, and Dask computes it again
                for future in ready:
                    future.add_done_callback(finished.put)
                _check_workers(client)
                continue
            except KilledWorker as error:
                fatal = next(future for future in ready if future.status == "error")
                first, *others = running[fatal]
                place = describe(first) + f" or the {len(others)} after it" * bool(others)
                raise ComputeError(
                    f"Workers keep dying on {place}, most likely for lack of memory. Give them "
                    f"more, or use {Option('max_samples')}"
                ) from error
            except CancelledError as error:
                raise ComputeError("The Dask scheduler went away or cancelled the work") from error
            for future, result in zip(ready, results, strict=True):
                yield from zip(running.pop(future), [result] if inputs else result, strict=True)
    finally:
        for future in running:
            future.release()


def check_workers_see(client: Client, store: Path) -> None:
    """Refuse a store that the present workers cannot write. Later ones check as they use it."""
    with tempfile.TemporaryDirectory(prefix=".wtsne-probe-", dir=store.parent) as probe:
        client.run(_touch, Path(probe), store)


def _touch(probe: Path, store: Path) -> None:
    try:
        (probe / uuid.uuid4().hex).touch()
    except OSError:
        raise unseen(store) from None


def _run(call: Sealed, shared: list[Sealed | SealedFile]) -> list[Any]:
    (task, jobs), rest = call.value, shared[1].value if len(shared) > 1 else ()
    return [task(*(first.value for first in shared[:1]), *rest, *job) for job in jobs]


def _same(value: Any) -> Any:
    return value


def _large_graphs() -> dask.config.set:
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})


def send(client: Client, value: Any) -> Future | Sealed:
    """Return what gives a task the value, `Sealed`. A small one travels with each task.

    A larger one is put on the cluster once, for as long as it lives here, and by a task. Scattered
    data would be lost with the workers that hold it, whereas the scheduler can run a task again.
    """
    with suppress(KeyError, TypeError):
        if _sent[value].client is client and _sent[value].status in ("pending", "finished"):
            return _sent[value]
    if (sealed := Sealed(value)).nbytes <= _BYTES_IN_TASK:
        return sealed
    with _large_graphs():
        future = client.submit(partial(_same, sealed), key=f"wtsne-data-{uuid.uuid4().hex}")
    with suppress(TypeError):  # tuples, arrays and the like cannot be remembered
        _sent[value] = future
    return future


def _saved(folder: Path, value: Any) -> Sealed | SealedFile:
    """Like `send`, by way of a file. Hundreds of workers take seconds to hand a value round."""
    sealed = Sealed(value)
    return sealed if sealed.nbytes <= _BYTES_IN_TASK else SealedFile(sealed, folder)


def _next_finished(client: Client, finished: "SimpleQueue[Future]") -> list[Future]:
    """Wait for a job, and return it with others that are done: each fetch is a round trip."""
    while True:
        with suppress(Empty):
            first = finished.get(timeout=1)
            more = min(finished.qsize(), _MOST_PER_FETCH - 1)
            return [first, *(finished.get() for _ in range(more))]
        _check_workers(client)


def _fetch(client: Client, futures: list[Future]) -> list[Any]:
    """Like `client.gather`, which by itself would wait for ever for a lost result."""
    gather = partial(client.gather, futures, asynchronous=True)
    return list(client.sync(gather, callback_timeout=_FETCH_SECONDS))


def _cores(client: Client) -> int:
    if client.status != "running":
        raise ComputeError("The Dask scheduler went away")
    if count := sum(client.nthreads().values()):
        _had_workers.add(client)
    return count


def _check_workers(client: Client) -> None:
    """Return once there is a worker; give up when none comes in time."""
    lost = client in _had_workers
    patience = float(dask.config.get(*(WORKER_WAIT if lost else FIRST_WORKER_WAIT)))
    start = time.monotonic()
    with bar(f"waiting up to {patience:g} s for a worker", None) as waiting:
        while not _cores(client):
            if time.monotonic() - start > patience:
                state = "is left, and none came" if lost else "came"
                raise ComputeError(f"No Dask worker {state} within {patience:g} s. Start new ones")
            time.sleep(0.2)
            waiting.update(0.2)
