"""Workers as jobs of a queue, through dask-jobqueue."""

import math
import shutil
from typing import Any

import dask
from dask.utils import parse_bytes

from wtsne_dask.cli.messages import warn
from wtsne_dask.errors import InputError
from wtsne_dask.options.workers import (
    CORE_MEMORY,
    EXPECTED_CORES,
    HTTP_ADDRESS,
    LOOPBACK,
    WorkerOptions,
)


def queue_cluster(options: WorkerOptions) -> Any:
    """Return a cluster without jobs."""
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
        return kind(silence_logs="critical", **job_settings(options))
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"dask-jobqueue: {error}. Its settings for {options.cluster} go in "
            "~/.config/dask/jobqueue.yaml."
        ) from error


def expected_workers(options: WorkerOptions) -> dict[str, float]:
    """Return the Dask settings that tell the guards and the tiling what the jobs will have."""
    cores, memory = _job_size(options)
    if not (cores and memory):
        return {}
    return {EXPECTED_CORES: cores * (options.jobs or 1), CORE_MEMORY: memory / cores}


def job_settings(options: WorkerOptions) -> dict[str, Any]:
    """Return the keywords that dask-jobqueue does not work out from its configuration."""
    settings = network_settings(options)
    if dask.config.get("distributed.comm.require-encryption", False):
        from wtsne_dask.cli.tls import SchedulerSecurity

        settings["security"] = SchedulerSecurity()  # it also chooses tls://
    return settings | (_sge_requests(options) if options.cluster == "sge" else {})


def _sge_requests(options: WorkerOptions) -> dict[str, Any]:
    """Ask for slots and memory, unless the configuration does: both are named by each site."""
    cores, memory = _job_size(options)
    configured = dask.config.get("jobqueue.sge", {})
    extra = list(dask.config.get("job-extra-directives", [], config=configured) or [])
    asked = " ".join([*extra, dask.config.get("resource-spec", "", config=configured) or ""])
    if cores > 1 and "-pe " not in asked:
        extra.append(f"-pe smp {cores}")
    if cores and memory and "mem" not in asked:
        extra.append(f"-l mem_free={math.ceil(memory / cores / 2**20)}M")  # per slot
    return {"job_extra_directives": extra}


def _job_size(options: WorkerOptions) -> tuple[int, int]:
    """Return the cores and bytes of one job, 0 where they are not configured."""
    cores, memory = (
        dask.config.get(f"jobqueue.{options.cluster}.{k}", 0) for k in ("cores", "memory")
    )
    try:
        return int(cores or 0), parse_bytes(memory or 0)
    except ValueError as error:
        raise InputError(
            f"dask-jobqueue's cores or memory for {options.cluster}: {error}"
        ) from None


def network_settings(options: WorkerOptions) -> dict[str, Any]:
    """Return dask-jobqueue's keywords for staying on loopback, unless a network is named."""
    configured = dask.config.get(f"jobqueue.{options.cluster}", {})
    scheduler = dict(dask.config.get("scheduler-options", {}, config=configured) or {})
    extra = list(dask.config.get("worker-extra-args", [], config=configured) or [])
    scheduler.setdefault("dashboard_address", HTTP_ADDRESS)
    interface = options.interface or configured.get("interface")
    # What the configuration says comes later on the workers' command line, and so wins.
    extra = ["--dashboard-address", HTTP_ADDRESS, *extra]
    if not (interface or "host" in scheduler or "interface" in scheduler):
        scheduler["host"], extra = LOOPBACK, ["--host", LOOPBACK, *extra]
        warn(["Only jobs on this machine can reach the scheduler. Others need --interface."])
    return {"interface": interface, "scheduler_options": scheduler, "worker_extra_args": extra}


def submit_jobs(cluster: Any, jobs: int) -> None:
    """Submit the jobs, without waiting for them to start."""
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
