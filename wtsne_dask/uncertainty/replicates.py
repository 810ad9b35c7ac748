"""What the bootstrap and the permutation test share: blocks of rows, and seeded repeats."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from dask.utils import format_bytes

from wtsne_dask.distances.scanned import ScannedUnits
from wtsne_dask.errors import InputError
from wtsne_dask.execution.memory import task_memory
from wtsne_dask.execution.tasks import run_tasks
from wtsne_dask.units.packed import PackedUnits, offsets_of

_VALUES_PER_TASK, _MOST_PER_TASK = 2**20, 10


class Blocks(NamedTuple):
    """The rows that are drawn or shuffled together: single rows, or primary sampling units.

    A PSU is a psu value within one unit. Surveys often number them from 1 in each country, so
    the same value in two units makes two blocks.
    """

    rows: PackedUnits  # one entry per block
    edges: np.ndarray  # unit u owns the blocks edges[u]:edges[u + 1]

    def dealt(self, chosen: np.ndarray) -> PackedUnits:
        """Return the units that result when block chosen[i] takes the place of block i."""
        samples, weight, offsets = self.rows.take(chosen)
        return PackedUnits(samples, weight, offsets[self.edges])


def check_rows_fit(source: ScannedUnits, flag: str) -> None:
    """Refuse data that one task cannot hold: each repeat works on copies of all rows."""
    d = source.dimension
    needed = int(source.sizes.sum()) * 40 * (d + 3) + len(source.ids) * 40 * (d * d + 50)
    if needed > (available := task_memory()):
        raise InputError(
            f"{flag} holds all {source.sizes.sum():,} rows in each task, which needs "
            f"{format_bytes(needed)}; a task has {format_bytes(int(available))}. Use fewer "
            "workers, or fewer rows with --max-samples."
        )


def load_blocks(source: ScannedUnits) -> Blocks:
    """Bring all rows of positive weight into memory, grouped into blocks."""
    count = source.moments.count
    samples, weight, _ = source.rows.take(np.arange(len(count)))
    kept, offsets = np.flatnonzero(weight > 0), offsets_of(count)
    starts = np.ones(len(kept) + 1, bool)
    if "psu" in source.dataset:
        psu = source.dataset["psu"].values
        kept = kept[np.lexsort((psu[kept], np.repeat(np.arange(len(count)), count)))]
        starts[1:-1] = np.diff(psu[kept]) != 0
        starts[offsets] = True
    bounds = np.flatnonzero(starts)
    return Blocks(
        PackedUnits(samples[kept], weight[kept], bounds), np.searchsorted(bounds, offsets)
    )


def block_name(source: ScannedUnits) -> str:
    """Say what a block is, for the summary."""
    return "psu" if "psu" in source.dataset else "rows"


def repeat(
    function: Callable[..., Any], blocks: Blocks, *shared: Any, count: int, seed: int, stage: str
) -> Iterator[Any]:
    """Yield function(blocks, *shared, rng) `count` times, in an order that no worker affects."""
    size = int(np.clip(_VALUES_PER_TASK // blocks.rows.samples.size, 1, _MOST_PER_TASK))
    jobs = [(function, seed, range(at, min(at + size, count))) for at in range(0, count, size)]
    waiting, due = {}, 0
    for number, results in run_tasks(_repeat, jobs, stage=stage, shared=(blocks, shared)):
        waiting[number] = results
        while due in waiting:
            yield from waiting.pop(due)
            due += 1


def _repeat(
    blocks: Blocks, shared: tuple[Any, ...], function: Callable[..., Any], seed: int, numbers: range
) -> list[Any]:
    return [function(blocks, *shared, np.random.default_rng([seed, 3, n])) for n in numbers]
