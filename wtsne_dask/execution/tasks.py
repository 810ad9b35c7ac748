"""Run independent tasks on the active Dask scheduler."""

import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.callbacks import Callback

from wtsne_dask.execution.blas import one_blas_thread
from wtsne_dask.execution.cores import usable_cores
from wtsne_dask.execution.inputs import Inputs
from wtsne_dask.execution.watch import watching
from wtsne_dask.progress import listening

Job = tuple[Any, ...]
Runner = Callable[..., Iterator[tuple[int, Any]]]
_TASKS_PER_THREAD = 32


def run_tasks(
    function: Callable[..., Any],
    jobs: Iterable[Job],
    *,
    stage: str,
    shared: Job = (),
    costs: Sequence[float] | np.ndarray | None = None,
    describe: Callable[[int], str] = lambda number: f"task {number}",
    inputs: Inputs | None = None,
    here: bool = False,
    most_threads: int = sys.maxsize,
    job_seconds: float | None = None,
    folder: Path | None = None,
) -> Iterator[tuple[int, Any]]:
    """Yield (job number, function(*shared, *job)) as the jobs finish, starting with the dearest.

    `shared` goes to each worker once; put the largest value first, as that one is kept for later
    calls. `describe` names a job that keeps killing its workers.
    Given a temporary `folder` that all workers see, they read `shared` from there instead.
    With `inputs`, a job's last argument is the list of what Dask computed for it.
    `here` keeps the jobs in this process, on at most `most_threads` threads as without a cluster.
    Given about how long a job takes, in `job_seconds`, a large cluster runs several in a task.
    A long job that calls a `progress.reporter` moves the bar, and stops once nobody waits for it.
    """
    jobs = list(jobs)
    cost = np.ones(len(jobs)) if costs is None else np.asarray(costs, float)
    queue = [(n, (*jobs[n], n)) for n in np.argsort(-cost, kind="stable").tolist()]
    with watching(stage, cost) as watch:
        if here or (client := active_client()) is None:
            task, threads = (
                partial(_run_job, function, watch.report),
                min(local_threads(), most_threads),
            )
            get = local_scheduler() if here else _scheduler()
            compute = partial(get, num_workers=threads)
            yield from _run_here(compute, task, shared, queue, inputs, watch.finish)
            return
        from wtsne_dask.execution.remote import run_remotely

        with watch.from_workers(client) as report:
            task = partial(_run_job, function, report)
            results = run_remotely(
                client, task, shared, queue, describe, inputs, job_seconds, folder
            )
            with closing(results):
                for number, result in results:
                    watch.finish(number)
                    yield number, result


def gather_tasks(function: Callable[..., Any], jobs: Iterable[Job], **options: Any) -> list[Any]:
    """Like `run_tasks`, but return the results in the order of the jobs."""
    results = dict(run_tasks(function, jobs, **options))
    return [results[number] for number in range(len(results))]


def run_inline(
    function: Callable[..., Any], jobs: Iterable[Job], *, shared: Job = (), **_: Any
) -> Iterator[tuple[int, Any]]:
    """Stand in for `run_tasks` inside a task, which must not wait for other tasks."""
    return enumerate(function(*shared, *job) for job in jobs)


def check_shared(store: Path) -> None:
    """Refuse a store that the workers of the active cluster cannot write."""
    if (client := active_client()) is not None:
        from wtsne_dask.execution.remote import check_workers_see

        check_workers_see(client, store)


def active_client() -> Any:
    """Return the distributed.Client that Dask would compute on, or None."""
    if "distributed" not in sys.modules:
        return None
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def local_threads() -> int:
    """Return how many tasks Dask runs at once without a cluster."""
    if _scheduler() is dask.local.get_sync:
        return 1
    return dask.config.get("num_workers", None) or usable_cores()


def local_scheduler() -> Callable[..., Any]:
    """Return the scheduler for work that stays in this process."""
    return dask.local.get_sync if _scheduler() is dask.local.get_sync else dask.threaded.get


def computing_here() -> dask.config.set:
    """Keep what Dask computes inside in this process, on `local_threads`."""
    return dask.config.set(scheduler=local_scheduler(), num_workers=local_threads())


def _scheduler() -> Callable[..., Any]:
    """To look for a client, Dask would import `distributed`, which takes a third of a second."""
    may_be_set = "distributed" in sys.modules or dask.config.get("scheduler", None)
    return (get_scheduler() if may_be_set else None) or dask.threaded.get


def _run_here(
    compute: Callable[..., Any],
    task: Callable[..., Any],
    shared: Job,
    queue: list[tuple[int, Job]],
    inputs: Inputs | None,
    finished: Callable[[int], object],
) -> Iterator[tuple[int, Any]]:
    name = f"wtsne-{uuid.uuid4().hex}"

    def report(key: Any, *_: Any) -> None:
        if isinstance(key, tuple) and key[0] == name:
            finished(key[1])

    # A batch at a time keeps the dearest first, and few results in memory.
    wave = _TASKS_PER_THREAD * local_threads() if inputs is None else max(len(queue), 1)
    for start in range(0, len(queue), wave):
        jobs = queue[start : start + wave]
        if inputs is None:
            graph: Any = {(name, n): (partial(task, *shared, *job),) for n, job in jobs}
        else:
            graph = inputs.graph_with(name, task, shared, jobs)
        with Callback(posttask=report), one_blas_thread():
            results = compute(graph, [(name, n) for n, _ in jobs])
        yield from zip((n for n, _ in jobs), results, strict=True)


def _run_job(
    function: Callable[..., Any], report: Callable[[int, float], None], *arguments: Any
) -> Any:
    """Call the function on all arguments but the last, which is the job's number."""
    with one_blas_thread(), listening(partial(report, arguments[-1])):
        return function(*arguments[:-1])
