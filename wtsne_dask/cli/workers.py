"""Start or reach the Dask workers that the flags ask for."""

import logging
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
import dask.threaded

from wtsne_dask.cli.messages import warn
from wtsne_dask.errors import ComputeError, InputError
from wtsne_dask.options.workers import (
    FIRST_WORKER_WAIT,
    QUEUE_WAIT_SECONDS,
    WORKER_WAIT,
    WorkerOptions,
)

LOOPBACK = "127.0.0.1"
# Dask serves HTTP even without a dashboard, and on every interface unless it is told otherwise.
_HTTP = f"{LOOPBACK}:0"


@contextmanager
def workers(options: WorkerOptions) -> Iterator[None]:
    """Run the tasks inside on the chosen workers, and stop whatever was started for them."""
    if not (options.workers or options.scheduler or options.scheduler_file or options.cluster):
        # Left to find its scheduler, Dask would import `distributed` to look for a client.
        with dask.config.set(scheduler=dask.config.get("scheduler", None) or dask.threaded.get):
            yield
        return
    from distributed import Client

    first = options.wait or (QUEUE_WAIT_SECONDS if options.cluster else None)
    settings = {WORKER_WAIT[0]: options.wait, FIRST_WORKER_WAIT[0]: first}
    settings["num_workers"] = options.workers  # the client's own threads keep to it too
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({k: v for k, v in settings.items() if v}))
        # A queue ends a job with SIGTERM. Unwinding as for Ctrl-C cancels our own jobs.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous)
        if options.workers:
            stack.enter_context(Client(stack.enter_context(local_cluster(options.workers))))
        elif options.cluster:
            cluster = stack.enter_context(_queue_cluster(options))
            _submit(cluster, options.jobs or 1)
            stack.enter_context(Client(cluster))
        else:
            stack.enter_context(_connect(options))
        yield


def local_cluster(count: int) -> Any:
    """Start single-threaded worker processes that listen on loopback alone."""
    from distributed import LocalCluster

    # The profiler and the event loop's clock would take a tenth of the cores that we share.
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "0.5s"}
    try:
        with dask.config.set(quiet):
            return LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=_HTTP,
                worker_dashboard_address=_HTTP,
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError as error:  # Dask replaces only a worker that has started
        raise ComputeError(f"The workers did not start: {error.__cause__ or error}") from error


def _connect(options: WorkerOptions) -> Any:
    from distributed import Client

    wait = dask.config.get(*FIRST_WORKER_WAIT)
    if options.scheduler_file:
        # The scheduler may still be starting, and Dask would wait for its file for ever.
        deadline = time.monotonic() + wait
        while not Path(options.scheduler_file).exists():
            if time.monotonic() > deadline:
                raise InputError(
                    f"{options.scheduler_file} did not appear within {wait:g} s. Start the "
                    "scheduler with this --scheduler-file, on a shared file system."
                )
            time.sleep(0.2)
    try:
        return Client(
            options.scheduler, scheduler_file=options.scheduler_file, timeout=min(wait, 15)
        )
    except (OSError, ValueError) as error:
        where = options.scheduler or f"the address in {options.scheduler_file}"
        raise InputError(f"No Dask scheduler answers at {where}: {error}") from error


def _queue_cluster(options: WorkerOptions) -> Any:
    try:
        import dask_jobqueue
    except ImportError:
        raise InputError(
            "--cluster needs dask-jobqueue. Install it, or this package with its extra [hpc]."
        ) from None
    kind = getattr(dask_jobqueue, f"{str(options.cluster).upper()}Cluster")
    submit = kind.job_cls.submit_command.split()[0]
    if not shutil.which(submit):
        raise InputError(f"--cluster {options.cluster} needs `{submit}`, which is not on the PATH.")
    try:
        return kind(silence_logs="critical", **network_settings(options))
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"dask-jobqueue: {error}. Its settings for {options.cluster} go in "
            "~/.config/dask/jobqueue.yaml."
        ) from error


def network_settings(options: WorkerOptions) -> dict[str, Any]:
    """Return dask-jobqueue's keywords for staying on loopback, unless a network is named."""
    configured = dask.config.get(f"jobqueue.{options.cluster}", {})
    scheduler = dict(dask.config.get("scheduler-options", {}, config=configured) or {})
    extra = list(dask.config.get("worker-extra-args", [], config=configured) or [])
    scheduler.setdefault("dashboard_address", _HTTP)
    interface = options.interface or configured.get("interface")
    # What the configuration says comes later on the workers' command line, and so wins.
    extra = ["--dashboard-address", _HTTP, *extra]
    if not (interface or "host" in scheduler or "interface" in scheduler):
        scheduler["host"], extra = LOOPBACK, ["--host", LOOPBACK, *extra]
        warn(["Only jobs on this machine can reach the scheduler. Others need --interface."])
    return {"interface": interface, "scheduler_options": scheduler, "worker_extra_args": extra}


def _submit(cluster: Any, jobs: int) -> None:
    from distributed import Status

    async def submitted() -> None:
        cluster.scale(jobs=jobs)
        await cluster

    try:
        cluster.sync(submitted)
    except RuntimeError as error:
        # A refused job stays "created", and the cluster would fail an assertion on closing.
        for job in cluster.workers.values():
            if job.status == Status.created:
                job.status = Status.failed
        raise InputError(f"The queue refused a job: {' '.join(str(error).split())}") from error
