"""A million units of 40 samples, from a Parquet table to the map.

WTSNE_BASELINE names another version to run beside this one: a checkout's path, or a git commit.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Result, duration
from simulated import GIB, measured_run, stage_times

UNITS = 1_000_000
_TO_COMPILE = 21_000  # enough units to take every path that a million take


def measure(folder: Path) -> Iterator[Result]:
    versions: dict[str, Path | None] = {"": None}
    if baseline := os.environ.get("WTSNE_BASELINE"):
        versions[f", by {baseline}"] = checkout(baseline, folder)
    times = []
    for version, code in versions.items():
        measured_run(_TO_COMPILE, folder, code)
        seconds, peak, summary = measured_run(UNITS, folder, code)
        times.append(seconds)
        measured = f"{peak / GIB:.2f} GiB, {duration(seconds)} ({stage_times(summary)})"
        target = () if code else ("< 12 GiB", peak < 12 * GIB)
        yield Result(f"{UNITS:,} units, table to map{version}", measured, *target)
        scores = "kNN accuracy {knn_accuracy:.3f}, KL {kl_divergence:.3f}, {n_clusters} clusters"
        yield Result("its map", scores.format(**summary))
    if baseline:
        share = times[0] / times[1]
        yield Result(f"time against {baseline}", f"{share:.2f}", "≤ 0.6", share <= 0.6)


def checkout(version: str, folder: Path) -> Path:
    """Return a folder that holds that version of the package, exporting a commit if need be."""
    if Path(version, "wtsne_dask").is_dir():
        return Path(version).resolve()
    target, archive = folder / "baseline", folder / "baseline.tar"
    export = ["git", "archive", "-o", archive, "--end-of-options", version, "wtsne_dask"]
    subprocess.run(export, cwd=Path(__file__).parents[2], check=True)
    shutil.unpack_archive(archive, target)
    return target
