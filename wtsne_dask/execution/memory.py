"""How much memory the work may count on."""

import psutil

from wtsne_dask.execution.tasks import active_client, local_threads


def task_memory() -> float:
    """Return the bytes that one task can count on, with all threads at work."""
    if (client := active_client()) is not None:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [w["memory_limit"] / w["nthreads"] for w in workers if w["memory_limit"]]
        if shares:
            return min(shares)
    return machine_memory() / local_threads()


def machine_memory() -> int:
    """Return the bytes that this process and its threads may use."""
    return psutil.virtual_memory().total
