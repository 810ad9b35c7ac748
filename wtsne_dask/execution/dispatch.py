"""What it costs to hand out a task, and so how many short jobs one task should take."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

# What the client and the scheduler spend on a task, one after another however many workers wait.
DISPATCH_SECONDS = 4e-3
_LEAST_SECONDS = 0.35  # of a task, so that handing it out adds about 1% to its work
_FEWEST_ROUNDS = 3  # tasks for each core, with which the scheduler spreads them at once


def shortest_task(cores: int) -> float:
    """Return the seconds that tasks must last, if the scheduler is to keep so many cores busy."""
    return 2 * cores * DISPATCH_SECONDS


def grouped_jobs(jobs: Sequence[T], cores: int, seconds: float | None) -> list[Sequence[T]]:
    """Join consecutive jobs of about these seconds each, so that all cores get as many tasks."""
    tasks = len(jobs)
    if seconds is not None and cores:
        length = max(shortest_task(cores), _LEAST_SECONDS)
        rounds = max(_FEWEST_ROUNDS, round(len(jobs) * seconds / (cores * length)))
        tasks = min(tasks, rounds * cores)
    cuts = [len(jobs) * at // max(tasks, 1) for at in range(tasks + 1)]
    return [jobs[start:stop] for start, stop in pairwise(cuts)]
