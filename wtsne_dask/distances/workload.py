"""How long a task should be. That follows the workers, and never changes a value."""

import math

import dask

from wtsne_dask.execution.dispatch import DISPATCH_SECONDS, shortest_task
from wtsne_dask.execution.tasks import active_client, local_threads
from wtsne_dask.options.workers import EXPECTED_CORES

# Long enough for handing it out to cost little, short enough to lose to a crash.
TASK_SECONDS = 1.0
_TASKS_PER_CORE = 6


def expected_cores() -> int:
    """Return the cores that are there, or those asked for if a queue has yet to grant them."""
    asked = dask.config.get(EXPECTED_CORES, None) or 0
    if (client := active_client()) is None:
        return asked or local_threads()
    return max(1, sum(client.nthreads().values()), asked)


def task_seconds(whole: float, cores: int, longest: float = TASK_SECONDS) -> float:
    """Return the length of the tasks that share `whole` seconds of work among the cores."""
    if cores == 1:
        return longest
    # Below this, handing out more tasks takes longer than their finer grain saves.
    shortest = math.sqrt(whole * DISPATCH_SECONDS) / 2
    spread = max(whole / (_TASKS_PER_CORE * cores), shortest, 10 * DISPATCH_SECONDS)
    return min(spread, max(longest, shortest_task(cores)))
