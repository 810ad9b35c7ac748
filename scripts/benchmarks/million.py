"""A million units of 40 samples, from a Parquet table to the map."""

from collections.abc import Iterator
from pathlib import Path

from harness import Result, duration
from simulated import GIB, measured_run, stage_times


def measure(folder: Path) -> Iterator[Result]:
    seconds, peak, summary = measured_run(1_000_000, folder)
    measured = f"{peak / GIB:.2f} GiB, {duration(seconds)} ({stage_times(summary)})"
    yield Result("1,000,000 units, table to map", measured, "< 12 GiB", peak < 12 * GIB)
    scores = "kNN accuracy {knn_accuracy:.3f}, {n_clusters} clusters".format(**summary)
    yield Result("its map", scores)
